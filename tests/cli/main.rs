//! The command, run as users run it. These tests need nothing but Rust.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod export;
mod imports;
mod ingest;
mod merge;
mod sample_queries;
mod samples;
mod selectors;
mod sql;
mod views;
