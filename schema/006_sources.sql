-- The MD5 of the file as it was compiled, in hex, where the debug info has one.
ALTER TABLE source_line ADD COLUMN file_md5 TEXT;
