//! Against the real clang, llvm-profdata and sqlite3. `.ci/run` installs them, and runs these
//! with `tests/support/with-s3 cargo test --test llvm -- --ignored`.

#[path = "../support/mod.rs"]
mod support;
#[path = "../../benches/corpus/touched.rs"]
mod touched;

mod actions;
mod annotate;
mod browser;
mod browser_flame;
mod browser_selection;
mod buckets;
mod counter_files;
mod counter_questions;
mod debug_info;
mod debuginfod;
mod demangling;
mod deployments;
mod durability;
mod equality;
mod from_sql;
mod go_profiles;
mod heap_readers;
mod heap_traps;
mod hints;
mod history;
mod identity;
mod llvm23;
mod optimizing;
mod owners;
mod packaging;
mod pandas;
mod perf_amounts;
mod perf_dwarf;
mod preinline;
mod profdata;
mod raw_counters;
mod real_heaptrack;
mod real_perf;
mod real_profilers;
mod record;
mod record_counters;
mod recorder;
mod recording;
mod sample_undrift;
mod samples;
mod several_profiles;
mod shell;
mod spark;
mod stock_duckdb;
mod stock_sqlite;
mod tight_machines;
mod toolchain;
mod trace_traps;
mod traces;
mod undrift;
mod versions;
mod workflow;
