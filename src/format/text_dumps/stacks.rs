//! Collects the stacks of a dump, and checks them against its header.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::DumpError;
use super::counts::{DumpCounts, EstimateRounding, Estimator, undo_unbiasing};
use crate::base::ragged::Ragged;
use crate::error::Warning;
use crate::format::limits;
use crate::format::snapshot::{self, Snapshot, SnapshotLocation};
use crate::model::heap::allocations::AllocationList;
use crate::model::heap::mib::Field;

#[derive(Default)]
pub struct DumpHeader {
    pub totals: DumpCounts,
    /// `None` if every block was recorded.
    pub period: Option<u64>,
    /// Whether the counts in brackets mean anything.
    pub has_allocated: bool,
    pub rounding: EstimateRounding,
    /// Whether the writer may have scaled each line by itself, as jemalloc does.
    pub may_be_unbiased: bool,
}

#[derive(Default)]
pub struct DumpStacks {
    pub header: DumpHeader,
    return_addresses: IndexSet<u64, FxBuildHasher>,
    stacks: Ragged<u32>,
    /// For each stack. Samples are not scaled yet.
    counts: Vec<DumpCounts>,
}

impl DumpStacks {
    pub fn is_empty(&self) -> bool {
        self.stacks.len() == 0
    }

    pub fn parse_addresses(&mut self, text: &str) -> Result<Vec<u32>, DumpError> {
        let mut stack = Vec::new();
        for word in text.split_ascii_whitespace() {
            let digits = word.strip_prefix("0x").unwrap_or_default();
            let address = u64::from_str_radix(digits, 16)
                .map_err(|_| DumpError::expected("addresses of the form `0x1a2b` after `@`"))?;
            stack.push(self.location(address)?);
            limits::DEPTH.check(stack.len())?;
        }
        Ok(stack)
    }

    /// The index by which stacks refer to a return address.
    pub fn location(&mut self, return_address: u64) -> Result<u32, DumpError> {
        let (index, _) = self.return_addresses.insert_full(return_address);
        limits::LOCATIONS.check(self.return_addresses.len())?;
        Ok(index as u32)
    }

    pub fn push(&mut self, stack: &[u32], counts: DumpCounts) -> Result<(), DumpError> {
        limits::push_stack(&mut self.stacks, stack)?;
        self.counts.push(counts);
        Ok(())
    }

    /// Called after the last stack.
    pub fn restore_exact_counts(&mut self) {
        if self.header.may_be_unbiased && self.header.period.is_none() {
            undo_unbiasing(&mut self.counts, &mut self.header.totals);
        }
    }

    pub fn highest_address(&self) -> u64 {
        self.return_addresses.iter().copied().max().unwrap_or(0)
    }

    pub fn check_against_header(&self) -> Option<Warning> {
        let DumpHeader { totals, period, has_allocated, may_be_unbiased, .. } = self.header;
        // Samples that were scaled line by line need not add up.
        if may_be_unbiased && period.is_some() {
            return None;
        }
        let sum = DumpCounts::sum(self.counts.iter().copied());
        let mut figures = vec![
            ("live bytes", sum.live.bytes, totals.live.bytes),
            ("live blocks", sum.live.blocks, totals.live.blocks),
        ];
        if has_allocated {
            figures.push(("allocated bytes", sum.allocated.bytes, totals.allocated.bytes));
            figures.push(("allocated blocks", sum.allocated.blocks, totals.allocated.blocks));
        }
        let (what, found, stated) =
            figures.into_iter().find(|(_, found, stated)| found != stated)?;
        Some(Warning::new(
            format!("the stacks add up to {found} {what}, but the header says {stated}"),
            "gperftools leaves out the stacks that do not fit in its buffer, and heaptrack does not; in another profiler's file, lines were lost or changed",
        ))
    }

    fn allocations(&self) -> AllocationList {
        let DumpHeader { period, rounding, has_allocated, .. } = self.header;
        let mut estimator = Estimator::default();
        let mut list = AllocationList::default();
        for &counts in &self.counts {
            let DumpCounts { live, allocated } =
                period.map_or(counts, |period| estimator.estimate(counts, period, rounding));
            let allocated = has_allocated.then_some(allocated);
            list.push(&snapshot::allocations([
                (Field::LiveCount, Some(live.blocks)),
                (Field::LiveBytes, Some(live.bytes)),
                (Field::AllocCount, allocated.map(|amount| amount.blocks)),
                (Field::TotalSize, allocated.map(|amount| amount.bytes)),
            ]));
        }
        list
    }

    pub fn fill(self, snapshot: &mut Snapshot) {
        let location = |address: &u64| SnapshotLocation {
            address: address.checked_sub(1),
            ..SnapshotLocation::default()
        };
        snapshot.sample_period = self.header.period;
        snapshot.locations = self.return_addresses.iter().map(location).collect();
        snapshot.allocations = self.allocations();
        snapshot.stacks = self.stacks;
    }
}
