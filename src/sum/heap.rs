//! Selected heap runs, summed by stack, rewritten to what the compiler sees, and merged.

use std::collections::BTreeMap;

use rusqlite::Connection;
use rustc_hash::{FxHashMap, FxHashSet};

use super::contexts::ContextMerger;
use super::stored_runs::InWarehouse;
use super::warn_of_builds;
use crate::error::{Result, Warning};
use crate::model::heap::data_access::DataAccessProfile;
use crate::model::heap::mib::{Field, FieldSet};
use crate::model::heap::mib_list::MibList;
use crate::model::heap::records::HeapRecords;
use crate::pgo::undrift::Undrift;
use crate::pgo::undrift::maps::{Maps, MovedChain};
use crate::pgo::undrift::moves::Fate;
use crate::pgo::undrift::tally::Tally;
use crate::warehouse::heap::{self, declared};
use crate::warehouse::runs::selection::{Selected, SelectedRun};

/// What the output can hold, so that nothing else is computed.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    pub fields: FieldSet,
    pub callees: bool,
    /// Whether to fill in [`Loaded::calls_of_new`].
    pub allocators: bool,
}

#[derive(Debug)]
pub struct Loaded {
    pub records: HeapRecords,
    /// The locations of the leaf frames that call `operator new`, or for all that is known may.
    pub calls_of_new: FxHashSet<[u64; 2]>,
    pub tally: Tally,
}

/// Runs that rewrite every callsite alike, so that each of their stacks is read only once.
#[derive(Debug, Default)]
struct Group<'a> {
    /// By callsite key, whether it is exported.
    is_own: BTreeMap<u32, bool>,
    /// Each with its place in the folding order.
    runs: Vec<(u32, &'a SelectedRun)>,
    /// Which of an undrift's maps applies.
    map: Option<usize>,
}

/// The sum of the selected runs, moved to a new build if `undrift` is given.
pub fn load(
    db: &Connection,
    selected: &mut Selected,
    wanted: Wanted,
    undrift: Option<&Undrift>,
) -> Result<Loaded> {
    let Some(undrift) = undrift else {
        warn_of_builds(selected);
        return sum(db, &selected.runs, wanted, None, &mut selected.warnings);
    };
    let maps = undrift.maps(&InWarehouse { db, runs: &selected.runs }, &mut selected.warnings)?;
    let loaded = sum(db, &selected.runs, wanted, Some(&maps), &mut selected.warnings)?;
    undrift.check_matched(&loaded.tally)?;
    Ok(loaded)
}

