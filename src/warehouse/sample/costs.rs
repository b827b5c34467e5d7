//! The samples of each function, summed at ingest to keep history queries instant.

use rusqlite::Connection;
use rustc_hash::{FxHashMap, FxHashSet};

use super::load;
use crate::error::Result;
use crate::model::ids::Guid;
use crate::model::sample::{SampleFrame, SampleProfile, leaf_of};
use crate::warehouse::file::bulk;
use crate::warehouse::{collect_rows, runs};

/// The columns of `sample_cost`, in the order in which [`rows`] gives them.
pub const COLUMNS: [&str; 5] =
    ["run_id", "function_key", "self_samples", "inclusive_samples", "owned_samples"];

#[derive(Clone, Copy, Debug, Default)]
struct Cost {
    function_key: i64,
    as_leaf: u64,
    inclusive: u64,
    owned: u64,
    /// The number of the last record that was added, so that recursion counts once.
    last_record: usize,
}

impl Cost {
    fn row(&self, run_id: i64) -> [i64; COLUMNS.len()] {
        [run_id, self.function_key, self.as_leaf as i64, self.inclusive as i64, self.owned as i64]
    }
}

struct Function {
    /// An index into [`Sums::costs`]. Functions of one name share it.
    slot: usize,
    is_wrapper: bool,
}

#[derive(Default)]
struct Sums {
    functions: FxHashMap<Guid, Function>,
    costs: Vec<Cost>,
    records_added: usize,
}

impl Sums {
    /// Starts at 0 for every function on a path of the profile.
    fn new(db: &Connection, profile: &SampleProfile) -> Result<Self> {
        let mut guids = FxHashSet::default();
        profile.walk(|path, _| guids.extend(path.iter().map(|frame| frame.function)));
        // A shared row is stored under the function with the lowest GUID.
        let mut guids = Vec::from_iter(guids);
        guids.sort_unstable();

        let sql = "SELECT function_key, name, is_wrapper FROM function WHERE guid = ?";
        let mut select = db.prepare_cached(sql)?;
        let mut sums = Self::default();
        let mut slots_by_name = FxHashMap::<String, usize>::default();
        for guid in guids {
            let (function_key, name, is_wrapper) =
                select.query_row([guid.0 as i64], |row| row.try_into())?;
            let slot = *slots_by_name.entry(name).or_insert(sums.costs.len());
            if slot == sums.costs.len() {
                sums.costs.push(Cost { function_key, ..Cost::default() });
            }
            sums.functions.insert(guid, Function { slot, is_wrapper });
        }
        Ok(sums)
    }

    fn cost_of(&mut self, function: Guid) -> &mut Cost {
        &mut self.costs[self.functions[&function].slot]
    }

    /// If every function is a wrapper, the leaf is the owner.
    fn owner(&self, path: &[SampleFrame]) -> Guid {
        let mut from_leaf = path.iter().rev().map(|frame| frame.function);
        from_leaf.find(|function| !self.functions[function].is_wrapper).unwrap_or(leaf_of(path))
    }

    fn add_record(&mut self, path: &[SampleFrame], samples: u64) {
        self.records_added += 1;
        let record = self.records_added;
        let leaf = self.cost_of(leaf_of(path));
        leaf.as_leaf = leaf.as_leaf.saturating_add(samples);
        let owner = self.cost_of(self.owner(path));
        owner.owned = owner.owned.saturating_add(samples);
        for frame in path {
            let cost = self.cost_of(frame.function);
            if cost.last_record != record {
                cost.last_record = record;
                cost.inclusive = cost.inclusive.saturating_add(samples);
            }
        }
    }
}

/// The rows of `sample_cost`, by the names and wrapper patterns that the warehouse has.
pub fn rows(
    db: &Connection,
    run_id: i64,
    profile: &SampleProfile,
) -> Result<Vec<[i64; COLUMNS.len()]>> {
    let mut sums = Sums::new(db, profile)?;
    profile.walk_samples(|path, _, samples| sums.add_record(path, samples));
    Ok(sums.costs.iter().map(|cost| cost.row(run_id)).collect())
}

pub fn store(db: &Connection, run_id: i64, profile: &SampleProfile) -> Result<()> {
    bulk::insert_integers(db, "sample_cost", &COLUMNS, rows(db, run_id, profile)?)
}

/// Sums again in every run that has one of these functions, a JSON array of keys.
pub fn refresh(db: &Connection, function_keys: &str) -> Result<()> {
    let sql = "SELECT DISTINCT run_id FROM sample_cost
               WHERE function_key IN (SELECT value FROM json_each(?))";
    let run_ids: Vec<i64> = collect_rows(db, sql, [function_keys], |row| row.get("run_id"))?;
    for run_id in run_ids {
        runs::revise(db, run_id)?;
        db.execute("DELETE FROM sample_cost WHERE run_id = ?", [run_id])?;
        store(db, run_id, &load::load(db, run_id)?)?;
    }
    Ok(())
}
