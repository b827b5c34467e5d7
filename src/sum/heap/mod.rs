//! Selected heap runs, summed by stack, rewritten to what the compiler sees, and merged.

mod contexts;
mod groups;
mod stored_runs;
mod sums;
mod totals;

use std::collections::BTreeMap;

use rusqlite::Connection;
use rustc_hash::FxHashSet;

use super::input::Input;
use super::rows::RowSource;
use super::store::Store;
use super::warn_of_builds;
use crate::error::{Result, Warning};
use crate::model::heap::data_access::DataAccessProfile;
use crate::model::heap::mib::{Field, FieldSet, Mib};
use crate::model::heap::records::HeapRecords;
use crate::model::ids::Guid;
use crate::model::runs::selection::{Selected, SelectedRun};
use crate::pgo::undrift::Undrift;
use crate::pgo::undrift::maps::{Maps, MovedChain};
use crate::pgo::undrift::moves::Fate;
use crate::pgo::undrift::tally::MatchTally;
use crate::warehouse::heap::load;
use contexts::{Chain, ContextMerger};
use groups::Group;
use stored_runs::InWarehouse;
use sums::{SummedStacks, Sums};

/// What the output can hold, so that nothing else is computed.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    pub fields: FieldSet,
    pub callees: bool,
    /// Whether to fill in [`Loaded::calls_of_new`].
    pub allocators: bool,
}

impl Wanted {
    pub const LEAST: Self = Self { fields: FieldSet::ESSENTIAL, callees: false, allocators: false };
}

#[derive(Debug)]
pub struct Loaded {
    pub records: HeapRecords,
    /// The locations of the leaf frames that call `operator new`, or whose allocator is unknown.
    pub calls_of_new: FxHashSet<[u64; 2]>,
    /// Empty without an undrift.
    pub tally: MatchTally,
}

/// The sum of the input, moved to a new build if `undrift` is given.
pub fn load(input: &mut Input<'_>, wanted: Wanted, undrift: Option<&Undrift>) -> Result<Loaded> {
    let Input { db, selected, rows, .. } = input;
    let allocators = Some(*db).filter(|_| wanted.allocators);
    let Some(undrift) = undrift else {
        warn_of_builds(selected);
        return sum(*db, &selected.runs, rows, wanted, allocators, None, &mut selected.warnings);
    };
    let stored = InWarehouse { db, runs: &selected.runs, rows };
    let maps = undrift.maps(&stored, &mut selected.warnings)?;
    let warnings = &mut selected.warnings;
    let loaded = sum(*db, &selected.runs, rows, wanted, allocators, Some(&maps), warnings)?;
    undrift.check_matched(&loaded.tally, "bytes")?;
    Ok(loaded)
}

/// The sum of runs as they are in any store.
pub fn plain_sum(store: &dyn Store, selected: &mut Selected, wanted: Wanted) -> Result<Loaded> {
    warn_of_builds(selected);
    sum(store, &selected.runs, &RowSource::Stored, wanted, None, None, &mut selected.warnings)
}

/// `allocators` is the warehouse that tells which calls are of `operator new`, if those are wanted.
/// `maps` are those of an undrift.
fn sum(
    store: &dyn Store,
    runs: &[SelectedRun],
    rows: &RowSource,
    wanted: Wanted,
    allocators: Option<&Connection>,
    maps: Option<&Maps>,
    warnings: &mut Vec<Warning>,
) -> Result<Loaded> {
    let groups = groups::of(store, runs, maps)?;
    let chains =
        groups.iter().map(|group| group.chains(store, maps)).collect::<Result<Vec<_>>>()?;
    let written = chains.iter().flat_map(BTreeMap::values).map(|chain| chain.frames.clone());
    let mut summing = Summing {
        store,
        rows,
        wanted,
        allocators,
        is_undrifted: maps.is_some(),
        merger: ContextMerger::new(written.collect(), wanted.callees),
        sums: Sums::new(wanted.fields),
        data_accesses: DataAccessProfile::default(),
        calls_of_new: FxHashSet::default(),
        tally: MatchTally::default(),
    };
    if let Some(maps) = maps {
        summing.tally.renamed.extend(maps.moves.iter().flatten().flat_map(|moves| &moves.renames));
        summing.tally.names = maps.new_names.clone();
    }
    for (group, chains) in groups.iter().zip(&chains) {
        summing.add_group(group, chains)?;
    }
    Ok(summing.finish(warnings))
}

/// What each callsite of a group becomes. The vectors are indexed by callsite key.
struct Rewrites<'a> {
    moved: &'a BTreeMap<u32, MovedChain>,
    /// `None` for a callsite that is not exported.
    chains: Vec<Option<Chain>>,
    fates: Vec<Fate>,
}

impl<'a> Rewrites<'a> {
    fn new(moved: &'a BTreeMap<u32, MovedChain>, merger: &ContextMerger) -> Self {
        let size = moved.last_key_value().map_or(0, |(key, _)| *key as usize + 1);
        let mut chains = vec![None; size];
        let mut fates = vec![Fate::Unmoved; size];
        for (&key, chain) in moved {
            chains[key as usize] = merger.chain(&chain.frames);
            fates[key as usize] = chain.fate;
        }
        Self { moved, chains, fates }
    }

    fn chain(&self, key: u32) -> Option<Chain> {
        self.chains.get(key as usize).copied().flatten()
    }

    fn fate(&self, key: u32) -> Fate {
        self.fates.get(key as usize).copied().unwrap_or(Fate::Unmoved)
    }

