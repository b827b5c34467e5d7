//! A heap profile in the shape that LLVM's files have: a record per function.

use std::collections::BTreeMap;

use super::data_access::DataAccessProfile;
use super::frame::Frame;
use super::mib::Mib;
use super::mib_list::MibList;
use crate::base::chain_stacks::ChainStacks;
use crate::base::ragged::Ragged;
use crate::model::ids::Guid;

/// A heap profile that is ready to be written. No stack in it is empty.
#[derive(Debug)]
pub struct HeapRecords {
    /// May hold frames that no stack uses.
    pub frames: Vec<Frame>,
    /// Inline chains as indexes into `frames`, outermost first.
    pub chains: Ragged<u32>,
    /// May hold stacks that nothing refers to.
    pub stacks: ChainStacks,
    /// The stacks in sorted order, from [`ChainStacks::sorted`].
    pub order: Vec<u32>,
    /// The stack of each context, as an index into `stacks`. No two are equal.
    pub contexts: Vec<u32>,
    /// The statistics of each context.
    pub mibs: MibList,
    pub records: BTreeMap<Guid, FunctionRecord>,
    pub data_accesses: DataAccessProfile,
    /// The rule by which the summary in a file counts cold contexts.
    pub is_cold: fn(&Mib) -> bool,
}

#[derive(Debug, Default)]
pub struct FunctionRecord {
    /// Indexes of contexts. An inlined allocation is in several records.
    pub alloc_sites: Vec<u32>,
    pub call_sites: Vec<CallSite>,
}

#[derive(Debug)]
pub struct CallSite {
    /// An index into [`HeapRecords::stacks`].
    pub stack: u32,
    pub callees: Vec<Guid>,
}

impl HeapRecords {
    /// Indexes into `frames`, leaf first.
    pub fn frames_of(&self, stack: u32) -> impl Iterator<Item = usize> {
        self.stacks
            .chains(stack)
            .rev()
            .flat_map(|chain| self.chains[chain].iter().rev())
            .map(|frame| *frame as usize)
    }

    /// Leaf first.
    pub fn frames_of_context(&self, context: usize) -> impl Iterator<Item = Frame> {
        self.frames_of(self.contexts[context]).map(|frame| self.frames[frame])
    }

    pub fn depth(&self, stack: u32) -> usize {
        self.stacks.chains(stack).map(|chain| self.chains[chain].len()).sum()
    }

    /// The stacks of all contexts and call sites; those of call sites can repeat.
    pub fn used_stacks(&self) -> impl Iterator<Item = u32> + '_ {
        let call_sites = self.records.values().flat_map(|record| &record.call_sites);
        self.contexts.iter().copied().chain(call_sites.map(|call| call.stack))
    }
}
