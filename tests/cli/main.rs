//! The command, run as users run it. These tests need nothing but Rust.

#[path = "../support/mod.rs"]
mod support;

mod analysis;
mod bad_input;
#[cfg(feature = "duckdb")]
mod duckdb;
mod export;
mod heap_queries;
mod hints;
mod imports;
mod ingest;
mod kills;
mod limits;
mod merge;
mod parquet;
mod paths;
mod released;
mod sample_queries;
mod samples;
mod selectors;
mod sharing;
mod sql;
mod upkeep;
mod verify;
mod views;
