//! The SQL function `stack_matches(stack_id, pattern)`, for heap stacks and sample contexts.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::{Connection, OptionalExtension, Row};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::model::path_pattern::{PathMatcher, PathPattern};
use crate::warehouse::collect_rows;
use crate::warehouse::dictionary::key_lists;
use crate::warehouse::heap::trunks::TrunkCache;

/// Stacks are judged in blocks of so many keys. A query mostly asks in the order of the keys, and a
/// search for one stack costs as much as reading twenty in order.
const BLOCK: i64 = 256;
/// A query that takes its patterns from a table may have any number.
pub const MOST_PATTERNS: usize = 64;

/// A pattern, worked out for one state of a warehouse.
pub struct StackFilter {
    /// By the keys of callsites.
    heap: PathMatcher,
    /// By the keys of functions.
    samples: PathMatcher,
    function_of_sample_frame: FxHashMap<u32, u32>,
    trunks: TrunkCache,
    /// For each id in the blocks that were read.
    verdicts: FxHashMap<u64, bool>,
}

impl StackFilter {
    pub fn new(db: &Connection, pattern: &str) -> Result<Self> {
        let sql = "SELECT function_key, name FROM function";
        let functions: Vec<(u32, String)> = collect_rows(db, sql, [], |row| row.try_into())?;
        let names = Vec::from_iter(functions.iter().map(|(_, name)| name.as_str()));
        let pattern = PathPattern::new(pattern, &names)?;
        let parts = functions.iter().map(|(key, name)| (*key, pattern.parts_of(name)));
        let parts = FxHashMap::from_iter(parts.filter(|(_, parts)| *parts != 0));

        let sql =
            "SELECT callsite_key, function_key FROM callsite_frame JOIN frame USING (frame_key)
                   WHERE function_key IN (SELECT value FROM json_each(?))
                   ORDER BY callsite_key, position";
        let keys = serde_json::Value::from_iter(parts.keys().copied()).to_string();
        let frames: Vec<(u32, u32)> = collect_rows(db, sql, [keys], |row| row.try_into())?;
        let mut callsites = FxHashMap::<u32, Vec<u64>>::default();
        for (callsite, function) in frames {
            callsites.entry(callsite).or_default().extend(parts.get(&function));
        }
        let up_to = |last: Option<&u32>| 0..=last.copied().unwrap_or(0);
        let by_callsite = up_to(callsites.keys().max()).map(|key| callsites.remove(&key));
        let by_function = up_to(parts.keys().max()).map(|key| parts.get(&key).copied());

        let sql = "SELECT frame_key, function_key FROM sample_frame";
        Ok(Self {
            heap: pattern.matcher(by_callsite.map(Option::unwrap_or_default)),
            samples: pattern.matcher(by_function),
            function_of_sample_frame: collect_rows(db, sql, [], |row| row.try_into())?,
            trunks: TrunkCache::default(),
            verdicts: FxHashMap::default(),
        })
    }

    /// The ids of all stacks and sample contexts that match.
    #[cfg(feature = "duckdb")]
    pub fn all_matching(&self, db: &Connection) -> Result<Vec<u64>> {
        let mut ids = Vec::new();
        let mut visit = |id, is_match: bool| ids.extend(is_match.then_some(id));
        self.judge_stacks(db, &mut TrunkCache::default(), [0, i64::MAX], &mut visit)?;
        self.judge_contexts(db, [0, i64::MAX], &mut visit)?;
        Ok(ids)
    }

    fn matches(&mut self, db: &Connection, text: &str) -> Result<bool> {
        let Some(id) = parse_id(text) else { return Ok(false) };
        if let Some(verdict) = self.verdicts.get(&id) {
            return Ok(*verdict);
        }
        let block = |sql: &str| -> Result<Option<[i64; 2]>> {
            let key = db.prepare_cached(sql)?.query_row([text], |row| row.get::<_, i64>(0));
            Ok(key.optional()?.map(|key| [key / BLOCK * BLOCK, key / BLOCK * BLOCK + BLOCK - 1]))
        };
        let mut found = Vec::new();
        let visit = |id, is_match| found.push((id, is_match));
        if let Some(keys) = block("SELECT stack_key FROM call_stack WHERE stack_id = ?")? {
            let mut trunks = std::mem::take(&mut self.trunks);
            self.judge_stacks(db, &mut trunks, keys, visit)?;
            self.trunks = trunks;
        } else if let Some(keys) =
            block("SELECT context_key FROM sample_context WHERE context_id = ?")?
        {
            self.judge_contexts(db, keys, visit)?;
        }
        self.verdicts.extend(found);
        Ok(self.verdicts.get(&id) == Some(&true))
    }

