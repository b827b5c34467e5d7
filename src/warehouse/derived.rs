//! Derives names, owners and costs again, when something that they follow from has changed: a
//! function's symbol, a wrapper pattern, or the rules of a release.

use rusqlite::Connection;

use super::dictionary::cache::DictionaryCache;
use super::dictionary::{Dictionary, naming, statics, wrappers};
use super::heap::attribution::StoredSites;
use super::heap::{stacks, timeline};
use super::{bits, collect_rows, sample};
use crate::error::Result;
use crate::model::debug_info::FunctionInfo;
use crate::model::ids::Guid;
use crate::model::printed_name::{self, Namesakes};
use crate::names::recorded_name;

/// Raise this with each change to the demangler, or to how short names, paths, owners and costs
/// follow from names.
const RULES_VERSION: i64 = 4;

/// Derives owners and costs again, in every run that has one of these functions.
pub fn refresh(db: &Connection, function_keys: &[i64]) -> Result<()> {
    refresh_other_runs(db, function_keys, 0)
}

/// As [`refresh`], but not in the run `spared`.
pub fn refresh_other_runs(db: &Connection, function_keys: &[i64], spared: i64) -> Result<()> {
    if function_keys.is_empty() {
        return Ok(());
    }
    let keys = serde_json::Value::from(function_keys).to_string();
    let sql = include_str!("../../queries/internal/runs_with_functions.sql");
    let affected: Vec<(i64, bool)> = collect_rows(db, sql, (keys, spared), |row| row.try_into())?;
    if affected.iter().any(|(_, is_heap)| !is_heap) {
        sample::costs::update_summaries(db)?;
    }
    for (run_id, is_heap) in affected {
        if is_heap {
            refresh_heap_run(db, run_id)?;
        } else {
            sample::costs::refresh(db, run_id)?;
        }
    }
    Ok(())
}

fn refresh_heap_run(db: &Connection, run_id: i64) -> Result<()> {
    let sites = StoredSites::load(db, run_id)?;
    stacks::update_summaries(db, &sites.stack_keys)?;
    timeline::refresh(db, run_id, &sites)?;
    db.execute("DELETE FROM function_cost WHERE run_id = ?", [run_id])?;
    db.execute("DELETE FROM heap_total WHERE run_id = ?", [run_id])?;
    sites.costs().store(db, run_id)
}

/// Gives symbols to functions that were known only by their GUIDs.
pub fn reveal_names(db: &Connection, names: Vec<(Guid, String)>) -> Result<()> {
    let mut cache = DictionaryCache::default();
    let mut dictionary = Dictionary::new(db, &mut cache);
    for (guid, symbol) in names {
        dictionary.describe_function(guid, &FunctionInfo::named(symbol))?;
    }
    dictionary.settle_names(None)?;
    refresh(db, &dictionary.into_changed_functions())
}

fn stored_rules_version(db: &Connection) -> Result<i64> {
    Ok(db.query_row("SELECT coalesce(max(version), 0) FROM derivation", [], |row| row.get(0))?)
}

pub fn is_current(db: &Connection) -> Result<bool> {
    Ok(stored_rules_version(db)? >= RULES_VERSION)
}

/// The last step of an upgrade. It derives by today's rules what an earlier release derived by its
/// own, so that old and new runs compare.
pub fn update_to_current_rules(db: &Connection) -> Result<()> {
    if is_current(db)? {
        return Ok(());
    }
    let version = stored_rules_version(db)?;
    // Each step is taken only if it is due, since the runs that it concerns are summed again.
    let mut changed = Vec::new();
    if version < 1 {
        changed.extend(rename_all(db)?);
        changed.extend(partly_measured(db)?);
    }
    if version < 2 {
        detect_languages(db)?;
        db.execute_batch(include_str!("../../schema/wrapper_patterns_2.sql"))?;
    }
    statics::rename_all(db)?;
    statics::rename_patterns(db)?;
    if version < 3 {
        db.execute_batch(include_str!("../../schema/wrapper_patterns_3.sql"))?;
    }
    changed.extend(wrappers::classify_all(db)?);
    naming::shorten_all(db)?;
    stacks::update_all_summaries(db)?;
    sample::costs::update_summaries(db)?;
    refresh(db, &changed)?;
    db.execute("DELETE FROM derivation", [])?;
    db.execute("INSERT INTO derivation (version) VALUES (?)", [RULES_VERSION])?;
    Ok(())
}

/// The functions of the runs that may have a measure in just some of their stacks, which only YAML
/// and sums of it can.
fn partly_measured(db: &Connection) -> Result<Vec<i64>> {
    let sql = "SELECT DISTINCT function_key FROM function_cost JOIN run USING (run_id)
               WHERE format IN ('yaml', 'fleet merge')";
    collect_rows(db, sql, [], |row| row.get("function_key"))
}

/// Version 1 knew a language only by its mangling.
fn detect_languages(db: &Connection) -> Result<()> {
    let sql = "SELECT function_key, linkage_name FROM function
               WHERE linkage_name NOT NULL AND language IS NULL";
    let functions: Vec<(i64, String)> = collect_rows(db, sql, [], |row| row.try_into())?;
    let mut update = db.prepare("UPDATE function SET language = ? WHERE function_key = ?")?;
    for (key, name) in functions {
        if let Some(language) = recorded_name::language(&name) {
            update.execute((language, key))?;
        }
    }
    Ok(())
}

/// Returns the keys of the functions whose name changed.
fn rename_all(db: &Connection) -> Result<Vec<i64>> {
    let sql = "SELECT function_key, name, linkage_name FROM function WHERE linkage_name NOT NULL";
    let functions: Vec<(i64, String, String)> = collect_rows(db, sql, [], |row| row.try_into())?;
    let mut update = db.prepare(
        "UPDATE function SET name = ?, language = ?, canonical_guid = ? WHERE function_key = ?",
    )?;
    let mut changed = Vec::new();
    let mut namesakes = Namesakes::default();
    for (key, old_name, symbol) in functions {
        let canonical = Guid::canonical(&symbol);
        let (plain, language) = printed_name::plain(canonical, &FunctionInfo::named(symbol));
        update.execute((&plain, language, canonical.0 as i64, key))?;
        if language != Some("rust") {
            namesakes.add(&plain, canonical);
        }
        if plain != old_name {
            changed.push(key);
        }
    }
    let sql = include_str!("../../queries/internal/rust_namesakes.sql");
    let rust_namesakes: Vec<(String, Guid)> = collect_rows(db, sql, [], |row| {
        Ok((row.get("name")?, Guid(bits(row, "canonical_guid")?)))
    })?;
    for (plain, symbol) in rust_namesakes {
        namesakes.add(&plain, symbol);
    }
    changed.extend(naming::tag(db, &namesakes)?);
    Ok(changed)
}
