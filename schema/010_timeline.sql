-- The heap over time.

-- What each stack held at the moments of `heap_holding`, whose owners and bytes follow from this.
-- A stack that held nothing at any of them has no row, and neither has a run of an earlier schema.
CREATE TABLE site_timeline (
  run_id    INTEGER NOT NULL REFERENCES run,
  stack_key INTEGER NOT NULL REFERENCES call_stack,
  changes   TEXT NOT NULL,  -- a JSON array of pairs: a moment, and the bytes held from then on
  PRIMARY KEY (run_id, stack_key)
) STRICT, WITHOUT ROWID;
