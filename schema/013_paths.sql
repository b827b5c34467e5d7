-- These are derived from names, and are filled in when the upgrade derives those again.
ALTER TABLE function ADD COLUMN short_name TEXT;
ALTER TABLE call_stack ADD COLUMN owner_frame_key INTEGER REFERENCES frame;
ALTER TABLE call_stack ADD COLUMN path_id INTEGER;
ALTER TABLE sample_context ADD COLUMN path_id INTEGER;
