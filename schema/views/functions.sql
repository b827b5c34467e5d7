-- Every function that a run has mentioned.
--
-- One row per GUID.
--
-- @column function       TEXT    Demangled name, or the GUID if no name is known. Different functions of one name end in ` #` and 8 digits of a hash.
-- @column linkage_name   TEXT    The symbol; NULL if unknown.
-- @column guid           TEXT    LLVM's hash of the function's name, 16 hex digits.
-- @column canonical_guid TEXT    The same for `f`, `f.__uniq.1` and `f.llvm.1`; it joins builds, and heap and sample data.
-- @column library        TEXT    File name of the library that holds it; NULL if unknown or the program's own.
-- @column is_wrapper     INTEGER 1 if `owner` looks past it.
-- @column short_name TEXT The name without parameters and template arguments, as `top` prints it. Overloads share it.
CREATE VIEW functions AS
SELECT
  fn.name AS function,
  fn.linkage_name,
  printf('%016x', fn.guid) AS guid,
  printf('%016x', fn.canonical_guid) AS canonical_guid,
  fn.library,
  fn.is_wrapper,
  fn.short_name
FROM function fn;
