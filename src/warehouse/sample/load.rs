//! Reads sample runs back through the export views, with the exact bits of every value.

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::model::ids::Guid;
use crate::model::sample::run::Hosts;
use crate::model::sample::{Context, Flags, Location, Names, Record, SampleFrame, SampleProfile};
use crate::warehouse::dictionary::key_lists;
use crate::warehouse::{bits, collect_rows, damaged};

/// Also says whether the run has any record.
pub fn flags(db: &Connection, run_id: i64) -> Result<(Flags, bool)> {
    let sql = "SELECT is_context_sensitive, is_probe_based, is_preinlined, is_flow_sensitive,
                      is_partial, contexts > 0 AS has_records
               FROM sample_run WHERE run_id = ?";
    let found = db.query_row(sql, [run_id], |row| {
        let flags = Flags {
            is_context_sensitive: row.get("is_context_sensitive")?,
            is_probe_based: row.get("is_probe_based")?,
            is_preinlined: row.get("is_preinlined")?,
            is_flow_sensitive: row.get("is_flow_sensitive")?,
            is_partial: row.get("is_partial")?,
        };
        Ok((flags, row.get("has_records")?))
    });
    Ok(found?)
}

pub fn hosts(db: &Connection, run_id: i64) -> Result<Hosts> {
    let sql = "SELECT value FROM sample_run, json_each(hosts) WHERE run_id = ?";
    collect_rows(db, sql, [run_id], |row| bits(row, "value").map(Guid))
}

/// The profile has the names that its file had, whatever the warehouse has learnt since.
pub fn load(db: &Connection, run_id: i64) -> Result<SampleProfile> {
    let sql = "SELECT has_names, symbols FROM sample_run WHERE run_id = ?";
    let (has_names, symbols): (bool, String) = db.query_row(sql, [run_id], |row| row.try_into())?;
    let mut loader = ContextReader::new(db);
    let mut records = loader.records(run_id)?;
    loader.add_lines(run_id, &mut records)?;
    loader.add_targets(run_id, &mut records)?;
    let mut profile = SampleProfile {
        flags: flags(db, run_id)?.0,
        records: Default::default(),
        names: if has_names { loader.names } else { Names::default() },
        symbols: serde_json::from_str(&symbols)
            .map_err(|error| damaged(format!("the symbols of run {run_id}: {error}")))?,
    };
    if profile.flags.is_context_sensitive {
        profile.records.reserve(records.len());
    }
    for StoredRecord { path, record, .. } in records {
        profile.place(path, record);
    }
    Ok(profile)
}

/// Reads each function and frame once.
pub struct ContextReader<'db> {
    db: &'db Connection,
    frame_keys: Vec<u32>,
    functions: FxHashMap<i64, Guid>,
    frames: FxHashMap<u32, SampleFrame>,
    names: Names,
}

struct StoredRecord {
    context_key: i64,
    path: Context,
    record: Record,
}

impl<'db> ContextReader<'db> {
    pub fn new(db: &'db Connection) -> Self {
        let (functions, frames, names) = Default::default();
        Self { db, frame_keys: Vec::new(), functions, frames, names }
    }

    /// Replaces `path` with the frames of a context, and returns its id.
    pub fn read(&mut self, context_key: i64, path: &mut Vec<SampleFrame>) -> Result<u64> {
        let sql =
            "SELECT context_id, function_key, callers FROM sample_context WHERE context_key = ?";
        let mut keys = std::mem::take(&mut self.frame_keys);
        let (id, function_key) = self.db.prepare_cached(sql)?.query_row([context_key], |row| {
            key_lists::parse(row.get_ref(2)?.as_bytes()?, &mut keys);
            Ok((u64::from_str_radix(row.get_ref(0)?.as_str()?, 16), row.get(1)?))
        })?;
        self.fill_path(&keys, function_key, path)?;
        self.frame_keys = keys;
        id.map_err(|_| damaged(format!("sample context {context_key} has no id")))
    }

    /// Also notes the function's name.
    fn function(&mut self, key: i64) -> Result<Guid> {
        if let Some(guid) = self.functions.get(&key) {
            return Ok(*guid);
        }
        let sql = "SELECT guid, linkage_name FROM function WHERE function_key = ?";
        let (guid, name): (i64, Option<String>) =
            self.db.prepare_cached(sql)?.query_row([key], |row| row.try_into())?;
        let guid = Guid(guid as u64);
        if let Some(name) = name {
            self.names.0.insert(guid, name);
        }
        self.functions.insert(key, guid);
        Ok(guid)
    }

