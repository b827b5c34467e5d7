//! A heap run on its way into the warehouse.

use std::sync::{Arc, OnceLock};

use crate::model::code::calls::BuildCalls;
use crate::model::heap::allocations::Allocations;
use crate::model::heap::run::{Entries, HeapRun};
use crate::model::heap::timeline::OwnerTimeline;

#[derive(Debug)]
pub struct PreparedRun {
    pub run: HeapRun,
    /// The thread that has the binaries fills this in while the rest of the run is stored.
    pub call_lists: Arc<OnceLock<BuildCalls>>,
    /// For a run from a Parquet folder that has only its owners over time, and not its stacks.
    pub owner_timeline: Option<OwnerTimeline>,
}

impl PreparedRun {
    pub fn new(run: HeapRun) -> Self {
        Self { run, call_lists: Arc::default(), owner_timeline: None }
    }

    /// Visits each stack with its statistics. Stacks may repeat.
    pub fn for_each_entry(&self, mut visit: impl FnMut(&[u32], Allocations)) {
        let Entries { stacks, allocations } = &self.run.entries;
        stacks.iter().enumerate().for_each(|(index, stack)| visit(stack, allocations.get(index)));
    }
}
