//! Collects the stacks of a dump, and scales sampled counts.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Fault, unbias};
use crate::base::ragged::Ragged;
use crate::error::Warning;
use crate::format::collect;
use crate::format::snapshot::{Location, Snapshot};
use crate::model::heap::allocations::AllocationList;
use crate::model::heap::mib::Field;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub blocks: u64,
    pub bytes: u64,
}

impl Amount {
    fn parse(text: &str) -> Option<Self> {
        let (blocks, bytes) = text.split_once(':')?;
        Some(Self { blocks: blocks.trim().parse().ok()?, bytes: bytes.trim().parse().ok()? })
    }

    fn plus(self, other: Self) -> Self {
        Self {
            blocks: self.blocks.saturating_add(other.blocks),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }

    /// Estimates blocks and bytes. A block is sampled with the chance 1 - exp(-size / period).
    pub fn scaled(self, period: u64) -> [f64; 2] {
        if self.blocks == 0 || self.bytes == 0 {
            return [0.0; 2];
        }
        let mean_size = self.bytes as f64 / self.blocks as f64;
        let scale = 1.0 / (1.0 - (-mean_size / period as f64).exp());
        [self.blocks as f64 * scale, self.bytes as f64 * scale]
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub live: Amount,
    pub allocated: Amount,
}

impl Counts {
    pub fn parse(text: &str) -> Option<(Self, &str)> {
        let (live, rest) = text.split_once('[')?;
        let (allocated, rest) = rest.split_once(']')?;
        let counts = Self { live: Amount::parse(live)?, allocated: Amount::parse(allocated)? };
        Some((counts, rest.trim_start()))
    }

    pub fn sum(all: impl Iterator<Item = Self>) -> Self {
        all.fold(Self::default(), |sum, counts| Self {
            live: sum.live.plus(counts.live),
            allocated: sum.allocated.plus(counts.allocated),
        })
    }
}

/// How estimates become whole numbers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Rounding {
    /// pprof drops the fraction of each stack.
    #[default]
    EachStack,
    /// jeprof drops only that of a sum, so a stack's fraction is carried to the next stack.
    Total,
}

#[derive(Default)]
pub struct Header {
    pub totals: Counts,
    /// `None` if every block was recorded.
    pub period: Option<u64>,
    /// Whether the counts in brackets mean anything.
    pub has_allocated: bool,
    pub rounding: Rounding,
    /// Whether the writer may have scaled each line by itself, as jemalloc does.
    pub may_be_unbiased: bool,
}

#[derive(Default)]
struct Fraction(f64);

impl Fraction {
    fn round(&mut self, estimate: f64, at_most: u64, rounding: Rounding) -> u64 {
        if rounding == Rounding::EachStack || estimate == 0.0 {
            return estimate as u64;
        }
        let owed = self.0 + estimate;
        let whole = (owed as u64).min(at_most);
        self.0 = owed - whole as f64;
        whole
    }
}

/// Scales the sampled counts of one stack after another.
#[derive(Default)]
struct Estimator {
    /// For blocks, and for bytes.
    live_fractions: [Fraction; 2],
    allocated_fractions: [Fraction; 2],
}

impl Estimator {
    fn estimate(&mut self, counts: Counts, period: u64, rounding: Rounding) -> Counts {
        let live = counts.live.scaled(period);
        let allocated = counts.allocated.scaled(period);
        let [blocks, bytes] = [0, 1].map(|unit| {
            let all = self.allocated_fractions[unit].round(allocated[unit], u64::MAX, rounding);
            // A carried fraction must not make it seem that more is live than was allocated.
            let at_most = if live[unit] <= allocated[unit] { all } else { u64::MAX };
            (self.live_fractions[unit].round(live[unit], at_most, rounding), all)
        });
        Counts {
            live: Amount { blocks: blocks.0, bytes: bytes.0 },
            allocated: Amount { blocks: blocks.1, bytes: bytes.1 },
        }
    }
}

#[derive(Default)]
pub struct Stacks {
    pub header: Header,
    return_addresses: IndexSet<u64, FxBuildHasher>,
    stacks: Ragged<u32>,
    /// For each stack. Samples are not scaled yet.
    counts: Vec<Counts>,
}

impl Stacks {
    pub fn is_empty(&self) -> bool {
        self.stacks.len() == 0
    }

    pub fn parse_addresses(&mut self, text: &str) -> Result<Vec<u32>, Fault> {
        let mut stack = Vec::new();
        for word in text.split_ascii_whitespace() {
            let digits = word.strip_prefix("0x").unwrap_or_default();
            let address = u64::from_str_radix(digits, 16)
                .map_err(|_| Fault::expected("addresses of the form `0x1a2b` after `@`"))?;
            stack.push(self.return_addresses.insert_full(address).0 as u32);
            collect::DEPTH.check(stack.len())?;
        }
        collect::LOCATIONS.check(self.return_addresses.len())?;
        Ok(stack)
    }

    pub fn push(&mut self, stack: &[u32], counts: Counts) -> Result<(), Fault> {
        collect::push_stack(&mut self.stacks, stack)?;
        self.counts.push(counts);
        Ok(())
    }

    /// Called after the last stack.
    pub fn restore_exact_counts(&mut self) {
        if self.header.may_be_unbiased && self.header.period.is_none() {
            unbias::restore(&mut self.counts, &mut self.header.totals);
        }
    }

    pub fn highest_address(&self) -> u64 {
        self.return_addresses.iter().copied().max().unwrap_or(0)
    }

    pub fn check_against_header(&self) -> Option<Warning> {
        let Header { totals, period, has_allocated, may_be_unbiased, .. } = self.header;
        // Samples that were scaled line by line need not add up.
        if may_be_unbiased && period.is_some() {
            return None;
        }
        let sum = Counts::sum(self.counts.iter().copied());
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
        let Header { period, rounding, has_allocated, .. } = self.header;
        let mut estimator = Estimator::default();
        let mut list = AllocationList::default();
        for &counts in &self.counts {
            let Counts { live, allocated } =
                period.map_or(counts, |period| estimator.estimate(counts, period, rounding));
            let allocated = has_allocated.then_some(allocated);
            list.push(&collect::allocations([
                (Field::LiveCount, Some(live.blocks)),
                (Field::LiveBytes, Some(live.bytes)),
                (Field::AllocCount, allocated.map(|amount| amount.blocks)),
                (Field::TotalSize, allocated.map(|amount| amount.bytes)),
            ]));
        }
        list
    }

    pub fn into_snapshot(self) -> Snapshot {
        let location =
            |address: &u64| Location { address: address.checked_sub(1), ..Location::default() };
        Snapshot {
            sample_period: self.header.period,
            locations: self.return_addresses.iter().map(location).collect(),
            allocations: self.allocations(),
            stacks: self.stacks,
            ..Snapshot::default()
        }
    }
}
