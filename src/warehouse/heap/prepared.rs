//! A heap run on its way into the warehouse. Its slow parts are worked out while the rest is stored.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::sites::Sites;
use crate::model::code::calls::BuildCalls;
use crate::model::heap::allocations::Allocations;
use crate::model::heap::run::{Entries, HeapRun};
use crate::model::heap::timeline::{OwnerTimeline, StackTimeline};

#[derive(Debug)]
pub struct PreparedRun {
    /// Without its timeline. Its entries become the sites once they are hashed.
    pub run: HeapRun,
    /// Whoever has the binaries fills this in.
    pub call_lists: Arc<OnceLock<BuildCalls>>,
    /// For a run from a Parquet folder that has only its owners over time, and not its stacks.
    pub owner_timeline: Option<OwnerTimeline>,
    stack_timeline: Mutex<StackTimeline>,
    sites: Option<Arc<OnceLock<Sites>>>,
}

impl PreparedRun {
    pub fn new(mut run: HeapRun) -> Self {
        let stack_timeline = Mutex::new(std::mem::take(&mut run.timeline));
        Self { run, call_lists: Arc::default(), owner_timeline: None, stack_timeline, sites: None }
    }

    /// Begins to hash the run's stacks on another thread, unless that has begun.
    pub fn start_hashing(&mut self) {
        self.sites.get_or_insert_with(|| {
            let entries = std::mem::take(&mut self.run.entries);
            let callsites = self.run.callsites.clone();
            let sites = Arc::new(OnceLock::new());
            let result = Arc::clone(&sites);
            rayon::spawn(move || {
                result.get_or_init(|| Sites::new(&callsites, entries));
            });
            sites
        });
    }

    /// Visits each stack with its statistics, whether or not they were hashed. Stacks may repeat.
    pub fn for_each_entry(&self, mut visit: impl FnMut(&[u32], Allocations)) {
        if let Some(sites) = &self.sites {
            return sites
                .wait()
                .entries()
                .for_each(|(stack, allocations)| visit(stack, allocations));
        }
        let Entries { stacks, allocations } = &self.run.entries;
        stacks.iter().enumerate().for_each(|(index, stack)| visit(stack, allocations.get(index)));
    }

    /// Call it only once: the timeline by stack is large, and this frees it.
    pub fn take_timeline(&self) -> StackTimeline {
        std::mem::take(&mut self.stack_timeline.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Waits until they are hashed. It panics unless that has begun.
    pub fn sites(&self) -> &Sites {
        self.sites.as_ref().expect("the hashing has not begun").wait()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::heap::frame::tests::frame;
    use crate::model::heap::mib::{Field, tests::mib};
    use crate::model::heap::run::HeapRunBuilder;
    use crate::model::ids::ContextId;

    #[test]
    fn equal_stacks_merge_and_only_own_frames_make_the_context_id() {
        let mut builder = HeapRunBuilder::default();
        let foo = builder.add_callsite(&[frame("_Z3foov", 0x1_0001, 22, false)], true);
        let main = builder.add_callsite(&[frame("main", 2, 5, false)], true);
        let libc = builder.add_callsite(&[frame("start", 0, 0, false)], false);
        for (size, histogram) in [(8, vec![1]), (16, vec![2, 4])] {
            let mib = mib(&[(Field::TotalSize, size)]);
            builder
                .entries
                .push([foo, main, libc], &Allocations { mib, histogram, allocator: None });
        }
        let mut run = PreparedRun::new(builder.finish());
        run.start_hashing();
        assert_eq!(run.sites().by_id.len(), 1);
        let (site, allocations) = run.sites().allocations(&[0]).next().unwrap();
        assert_eq!(site.context_id, Some(ContextId(6_512_220_180_672_931_581)));
        assert_eq!(allocations.mib.get(Field::TotalSize), Some(24));
        assert_eq!(allocations.histogram, [3, 4]);
    }
}
