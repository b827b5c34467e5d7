-- What profilers other than MemProf record.

ALTER TABLE alloc_site ADD COLUMN peak_bytes INTEGER;
ALTER TABLE alloc_site ADD COLUMN live_bytes INTEGER;
ALTER TABLE alloc_site ADD COLUMN live_count INTEGER;
ALTER TABLE alloc_site ADD COLUMN temporary_count INTEGER;
