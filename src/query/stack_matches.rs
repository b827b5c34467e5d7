//! The SQL function `stack_matches(stack_id, pattern)`, for heap stacks and sample contexts.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::{Connection, OptionalExtension, Row};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::Result;
use crate::model::path_pattern::{PathMatcher, PathPattern};
use crate::warehouse::collect_rows;
use crate::warehouse::dictionary::key_lists;
use crate::warehouse::heap::trunks::TrunkCache;

/// A search for one stack costs about as much as reading this many in order.
const SEARCH_COST: i64 = 16;
/// A query that takes its patterns from a table may have any number.
const MOST_PATTERNS: usize = 64;

const STACKS: &str = "SELECT stack_id, callsites, trunk_key FROM call_stack";
const CONTEXTS: &str = "SELECT context_id, callers, function_key FROM sample_context";

/// A pattern, worked out for one state of a warehouse.
pub struct StackFilter {
    /// By the keys of callsites.
    heap: PathMatcher,
    /// By the keys of functions.
    samples: PathMatcher,
    function_of_sample_frame: FxHashMap<u32, u32>,
    /// How many more stacks are searched for, before all are read instead.
    searches_left: i64,
    all_matching: Option<FxHashSet<u64>>,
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
        let count =
            key_lists::last_key(db, "call_stack")? + key_lists::last_key(db, "sample_context")?;
        Ok(Self {
            heap: pattern.matcher(by_callsite.map(Option::unwrap_or_default)),
            samples: pattern.matcher(by_function),
            function_of_sample_frame: collect_rows(db, sql, [], |row| row.try_into())?,
            searches_left: count / SEARCH_COST,
            all_matching: None,
        })
    }

    /// The ids of all stacks and sample contexts that match.
    pub fn all_matching(&self, db: &Connection) -> Result<FxHashSet<u64>> {
        let mut ids = FxHashSet::default();
        let mut keys = Vec::new();
        let mut trunks = TrunkCache::new(db)?;
        for sql in [STACKS, CONTEXTS] {
            let mut select = db.prepare(sql)?;
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                let is_match = match sql {
                    STACKS => self.is_matching_stack(row, &mut trunks, &mut keys)?,
                    _ => self.is_matching_context(row, &mut keys)?,
                };
                if is_match {
                    ids.extend(parse_id(text(row, 0)?));
                }
            }
        }
        Ok(ids)
    }

    fn matches(&mut self, db: &Connection, id: &str) -> Result<bool> {
        self.searches_left -= 1;
        if self.searches_left < 0 && self.all_matching.is_none() {
            self.all_matching = Some(self.all_matching(db)?);
        }
        if let Some(ids) = &self.all_matching {
            return Ok(parse_id(id).is_some_and(|id| ids.contains(&id)));
        }
        let mut keys = Vec::new();
        let mut stack = db.prepare_cached(&format!("{STACKS} WHERE stack_id = ?"))?;
        let mut trunks = TrunkCache::new(db)?;
        let found =
            stack.query_row([id], |row| Ok(self.is_matching_stack(row, &mut trunks, &mut keys)));
        if let Some(is_match) = found.optional()? {
            return is_match;
        }
        let mut context = db.prepare_cached(&format!("{CONTEXTS} WHERE context_id = ?"))?;
        let found = context.query_row([id], |row| Ok(self.is_matching_context(row, &mut keys)));
        found.optional()?.unwrap_or(Ok(false))
    }

    /// `keys` is scratch space.
    fn is_matching_stack(
        &self,
        row: &Row<'_>,
        trunks: &mut TrunkCache<'_>,
        keys: &mut Vec<u32>,
    ) -> Result<bool> {
        key_lists::parse(text(row, 1)?.as_bytes(), keys);
        let trunk = row.get::<_, Option<i64>>(2)?.map(|key| trunks.callsites(key)).transpose()?;
        Ok(self.heap.matches(keys.iter().chain(trunk.unwrap_or_default()).copied()))
    }

    fn is_matching_context(&self, row: &Row<'_>, keys: &mut Vec<u32>) -> Result<bool> {
        key_lists::parse(text(row, 1)?.as_bytes(), keys);
        let callers = keys.iter().rev().filter_map(|key| self.function_of_sample_frame.get(key));
        Ok(self.samples.matches([row.get(2)?].into_iter().chain(callers.copied())))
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
    let argument = |index| call.get_raw(index).as_str_or_null().map_err(rusqlite::Error::from);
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
