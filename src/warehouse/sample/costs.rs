//! The samples of each function, summed at ingest to keep history queries instant.

use rusqlite::Connection;
use rustc_hash::{FxHashMap, FxHashSet};

use super::load;
use crate::error::Result;
use crate::model::ids::Guid;
use crate::model::sample::{SampleProfile, leaf_of};
use crate::warehouse::collect_rows;
use crate::warehouse::file::bulk;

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

/// The rows of `sample_cost`, by the names that the warehouse has now.
pub fn rows(db: &Connection, run_id: i64, profile: &SampleProfile) -> Result<Vec<[i64; 5]>> {
    let mut select =
        db.prepare_cached("SELECT function_key, name, is_wrapper FROM function WHERE guid = ?")?;
    let mut functions = FxHashSet::default();
    profile.walk(|path, _| functions.extend(path.iter().map(|frame| frame.function)));
    let mut functions = Vec::from_iter(functions);
    functions.sort_unstable();

    let (mut costs, mut by_name) = (Vec::new(), FxHashMap::<String, usize>::default());
    let mut slots = FxHashMap::<Guid, (usize, bool)>::default();
    for function in functions {
        let (function_key, name, is_wrapper) =
            select.query_row([function.0 as i64], |row| row.try_into())?;
        let slot = *by_name.entry(name).or_insert(costs.len());
        costs.extend((slot == costs.len()).then(|| Cost { function_key, ..Cost::default() }));
        slots.insert(function, (slot, is_wrapper));
    }

    let mut number = 0;
    profile.walk_samples(|path, _, samples| {
        number += 1;
        let leaf = &mut costs[slots[&leaf_of(path)].0];
        leaf.as_leaf = leaf.as_leaf.saturating_add(samples);
        let owner =
            path.iter().rev().map(|frame| frame.function).find(|function| !slots[function].1);
        let owner = &mut costs[slots[&owner.unwrap_or(leaf_of(path))].0];
        owner.owned = owner.owned.saturating_add(samples);
        for frame in path {
            let cost = &mut costs[slots[&frame.function].0];
            if std::mem::replace(&mut cost.last_record, number) != number {
                cost.inclusive = cost.inclusive.saturating_add(samples);
            }
        }
    });
    Ok(costs
        .iter()
        .map(|cost| {
            [
                run_id,
                cost.function_key,
                cost.as_leaf as i64,
                cost.inclusive as i64,
                cost.owned as i64,
            ]
        })
        .collect())
}

pub fn store(db: &Connection, run_id: i64, profile: &SampleProfile) -> Result<()> {
    bulk::insert_integers(db, "sample_cost", &COLUMNS, rows(db, run_id, profile)?)
}

/// Sums again in every run that has one of these functions, a JSON array of keys.
pub fn refresh(db: &Connection, function_keys: &str) -> Result<()> {
    let sql = "SELECT DISTINCT run_id FROM sample_cost WHERE function_key IN (SELECT value FROM json_each(?))";
    for run_id in collect_rows::<i64, Vec<_>>(db, sql, [function_keys], |row| row.get(0))? {
        crate::warehouse::runs::revise(db, run_id)?;
        db.execute("DELETE FROM sample_cost WHERE run_id = ?", [run_id])?;
        store(db, run_id, &load::load(db, run_id)?)?;
    }
    Ok(())
}
