//! Makes a snapshot's stacks, amounts and timeline from the recorder's records.

use rustc_hash::FxHashMap;

use super::layout::{FUNCTIONS, Header, MAX_DEPTH, Site, flag, location, state};
use super::records::Record;
use crate::format::bytes::{Result, little_endian};
use crate::format::error::FormatError;
use crate::format::limits;
use crate::format::snapshot::{self, NamedFrame, Snapshot, SnapshotLocation};
use crate::format::timeline::TimelineBuilder;
use crate::model::heap::allocations::Allocations;
use crate::model::heap::mib::Field;

#[derive(Clone, Copy)]
struct Node {
    /// An index into the snapshot's locations, or `None` for a frame that is left out.
    location: Option<u32>,
    /// Nodes are numbered from 1, and 0 is the root.
    caller: u32,
    depth: u16,
    /// Whether it or one of its callers is in a module.
    is_placed: bool,
}

/// What the timeline needs of a stack.
struct Charted {
    /// Where its site is in the file.
    position: u64,
    peak_bytes: u64,
    live_bytes: u64,
}

pub struct Sites<'a> {
    header: &'a Header,
    nodes: Vec<Node>,
    /// For each of the recorder's locations, and each function that allocates, the snapshot's.
    locations: FxHashMap<u64, u32>,
    functions: [Option<u32>; FUNCTIONS.len()],
    stacks: Vec<Charted>,
    timeline: TimelineBuilder,
    /// The changes of the moments that came too soon to be kept.
    pending: FxHashMap<u32, u64>,
    clock_ms: u64,
    epoch: u64,
}

impl<'a> Sites<'a> {
    pub fn new(header: &'a Header) -> Self {
        Self {
            header,
            nodes: vec![Node { location: None, caller: 0, depth: 0, is_placed: false }],
            locations: FxHashMap::default(),
            functions: Default::default(),
            stacks: Vec::new(),
            timeline: TimelineBuilder::default(),
            pending: FxHashMap::default(),
            clock_ms: 0,
            epoch: 0,
        }
    }

