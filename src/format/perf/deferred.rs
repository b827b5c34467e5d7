//! Joins the two halves of the stacks of `--call-graph fp,defer`.
//!
//! A sample has the kernel's frames and a cookie. The program's frames follow under that cookie
//! when the thread returns to user code, once for all the samples since it left.

use std::collections::BTreeMap;

use crate::model::sample::trace::{SampleHead, SampleNote, Trace};

/// A sample without the program's frames. Its indexes are the trace's.
pub struct DeferredSample {
    pub process: Option<i64>,
    pub head: SampleHead,
    pub stack: Vec<u32>,
    pub branches: Vec<u32>,
    /// Whether the sample was taken in user code, so that it has the first of those frames.
    pub has_user_frame: bool,
}

impl DeferredSample {
    pub fn complete(mut self, user_frames: &[u32], trace: &mut Trace) {
        self.stack.extend(user_frames.iter().skip(self.has_user_frame.into()));
        let Self { head, stack, branches, .. } = &self;
        if stack.is_empty() {
            trace.tally.add(SampleNote::NoStack, 1);
        } else {
            trace.add(head.with(stack, branches));
        }
    }
}

/// The samples that wait, by their cookie.
#[derive(Default)]
pub struct Deferred(BTreeMap<u64, Vec<DeferredSample>>);

impl Deferred {
    pub fn add(&mut self, cookie: u64, waiting: DeferredSample) {
        self.0.entry(cookie).or_default().push(waiting);
    }

    pub fn take(&mut self, cookie: u64) -> Vec<DeferredSample> {
        self.0.remove(&cookie).unwrap_or_default()
    }

    /// A sample whose thread never returned, or whose other half was lost, counts as it is.
    pub fn finish(self, trace: &mut Trace) {
        self.0.into_values().flatten().for_each(|waiting| waiting.complete(&[], trace));
    }
}
