//! `record`, as far as it needs no profiler.
