//! `record` with the real profilers.
