//! The command, run as users run it. These tests need nothing but Rust.

#[path = "../support/mod.rs"]
mod support;

mod analysis;
mod annotate;
mod arguments;
mod bad_input;
mod batch_warnings;
mod counter_files;
mod debuginfod;
mod detection;
#[cfg(feature = "duckdb")]
mod duckdb;
#[cfg(feature = "duckdb")]
mod duckdb_in_place;
mod export;
mod files;
mod flags;
mod focus;
mod folders;
mod footprint;
mod from_sql;
mod gates;
mod guard;
mod heap_queries;
mod heaptrack;
mod hint_advice;
mod hints;
mod imports;
mod ingest;
mod kills;
mod layers;
mod limits;
mod llvm_written;
mod merge;
mod namesakes;
mod other_profilers;
mod overlap;
mod owners;
mod parquet;
mod paths;
mod perf;
mod profdata;
mod raw_counters;
mod readable;
mod recipes;
mod record;
mod recorder;
mod recordings;
mod released;
mod sample_queries;
mod samples;
mod selectors;
mod serve;
mod sharing;
mod slow_sql;
mod sql;
mod sql_functions;
mod stored_measures;
mod stored_trace;
mod tags;
mod unmeasured;
mod upgrades;
mod upkeep;
mod verify;
mod views;
