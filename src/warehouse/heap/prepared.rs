//! A heap run on its way into the warehouse. Its slow parts are worked out while the rest is stored.

use std::sync::{Arc, OnceLock};

use super::sites::Sites;
use crate::model::code::calls::BuildCalls;
use crate::model::heap::run::HeapRun;

#[derive(Debug)]
pub struct PreparedRun {
    /// Without its entries, which become the sites.
    pub run: HeapRun,
    /// Whoever has the binaries fills this in.
    pub call_lists: Arc<OnceLock<BuildCalls>>,
    sites: Arc<OnceLock<Sites>>,
}

impl PreparedRun {
    /// Begins to hash the run's stacks on another thread.
    pub fn start(mut run: HeapRun) -> Self {
        let entries = std::mem::take(&mut run.entries);
        let callsites = run.callsites.clone();
        let sites = Arc::new(OnceLock::new());
        let result = Arc::clone(&sites);
        rayon::spawn(move || {
            result.get_or_init(|| Sites::new(&callsites, entries));
        });
        Self { run, call_lists: Arc::default(), sites }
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