    fn frame(&mut self, key: u32) -> Result<SampleFrame> {
        if let Some(frame) = self.frames.get(&key) {
            return Ok(*frame);
        }
        let sql =
            "SELECT function_key, line_offset, discriminator FROM sample_frame WHERE frame_key = ?";
        let (function_key, offset, discriminator) =
            self.db.prepare_cached(sql)?.query_row([key], |row| row.try_into())?;
        let location = Location { offset, discriminator };
        let frame = SampleFrame { function: self.function(function_key)?, location };
        self.frames.insert(key, frame);
        Ok(frame)
    }

    fn fill_path(
        &mut self,
        caller_keys: &[u32],
        function_key: i64,
        path: &mut Vec<SampleFrame>,
    ) -> Result<()> {
        path.clear();
        for &key in caller_keys {
            path.push(self.frame(key)?);
        }
        path.push(SampleFrame::leaf(self.function(function_key)?));
        Ok(())
    }

    /// The records without their lines and targets, in ascending order of context key.
    fn records(&mut self, run_id: i64) -> Result<Vec<StoredRecord>> {
        let sql = "SELECT context_key, function_key, callers, total, coalesce(head, 0) AS head,
                          checksum, attributes
                   FROM _export_sample_records WHERE run_id = ? ORDER BY context_key";
        let mut select = self.db.prepare_cached(sql)?;
        let context_key = select.column_index("context_key")?;
        let function_key = select.column_index("function_key")?;
        let callers = select.column_index("callers")?;
        let total = select.column_index("total")?;
        let head = select.column_index("head")?;
        let checksum = select.column_index("checksum")?;
        let attributes = select.column_index("attributes")?;

        let mut records = Vec::new();
        let mut caller_keys = Vec::new();
        let mut frames = Vec::new();
        let mut rows = select.query([run_id])?;
        while let Some(row) = rows.next()? {
            let text = row.get_ref(callers)?.as_bytes().map_err(rusqlite::Error::from)?;
            key_lists::parse(text, &mut caller_keys);
            self.fill_path(&caller_keys, row.get(function_key)?, &mut frames)?;
            let path = frames[..].into();
            let record = Record {
                total: bits(row, total)?,
                head: bits(row, head)?,
                checksum: bits(row, checksum)?,
                attributes: row.get(attributes)?,
                ..Record::default()
            };
            records.push(StoredRecord { context_key: row.get(context_key)?, path, record });
        }
        Ok(records)
    }

    fn add_lines(&self, run_id: i64, mut records: &mut [StoredRecord]) -> Result<()> {
        let sql = "SELECT context_key, line_offset, discriminator, samples
                   FROM _export_sample_lines WHERE run_id = ? ORDER BY context_key";
        let mut select = self.db.prepare_cached(sql)?;
        for row in select.query_map([run_id], |row| row.try_into())? {
            let (context_key, offset, discriminator, samples) = row?;
            let lines = &mut seek(&mut records, context_key)?.lines;
            lines.insert(Location { offset, discriminator }, i64::cast_unsigned(samples));
        }
        Ok(())
    }

    fn add_targets(&mut self, run_id: i64, mut records: &mut [StoredRecord]) -> Result<()> {
        let sql = "SELECT context_key, line_offset, discriminator, samples, function_key, is_vtable
                   FROM _export_sample_targets WHERE run_id = ? ORDER BY context_key";
        let mut select = self.db.prepare_cached(sql)?;
        for row in select.query_map([run_id], |row| row.try_into())? {
            let (context_key, offset, discriminator, samples, function_key, is_vtable) = row?;
            let record = seek(&mut records, context_key)?;
            let counts = if is_vtable { &mut record.vtables } else { &mut record.targets };
            let target = (Location { offset, discriminator }, self.function(function_key)?);
            counts.insert(target, i64::cast_unsigned(samples));
        }
        Ok(())
    }
}

/// Drops the records before the one with this key from `rest`, and returns that one.
fn seek<'a>(rest: &'a mut &mut [StoredRecord], key: i64) -> Result<&'a mut Record> {
    while rest.first().is_some_and(|stored| stored.context_key < key) {
        rest.split_off_first_mut();
    }
    match rest.first_mut() {
        Some(stored) if stored.context_key == key => Ok(&mut stored.record),
        _ => Err(damaged(format!("sample context {key} has lines but no record"))),
    }
}
