//! A file per command: its arguments, and what it prints.

pub mod annotate;
pub mod check;
pub mod compact;
pub mod diff;
pub mod export;
pub mod flags;
pub mod hints;
pub mod ingest;
pub mod label;
pub mod manual;
pub mod merge;
pub mod overlap;
pub mod prune;
pub mod query;
pub mod record;
pub mod report;
pub mod runs;
pub mod serve;
pub mod shim;
pub mod show;
pub mod sql;
pub mod top;
pub mod trend;
pub mod undrift;
pub mod verify;
pub mod wrappers;
