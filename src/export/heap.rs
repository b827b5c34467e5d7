//! Selected heap runs, summed by stack, rewritten to what the compiler sees, and merged.

use std::collections::BTreeMap;

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use crate::error::{Result, Warning};
use crate::model::contexts::{Chain, ContextMerger};
use crate::model::data_access::DataAccessProfile;
use crate::model::frame::Frame;
use crate::model::mib::FieldSet;
use crate::model::mib_list::MibList;
use crate::model::records::HeapRecords;
use crate::warehouse::selection::SelectedRun;
use crate::warehouse::{declared, heap_load};

/// What the output can hold, so that nothing else is computed.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    pub fields: FieldSet,
    pub callees: bool,
}

/// Runs that rewrite every callsite alike, so that each of their stacks is read only once.
#[derive(Debug, Default)]
struct Group<'a> {
    /// By callsite key, whether it is exported.
    is_own: BTreeMap<u32, bool>,
    /// Each with its place in the folding order.
    runs: Vec<(u32, &'a SelectedRun)>,
}

pub fn load(
    db: &Connection,
    runs: &[SelectedRun],
    wanted: Wanted,
    warnings: &mut Vec<Warning>,
) -> Result<HeapRecords> {
    let groups = group_runs(db, runs)?;
    let mut chains = BTreeMap::new();
    for (&key, _) in groups.iter().flat_map(|group| &group.is_own).filter(|(_, is_own)| **is_own) {
        chains.insert(
            key,
            heap_load::chain(db, key)?.into_iter().map(Frame::as_compiled).collect::<Vec<_>>(),
        );
    }
    let mut merger = ContextMerger::new(chains.values().cloned().collect(), wanted.callees);
    let mut sums = Sums { mibs: MibList::new(wanted.fields), without_density: 0 };
    let mut data_accesses = DataAccessProfile::default();
    for group in &groups {
        let mut rewrite: Vec<Option<Chain>> =
            vec![None; chains.last_key_value().map_or(0, |(key, _)| *key as usize + 1)];
        for (key, _) in group.is_own.iter().filter(|(_, is_own)| **is_own) {
            rewrite[*key as usize] = merger.chain(&chains[key]);
        }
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
            data_accesses.merge(declared::data_accesses(db, run.id)?, run.weight);
        }
        merger.reserve(keys.len());
        heap_load::for_each_stack(db, &keys, |index, callsites| {
            let stack =
                callsites.iter().rev().map(|&key| rewrite.get(key as usize).copied().flatten());
            merger.add_stack(stack, stacks[index].mib, stacks[index].last_run);
            Ok(())
        })?;
    }
    let mut records = merger.finish(sums.mibs);
    let narrowed = records.mibs.fit_to_file();
    records.data_accesses = data_accesses;
    if sums.without_density > 0 {
        warnings.push(Warning::new(
            format!(
                "{} alloc sites have no access density, and are exported as not cold",
                sums.without_density
            ),
            "for cold hints, profile a program built by clang 16 or newer with -fmemory-profile",
        ));
    }
    if narrowed > 0 {
        warnings.push(Warning::new(
            format!("{narrowed} contexts have a sum past the format's 32 bits, which was capped; their averages are kept"),
            "select fewer runs or use smaller weights for exact counts",
        ));
    }
    if records.records.is_empty() && records.data_accesses.len() == 0 {
        warnings.push(Warning::new(
            "no allocation has a frame in the program's own code, so the profile gives no hints",
            "check the warnings of the ingest, and the unresolved_addresses view",
        ));
    }
    Ok(records)
}

/// Nearly always one group: two runs differ only if a library is own code in just one.
fn group_runs<'a>(db: &Connection, runs: &'a [SelectedRun]) -> Result<Vec<Group<'a>>> {
    // Run ids depend on the order of ingest, so they do not decide the order of folding.
    let mut in_order: Vec<&SelectedRun> = runs.iter().collect();
    in_order.sort_by_key(|selected| (selected.run.time, &selected.run.digest, selected.weight));
    let mut groups: Vec<Group<'a>> = Vec::new();
    for (rank, run) in (0..).zip(in_order) {
        let callsites = heap_load::callsites(db, run.id)?;
        let agrees = |group: &Group<'_>| {
            callsites
                .iter()
                .all(|(key, is_own)| group.is_own.get(key).is_none_or(|other| other == is_own))
        };
        let index = groups.iter().position(agrees).unwrap_or(groups.len());
        if index == groups.len() {
            groups.push(Group::default());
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
        let sizes = group.runs.iter().map(|(_, run)| heap_load::site_count(db, run.id));
        self.mibs.reserve(sizes.sum::<Result<usize>>()?.min(1 << 23));
        for &(rank, run) in &group.runs {
            heap_load::for_each_site(db, run.id, self.mibs.fields(), |key, mib| {
                self.without_density += u64::from(mib.assume_not_cold());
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
