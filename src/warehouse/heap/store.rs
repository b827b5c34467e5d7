//! Writes one heap run into the tables, inside the caller's transaction.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rusqlite::Connection;
use rustc_hash::FxHashSet;

use super::attribution::{Attributor, measured_fields};
use super::prepared::PreparedRun;
use super::sites::{Sites, StoredDetails};
use super::stack_keys::{Lookup, SeenStacks, UnseenStack};
use super::stacks::{NewStacks, StackRow};
use super::{call_lists, declared, timeline};
use crate::base::ragged::PREFETCHED;
use crate::error::Result;
use crate::model::heap::run::{HeapRun, RunFacts};
use crate::warehouse::Added;
use crate::warehouse::checksum::Checksum;
use crate::warehouse::dictionary::Dictionary;
use crate::warehouse::dictionary::summaries::Summary;
use crate::warehouse::file::bulk;

/// What the heap runs of one batch share, beside the dictionary.
#[derive(Debug, Default)]
pub struct HeapCache {
    stacks: SeenStacks,
    details: StoredDetails,
}

/// SQLite keeps this thread busy, so whatever needs no database is done on others meanwhile.
pub fn store(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    cache: &mut HeapCache,
    run_id: i64,
    prepared: PreparedRun,
) -> Result<Added> {
    let PreparedRun { mut run, call_lists, owner_timeline } = prepared;
    let entries = std::mem::take(&mut run.entries);

    let mut lookup = Lookup::default();
    let code = rayon::in_place_scope(|scope| {
        scope.spawn(|_| lookup = cache.stacks.look_up(&run.callsites, &entries.stacks));
        store_code(db, dictionary, run_id, &run)
    })?;
    let keys = cache.stacks.assign_keys(db, lookup)?;
    let sites = Sites::new(entries, &keys.of_entry);
    let measured = measured_fields(db, run_id, sites.count(), sites.fields)?;

    let mut new_stacks = NewStacks::default();
    let mut costs = None;
    let mut checksum = rayon::in_place_scope(|scope| {
        scope.spawn(|_| new_stacks = encode_stacks(&run, &sites, &keys.new, &code));
        scope.spawn(|_| costs = Some(code.attributor.sum(measured, || sites.in_file_order())));
        sites.store(db, run_id, &code.allocator_keys, &keys.other_contexts, &mut cache.details)
    })?;
    new_stacks.insert(db)?;
    if let Some(costs) = costs {
        costs.store(db, run_id)?;
    }
    match owner_timeline {
        Some(owners) => timeline::store_owners(db, run_id, &owners)?,
        None => timeline::store(db, run_id, &run, &sites, &keys.of_entry, &code.attributor)?,
    }
    declared::store(db, dictionary, run_id, &run.declared, &code.callsite_keys)?;
    add_calls(&mut checksum, dictionary, &run, &code.callsite_keys)?;
    checksum.store(db, run_id)?;
    call_lists::store(db, dictionary, call_lists.wait())?;
    Ok(Added { run_id, contexts: sites.count(), new_contexts: keys.new.len() })
}

/// The code that a run's stacks pass through, as it is stored.
struct StoredCode {
    /// For each of the run's allocators.
    allocator_keys: Vec<i64>,
    /// For each of the run's callsites, as is the next.
    callsite_keys: Vec<i64>,
    summaries: Vec<Summary>,
    attributor: Attributor,
}

fn store_code(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    run_id: i64,
    run: &HeapRun,
) -> Result<StoredCode> {
    let allocator_keys = store_facts(dictionary, run_id, &run.facts)?;
    store_unnamed(dictionary, run_id, run)?;
    dictionary.settle_names(Some(run_id))?;
    let callsite_keys = store_callsites(db, dictionary, run_id, run)?;
    let chains = run.callsites.iter().map(|callsite| &callsite.frames[..]);
    let attributor = Attributor::new(db, dictionary.cache, chains)?;
    let summaries =
        callsite_keys.iter().map(|key| dictionary.cache.summaries.of_callsite(db, *key));
    let summaries = summaries.collect::<Result<_>>()?;
    Ok(StoredCode { allocator_keys, callsite_keys, summaries, attributor })
}

/// The rows of `call_stack` for the `new` stacks.
fn encode_stacks(
    run: &HeapRun,
    sites: &Sites,
    new: &[UnseenStack],
    code: &StoredCode,
) -> NewStacks {
    let mut rows = Vec::with_capacity(new.len());
    let mut stacks = Vec::with_capacity(new.len());
    for some in new.chunks(PREFETCHED) {
        sites.stacks.prefetch(some.iter().map(|stack| stack.entry));
        for &UnseenStack { entry, id, context_id, .. } in some {
            let stack = &sites.stacks[entry];
            let parts = stack.iter().map(|&callsite| &code.summaries[callsite as usize]);
            rows.push(StackRow { id, context_id, derived: Summary::join(parts).cells() });
            stacks.push(stack);
        }
    }
    let chain_lengths = run.callsites.iter().map(|callsite| callsite.frames.len());
    NewStacks::new(rows, &stacks, code.callsite_keys.iter().copied().zip(chain_lengths))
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
    let infos = &run.facts.functions;
    let named = infos.iter().filter(|(_, info)| info.linkage_name.is_some());
    let named = FxHashSet::from_iter(named.map(|(guid, _)| *guid));
    let unnamed = frames.map(|frame| frame.function).filter(|guid| !named.contains(guid));
    for guid in BTreeSet::from_iter(unnamed) {
        let library = infos.get(&guid).and_then(|info| info.library.as_deref());
        dictionary.add_unnamed(run_id, guid, library)?;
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
    let mut by_key = Vec::from_iter(keys.iter().copied().zip(&run.callsites));
    by_key.sort_unstable_by_key(|(key, _)| *key);
    let columns = ["run_id", "callsite_key", "is_own", "first_caller"];
    bulk::insert(db, "run_callsite", &columns, by_key, |row, (key, callsite)| {
        row.push_all([run_id, key, callsite.is_own.into()])?;
        row.push_bits(callsite.first_caller().map(u64::from))
    })?;
    Ok(keys)
}

/// The calls have no rows of their own. `verify` finds them through the view `_calls`.
fn add_calls(
    checksum: &mut Checksum,
    dictionary: &mut Dictionary<'_>,
    run: &HeapRun,
    callsite_keys: &[i64],
) -> Result<()> {
    for (function, callsite) in run.calls() {
        let is_declared = run.declared.call_sites.contains_key(&(function, callsite));
        let callsite_key = callsite_keys[callsite as usize];
        checksum.add_call(dictionary.function(function)?, callsite_key, is_declared);
    }
    Ok(())
}
