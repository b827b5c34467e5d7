-- The owner of a sample context; NULL if that is the context's own function, as it mostly is.
-- `sample::costs::update_all_owners` fills it in.
ALTER TABLE sample_context ADD COLUMN owner_key INTEGER REFERENCES function;
