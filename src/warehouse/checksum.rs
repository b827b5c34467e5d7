//! Checksums of the rows that cannot be derived from others, by which `verify` finds an edit.
//!
//! They are stored, so the arithmetic here must never change.

use rusqlite::Connection;

use super::collect_rows;
use crate::error::Result;
use crate::model::heap::mib::Mib;
use crate::model::sample::{Location, Record, SampleProfile, context_id};

/// Tables with few rows for a run. Each has a number that goes into its rows' hashes, and the
/// columns that no later command changes, except by [`Checksum::follow_change`].
const SMALL_TABLES: [(u64, &str, &str); 10] = [
    (0, "data_access", "position, hex(symbol), literal_hash, access_count, hex(locations)"),
    (1, "declared_callee", "function_key, callsite_key, callee_key"),
    (2, "declared_site", "stack_key, function_key"),
    (3, "heap_holding", "moment, place, time_ms, function_key, bytes"),
    (4, "sample_run", "is_probe_based, is_preinlined, is_flow_sensitive, is_partial, hex(symbols)"),
    (5, "sample_estimate", "hex(profile)"),
    (7, "site_timeline", "stack_key, changes"),
    (8, "sample_measure", "position, hex(name), hex(unit), total"),
    (9, "tag_set", "tag_set_key, hex(tags)"),
    (10, "counter_run", "layout_key, counts, traces_seen, traces"),
];
/// The number of a run's calls among those tables.
const CALLS: u64 = 6;

/// The sum of a hash of each row, so that their order does not matter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checksum(pub i64);

/// Each step can be undone, so a change of any one word changes the result.
fn hash(words: impl IntoIterator<Item = u64>) -> i64 {
    const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
    words.into_iter().fold(ODD, |hash, word| (hash ^ word).wrapping_mul(ODD).rotate_left(29)) as i64
}

impl Checksum {
    fn add(&mut self, words: impl IntoIterator<Item = u64>) {
        self.0 = self.0.wrapping_add(hash(words));
    }

    pub fn add_site(&mut self, stack_key: i64, mib: &Mib) {
        let values = mib.fields().iter().map(|field| mib.or_zero(field));
        self.add([stack_key as u64, mib.fields().bits().into()].into_iter().chain(values));
    }

    pub fn add_histogram(&mut self, stack_key: i64, counts: &[u64]) {
        self.add(counts.iter().copied().chain([stack_key as u64]));
    }

    /// Adds a row of `sample_amount`. Its `key` is the context, the line offset and the tag set.
    pub fn add_amounts(&mut self, key: [i64; 3], values: &[u64]) {
        self.add(key.map(i64::cast_unsigned).into_iter().chain(values.iter().copied()));
    }

    /// Adds a row of `counter_block`.
    pub fn add_block(&mut self, number: usize, columns: [&[u8]; 3]) {
        let sums = columns.map(|json| u64::from(crc32fast::hash(json)));
        self.add(sums.into_iter().chain([number as u64]));
    }

    pub fn add_call(&mut self, function_key: i64, callsite_key: i64, is_declared: bool) {
        let row = format!("[{function_key},{callsite_key},{}]", u8::from(is_declared));
        self.add_row(CALLS, &row);
    }

    /// `row` is a JSON array of its values.
    fn add_row(&mut self, table_number: u64, row: &str) {
        self.add([table_number, crc32fast::hash(row.as_bytes()).into()]);
    }

    /// Adds a call list, or with a `sign` of -1 takes it out.
    pub fn add_call_list(&mut self, sign: i64, function_key: i64, line: u32, anchors: &[u8]) {
        let row = hash([function_key as u64, line.into(), crc32fast::hash(anchors).into()]);
        self.0 = self.0.wrapping_add(row.wrapping_mul(sign));
    }

    pub fn add_record(&mut self, context_id: u64, record: &Record, is_inlinee: bool) {
        let word = |at: &Location| u64::from(at.offset) << 32 | u64::from(at.discriminator);
        let head = if is_inlinee { 0 } else { record.head };
        let own = [context_id, record.total, head, record.checksum, record.attributes.into()];
        let lines = record.lines.iter().flat_map(|(at, count)| [word(at), *count]);
        let targets = record.targets.iter().chain(&record.vtables);
        let targets = targets.flat_map(|((at, name), count)| [word(at), name.0, *count]);
        self.add(own.into_iter().chain(lines).chain(targets));
    }

    pub fn of_samples(profile: &SampleProfile) -> Self {
        let mut checksum = Self::default();
        profile.walk(|path, record| {
            checksum.add_record(context_id(path), record, profile.is_inlinee(path));
        });
        checksum
    }

    pub fn of_stored_call_lists(db: &Connection, build_key: i64) -> Result<Self> {
        let sql = "SELECT function_key, line, anchors FROM call_list WHERE build_key = ?";
        let lists: Vec<(i64, u32, Vec<u8>)> =
            collect_rows(db, sql, [build_key], |row| row.try_into())?;
        let mut checksum = Self::default();
        for (function_key, line, anchors) in lists {
            checksum.add_call_list(1, function_key, line, &anchors);
        }
        Ok(checksum)
    }

    /// Adds what the small tables hold of a run.
    pub fn with_small_tables(mut self, db: &Connection, run_id: i64) -> Result<Self> {
        for (number, table, columns) in SMALL_TABLES {
            let sql = format!("SELECT json_array({columns}) FROM {table} WHERE run_id = ?");
            let rows: Vec<String> = collect_rows(db, &sql, [run_id], |row| row.get(0))?;
            for row in rows {
                self.add_row(number, &row);
            }
        }
        Ok(self)
    }

    /// Lets `change` rewrite a run's rows of the small tables. Any earlier damage still shows.
    pub fn follow_change(
        db: &Connection,
        run_id: i64,
        change: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let sql = "SELECT checksum FROM run WHERE run_id = ?";
        let stored: Option<i64> = db.query_row(sql, [run_id], |row| row.get(0))?;
        let Self(before) = Self::default().with_small_tables(db, run_id)?;
        change()?;
        stored.map_or(Ok(()), |stored| Self(stored.wrapping_sub(before)).store(db, run_id))
    }

    /// Call it once all else of the run is stored.
    pub fn store(self, db: &Connection, run_id: i64) -> Result<()> {
        let Self(whole) = self.with_small_tables(db, run_id)?;
        db.prepare_cached("UPDATE run SET checksum = ? WHERE run_id = ?")?
            .execute([whole, run_id])?;
        Ok(())
    }
}
