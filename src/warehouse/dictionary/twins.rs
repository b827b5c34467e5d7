//! Keeps twins apart: static functions of one name that one build has in several files.
//!
//! Their symbols end in `.__uniq.N`, which also changes when the same source is built in another
//! folder. So two such symbols are different functions only if one build has both.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::Connection;
use rustc_hash::{FxHashMap, FxHashSet};

use super::naming::{self, StoredSymbol};
use crate::error::Result;
use crate::model::ids::Guid;
use crate::model::printed_name;
use crate::warehouse::collect_rows;

/// The stored runs that must be searched for twins that have no tags yet.
#[derive(Clone, Copy)]
pub enum RunsToSearch {
    None,
    /// Those of the same build as this run.
    BuildOf(i64),
    All,
}

/// A stored function whose canonical GUID other symbols have too.
struct Candidate {
    symbol: StoredSymbol,
    /// The hash of its symbol, which tells twins apart.
    own_guid: Guid,
    tagged_name: String,
}

/// Tags the twins among the functions of these plain names. `new_run` is a run whose costs are not
/// stored yet, with the keys of its functions.
pub fn tag(
    db: &Connection,
    plain_names: &BTreeSet<String>,
    new_run: Option<(i64, &FxHashSet<i64>)>,
    runs_to_search: RunsToSearch,
) -> Result<()> {
    let candidates = candidates(db, plain_names)?;
    if candidates.is_empty() {
        return Ok(());
    }
    let mut functions_of_builds = builds_with_functions(db, candidates.keys(), runs_to_search)?;
    if let Some((run_id, keys)) = new_run {
        let sql = "SELECT coalesce(build_id, CAST(run_id AS TEXT)) FROM run WHERE run_id = ?";
        let build: String = db.query_row(sql, [run_id], |row| row.get(0))?;
        let held = candidates.keys().filter(|key| keys.contains(key));
        functions_of_builds.extend(held.map(|key| (build.clone(), *key)));
    }
    let mut in_build = BTreeMap::<(String, Guid), BTreeSet<Guid>>::new();
    for (build, key) in functions_of_builds {
        let Candidate { symbol, own_guid, .. } = &candidates[&key];
        in_build.entry((build, symbol.canonical)).or_default().insert(*own_guid);
    }
    let together = in_build.into_values().filter(|symbols| symbols.len() > 1);
    let mut twins = BTreeSet::from_iter(together.flatten());
    // A new copy of a known twin, such as `f.__uniq.1.llvm.2`, gets its tag too.
    let known = candidates.values().filter(|it| it.symbol.name == it.tagged_name);
    twins.extend(known.map(|it| it.own_guid));
    for Candidate { symbol, own_guid, tagged_name } in candidates.values() {
        if symbol.is_unique() && twins.contains(own_guid) {
            naming::rename(db, symbol.key, tagged_name)?;
        }
    }
    Ok(())
}

/// The stored functions that share one of these names with another, by key.
fn candidates(
    db: &Connection,
    plain_names: &BTreeSet<String>,
) -> Result<FxHashMap<i64, Candidate>> {
    let mut candidates = FxHashMap::default();
    for plain in plain_names {
        let symbols = naming::symbols_called(db, plain)?;
        if symbols.len() < 2 {
            continue;
        }
        for symbol in symbols {
            let own_guid = Guid::of_symbol(&symbol.linkage_name);
            let tagged_name = printed_name::tagged(plain, own_guid);
            candidates.insert(symbol.key, Candidate { symbol, own_guid, tagged_name });
        }
    }
    Ok(candidates)
}

/// Each build that has one of these functions, with the function's key.
fn builds_with_functions<'a>(
    db: &Connection,
    keys: impl Iterator<Item = &'a i64>,
    runs_to_search: RunsToSearch,
) -> Result<Vec<(String, i64)>> {
    let run_id = match runs_to_search {
        RunsToSearch::None => return Ok(Vec::new()),
        RunsToSearch::BuildOf(run_id) => Some(run_id),
        RunsToSearch::All => None,
    };
    let sql = include_str!("../../../queries/internal/builds_with_functions.sql");
    let keys = serde_json::Value::from_iter(keys.copied()).to_string();
    collect_rows(db, sql, (keys, run_id), |row| row.try_into())
}
