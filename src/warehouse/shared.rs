//! The warehouse's side of a [`SharedState`]. Every change of a label or a wrapper pattern, and
//! every removal, is recorded here with its time.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::{Connection, OptionalExtension, Params, Row, types::FromSql};

use super::dictionary::wrappers;
use super::{Warehouse, collect_rows, derived, removal};
use crate::error::Result;
use crate::model::runs::shared::{SharedState, Stamped, WITH_THE_RUN};

/// What the changes from a Parquet folder or another warehouse did to a warehouse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Applied {
    /// The labels of its runs that were added, replaced or removed.
    pub labels: u64,
    /// The runs that were removed.
    pub removed_runs: u64,
    /// The wrapper patterns that were added or removed.
    pub wrappers: u64,
}

/// The name of each run, by its id. It is the same in every warehouse and folder.
pub fn names(db: &Connection) -> Result<BTreeMap<i64, String>> {
    collect_rows(db, "SELECT run_id, run_name FROM run", [], |row| row.try_into())
}

pub fn load(db: &Connection) -> Result<SharedState> {
    let label = |row: &Row<'_>| Ok(((row.get("run_name")?, row.get("key")?), stamped(row)?));
    let sql = "SELECT run_name, key, value, ? AS changed_at FROM label JOIN run USING (run_id)";
    let labels = collect_rows(db, sql, [WITH_THE_RUN], label)?;
    let sql = "SELECT scope || ':' || pattern, 1 AS value, ? AS changed_at
               FROM wrapper_pattern WHERE NOT is_builtin";
    let flag = |row: &Row<'_>| Ok((row.get(0)?, stamped(row)?));
    let wrappers = collect_rows(db, sql, [WITH_THE_RUN], flag)?;
    let mut state = SharedState { labels, wrappers, removed: BTreeMap::new() };

    let removed = "SELECT run_name, is_removed AS value, changed_at FROM removal";
    let wrappers = "SELECT scoped_pattern, is_on AS value, changed_at FROM wrapper_change";
    state.merge(&SharedState {
        labels: collect_rows(db, "SELECT * FROM label_change", [], label)?,
        removed: collect_rows(db, removed, [], flag)?,
        wrappers: collect_rows(db, wrappers, [], flag)?,
    });
    Ok(state)
}

fn stamped<T: FromSql>(row: &Row<'_>) -> rusqlite::Result<Stamped<T>> {
    Ok(Stamped { at: row.get("changed_at")?, value: row.get("value")? })
}

/// Takes the changes of `theirs` that win. Those for runs that are not here are kept too, to pass
/// them on, and for the day that the run comes.
pub fn apply(warehouse: &mut Warehouse, theirs: &SharedState) -> Result<Applied> {
    // Most calls change nothing, and need not wait for another writer.
    if theirs.is_empty() || theirs.newer_than(&warehouse.with_snapshot(load)?).is_empty() {
        return Ok(Applied::default());
    }
    let transaction = warehouse.write()?;
    let db = &*transaction;
    let newer = theirs.newer_than(&load(db)?);
    let mut applied = Applied::default();

    let mut removed = Vec::new();
    for (run, change) in &newer.removed {
        store_removal(db, run, change)?;
        if change.value {
            removed.extend(run_id_of(db, run)?);
        }
    }
    if !removed.is_empty() {
        removal::delete_runs(db, &removed)?;
        applied.removed_runs = removed.len() as u64;
    }
    for ((run, key), change) in &newer.labels {
        applied.labels += store_label(db, run, key, change)?;
    }
    for (scoped_pattern, change) in &newer.wrappers {
        applied.wrappers += store_wrapper(db, scoped_pattern, change)?;
    }
    if !newer.wrappers.is_empty() {
        follow_wrappers(db)?;
    }
    transaction.commit()?;
    Ok(applied)
}

fn run_id_of(db: &Connection, run: &str) -> Result<Option<i64>> {
    let mut select = db.prepare_cached("SELECT run_id FROM run WHERE run_name = ?")?;
    Ok(select.query_row([run], |row| row.get(0)).optional()?)
}

fn name_of(db: &Connection, run_id: i64) -> Result<String> {
    let mut select = db.prepare_cached("SELECT run_name FROM run WHERE run_id = ?")?;
    Ok(select.query_row([run_id], |row| row.get(0))?)
}

/// A change that replaces the one whose time `sql` selects.
fn change_now<T>(db: &Connection, sql: &str, key: impl Params, value: T) -> Result<Stamped<T>> {
    let at = db.prepare_cached(sql)?.query_row(key, |row| row.get(0)).optional()?;
    let now = Stamped::replacing(at.map(|at| Stamped { at, value: () }).as_ref(), ());
    Ok(Stamped { at: now.at, value })
}

/// Gives a run a label, or with `None` takes it away.
pub fn set_label(db: &Connection, run_id: i64, key: &str, value: Option<&str>) -> Result<()> {
    let run = name_of(db, run_id)?;
    let sql = "SELECT changed_at FROM label_change WHERE run_name = ? AND key = ?";
    let change = change_now(db, sql, (&run, key), value.map(str::to_owned))?;
    store_label(db, &run, key, &change).map(drop)
}

/// Returns 1 if that changed a run that is here, or else 0.
fn store_label(
    db: &Connection,
    run: &str,
    key: &str,
    change: &Stamped<Option<String>>,
) -> Result<u64> {
    let sql = "REPLACE INTO label_change (run_name, key, value, changed_at) VALUES (?, ?, ?, ?)";
    db.prepare_cached(sql)?.execute((run, key, &change.value, change.at))?;
    let Some(run_id) = run_id_of(db, run)? else { return Ok(0) };
    let changed = match &change.value {
        Some(value) => {
            let sql = "INSERT INTO label (run_id, key, value) VALUES (?1, ?2, ?3)
                       ON CONFLICT DO UPDATE SET value = ?3 WHERE value <> ?3";
            db.prepare_cached(sql)?.execute((run_id, key, value))?
        }
        None => {
            let sql = "DELETE FROM label WHERE run_id = ? AND key = ?";
            db.prepare_cached(sql)?.execute((run_id, key))?
        }
    };
    Ok(changed as u64)
}

