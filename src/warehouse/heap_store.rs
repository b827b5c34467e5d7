//! Writes one heap run into the tables, inside the caller's transaction.

use std::cmp::Reverse;

use rusqlite::{Connection, params};

use super::attribution::{self, Attributor};
use super::dictionary::Dictionary;
use super::stacks::{self, NewStack, StackSpeller};
use super::{bulk, declared};
use crate::error::Result;
use crate::model::heap_run::{HeapRun, RunFacts, Site};
use crate::model::mib::{FIELD_COUNT, Field};

/// Returns how many of the run's stacks were new to the warehouse.
pub fn store(db: &Connection, run_id: i64, run: &HeapRun) -> Result<usize> {
    let mut dictionary = Dictionary::new(db);
    let allocator_keys = store_facts(db, &mut dictionary, run_id, &run.facts)?;
    attribution::refresh(db, &dictionary.changed_functions)?;
    let callsite_keys = store_callsites(db, &mut dictionary, run_id, run)?;
    let attributor = Attributor::load(db, &callsite_keys)?;

    // SQLite keeps this thread busy, so the sums are made beside it.
    let mut costs = None;
    let new_stacks = rayon::in_place_scope(|scope| {
        scope.spawn(|_| {
            costs = Some(
                attributor.sum(
                    run.sites
                        .iter()
                        .enumerate()
                        .map(|(index, site)| (&run.stacks[index], &site.allocations.mib)),
                ),
            )
        });
        let (stack_keys, new_stacks) = store_stacks(db, run, &callsite_keys, &attributor)?;
        let mut sites: Vec<(i64, &Site)> = stack_keys.into_iter().zip(&run.sites).collect();
        sites.sort_unstable_by_key(|(key, _)| *key);
        store_sites(db, run_id, &sites, &allocator_keys).map(|()| new_stacks)
    })?;
    costs.map_or(Ok(()), |costs| costs.store(db, run_id))?;
    declared::store(db, &mut dictionary, run_id, &run.declared, &callsite_keys)?;
    Ok(new_stacks)
}

/// Returns the keys of the allocators.
fn store_facts(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    run_id: i64,
    facts: &RunFacts,
) -> Result<Vec<i64>> {
    for module in &facts.modules {
        let values =
            params![run_id, dictionary.build(&module.build_id)?, module.name, module.is_own];
        db.execute("INSERT INTO run_module VALUES (?, ?, ?, ?)", values)?;
    }
    for (guid, info) in &facts.functions {
        dictionary.describe_function(*guid, info)?;
    }
    for ((build_id, frame), source) in &facts.source_lines {
        dictionary.add_source_line(build_id, *frame, source)?;
    }
    facts.allocators.iter().map(|symbol| dictionary.allocator(symbol)).collect()
}

fn store_callsites(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    run_id: i64,
    run: &HeapRun,
) -> Result<Vec<i64>> {
    // Keys are spelled out in every stack, so the busiest callsites get the shortest.
    let mut by_use: Vec<usize> = (0..run.callsites.len()).collect();
    by_use.sort_by_key(|&callsite| Reverse(run.callsites[callsite].uses));
    let mut keys = vec![0; by_use.len()];
    for callsite in by_use {
        keys[callsite] = dictionary.callsite(&run.callsites[callsite].frames)?;
    }
    bulk::insert(
        db,
        "run_callsite",
        3,
        keys.iter().zip(&run.callsites),
        |row, (key, callsite)| {
            row.push(run_id)?;
            row.push(key)?;
            row.push(callsite.is_own)
        },
    )?;
    let mut insert = db.prepare_cached("INSERT INTO function_call VALUES (?, ?, ?, ?)")?;
    for (function, callsite) in run.calls() {
        let is_declared = run.declared.call_sites.contains_key(&(function, callsite));
        insert.execute((
            run_id,
            dictionary.function(function)?,
            keys[callsite as usize],
            is_declared,
        ))?;
    }
    Ok(keys)
}

fn store_stacks(
    db: &Connection,
    run: &HeapRun,
    callsite_keys: &[i64],
    attributor: &Attributor,
) -> Result<(Vec<i64>, usize)> {
    let mut speller = StackSpeller::default();
    for (key, callsite) in callsite_keys.iter().zip(&run.callsites) {
        speller.push_callsite(*key, callsite.frames.len());
    }
    let ids: Vec<_> = run.sites.iter().map(|site| site.stack_id).collect();
    stacks::intern(db, &ids, &speller, |index| {
        let callsites = &run.stacks[index];
        NewStack {
            callsites,
            leaf_key: attributor.leaf_key(callsites),
            owner_key: attributor.owner_key(callsites),
        }
    })
}

fn store_sites(
    db: &Connection,
    run_id: i64,
    sites: &[(i64, &Site)],
    allocator_keys: &[i64],
) -> Result<()> {
    bulk::insert(db, "alloc_site", 4 + FIELD_COUNT, sites, |row, (stack_key, site)| {
        let allocations = &site.allocations;
        row.push(run_id)?;
        row.push(stack_key)?;
        row.push_bits(site.context_id.map(|id| id.0))?;
        row.push(allocations.allocator.map(|index| allocator_keys[index as usize]))?;
        Field::ALL.iter().try_for_each(|field| row.push_bits(allocations.mib.get(*field)))
    })?;
    let histograms = sites.iter().map(|(key, site)| (key, &site.allocations.histogram));
    let histograms = histograms.filter(|(_, counts)| !counts.is_empty());
    bulk::insert(db, "access_histogram", 3, histograms, |row, (stack_key, counts)| {
        row.push(run_id)?;
        row.push(stack_key)?;
        let json = serde_json::to_string(counts);
        row.push(json.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?)
    })
}
