//! A heap run on its way into the warehouse. Its slow parts are worked out while the rest is stored.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::attribution::Attributor;
use super::sites::Sites;
use crate::model::code::calls::BuildCalls;
use crate::model::heap::run::HeapRun;
use crate::model::heap::timeline::{OwnerTimeline, StackTimeline};

#[derive(Debug)]
pub struct PreparedRun {
    /// Without its entries, which become the sites, and without its timeline.
    pub run: HeapRun,
    /// Whoever has the binaries fills this in.
    pub call_lists: Arc<OnceLock<BuildCalls>>,
    /// For a run that comes from another warehouse, which has found its owners already.
    pub owner_timeline: Option<OwnerTimeline>,
    stack_timeline: Mutex<StackTimeline>,
    sites: Arc<OnceLock<Sites>>,
}

impl PreparedRun {
    /// Begins to hash the run's stacks on another thread.
    pub fn start(mut run: HeapRun) -> Self {
        let entries = std::mem::take(&mut run.entries);
        let stack_timeline = Mutex::new(std::mem::take(&mut run.timeline));
        let callsites = run.callsites.clone();
        let sites = Arc::new(OnceLock::new());
        let result = Arc::clone(&sites);
        rayon::spawn(move || {
            result.get_or_init(|| Sites::new(&callsites, entries));
        });
        Self { run, call_lists: Arc::default(), owner_timeline: None, stack_timeline, sites }
    }

    /// Call it only once: the timeline by stack is large, and this frees it.
    pub fn take_timeline(&self, attributor: &Attributor) -> OwnerTimeline {
        if let Some(timeline) = &self.owner_timeline {
            return timeline.clone();
        }
        let mut by_stack = self.stack_timeline.lock().unwrap_or_else(PoisonError::into_inner);
        let sites = self.sites();
        std::mem::take(&mut *by_stack)
            .by_owner(|entry| attributor.owner_guid(sites.stack_of_entry(entry)))
    }

    /// Waits until they are hashed.
    pub fn sites(&self) -> &Sites {
        self.sites.wait()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::heap::allocations::Allocations;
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
        let run = PreparedRun::start(builder.finish());
        assert_eq!(run.sites().by_id.len(), 1);
        let (site, allocations) = run.sites().allocations(&[0]).next().unwrap();
        assert_eq!(site.context_id, Some(ContextId(6_512_220_180_672_931_581)));
        assert_eq!(allocations.mib.get(Field::TotalSize), Some(24));
        assert_eq!(allocations.histogram, [3, 4]);
    }
}
