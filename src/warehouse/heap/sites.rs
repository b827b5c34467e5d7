//! The alloc sites of a new run, and their rows.

use std::sync::mpsc;

use indexmap::IndexSet;
use rayon::prelude::*;
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::base::ragged::{PREFETCHED, Ragged};
use crate::base::threads;
use crate::error::Result;
use crate::model::heap::allocations::{AllocationList, Allocations};
use crate::model::heap::mib::{Field, FieldSet, Mib};
use crate::model::heap::run::Entries;
use crate::model::ids::ContextId;
use crate::warehouse::checksum::Checksum;
use crate::warehouse::dictionary::key_lists::last_key;
use crate::warehouse::file::bulk;
use crate::warehouse::site_layout::{DETAIL_FIELDS, SITE_FIELDS, column, stored_value};

/// Rows pass between threads in chunks of this many.
const CHUNK_SITES: usize = 1024;
const WAITING_CHUNKS: usize = 16;

/// A distinct stack of a run.
#[derive(Clone, Copy, Debug)]
struct Site {
    stack_key: i64,
    /// The first entry that has the stack.
    entry: u32,
    /// An index into [`Sites::allocations`].
    allocations: u32,
}

/// A run's distinct stacks, and what was allocated through them.
#[derive(Debug)]
pub struct Sites {
    /// In ascending order of key, in which each row is appended to the table.
    by_key: Vec<Site>,
    /// The statistics that any site has.
    pub fields: FieldSet,
    /// For each entry, indexes of the run's callsites, leaf first.
    pub stacks: Ragged<u32>,
    allocations: AllocationList,
}

impl Sites {
    /// Merges the entries that have the same stack key.
    pub fn new(Entries { stacks, mut allocations }: Entries, key_of_entry: &[i64]) -> Self {
        let site = |(&stack_key, entry)| Site { stack_key, entry, allocations: entry };
        let mut by_key = Vec::from_iter(key_of_entry.iter().zip(0..).map(site));
        by_key.par_sort_unstable_by_key(|site| (site.stack_key, site.entry));
        let groups = by_key.chunk_by_mut(|a, b| a.stack_key == b.stack_key);
        for equal in groups.filter(|group| group.len() > 1) {
            let mut sum = allocations.get(equal[0].allocations as usize);
            for later in &equal[1..] {
                sum.merge(&allocations.get(later.allocations as usize));
            }
            equal[0].allocations = allocations.push(&sum) as u32;
        }
        by_key.dedup_by_key(|site| site.stack_key);
        Self { by_key, fields: allocations.fields_present(), stacks, allocations }
    }

    pub fn count(&self) -> usize {
        self.by_key.len()
    }

    /// The number of the site that has this stack. Sites are numbered in the order of their keys.
    pub fn number_of(&self, stack_key: i64) -> usize {
        self.by_key.partition_point(|site| site.stack_key < stack_key)
    }

    pub fn stack_key(&self, site: usize) -> i64 {
        self.by_key[site].stack_key
    }

    pub fn stack(&self, site: usize) -> &[u32] {
        &self.stacks[self.by_key[site].entry as usize]
    }

    /// Each site's stack and statistics, in the order in which they lie in memory.
    pub fn in_file_order(&self) -> impl ExactSizeIterator<Item = (&[u32], Mib)> {
        let mut by_entry = vec![None; self.stacks.len()];
        for site in &self.by_key {
            by_entry[site.entry as usize] = Some((site.entry, site.allocations));
        }
        let sites = Vec::from_iter(by_entry.into_iter().flatten());
        sites.into_iter().map(|(entry, allocations)| {
            (&self.stacks[entry as usize], self.allocations.get(allocations as usize).mib)
        })
    }