    /// `offset` is the record's place in the file.
    pub fn add(
        &mut self,
        offset: usize,
        record: Record<'_>,
        snapshot: &mut Snapshot,
    ) -> Result<()> {
        let damaged = |problem| FormatError::damaged(offset, problem);
        match record {
            Record::Node { caller, location } => {
                let above =
                    self.nodes.get(caller as usize).ok_or(damaged("a caller is undefined"))?;
                if usize::from(above.depth) == MAX_DEPTH {
                    return Err(damaged("a stack is past the limit of 1024 frames"));
                }
                let (depth, is_below_placed) = (above.depth + 1, above.is_placed);
                let is_placed = is_below_placed || location != location::UNKNOWN;
                // Past its outermost frame in a module, a stack has only what the unwinder guessed.
                let is_kept = is_placed && location != location::RECORDER;
                let location = is_kept.then(|| self.location(offset, location, snapshot));
                let location = location.transpose()?;
                self.nodes.push(Node { location, caller: caller as u32, depth, is_placed });
            }
            Record::Site { position, node, function, site } => {
                if node >= self.nodes.len() as u64 || usize::from(function) >= FUNCTIONS.len() {
                    return Err(damaged("a site's stack is undefined"));
                }
                // A process may be killed just after it has added a site.
                if site.count > 0 {
                    self.add_stack(offset, node as u32, function.into(), snapshot)?;
                    self.add_amounts(position, &site, snapshot);
                }
            }
            Record::Moment { epoch, from_ms, until_ms, changes } => {
                for change in changes {
                    let (position, bytes) = change.split_at(change.len() / 2);
                    let position = little_endian(position);
                    let stack = self.stacks.binary_search_by_key(&position, |it| it.position);
                    let stack = stack.map_err(|_| damaged("a moment names an undefined site"))?;
                    self.pending.insert(stack as u32, little_endian(bytes));
                }
                self.epoch = self.epoch.max(epoch);
                for milliseconds in [from_ms, until_ms] {
                    self.clock_ms = self.clock_ms.max(milliseconds);
                    if self.timeline.is_due(self.clock_ms) {
                        self.add_moment();
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn location(&mut self, offset: usize, location: u64, snapshot: &mut Snapshot) -> Result<u32> {
        if let Some(index) = self.locations.get(&location) {
            return Ok(*index);
        }
        let module = (location >> location::ADDRESS_BITS).checked_sub(1);
        if module.is_some_and(|index| index >= snapshot.modules.len() as u64) {
            return Err(FormatError::damaged(offset, "a frame's module is undefined"));
        }
        let index = snapshot.locations.len();
        limits::LOCATIONS.check(index + 1)?;
        snapshot.locations.push(SnapshotLocation {
            address: module.map(|_| location & location::ADDRESS_MASK),
            module: module.map(|index| index as u32),
            frames: Vec::new(),
        });
        self.locations.insert(location, index as u32);
        Ok(index as u32)
    }

    /// As other profilers' stacks do, it begins with the function that allocated.
    fn add_stack(
        &mut self,
        offset: usize,
        leaf: u32,
        function: usize,
        snapshot: &mut Snapshot,
    ) -> Result<()> {
        let allocator = *self.functions[function].get_or_insert_with(|| {
            let frames =
                vec![NamedFrame { function: FUNCTIONS[function].into(), ..NamedFrame::default() }];
            snapshot.locations.push(SnapshotLocation { frames, ..SnapshotLocation::default() });
            snapshot.locations.len() as u32 - 1
        });
        let mut node = self.nodes[leaf as usize];
        let mut stack = Vec::with_capacity(usize::from(node.depth) + 2);
        stack.push(allocator);
        while node.depth > 0 {
            stack.extend(node.location);
            node = self.nodes[node.caller as usize];
        }
        if stack.len() == 1 {
            stack.push(self.location(offset, location::UNKNOWN, snapshot)?);
        }
        limits::push_stack(&mut snapshot.stacks, &stack)
    }

    fn add_amounts(&mut self, position: u64, site: &Site, snapshot: &mut Snapshot) {
        let has_changed = site.epoch >= self.header.peak_epoch;
        let peak_bytes = if has_changed { site.peak_bytes } else { site.live_bytes };
        self.stacks.push(Charted { position, peak_bytes, live_bytes: site.live_bytes });
        snapshot.allocations.push(&amounts(self.header, site, peak_bytes));
    }

    fn add_moment(&mut self) {
        let mut changes = Vec::from_iter(self.pending.drain());
        changes.sort_unstable();
        self.timeline.push(self.epoch, self.clock_ms, changes);
    }

    pub fn finish(mut self, snapshot: &mut Snapshot) {
        // The dumps of a running process are its timeline.
        if self.header.state == state::DUMPED {
            return;
        }
        self.pending = (0..).zip(self.stacks.iter().map(|stack| stack.live_bytes)).collect();
        self.epoch = u64::MAX;
        self.clock_ms = self.clock_ms.max(self.header.clock_ms);
        self.add_moment();
        let at_peak = Vec::from_iter(self.stacks.iter().map(|stack| stack.peak_bytes));
        snapshot.timeline =
            self.timeline.finish(self.header.peak_epoch, self.header.peak_ms, &at_peak);
    }
}

fn amounts(header: &Header, site: &Site, peak_bytes: u64) -> Allocations {
    // Samples tell nothing of the extremes, or of what came between two of them.
    let exact = |amount: u64| Some(amount).filter(|_| header.sample_period == 0);
    let has_all_lifetimes = site.live_count == 0 || header.flags & flag::LIVE_LIFETIMES != 0;
    let has_lifetimes = has_all_lifetimes && site.min_lifetime <= site.max_lifetime;
    let lifetime = |extreme: u32| exact(extreme.into()).filter(|_| has_lifetimes);
    // A block that is still live counts until the end. The sum can be below 0 only for a process
    // that was running while it was read.
    let total_lifetime =
        site.lifetime_balance.wrapping_add(site.live_count.wrapping_mul(header.clock_ms));
    // `exec` frees every block.
    let live = |amount: u64| Some(if header.state == state::REPLACED { 0 } else { amount });
    snapshot::allocations([
        (Field::AllocCount, Some(site.count)),
        (Field::TotalSize, Some(site.bytes)),
        (Field::MinSize, exact(site.min_size.min(site.max_size))),
        (Field::MaxSize, exact(site.max_size)),
        (Field::TotalLifetime, Some(total_lifetime.cast_signed().max(0).cast_unsigned())),
        (Field::MinLifetime, lifetime(site.min_lifetime)),
        (Field::MaxLifetime, lifetime(site.max_lifetime)),
        (Field::PeakBytes, Some(peak_bytes)),
        (Field::LiveBytes, live(site.live_bytes)),
        (Field::LiveCount, live(site.live_count)),
        (Field::TemporaryCount, exact(site.temporary_count)),
    ])
}
