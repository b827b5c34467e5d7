//! What `show` works out about one file.

pub mod counters;
pub mod samples;