    /// Accounts for a stack, unless none of it is exported.
    fn tally(&self, callsites: &[u32], bytes: Option<u64>, tally: &mut MatchTally) {
        if callsites.iter().all(|&key| self.chain(key).is_none()) {
            return;
        }
        let worst = callsites.iter().map(|&key| self.fate(key)).max().unwrap_or(Fate::Unmoved);
        let unsure = callsites.iter().filter(|&&key| self.fate(key) > Fate::Paired);
        tally.add(worst, unsure.flat_map(|key| &self.moved[key].unsure), bytes);
    }
}

struct Summing<'a> {
    store: &'a dyn Store,
    rows: &'a RowSource,
    wanted: Wanted,
    allocators: Option<&'a Connection>,
    is_undrifted: bool,
    merger: ContextMerger,
    sums: Sums,
    data_accesses: DataAccessProfile,
    calls_of_new: FxHashSet<[u64; 2]>,
    tally: MatchTally,
}

impl Summing<'_> {
    fn add_group(&mut self, group: &Group<'_>, moved: &BTreeMap<u32, MovedChain>) -> Result<()> {
        let rewrites = Rewrites::new(moved, &self.merger);
        let stacks = self.sums.add_group(self.store, self.rows, group)?;
        let mut without_new = FxHashSet::default();
        for member in &group.members {
            self.add_declared(member.run, &stacks, &rewrites)?;
            if let Some(db) = self.allocators {
                without_new.extend(load::stacks_without_new(db, member.run.id)?);
            }
        }

        let mut leaves_of_new = FxHashSet::default();
        self.merger.reserve(stacks.keys.len());
        self.store.for_each_stack(&stacks.keys, &mut |index, callsites| {
            let summed = stacks.sums[index];
            let root_first = callsites.iter().rev().map(|&key| rewrites.chain(key));
            self.merger.add_stack(root_first, summed.mib, summed.last_run);
            if self.wanted.allocators && !without_new.contains(&stacks.keys[index]) {
                leaves_of_new.extend(callsites.first().copied());
            }
            if self.is_undrifted {
                let bytes = self.sums.totals.get(summed.mib).get(Field::TotalSize);
                rewrites.tally(callsites, bytes, &mut self.tally);
            }
        })?;
        let Some(db) = self.allocators else { return Ok(()) };
        for (&key, leaf) in moved {
            if leaves_of_new.contains(&key)
                && !load::is_on_line_zero(db, key)?
                && !load::is_in_library_string(db, key)?
            {
                self.calls_of_new.insert(leaf.frames[0].location_words());
            }
        }
        Ok(())
    }

    /// Adds what an imported profile says beyond its stacks.
    fn add_declared(
        &mut self,
        run: &SelectedRun,
        stacks: &SummedStacks,
        rewrites: &Rewrites<'_>,
    ) -> Result<()> {
        let renamed = |function: Guid| *self.tally.renamed.get(&function).unwrap_or(&function);
        for (key, function) in self.store.alloc_sites(run.id)? {
            if let Ok(index) = stacks.keys.binary_search(&key) {
                self.merger.declare_alloc_site(renamed(function), stacks.sums[index].mib);
            }
        }
        let mut call_sites = self.store.call_sites(run.id)?;
        if !call_sites.is_empty() {
            let unused = self.callsites_of_dropped_stacks(run)?;
            call_sites.retain(|(_, key), _| !unused.contains(key));
        }
        for ((function, key), callees) in call_sites {
            if let Some(chain) = rewrites.chain(key) {
                let callees = Vec::from_iter(callees.into_iter().map(renamed));
                self.merger.declare_call_site(renamed(function), chain, &callees);
            }
        }
        let data_accesses = self.store.data_accesses(run.id)?;
        self.data_accesses.merge(data_accesses, self.rows.weight_of_run(run));
        Ok(())
    }

    /// Callsites that are used only by the stacks that a recipe dropped.
    fn callsites_of_dropped_stacks(&self, run: &SelectedRun) -> Result<FxHashSet<u32>> {
        let mut unused = FxHashSet::default();
        self.store.for_each_stack(self.rows.dropped_stacks(run.id), &mut |_, callsites| {
            unused.extend(callsites);
        })?;
        if unused.is_empty() {
            return Ok(unused);
        }
        let mut kept = Vec::new();
        let keep = |_, key, _: &mut Mib, _| kept.push(key);
        self.rows.for_each_site(self.store, &[run], self.wanted.fields, keep)?;
        self.store.for_each_stack(&kept, &mut |_, callsites| {
            for key in callsites {
                unused.remove(key);
            }
        })?;
        Ok(unused)
    }

    fn finish(self, warnings: &mut Vec<Warning>) -> Loaded {
        self.sums.warn(warnings);
        let mut records = self.merger.finish(self.sums.totals);
        records.data_accesses = self.data_accesses;
        let capped = records.mibs.fit_to_file();
        if capped > 0 {
            warnings.push(Warning::new(
                format!("a sum past the format's 32 bits was capped in {capped} of the contexts; averages are kept"),
                "select fewer runs or use smaller weights for exact counts",
            ));
        }
        if records.records.is_empty() && records.data_accesses.len() == 0 {
            warnings.push(Warning::new(
                "no allocation has a frame in the program's own code, so the profile gives no hints",
                "check the warnings of the ingest, and the unresolved_addresses view",
            ));
        }
        Loaded { records, calls_of_new: self.calls_of_new, tally: self.tally }
    }
}
