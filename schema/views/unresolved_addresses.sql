-- The addresses that have no source position.
--
-- One row per (build, address). Each stands in `stack_frames` as a function with this `guid`.
--
-- @column guid     TEXT    Hash of the build id and the address, 16 hex digits.
-- @column function TEXT    The symbol that covers the address; without one, `library+0xADDRESS`, `[unknown]` or the GUID.
-- @column library  TEXT    File name of the module; NULL if it is the program's own or was not found.
-- @column build_id TEXT    GNU build id of the module, in hex; NULL if it is in none.
-- @column address  TEXT    Link-time address, in hex; 0 stands for all that are in no module.
-- @column reason   TEXT    What was missing.
CREATE VIEW unresolved_addresses AS
SELECT
  printf('%016x', fn.guid) AS guid,
  fn.name AS function,
  fn.library,
  b.build_id,
  printf('0x%x', u.address) AS address,
  u.reason
FROM unresolved_address u
JOIN function fn USING (function_key)
LEFT JOIN build b USING (build_key);