/// `maps` are those of an undrift.
pub(super) fn sum(
    db: &Connection,
    runs: &[SelectedRun],
    wanted: Wanted,
    maps: Option<&Maps>,
    warnings: &mut Vec<Warning>,
) -> Result<Loaded> {
    let groups = group_runs(db, runs, maps)?;
    let chains = groups.iter().map(|group| group.chains(db, maps)).collect::<Result<Vec<_>>>()?;
    let written = chains.iter().flat_map(BTreeMap::values).map(|chain| chain.frames.clone());
    let mut merger = ContextMerger::new(written.collect(), wanted.callees);
    let mut sums = Sums { mibs: MibList::new(wanted.fields), without_density: 0, incomplete: 0 };
    let (mut data_accesses, mut calls_of_new, mut tally) =
        (DataAccessProfile::default(), FxHashSet::default(), Tally::default());

    for (group, chains) in groups.iter().zip(&chains) {
        let size = chains.last_key_value().map_or(0, |(key, _)| *key as usize + 1);
        let (mut rewrite, mut fates) = (vec![None; size], vec![Fate::Unmoved; size]);
        for (&key, chain) in chains {
            rewrite[key as usize] = merger.chain(&chain.frames);
            fates[key as usize] = chain.fate;
        }
        let (mut without_new, mut leaves) = (FxHashSet::default(), FxHashSet::default());
        let (keys, stacks) = sums.add_group(db, group)?;
        for (_, run) in &group.runs {
            for (key, function) in declared::alloc_sites(db, run.id)? {
                if let Ok(index) = keys.binary_search(&key) {
                    merger.declare_alloc_site(function, stacks[index].mib);
                }
            }
            for ((function, key), callees) in declared::call_sites(db, run.id)? {
                if let Some(&Some(chain)) = rewrite.get(key as usize) {
                    merger.declare_call_site(function, chain, &callees);
                }
            }
            if wanted.allocators {
                without_new.extend(heap::load::stacks_without_new(db, run.id)?);
            }
            data_accesses.merge(declared::data_accesses(db, run.id)?, run.weight);
        }
        merger.reserve(keys.len());
        heap::load::for_each_stack(db, &keys, |index, callsites| {
            let stack =
                callsites.iter().rev().map(|&key| rewrite.get(key as usize).copied().flatten());
            merger.add_stack(stack, stacks[index].mib, stacks[index].last_run);
            if wanted.allocators && !without_new.contains(&keys[index]) {
                leaves.extend(callsites.first().copied());
            }
            if maps.is_some()
                && callsites
                    .iter()
                    .any(|key| rewrite.get(*key as usize).is_some_and(Option::is_some))
            {
                let fate = |key: &u32| fates.get(*key as usize).copied().unwrap_or(Fate::Unmoved);
                let unsure = callsites
                    .iter()
                    .filter(|key| fate(key) > Fate::Paired)
                    .flat_map(|key| &chains[key].unsure);
                let bytes = sums.mibs.get(stacks[index].mib as usize).get(Field::TotalSize);
                tally.add(callsites.iter().map(fate).max().unwrap_or(Fate::Unmoved), unsure, bytes);
            }
            Ok(())
        })?;
        for (&key, leaf) in chains.iter().filter(|(key, _)| leaves.contains(key)) {
            calls_of_new.extend(
                (!heap::load::is_on_line_zero(db, key)?).then(|| leaf.frames[0].location_words()),
            );
        }
    }

    let mut records = merger.finish(sums.mibs);
    let narrowed = records.mibs.fit_to_file();
    records.data_accesses = data_accesses;
    if sums.without_density > 0 {
        warnings.push(Warning::new(
            format!(
                "what has no access density is exported as not cold: {} of the runs' alloc sites",
                sums.without_density
            ),
            "for cold hints, profile a program built by clang 16 or newer with -fmemory-profile",
        ));
    }
    if sums.incomplete > 0 {
        warnings.push(Warning::new(
            format!(
                "the compiler reads a missing count, size or lifetime as 0: {} of the runs' alloc sites lack one",
                sums.incomplete
            ),
            "give each MemInfoBlock an AllocCount, a TotalSize and a TotalLifetime",
        ));
    }
    if narrowed > 0 {
        warnings.push(Warning::new(
            format!("a sum past the format's 32 bits was capped in {narrowed} of the contexts; averages are kept"),
            "select fewer runs or use smaller weights for exact counts",
        ));
    }
    if records.records.is_empty() && records.data_accesses.len() == 0 {
        warnings.push(Warning::new(
            "no allocation has a frame in the program's own code, so the profile gives no hints",
            "check the warnings of the ingest, and the unresolved_addresses view",
        ));
    }
    Ok(Loaded { records, calls_of_new, tally })
}

impl Wanted {
    pub const LEAST: Self = Self { fields: FieldSet::ESSENTIAL, callees: false, allocators: false };
}

impl Group<'_> {
    /// The exported callsites by their keys, as they are to be written.
    fn chains(&self, db: &Connection, maps: Option<&Maps>) -> Result<BTreeMap<u32, MovedChain>> {
        let moves = maps.zip(self.map).and_then(|(maps, index)| maps.moves[index].as_ref());
        let own = self.is_own.iter().filter(|(_, is_own)| **is_own);
        own.map(|(&key, _)| Ok((key, MovedChain::new(heap::load::chain(db, key)?, moves))))
            .collect()
    }
}

