//! Against the real clang, llvm-profdata and sqlite3. `.ci/run` installs them, and runs these
//! with `cargo test --test llvm -- --ignored`.

#[path = "../support/mod.rs"]
mod support;

mod browser;
mod debuginfod;
mod deployments;
mod equality;
mod hints;
mod history;
mod recording;
mod samples;
mod shell;
mod spark;
mod stock_sqlite;
mod toolchain;
mod trace_traps;
mod traces;
mod undrift;
mod versions;