/// The labels that are kept under a run's name, by key.
fn label_changes(db: &Connection, run: &str) -> Result<BTreeMap<String, Stamped<Option<String>>>> {
    let sql = "SELECT * FROM label_change WHERE run_name = ?";
    collect_rows(db, sql, [run], |row| Ok((row.get("key")?, stamped(row)?)))
}

/// Gives a new run its labels, as far as no change that came before it wins over them.
pub fn add_first_labels(
    db: &Connection,
    run_id: i64,
    labels: &BTreeMap<String, String>,
) -> Result<()> {
    let mut winners = label_changes(db, &name_of(db, run_id)?)?;
    for (key, value) in labels {
        let label = Stamped { at: WITH_THE_RUN, value: Some(value.clone()) };
        if winners.get(key).is_none_or(|change| label > *change) {
            winners.insert(key.clone(), label);
        }
    }
    for (key, label) in winners {
        if let Some(value) = label.value {
            let sql = "INSERT INTO label (run_id, key, value) VALUES (?, ?, ?)";
            db.prepare_cached(sql)?.execute((run_id, key, value))?;
        }
    }
    Ok(())
}

/// Whether a run that is gone came with just these labels. Those that were changed since do not count.
pub fn came_with(db: &Connection, run: &str, labels: &BTreeMap<String, String>) -> Result<bool> {
    let kept = label_changes(db, run)?;
    let is_same = |key: &String| match kept.get(key) {
        Some(label) => label.at > WITH_THE_RUN || label.value.as_ref() == labels.get(key),
        None => false,
    };
    Ok(kept.keys().chain(labels.keys()).all(is_same))
}

/// Adds or removes a wrapper pattern. Call [`follow_wrappers`] afterwards.
pub fn set_wrapper(db: &Connection, scope: &str, pattern: &str, is_on: bool) -> Result<()> {
    let scoped_pattern = format!("{scope}:{pattern}");
    let sql = "SELECT changed_at FROM wrapper_change WHERE scoped_pattern = ?";
    store_wrapper(db, &scoped_pattern, &change_now(db, sql, [&scoped_pattern], is_on)?).map(drop)
}

/// Returns 1 if the pattern came or went, or else 0.
fn store_wrapper(db: &Connection, scoped_pattern: &str, change: &Stamped<bool>) -> Result<u64> {
    let sql = "REPLACE INTO wrapper_change (scoped_pattern, is_on, changed_at) VALUES (?, ?, ?)";
    db.execute(sql, (scoped_pattern, change.value, change.at))?;
    let Some(key) = scoped_pattern.split_once(':') else { return Ok(0) };
    let was_on =
        db.execute("DELETE FROM wrapper_pattern WHERE scope = ? AND pattern = ?", key)? > 0;
    if change.value {
        let sql = "INSERT INTO wrapper_pattern (scope, pattern, is_builtin) VALUES (?, ?, 0)";
        db.execute(sql, key)?;
    }
    Ok(u64::from(was_on != change.value))
}

/// Brings owners up to date with the patterns, and returns how many functions changed.
pub fn follow_wrappers(db: &Connection) -> Result<u64> {
    let changed = wrappers::classify_all(db)?;
    derived::refresh(db, &changed)?;
    Ok(changed.len() as u64)
}

/// The names of the runs that a folder or another warehouse must not bring back.
pub fn removed_names(db: &Connection) -> Result<BTreeSet<String>> {
    let sql = "SELECT run_name FROM removal WHERE is_removed UNION ALL SELECT * FROM local_removal";
    collect_rows(db, sql, [], |row| row.get(0))
}

/// Whether a run is among the [`removed_names`].
pub fn is_removed(db: &Connection, run: &str) -> Result<bool> {
    let sql = "SELECT 1 FROM removal WHERE run_name = ?1 AND is_removed
               UNION ALL SELECT 1 FROM local_removal WHERE run_name = ?1";
    Ok(db.prepare_cached(sql)?.exists([run])?)
}

/// Records that a run is removed, for every warehouse and folder that hears of it.
pub fn mark_removed(db: &Connection, run: &str) -> Result<()> {
    set_removed(db, run, true)
}

/// Records that this warehouse does not want a run, which others may keep.
pub fn mark_removed_locally(db: &Connection, run: &str) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO local_removal (run_name) VALUES (?)";
    db.prepare_cached(sql)?.execute([run])?;
    Ok(())
}

/// Undoes [`mark_removed`] and [`mark_removed_locally`].
pub fn withdraw_removal(db: &Connection, run: &str) -> Result<()> {
    db.execute("DELETE FROM local_removal WHERE run_name = ?", [run])?;
    if is_removed(db, run)? {
        set_removed(db, run, false)?;
    }
    Ok(())
}

fn set_removed(db: &Connection, run: &str, is_removed: bool) -> Result<()> {
    let sql = "SELECT changed_at FROM removal WHERE run_name = ?";
    store_removal(db, run, &change_now(db, sql, [run], is_removed)?)
}

fn store_removal(db: &Connection, run: &str, change: &Stamped<bool>) -> Result<()> {
    let sql = "REPLACE INTO removal (run_name, is_removed, changed_at) VALUES (?, ?, ?)";
    db.prepare_cached(sql)?.execute((run, change.value, change.at))?;
    Ok(())
}