    /// Returns the checksum of the rows. `other_contexts` has, by stack key, the context ids that
    /// are not the stack's own.
    pub fn store(
        &self,
        db: &Connection,
        run_id: i64,
        allocator_keys: &[i64],
        other_contexts: &FxHashMap<i64, Option<ContextId>>,
        details: &mut StoredDetails,
    ) -> Result<Checksum> {
        let mut encoder = RowEncoder {
            sites: self,
            allocator_keys,
            other_contexts,
            details: details.begin_run(db)?,
            histograms: Vec::new(),
            checksum: Checksum::default(),
        };
        // Another thread encodes the rows, which leaves this one nothing but SQLite's work.
        let (sender, rows) = mpsc::sync_channel(WAITING_CHUNKS);
        let mut chunks = self.by_key.chunks(CHUNK_SITES).map(|sites| encoder.encode(sites));
        let (encoded, inserted) = threads::beside(
            move || chunks.try_for_each(|chunk| sender.send(chunk).ok()),
            || insert_sites(db, run_id, self.fields, rows.into_iter().flatten()),
        );
        encoded?;
        inserted?;

        let RowEncoder { details, histograms, checksum, .. } = encoder;
        details.insert_new(db)?;
        let columns = ["run_id", "stack_key", "counts"];
        bulk::insert(db, "access_histogram", &columns, histograms, |row, (stack_key, counts)| {
            row.push_all([run_id, stack_key])?;
            row.push(counts)
        })?;
        Ok(checksum)
    }
}

/// A row of `alloc_site`.
struct SiteRow {
    stack_key: i64,
    detail_key: i64,
    statistics: StoredValues<{ SITE_FIELDS.len() }>,
}

/// What some columns hold of a site's statistics.
#[derive(Debug, PartialEq, Eq, Hash)]
struct StoredValues<const N: usize> {
    /// A bit for each value, from the lowest, which is set unless that is NULL.
    present: u32,
    values: [u64; N],
}

impl<const N: usize> StoredValues<N> {
    #[inline]
    fn of(mib: &Mib, fields: &[Field; N]) -> Self {
        let mut stored = Self { present: 0, values: [0; N] };
        for (index, &field) in fields.iter().enumerate() {
            if let Some(value) = stored_value(mib, field) {
                stored.present |= 1 << index;
                stored.values[index] = value;
            }
        }
        stored
    }

    #[inline]
    fn get(&self, index: usize) -> Option<u64> {
        (self.present >> index & 1 == 1).then_some(self.values[index])
    }
}

/// Makes the rows of `alloc_site`, and collects what goes into other tables.
struct RowEncoder<'a> {
    sites: &'a Sites,
    allocator_keys: &'a [i64],
    other_contexts: &'a FxHashMap<i64, Option<ContextId>>,
    details: DetailWriter<'a>,
    /// Each a stack key and a JSON array.
    histograms: Vec<(i64, String)>,
    checksum: Checksum,
}

impl RowEncoder<'_> {
    fn encode(&mut self, sites: &[Site]) -> Vec<SiteRow> {
        let mut rows = Vec::with_capacity(sites.len());
        // Sites lie all over memory, so a few at a time are fetched into the cache before they are read.
        for some in sites.chunks(PREFETCHED) {
            self.sites.allocations.prefetch(some.iter().map(|site| site.allocations as usize));
            for site in some {
                let allocations = self.sites.allocations.get(site.allocations as usize);
                rows.push(self.encode_site(site.stack_key, &allocations));
            }
        }
        rows
    }

    fn encode_site(&mut self, stack_key: i64, allocations: &Allocations) -> SiteRow {
        let Allocations { mib, allocator, histogram } = allocations;
        self.checksum.add_site(stack_key, mib);
        if !histogram.is_empty() {
            self.checksum.add_histogram(stack_key, histogram);
            self.histograms.push((stack_key, serde_json::json!(histogram).to_string()));
        }
        let detail_key = self.details.key_of(SiteDetail {
            allocator_key: allocator.map(|index| self.allocator_keys[index as usize]),
            other_context: self.other_contexts.get(&stack_key).copied(),
            statistics: StoredValues::of(mib, &DETAIL_FIELDS),
        });
        SiteRow { stack_key, detail_key, statistics: StoredValues::of(mib, &SITE_FIELDS) }
    }
}

