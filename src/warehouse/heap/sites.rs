//! The distinct stacks of one heap run, under their content ids.

use rayon::prelude::*;

use crate::base::hash::short_blake3;
use crate::base::hash_lanes::hash_joined;
use crate::base::ragged::{PREFETCHED, Ragged};
use crate::model::heap::allocations::{AllocationList, Allocations};
use crate::model::heap::frame::Frame;
use crate::model::heap::mib::{FieldSet, Mib};
use crate::model::heap::run::{Callsite, Entries};
use crate::model::ids::{ContextId, StackId};

/// A distinct stack of a run.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub stack_id: StackId,
    /// `None` if an export would have no frame left.
    pub context_id: Option<ContextId>,
    /// An index into [`Sites::stacks`].
    stack: u32,
    /// An index into [`Sites::allocations`].
    allocations: u32,
}

/// The ids of each stack. A stack consists of indexes into `chains`, and each chain comes with
/// whether an export writes it.
pub fn content_ids<'a>(
    chains: impl Iterator<Item = (&'a [Frame], bool)>,
    stacks: &Ragged<u32>,
) -> impl Iterator<Item = (StackId, Option<ContextId>)> {
    let mut frame_ids = Ragged::default();
    let mut locations = Ragged::default();
    for (frames, is_own) in chains {
        frame_ids.push(frames.iter().map(|frame| frame.id()));
        let exported = if is_own { frames } else { &[] };
        locations.push(exported.iter().flat_map(|frame| frame.as_compiled().location_words()));
    }
    let of_nothing = short_blake3(&[]);
    let ids = hash_joined(&frame_ids, stacks).into_iter().zip(hash_joined(&locations, stacks));
    ids.map(move |(stack, context)| {
        (StackId(stack), (context != of_nothing).then_some(ContextId(context)))
    })
}

/// A run's distinct stacks, and what was allocated through them.
#[derive(Debug)]
pub struct Sites {
    /// In ascending order of stack id.
    pub by_id: Vec<Site>,
    /// The statistics that any site has.
    pub fields: FieldSet,
    /// Each site's `stack` and `allocations`, in the order in which they lie in memory.
    in_file_order: Vec<(u32, u32)>,
    /// For each entry as it came, an index into `by_id`.
    site_of_entry: Vec<u32>,
    stacks: Ragged<u32>,
    allocations: AllocationList,
}

impl Sites {
    /// Merges the entries whose frames are equal.
    pub fn new(callsites: &[Callsite], Entries { stacks, mut allocations }: Entries) -> Self {
        let site = |((stack_id, context_id), index)| Site {
            stack_id,
            context_id,
            stack: index,
            allocations: index,
        };
        let chains = callsites.iter().map(|callsite| (&callsite.frames[..], callsite.is_own));
        let mut by_id: Vec<Site> = content_ids(chains, &stacks).zip(0..).map(site).collect();
        by_id.par_sort_unstable_by_key(|site| (site.stack_id, site.stack));

        let mut site_of_entry = vec![0; by_id.len()];
        for (index, twins) in (0..).zip(by_id.chunk_by(|a, b| a.stack_id == b.stack_id)) {
            twins.iter().for_each(|twin| site_of_entry[twin.stack as usize] = index);
        }
        let groups = by_id.chunk_by_mut(|a, b| a.stack_id == b.stack_id);
        for twins in groups.filter(|group| group.len() > 1) {
            let mut sum = allocations.get(twins[0].allocations as usize);
            for later in &twins[1..] {
                sum.merge(&allocations.get(later.allocations as usize));
            }
            twins[0].allocations = allocations.push(&sum) as u32;
        }
        by_id.dedup_by_key(|site| site.stack_id);
        let mut in_file_order: Vec<_> =
            by_id.iter().map(|site| (site.stack, site.allocations)).collect();
        in_file_order.par_sort_unstable();
        let fields = allocations.fields_present();
        Self { by_id, fields, in_file_order, site_of_entry, stacks, allocations }
    }

    /// `entry` counts the entries as they came, before equal ones merged.
    pub fn site_of_entry(&self, entry: u32) -> usize {
        self.site_of_entry[entry as usize] as usize
    }

    pub fn stack(&self, site: usize) -> &[u32] {
        &self.stacks[self.by_id[site].stack as usize]
    }

    /// The stack of each of these sites: indexes of the run's callsites, leaf first.
    pub fn stacks<'a>(&'a self, indexes: &'a [usize]) -> impl Iterator<Item = (Site, &'a [u32])> {
        let prefetch =
            |sites: &[Site]| self.stacks.prefetch(sites.iter().map(|site| site.stack as usize));
        self.in_batches(indexes, prefetch).map(|site| (site, &self.stacks[site.stack as usize]))
    }

    pub fn allocations<'a>(
        &'a self,
        indexes: &'a [usize],
    ) -> impl Iterator<Item = (Site, Allocations)> {
        let prefetch = |sites: &[Site]| {
            self.allocations.prefetch(sites.iter().map(|site| site.allocations as usize))
        };
        self.in_batches(indexes, prefetch)
            .map(|site| (site, self.allocations.get(site.allocations as usize)))
    }

    /// Sites lie all over memory, so each batch is fetched into the cache before it is read.
    fn in_batches(
        &self,
        indexes: &[usize],
        prefetch: impl Fn(&[Site]),
    ) -> impl Iterator<Item = Site> {
        indexes.chunks(PREFETCHED).flat_map(move |indexes| {
            let sites: Vec<Site> = indexes.iter().map(|&index| self.by_id[index]).collect();
            prefetch(&sites);
            sites
        })
    }

    /// Each site's stack and what was allocated through it, in the order that is quickest.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&[u32], Allocations)> {
        self.in_file_order.iter().map(|&(stack, allocations)| {
            (&self.stacks[stack as usize], self.allocations.get(allocations as usize))
        })
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u32], Mib)> {
        self.entries().map(|(stack, allocations)| (stack, allocations.mib))
    }
}
