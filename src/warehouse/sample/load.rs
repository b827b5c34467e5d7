//! Reads sample runs back through the export views, with the exact bits of every value.

use rusqlite::{Connection, Row};
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::model::ids::Guid;
use crate::model::sample::{Context, Flags, Location, Names, Record, SampleFrame, SampleProfile};
use crate::warehouse::dictionary::key_lists;
use crate::warehouse::{bits, damaged};

/// Also says whether the run has any record.
pub fn flags(db: &Connection, run_id: i64) -> Result<(Flags, bool)> {
    let sql = "SELECT is_context_sensitive, is_probe_based, is_preinlined, is_flow_sensitive, is_partial, contexts > 0
               FROM sample_run WHERE run_id = ?";
    let (
        is_context_sensitive,
        is_probe_based,
        is_preinlined,
        is_flow_sensitive,
        is_partial,
        has_records,
    ) = db.query_row(sql, [run_id], |row| row.try_into())?;
    Ok((
        Flags {
            is_context_sensitive,
            is_probe_based,
            is_preinlined,
            is_flow_sensitive,
            is_partial,
        },
        has_records,
    ))
}

/// The profile has the names that its file had, whatever the warehouse has learnt since.
pub fn load(db: &Connection, run_id: i64) -> Result<SampleProfile> {
    let sql = "SELECT has_names, symbols FROM sample_run WHERE run_id = ?";
    let (has_names, symbols): (bool, String) = db.query_row(sql, [run_id], |row| row.try_into())?;
    let mut loader = Loader {
        db,
        run_id,
        functions: FxHashMap::default(),
        frames: FxHashMap::default(),
        names: Names::default(),
    };
    let records = loader.records()?;
    let mut profile = SampleProfile {
        flags: flags(db, run_id)?.0,
        records: Default::default(),
        names: if has_names { loader.names } else { Names::default() },
        symbols: serde_json::from_str(&symbols)
            .map_err(|error| damaged(format!("the symbols of run {run_id}: {error}")))?,
    };
    profile.records.reserve(if profile.flags.is_context_sensitive { records.len() } else { 0 });
    records.into_iter().for_each(|(_, path, record)| profile.place(path, record));
    Ok(profile)
}

struct Loader<'db> {
    db: &'db Connection,
    run_id: i64,
    functions: FxHashMap<i64, Guid>,
    frames: FxHashMap<u32, SampleFrame>,
    names: Names,
}

fn location(row: &Row<'_>, column: usize) -> rusqlite::Result<Location> {
    Ok(Location { offset: row.get(column)?, discriminator: row.get(column + 1)? })
}

impl Loader<'_> {
    fn function(&mut self, key: i64) -> Result<Guid> {
        if let Some(guid) = self.functions.get(&key) {
            return Ok(*guid);
        }
        let mut select = self
            .db
            .prepare_cached("SELECT guid, linkage_name FROM function WHERE function_key = ?")?;
        let (guid, name) = select
            .query_row([key], |row| Ok((Guid(bits(row, 0)?), row.get::<_, Option<String>>(1)?)))?;
        self.names.0.extend(name.map(|name| (guid, name)));
        self.functions.insert(key, guid);
        Ok(guid)
    }

    fn frame(&mut self, key: u32) -> Result<SampleFrame> {
        if let Some(frame) = self.frames.get(&key) {
            return Ok(*frame);
        }
        let sql =
            "SELECT function_key, line_offset, discriminator FROM sample_frame WHERE frame_key = ?";
        let (function, location) = self
            .db
            .prepare_cached(sql)?
            .query_row([key], |row| Ok((row.get(0)?, location(row, 1)?)))?;
        let frame = SampleFrame { function: self.function(function)?, location };
        self.frames.insert(key, frame);
        Ok(frame)
    }

    /// Visits the run's rows of a view in ascending order of context key, which is column 0.
    fn scan(
        &mut self,
        view: &str,
        columns: &str,
        mut visit: impl FnMut(&mut Self, &Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut select = self.db.prepare_cached(&format!(
            "SELECT context_key, {columns} FROM {view} WHERE run_id = ? ORDER BY 1"
        ))?;
        let mut rows = select.query([self.run_id])?;
        while let Some(row) = rows.next()? {
            visit(self, row)?;
        }
        Ok(())
    }

    fn records(&mut self) -> Result<Vec<(i64, Context, Record)>> {
        let (mut records, mut keys) = (Vec::new(), Vec::new());
        let columns = "function_key, callers, total, coalesce(head, 0), checksum, attributes";
        self.scan("_export_sample_records", columns, |loader, row| {
            key_lists::parse(row.get_ref(2)?.as_bytes().map_err(rusqlite::Error::from)?, &mut keys);
            let mut path = Vec::with_capacity(keys.len() + 1);
            for &key in &keys {
                path.push(loader.frame(key)?);
            }
            path.push(SampleFrame::leaf(loader.function(row.get(1)?)?));
            let (total, head, checksum) = (bits(row, 3)?, bits(row, 4)?, bits(row, 5)?);
            records.push((
                row.get(0)?,
                path.into(),
                Record { total, head, checksum, attributes: row.get(6)?, ..Record::default() },
            ));
            Ok(())
        })?;

        let mut rest = &mut records[..];
        self.scan("_export_sample_lines", "line_offset, discriminator, samples", |_, row| {
            seek(&mut rest, row.get(0)?)?.lines.insert(location(row, 1)?, bits(row, 3)?);
            Ok(())
        })?;
        let mut rest = &mut records[..];
        self.scan(
            "_export_sample_targets",
            "line_offset, discriminator, samples, function_key, is_vtable",
            |loader, row| {
                let record = seek(&mut rest, row.get(0)?)?;
                let counts = if row.get(5)? { &mut record.vtables } else { &mut record.targets };
                counts.insert((location(row, 1)?, loader.function(row.get(4)?)?), bits(row, 3)?);
                Ok(())
            },
        )?;
        Ok(records)
    }
}

/// Skips ahead to the record with this key.
fn seek<'a>(rest: &'a mut &mut [(i64, Context, Record)], key: i64) -> Result<&'a mut Record> {
    while rest.first().is_some_and(|(other, ..)| *other < key) {
        rest.split_off_first_mut();
    }
    match rest.first_mut() {
        Some((other, _, record)) if *other == key => Ok(record),
        _ => Err(damaged(format!("sample context {key} has lines but no record"))),
    }
}