/// Two runs differ only if they move by different maps, or a library is own code in just one.
fn group_runs<'a>(
    db: &Connection,
    runs: &'a [SelectedRun],
    maps: Option<&Maps>,
) -> Result<Vec<Group<'a>>> {
    // Run ids depend on the order of ingest, so they do not decide the order of folding.
    let mut in_order: Vec<&SelectedRun> = runs.iter().collect();
    in_order.sort_by_key(|selected| (selected.run.time, &selected.run.digest, selected.weight));
    let mut groups: Vec<Group<'a>> = Vec::new();
    for (rank, run) in (0..).zip(in_order) {
        let callsites = heap::load::callsites(db, run.id)?;
        let map = maps.map(|maps| maps.of_run[&run.id]);
        let agrees = |group: &Group<'_>| {
            group.map == map
                && callsites
                    .iter()
                    .all(|(key, is_own)| group.is_own.get(key).is_none_or(|other| other == is_own))
        };
        let index = groups.iter().position(agrees).unwrap_or(groups.len());
        if index == groups.len() {
            groups.push(Group { map, ..Group::default() });
        }
        groups[index].is_own.extend(callsites);
        groups[index].runs.push((rank, run));
    }
    Ok(groups)
}

/// The sums are made here because SQLite's are signed, and fail on overflow.
struct Sums {
    mibs: MibList,
    without_density: u64,
    /// Sites with a density, but without another statistic that the compiler reads.
    incomplete: u64,
}

#[derive(Clone, Copy, Debug)]
struct SummedStack {
    /// An index into [`Sums::mibs`].
    mib: u32,
    last_run: u32,
}

impl Sums {
    /// Returns the group's stack keys in ascending order, and their sums.
    fn add_group(
        &mut self,
        db: &Connection,
        group: &Group<'_>,
    ) -> Result<(Vec<i64>, Vec<SummedStack>)> {
        // Keys are dense and come in order, so pages of them stay in cache where a hash map would not.
        const PAGE: i64 = 256;
        const ABSENT: SummedStack = SummedStack { mib: u32::MAX, last_run: 0 };
        let mut pages = FxHashMap::<i64, Box<[SummedStack; PAGE as usize]>>::default();
        let sizes = group.runs.iter().map(|(_, run)| heap::load::site_count(db, run.id));
        self.mibs.reserve(sizes.sum::<Result<usize>>()?.min(1 << 23));
        for &(rank, run) in &group.runs {
            heap::load::for_each_site(db, run.id, self.mibs.fields(), |key, mib| {
                if mib.assume_not_cold() {
                    self.without_density += 1;
                } else if mib.fields().intersection(FieldSet::ESSENTIAL) != FieldSet::ESSENTIAL {
                    self.incomplete += 1;
                }
                if run.weight > 1 {
                    mib.repeat(run.weight);
                }
                let page =
                    pages.entry(key.div_euclid(PAGE)).or_insert_with(|| Box::new([ABSENT; _]));
                let slot = &mut page[key.rem_euclid(PAGE) as usize];
                match slot.mib {
                    u32::MAX => slot.mib = self.mibs.push(mib) as u32,
                    known => self.mibs.merge_into(known as usize, mib),
                }
                slot.last_run = rank;
            })?;
        }
        let mut pages = Vec::from_iter(pages);
        pages.sort_unstable_by_key(|(page, _)| *page);
        let mut found = (
            Vec::with_capacity(pages.len() * PAGE as usize),
            Vec::with_capacity(pages.len() * PAGE as usize),
        );
        let slots = pages.into_iter().flat_map(|(page, slots)| (page * PAGE..).zip(*slots));
        found.extend(slots.filter(|(_, slot)| slot.mib != ABSENT.mib));
        Ok(found)
    }
}
