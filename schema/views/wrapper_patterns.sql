-- The GLOB patterns for the code that `owner` looks past.
--
-- One row per pattern. `memprof-db wrappers` changes them.
--
-- @column scope      TEXT    What is matched: the name of any `function`, of a `c`, `go` or `rust` function, or of a `library`.
-- @column pattern    TEXT    `*` stands for any text, and `?` for one character.
-- @column is_builtin INTEGER 0 if a user added it.
CREATE VIEW wrapper_patterns AS
SELECT
  scope,
  pattern,
  is_builtin
FROM wrapper_pattern;
