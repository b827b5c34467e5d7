//! The size of a process's heap over time.

/// What each stack held at some moments, as a reader finds it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StackTimeline {
    /// In order of time. One of them is the peak.
    pub moments: Vec<Moment>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    /// Since the start of the process. Several moments may have the same.
    pub milliseconds: u64,
    /// The index of an entry of the run, and the bytes that it holds from now on. An entry that is
    /// not listed holds what it held at the moment before, which at first is nothing.
    pub changes: Vec<(u32, u64)>,
}
