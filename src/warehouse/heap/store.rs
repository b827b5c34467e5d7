//! Writes one heap run into the tables, inside the caller's transaction.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rusqlite::Connection;

use super::attribution::{Attributor, measured_fields};
use super::prepared::PreparedRun;
use super::sites::Sites;
use super::stacks::{NewStacks, StackRow};
use super::{call_lists, declared, timeline};
use crate::error::Result;
use crate::model::heap::allocations::Allocations;
use crate::model::heap::mib::Field;
use crate::model::heap::run::{HeapRun, RunFacts};
use crate::warehouse::checksum::Checksum;
use crate::warehouse::dictionary::Dictionary;
use crate::warehouse::dictionary::key_lists::KnownKeys;
use crate::warehouse::file::bulk;
use crate::warehouse::runs::Added;

pub fn store(
    db: &Connection,
    run_id: i64,
    prepared: &PreparedRun,
    known: &mut KnownKeys,
) -> Result<Added> {
    let run = &prepared.run;
    let mut dictionary = Dictionary::new(db);
    let allocator_keys = store_facts(&mut dictionary, run_id, &run.facts)?;
    store_unnamed(&mut dictionary, run_id, run)?;
    dictionary.settle_names(Some(run_id))?;
    let callsite_keys = store_callsites(db, &mut dictionary, run_id, run)?;
    store_calls(db, &mut dictionary, run_id, run, &callsite_keys)?;
    let attributor = Attributor::load(db, &callsite_keys)?;

    let sites = prepared.sites();
    let measured = measured_fields(db, run_id, sites.by_id.len(), sites.fields)?;
    let stack_ids = sites.by_id.iter().map(|site| site.stack_id.0);
    let (stack_keys, new) = known.assign(db, "call_stack", "stack_id", stack_ids)?;

    // SQLite keeps this thread busy with the sites, so the rest is prepared on other threads.
    let mut new_stacks = NewStacks::default();
    let mut costs = None;
    let checksum = rayon::in_place_scope(|scope| {
        scope.spawn(|_| new_stacks = encode_stacks(prepared, &new, &callsite_keys, &attributor));
        scope.spawn(|_| costs = Some(attributor.sum(measured, || sites.iter())));
        store_sites(db, run_id, sites, &stack_keys, &allocator_keys)
    })?;
    new_stacks.insert(db)?;
    timeline::store(db, run_id, prepared, &stack_keys, &attributor)?;
    if let Some(costs) = costs {
        costs.store(db, run_id)?;
    }
    declared::store(db, &mut dictionary, run_id, &run.declared, &callsite_keys)?;
    checksum.store(db, run_id)?;
    call_lists::store(db, &mut dictionary, prepared.call_lists.wait())?;
    Ok(Added { run_id, contexts: sites.by_id.len(), new_contexts: new.len() })
}

/// The rows of `call_stack` for the sites at the positions `new`.
fn encode_stacks(
    prepared: &PreparedRun,
    new: &[usize],
    callsite_keys: &[i64],
    attributor: &Attributor,
) -> NewStacks {
    let chain_lengths = prepared.run.callsites.iter().map(|callsite| callsite.frames.len());
    let mut rows = Vec::with_capacity(new.len());
    let mut stacks = Vec::with_capacity(new.len());
    for (site, stack) in prepared.sites().stacks(new) {
        rows.push(StackRow {
            id: site.stack_id,
            leaf_key: attributor.leaf_key(stack),
            owner_key: attributor.owner_key(stack),
        });
        stacks.push(stack);
    }
    NewStacks::new(rows, &stacks, callsite_keys.iter().copied().zip(chain_lengths))
}

/// Returns the keys of the allocators.
fn store_facts(dictionary: &mut Dictionary<'_>, run_id: i64, facts: &RunFacts) -> Result<Vec<i64>> {
    dictionary.add_modules(run_id, &facts.modules)?;
    for (guid, info) in &facts.functions {
        dictionary.describe_function(*guid, info)?;
    }
    for ((build_id, frame), source) in &facts.source_lines {
        dictionary.add_source_line(build_id, *frame, source)?;
    }
    facts.allocators.iter().map(|symbol| dictionary.allocator(symbol)).collect()
}