/// `present` are the statistics that any of the sites has. The other columns need no values.
fn insert_sites(
    db: &Connection,
    run_id: i64,
    present: FieldSet,
    rows: impl Iterator<Item = SiteRow>,
) -> Result<()> {
    let indexes =
        Vec::from_iter((0..SITE_FIELDS.len()).filter(|&at| present.contains(SITE_FIELDS[at])));
    let mut columns = Vec::from(["run_id", "stack_key", "detail_key"].map(str::to_owned));
    columns.extend(indexes.iter().map(|&index| column(SITE_FIELDS[index])));
    bulk::insert(db, "alloc_site", &columns, rows, |values, row| {
        values.push_all([run_id, row.stack_key, row.detail_key])?;
        indexes.iter().try_for_each(|&index| values.push_bits(row.statistics.get(index)))
    })
}

/// A row of `site_detail`.
#[derive(Debug, PartialEq, Eq, Hash)]
struct SiteDetail {
    allocator_key: Option<i64>,
    /// The site's context id, if that is not the stack's own.
    other_context: Option<Option<ContextId>>,
    statistics: StoredValues<{ DETAIL_FIELDS.len() }>,
}

/// The last rows of `site_detail`, which one batch has stored. The table has no index by content,
/// so a site shares a row only with others of its batch.
#[derive(Debug, Default)]
pub struct StoredDetails(IndexSet<SiteDetail, FxBuildHasher>);

impl StoredDetails {
    /// Past this many it starts afresh, which bounds its memory.
    const MOST: usize = 1 << 17;

    fn begin_run(&mut self, db: &Connection) -> Result<DetailWriter<'_>> {
        if self.0.len() > Self::MOST {
            self.0.clear();
        }
        let stored_count = self.0.len();
        let first_key = last_key(db, "site_detail")? + 1 - stored_count as i64;
        Ok(DetailWriter { details: &mut self.0, stored_count, first_key })
    }
}

struct DetailWriter<'a> {
    details: &'a mut IndexSet<SiteDetail, FxBuildHasher>,
    /// Those after the first so many are new.
    stored_count: usize,
    first_key: i64,
}

impl DetailWriter<'_> {
    fn key_of(&mut self, detail: SiteDetail) -> i64 {
        self.first_key + self.details.insert_full(detail).0 as i64
    }

    fn insert_new(self, db: &Connection) -> Result<()> {
        let columns = ["allocator_key", "has_other_context", "other_context_id"].map(str::to_owned);
        let columns = [&columns[..], &DETAIL_FIELDS.map(column)].concat();
        let new = &self.details[self.stored_count..];
        bulk::insert(db, "site_detail", &columns, new, |row, detail| {
            row.push_bits(detail.allocator_key.map(i64::cast_unsigned))?;
            row.push_all([detail.other_context.is_some().into()])?;
            row.push_bits(detail.other_context.flatten().map(|id| id.0))?;
            (0..DETAIL_FIELDS.len())
                .try_for_each(|index| row.push_bits(detail.statistics.get(index)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::heap::mib::tests::mib;

    #[test]
    fn entries_of_one_stack_merge() {
        let mut entries = Entries::default();
        for (size, histogram) in [(8, vec![1]), (1, vec![]), (16, vec![2, 4])] {
            let mib = mib(&[(Field::TotalSize, size)]);
            entries.push([0], &Allocations { mib, histogram, allocator: None });
        }
        let sites = Sites::new(entries, &[5, 9, 5]);
        assert_eq!(sites.count(), 2);
        let first = sites.by_key[0];
        let allocations = sites.allocations.get(first.allocations as usize);
        assert_eq!((first.stack_key, allocations.mib.get(Field::TotalSize)), (5, Some(24)));
        assert_eq!(allocations.histogram, [3, 4]);
    }
}
