//! The name of each thread as it changes, which is the `comm` of `perf report`.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::event::{PerfEvent, Task};
use crate::model::sample::amounts::{PROCESS_TAG, THREAD_TAG};
use crate::model::sample::trace::Trace;

/// An index into [`ThreadNames::names`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(usize);

pub struct ThreadNames {
    names: IndexSet<String, FxBuildHasher>,
    of_threads: FxHashMap<i64, Name>,
    /// The trace's index of the tags for a thread's name and its process's.
    tags: FxHashMap<[Option<Name>; 2], u32>,
}

impl Default for ThreadNames {
    /// No event names the idle thread.
    fn default() -> Self {
        let names = IndexSet::from_iter(["swapper".to_owned()]);
        Self { names, of_threads: FxHashMap::from_iter([(0, Name(0))]), tags: FxHashMap::default() }
    }
}

impl ThreadNames {
    pub fn apply(&mut self, event: &PerfEvent) {
        match event {
            PerfEvent::Named { task, name, .. } => self.rename(task.thread, name),
            PerfEvent::Fork { child, parent } => {
                self.of_threads.remove(&child.thread);
                self.of_threads.extend(self.of(parent.thread).map(|name| (child.thread, name)));
            }
            _ => {}
        }
    }

    pub fn name(&mut self, text: &str) -> Name {
        let known = self.names.get_index_of(text);
        Name(known.unwrap_or_else(|| self.names.insert_full(text.to_owned()).0))
    }

    pub fn rename(&mut self, thread: i64, text: &str) {
        let name = self.name(text);
        self.of_threads.insert(thread, name);
    }

    /// A process has the id and the name of its first thread.
    pub fn of(&self, thread: i64) -> Option<Name> {
        self.of_threads.get(&thread).copied()
    }

    /// For a sample of `perf.data`. Like perf, it calls a thread without a name `:ID`.
    pub fn tags_of(&mut self, task: Task, trace: &mut Trace) -> u32 {
        let [thread, process] = [task.thread, task.process]
            .map(|id| self.of(id).unwrap_or_else(|| self.name(&format!(":{id}"))));
        self.tags(Some(thread), Some(process), trace)
    }

    /// An index into the trace's sets of tags.
    pub fn tags(&mut self, thread: Option<Name>, process: Option<Name>, trace: &mut Trace) -> u32 {
        *self.tags.entry([thread, process]).or_insert_with(|| {
            let tags = [(THREAD_TAG, thread), (PROCESS_TAG, process)].into_iter();
            let tags =
                tags.filter_map(|(key, name)| Some((key.to_owned(), self.names[name?.0].clone())));
            trace.tag_sets.insert_full(tags.collect()).0 as u32
        })
    }
}
