//! Adds up the statistics of each stack. SQLite's own sums are signed, and fail on overflow.

use rustc_hash::FxHashMap;

use super::groups::Group;
use super::totals::Totals;
use crate::error::{Result, Warning};
use crate::model::heap::mib::{FieldSet, Mib};
use crate::sum::rows::RowSource;
use crate::sum::store::Store;

/// Runs share many stacks, so room is made in advance for no more than this many.
const MOST_RESERVED: usize = 1 << 23;

pub struct Sums {
    pub totals: Totals,
    sites_without_density: u64,
    /// The sites that lack another statistic that the compiler reads.
    incomplete_sites: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SummedStack {
    /// Which of the [`Sums`] is this stack's.
    pub mib: u32,
    /// The rank of the last run that has the stack.
    pub last_run: u32,
}

/// The stacks of one group.
pub struct SummedStacks {
    /// In ascending order.
    pub keys: Vec<i64>,
    /// One for each key.
    pub sums: Vec<SummedStack>,
}

impl Sums {
    pub fn new(fields: FieldSet) -> Self {
        Self { totals: Totals::new(fields), sites_without_density: 0, incomplete_sites: 0 }
    }

    pub fn add_group(
        &mut self,
        store: &dyn Store,
        rows: &RowSource,
        group: &Group<'_>,
    ) -> Result<SummedStacks> {
        let sizes = group.members.iter().map(|member| store.site_count(member.run.id));
        self.totals.reserve(sizes.sum::<Result<usize>>()?.min(MOST_RESERVED));
        let mut slots = Slots::default();
        let runs = Vec::from_iter(group.members.iter().map(|member| member.run));
        rows.for_each_site(store, &runs, self.totals.fields(), |member, key, mib, weight| {
            self.complete(mib);
            let slot = slots.of(key);
            if slot.mib == UNUSED.mib {
                slot.mib = self.totals.push(mib, weight);
            } else {
                self.totals.add(slot.mib, mib, weight);
            }
            slot.last_run = group.members[member].rank;
        })?;
        Ok(slots.into_sorted())
    }

    /// Supplies a missing density, and counts the sites that need a warning.
    fn complete(&mut self, mib: &mut Mib) {
        if mib.assume_not_cold() {
            self.sites_without_density += 1;
        }
        if mib.fields().intersection(FieldSet::ESSENTIAL) != FieldSet::ESSENTIAL {
            self.incomplete_sites += 1;
        }
    }

    pub fn warn(&self, warnings: &mut Vec<Warning>) {
        let count = self.sites_without_density;
        if count > 0 {
            warnings.push(Warning::new(
                format!("what has no access density is exported as not cold: {count} of the runs' alloc sites"),
                "for cold hints, profile a program built by clang 16 or newer with -fmemory-profile",
            ));
        }
        let count = self.incomplete_sites;
        if count > 0 {
            warnings.push(Warning::new(
                format!("the compiler reads a missing count, size or lifetime as 0: {count} of the runs' alloc sites lack one"),
                "give each MemInfoBlock an AllocCount, a TotalSize and a TotalLifetime",
            ));
        }
    }
}

const UNUSED: SummedStack = SummedStack { mib: u32::MAX, last_run: 0 };
const PAGE_KEYS: i64 = 256;

/// A map from stack keys. They are dense and come in order, so pages of them stay in the cache
/// where the entries of a hash map would not.
#[derive(Default)]
struct Slots(FxHashMap<i64, Box<[SummedStack; PAGE_KEYS as usize]>>);

impl Slots {
    fn of(&mut self, key: i64) -> &mut SummedStack {
        let page = self.0.entry(key.div_euclid(PAGE_KEYS)).or_insert_with(|| Box::new([UNUSED; _]));
        &mut page[key.rem_euclid(PAGE_KEYS) as usize]
    }

    fn into_sorted(self) -> SummedStacks {
        let mut pages = Vec::from_iter(self.0);
        pages.sort_unstable_by_key(|(number, _)| *number);
        let most = pages.len() * PAGE_KEYS as usize;
        let mut stacks =
            SummedStacks { keys: Vec::with_capacity(most), sums: Vec::with_capacity(most) };
        for (number, page) in pages {
            for (key, slot) in (number * PAGE_KEYS..).zip(*page) {
                if slot != UNUSED {
                    stacks.keys.push(key);
                    stacks.sums.push(slot);
                }
            }
        }
        stacks
    }
}