fn store_unnamed(dictionary: &mut Dictionary<'_>, run_id: i64, run: &HeapRun) -> Result<()> {
    let frames = run.callsites.iter().flat_map(|callsite| &callsite.frames);
    for guid in BTreeSet::from_iter(frames.map(|frame| frame.function)) {
        let info = run.facts.functions.get(&guid);
        if info.is_none_or(|info| info.linkage_name.is_none()) {
            dictionary.add_unnamed(run_id, guid, info.and_then(|info| info.library.as_deref()))?;
        }
    }
    Ok(())
}

/// Returns the key of each of the run's callsites.
fn store_callsites(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    run_id: i64,
    run: &HeapRun,
) -> Result<Vec<i64>> {
    // Every stack holds its keys as digits, so the busiest callsites get the shortest.
    let mut by_use: Vec<usize> = (0..run.callsites.len()).collect();
    by_use.sort_by_key(|&callsite| Reverse(run.callsites[callsite].uses));
    let mut keys = vec![0; by_use.len()];
    for callsite in by_use {
        keys[callsite] = dictionary.callsite(&run.callsites[callsite].frames)?;
    }
    let columns = ["run_id", "callsite_key", "is_own"];
    let callsites = keys.iter().zip(&run.callsites);
    bulk::insert(db, "run_callsite", &columns, callsites, |row, (key, callsite)| {
        row.push(run_id)?;
        row.push(key)?;
        row.push(callsite.is_own)
    })?;
    Ok(keys)
}

fn store_calls(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    run_id: i64,
    run: &HeapRun,
    callsite_keys: &[i64],
) -> Result<()> {
    let sql = "INSERT INTO function_call (run_id, function_key, callsite_key, is_declared)
               VALUES (?, ?, ?, ?)";
    let mut insert = db.prepare_cached(sql)?;
    for (function, callsite) in run.calls() {
        let function_key = dictionary.function(function)?;
        let is_declared = run.declared.call_sites.contains_key(&(function, callsite));
        insert.execute((run_id, function_key, callsite_keys[callsite as usize], is_declared))?;
    }
    Ok(())
}

fn store_sites(
    db: &Connection,
    run_id: i64,
    sites: &Sites,
    stack_keys: &[i64],
    allocator_keys: &[i64],
) -> Result<Checksum> {
    // In the order of the table's key, every row is appended, which is quickest.
    let mut by_key: Vec<(i64, usize)> = stack_keys.iter().copied().zip(0..).collect();
    by_key.sort_unstable();
    let (stack_keys, indexes): (Vec<i64>, Vec<usize>) = by_key.into_iter().unzip();
    let rows = stack_keys.into_iter().zip(sites.allocations(&indexes));

    let mut columns = vec!["run_id", "stack_key", "context_id", "allocator_key"];
    let fields = Vec::from_iter(sites.fields.iter());
    columns.extend(fields.iter().copied().map(Field::column));
    let mut histograms = Vec::new();
    let mut checksum = Checksum::default();
    bulk::insert(db, "alloc_site", &columns, rows, |row, (stack_key, (site, allocations))| {
        let Allocations { mib, allocator, histogram } = allocations;
        checksum.add_site(stack_key, &mib);
        if !histogram.is_empty() {
            checksum.add_histogram(stack_key, &histogram);
            histograms.push((stack_key, serde_json::Value::from(histogram).to_string()));
        }
        row.push_all([run_id, stack_key])?;
        row.push_bits(site.context_id.map(|id| id.0))?;
        row.push(allocator.map(|index| allocator_keys[index as usize]))?;
        fields.iter().try_for_each(|field| row.push_bits(mib.get(*field)))
    })?;

    let columns = ["run_id", "stack_key", "counts"];
    bulk::insert(db, "access_histogram", &columns, histograms, |row, (stack_key, counts)| {
        row.push_all([run_id, stack_key])?;
        row.push(counts)
    })?;
    Ok(checksum)
}
