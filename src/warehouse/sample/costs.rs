//! What is derived from names and wrapper patterns: the owner and the path of each sample context,
//! and the samples of each function. They are stored at ingest, to keep questions about the history quick.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{amounts, load};
use crate::base::ragged::Ragged;
use crate::error::Result;
use crate::model::heap::frame::Frame;
use crate::model::ids::Guid;
use crate::model::measure::Measure;
use crate::model::sample::amounts::Amounts;
use crate::model::sample::{SampleProfile, add_to};
use crate::warehouse::collect_rows;
use crate::warehouse::dictionary::cache::DictionaryCache;
use crate::warehouse::dictionary::key_lists;
use crate::warehouse::dictionary::summaries::{Summaries, Summary};
use crate::warehouse::file::bulk;
use crate::warehouse::heap::attribution::Attributor;

/// The tables of a run's costs, each with its columns.
pub const TABLES: [(&str, &[&str]); 2] = [
    (
        "sample_cost",
        &["run_id", "function_key", "self_samples", "inclusive_samples", "owned_samples"],
    ),
    ("measure_cost", &["run_id", "position", "function_key", "self", "inclusive", "owned"]),
];

/// The rows of each of the [`TABLES`], by the names and wrapper patterns that the warehouse has.
pub fn rows(
    db: &Connection,
    cache: &mut DictionaryCache,
    run_id: i64,
    profile: &SampleProfile,
    amounts: &Amounts,
) -> Result<[Vec<Vec<i64>>; 2]> {
    // Lines do not matter here, so each function is a callsite.
    let mut functions = IndexSet::<Guid, FxBuildHasher>::default();
    let mut stacks = Ragged::default();
    let mut counts = Vec::new();
    profile.walk_samples(|path, _, samples| {
        stacks.push(path.iter().rev().map(|frame| functions.insert_full(frame.function).0 as u32));
        counts.push(samples);
    });
    let start = |function| Frame { function, line_offset: 0, column: 0, is_inline: false };
    let frames = Vec::from_iter(functions.into_iter().map(start));
    let attributor = Attributor::new(db, cache, frames.chunks(1))?;
    let costs = |by_record: Vec<u64>| {
        let by_record = by_record.into_iter().map(|amount| [amount]);
        let (mut costs, _) = attributor.costs(stacks.iter().zip(by_record));
        costs.sort_unstable_by_key(|(key, _)| *key);
        costs.into_iter().map(|(key, cost)| (key, cost.by_role().map(|[amount]| amount as i64)))
    };
    let of_samples =
        costs(counts).map(|(key, cost)| [&[run_id, key][..], &cost].concat()).collect();
    let mut of_others = Vec::new();
    for (position, measure) in amounts.measures().iter().enumerate() {
        if *measure == Measure::Samples {
            continue;
        }
        let by_record = amounts.by_record(*measure, stacks.len());
        let costly = costs(by_record).filter(|(_, cost)| *cost != [0; 3]);
        of_others.extend(costly.map(|(key, cost)| [[run_id, position as i64, key], cost].concat()));
    }
    Ok([of_samples, of_others])
}

pub fn store(
    db: &Connection,
    cache: &mut DictionaryCache,
    run_id: i64,
    profile: &SampleProfile,
    amounts: &Amounts,
) -> Result<()> {
    for ((table, columns), rows) in
        TABLES.into_iter().zip(rows(db, cache, run_id, profile, amounts)?)
    {
        bulk::insert(db, table, columns, rows, |cells, row| {
            row.into_iter().try_for_each(|cell| cells.push(cell))
        })?;
    }
    Ok(())
}

/// What each function bears in these runs together, by its name. `role` is `self`, `inclusive` or
/// `owned`. SQL would sort the rows of a long history to group them, which takes most of its time.
pub fn sums(
    db: &Connection,
    run_ids: &[i64],
    measure: Measure,
    role: &str,
) -> Result<BTreeMap<String, u64>> {
    let sql = match measure {
        Measure::Samples => format!(
            "SELECT function_key, {role}_samples FROM sample_cost WHERE run_id = ? AND {role}_samples != 0"
        ),
        _ => format!(
            "SELECT function_key, {role} FROM sample_measure JOIN measure_cost USING (run_id, position)
             WHERE run_id = ? AND name = '{measure}' AND {role} != 0"
        ),
    };
    let mut select = db.prepare(&sql)?;
    let mut by_key = FxHashMap::<i64, u64>::default();
    for run_id in run_ids {
        for row in select.query_map([run_id], |row| row.try_into())? {
            let (key, bits): (i64, i64) = row?;
            let sum = by_key.entry(key).or_default();
            *sum = sum.saturating_add(bits.cast_unsigned());
        }
    }
    let mut name_of = db.prepare("SELECT name FROM function WHERE function_key = ?")?;
    let mut by_name = BTreeMap::new();
    for (key, sum) in by_key {
        add_to(&mut by_name, name_of.query_row([key], |row| row.get(0))?, sum);
    }
    Ok(by_name)
}

/// Sums a stored run again.
pub fn refresh(db: &Connection, run_id: i64) -> Result<()> {
    for (table, _) in TABLES {
        db.execute(&format!("DELETE FROM {table} WHERE run_id = ?"), [run_id])?;
    }
    store(
        db,
        &mut DictionaryCache::default(),
        run_id,
        &load::load(db, run_id)?,
        &amounts::load(db, run_id)?,
    )
}

/// The columns `owner_key` and `path_id` of a context. The first is `None` if that is its own function.
type DerivedCells = (Option<i64>, Option<i64>);

pub fn derived_cells(summary: &Summary) -> DerivedCells {
    let owner_key = summary.owner.map(|owner| owner.function_key);
    (owner_key.filter(|_| owner_key != summary.leaf_key), Some(summary.path_id().0.cast_signed()))
}

/// Stores the owners and the path ids of all contexts again.
pub fn update_summaries(db: &Connection) -> Result<()> {
    let sql = "UPDATE sample_context SET owner_key = ?, path_id = ? WHERE context_key = ?";
    for (context_key, (owner_key, path_id)) in outdated_summaries(db)? {
        db.prepare_cached(sql)?.execute((owner_key, path_id, context_key))?;
    }
    Ok(())
}

/// Each context whose stored cells are wrong, with the right ones.
pub fn outdated_summaries(db: &Connection) -> Result<Vec<(i64, DerivedCells)>> {
    let sql = "SELECT frame_key, function_key FROM sample_frame";
    let functions: FxHashMap<u32, i64> = collect_rows(db, sql, [], |row| row.try_into())?;

    let sql = "SELECT context_key, function_key, owner_key, path_id, callers FROM sample_context";
    let mut select = db.prepare_cached(sql)?;
    let mut rows = select.query([])?;
    let mut outdated = Vec::new();
    let mut frame_keys = Vec::new();
    let mut known = Summaries::default();
    while let Some(row) = rows.next()? {
        let (context_key, leaf, owner, path_id, callers): (i64, i64, _, _, String) =
            row.try_into()?;
        key_lists::parse(callers.as_bytes(), &mut frame_keys);
        let callers = frame_keys.iter().rev().filter_map(|key| functions.get(key).copied());
        let parts = [leaf].into_iter().chain(callers).map(|key| known.of_function(db, key));
        let right = derived_cells(&Summary::join(parts.collect::<Result<Vec<_>>>()?.iter()));
        if right != (owner, path_id) {
            outdated.push((context_key, right));
        }
    }
    Ok(outdated)
}
