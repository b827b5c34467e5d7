-- What keeps the names of one run apart from what other runs have revealed.

-- The functions whose symbol a run itself did not give. Runs of earlier schemas have no rows.
CREATE TABLE unnamed_function (
  run_id       INTEGER NOT NULL REFERENCES run,
  function_key INTEGER NOT NULL REFERENCES function,
  library      TEXT,  -- as far as this run knew it
  PRIMARY KEY (run_id, function_key)
) STRICT, WITHOUT ROWID;

-- Finds the symbols whose names agree.
CREATE INDEX function_by_name ON function (name);

-- The version of the rules by which names, owners and costs were derived. At most one row; none
-- stands for version 0.
CREATE TABLE derivation (
  version INTEGER NOT NULL
) STRICT;
