-- Stacks that share their outer callers keep those once, as a trunk. The JSON array of such a stack
-- is its own `callsites` followed by the trunk's, as in `[4,0,9,` and `2,1]`.
CREATE TABLE stack_trunk (
  trunk_key INTEGER PRIMARY KEY,
  callsites TEXT NOT NULL
) STRICT;
ALTER TABLE call_stack ADD COLUMN trunk_key INTEGER REFERENCES stack_trunk;

-- For `verify`: of a run's statistics, and of a build's call lists. NULL where earlier schemas had none.
ALTER TABLE run ADD COLUMN checksum INTEGER;
ALTER TABLE build ADD COLUMN calls_checksum INTEGER;
