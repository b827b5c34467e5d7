//! The shape of a heap profile whose stacks are addresses, which ingest symbolizes.
//!
//! A dump stays in its format's own encoding. Each method answers for all stacks at once, so
//! the file's addresses are never copied, and no dynamic call is made per stack.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::base::ragged::Ragged;
use crate::model::code::segment::Segment;
use crate::model::heap::allocations::AllocationList;
use crate::model::heap::mib::FieldSet;

/// The heap of one process. [`Self::stacks`], [`Self::totals`] and [`Self::allocations`] each
/// have one item per stack, in the same order.
pub trait Dump: Send + Sync {
    fn profiler(&self) -> ProfilerTraits;

    /// Where the process had its code. The main program comes first.
    fn segments(&self) -> &[Segment];

    fn stacks(&self) -> AddressStacks;

    fn totals(&self) -> Vec<StackTotal>;

    /// The statistics without the fields `left_out`, each with its stack's item of `allocators`.
    /// Histograms count accesses, so they are left out when [`FieldSet::ACCESSES`] is.
    fn allocations(
        &self,
        allocators: &[Option<u32>],
        left_out: FieldSet,
        wants_histograms: bool,
    ) -> AllocationList;

    /// For a profiler whose records a forked child inherits. They are in order of first use.
    fn fingerprints(&self) -> Vec<StackFingerprint> {
        Vec::new()
    }
}

/// How the stacks were recorded, which decides the warnings that apply to them.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProfilerTraits {
    /// Whether it counts accesses, which needs an instrumented program.
    pub counts_accesses: bool,
    /// If it follows frame pointers: what to do about a library that has none.
    pub frame_pointer_hint: Option<&'static str>,
    pub depth_limit: Option<DefaultDepthLimit>,
}

/// Where a profiler cuts its stacks by default.
#[derive(Clone, Copy, Debug)]
pub struct DefaultDepthLimit {
    /// This includes the address in the allocator.
    pub addresses: usize,
    /// How to raise the limit.
    pub hint: &'static str,
}

/// What the warnings need to know of a stack's statistics.
#[derive(Clone, Copy, Debug)]
pub struct StackTotal {
    pub bytes: u64,
    /// Whether it allocated while the libraries were loading, before the program ran.
    pub is_start_up: bool,
}

/// A summary of one stack's record. It is equal in two dumps if one process inherited it by a fork.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackFingerprint {
    /// A hash that identifies the stack in related processes.
    pub stack: u64,
    pub bytes: u64,
    pub count: u32,
    pub time: u32,
}

/// The stacks of a dump, as indexes into its distinct addresses.
pub struct AddressStacks {
    /// Each lies within a call instruction.
    pub addresses: IndexSet<u64, FxBuildHasher>,
    /// For each stack, the address in `malloc` or `operator new`, which is no frame.
    pub allocators: Vec<Option<u32>>,
    /// For each stack, its other addresses, leaf first.
    pub callers: Ragged<u32>,
}

/// Millions of lookups hit a few thousand addresses, so a small cache answers nearly all of them.
const CACHE_SLOTS: usize = 1 << 14;

pub struct StacksBuilder {
    stacks: AddressStacks,
    /// An address and its index, in the slot that its low bits select.
    cache: Vec<Option<(u64, u32)>>,
}

impl StacksBuilder {
    pub fn with_capacity(stack_count: usize, address_count: usize) -> Self {
        let mut callers = Ragged::default();
        callers.reserve(stack_count, address_count);
        let allocators = Vec::with_capacity(stack_count);
        let stacks = AddressStacks { addresses: IndexSet::default(), allocators, callers };
        Self { stacks, cache: vec![None; CACHE_SLOTS] }
    }

    pub fn push(&mut self, allocator: Option<u64>, callers: impl Iterator<Item = u64>) {
        let cache = &mut self.cache[..CACHE_SLOTS];
        let addresses = &mut self.stacks.addresses;
        let mut index_of = |address: u64| match &mut cache[address as usize % CACHE_SLOTS] {
            Some((known, index)) if *known == address => *index,
            slot => {
                let index = addresses.insert_full(address).0 as u32;
                *slot = Some((address, index));
                index
            }
        };
        self.stacks.allocators.push(allocator.map(&mut index_of));
        self.stacks.callers.push(callers.map(index_of));
    }

    pub fn finish(self) -> AddressStacks {
        self.stacks
    }
}