    /// Visits the id of each stack from one key to another, and whether it matches.
    fn judge_stacks(
        &self,
        db: &Connection,
        trunks: &mut TrunkCache,
        keys: [i64; 2],
        mut visit: impl FnMut(u64, bool),
    ) -> Result<()> {
        let sql =
            "SELECT stack_id, callsites, trunk_key FROM call_stack WHERE stack_key BETWEEN ? AND ?";
        let mut select = db.prepare_cached(sql)?;
        let mut rows = select.query(keys)?;
        let mut callsites = Vec::new();
        while let Some(row) = rows.next()? {
            key_lists::parse(text(row, 1)?.as_bytes(), &mut callsites);
            let trunk =
                row.get::<_, Option<i64>>(2)?.map(|key| trunks.callsites(db, key)).transpose()?;
            let stack = callsites.iter().chain(trunk.unwrap_or_default()).copied();
            visit(parse_id(text(row, 0)?).unwrap_or(0), self.heap.matches(stack));
        }
        Ok(())
    }

    fn judge_contexts(
        &self,
        db: &Connection,
        keys: [i64; 2],
        mut visit: impl FnMut(u64, bool),
    ) -> Result<()> {
        let sql = "SELECT context_id, callers, function_key FROM sample_context
                   WHERE context_key BETWEEN ? AND ?";
        let mut select = db.prepare_cached(sql)?;
        let mut rows = select.query(keys)?;
        let mut frames = Vec::new();
        while let Some(row) = rows.next()? {
            key_lists::parse(text(row, 1)?.as_bytes(), &mut frames);
            let callers =
                frames.iter().rev().filter_map(|key| self.function_of_sample_frame.get(key));
            let stack = [row.get(2)?].into_iter().chain(callers.copied());
            visit(parse_id(text(row, 0)?).unwrap_or(0), self.samples.matches(stack));
        }
        Ok(())
    }
}

fn text<'a>(row: &'a Row<'_>, column: usize) -> rusqlite::Result<&'a str> {
    Ok(row.get_ref(column)?.as_str()?)
}

pub fn parse_id(id: &str) -> Option<u64> {
    u64::from_str_radix(id, 16).ok()
}

type SharedFilter = Arc<Mutex<StackFilter>>;

/// The patterns of a connection's last queries.
#[derive(Default)]
struct Filters {
    /// The state of the warehouse for which they hold.
    data_version: i64,
    by_pattern: FxHashMap<String, SharedFilter>,
}

impl Filters {
    fn get(&mut self, db: &Connection, pattern: &str) -> Result<SharedFilter> {
        let version = db.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?;
        if version != self.data_version || self.by_pattern.len() > MOST_PATTERNS {
            *self = Self { data_version: version, ..Self::default() };
        }
        Ok(Arc::clone(match self.by_pattern.entry(pattern.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Arc::new(StackFilter::new(db, pattern)?.into())),
        }))
    }
}

pub fn add(db: &Connection) -> rusqlite::Result<()> {
    let filters = Mutex::new(Filters::default());
    db.create_scalar_function(
        "stack_matches",
        2,
        FunctionFlags::SQLITE_DETERMINISTIC,
        move |call| {
            call_with(call, &filters)
                .map_err(|error| rusqlite::Error::UserFunctionError(error.into()))
        },
    )
}

fn call_with(call: &mut Context<'_>, filters: &Mutex<Filters>) -> Result<Option<bool>> {
    const PATTERN: usize = 1;
    let argument = |index| {
        call.get_raw(index).as_str_or_null().map_err(|_| {
            let problem = "stack_matches() takes a stack_id and a pattern, both as text";
            Error::argument(problem, "write stack_matches(stack_id, 'A > B')")
        })
    };
    let Some((id, pattern)) = argument(0)?.zip(argument(PATTERN)?) else { return Ok(None) };
    // SAFETY: the connection is used only during this call, and on this thread.
    let db = unsafe { call.get_connection()? };
    // SQLite keeps this with the statement for as long as the pattern stays the same.
    let filter = match call.get_aux::<SharedFilter>(PATTERN as i32)? {
        Some(filter) => filter,
        None => {
            let filter =
                filters.lock().unwrap_or_else(PoisonError::into_inner).get(&db, pattern)?;
            call.set_aux(PATTERN as i32, filter)?
        }
    };
    let mut filter = filter.lock().unwrap_or_else(PoisonError::into_inner);
    filter.matches(&db, id).map(Some)
}
