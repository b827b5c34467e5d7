//! A warehouse for LLVM profiles, in one SQLite file.
//!
//! 1. [`Ingest`] symbolizes profiles and stores each as a *run*.
//! 2. A [`Session`] answers questions about the history.
//! 3. [`Export`] sums runs into a profile that clang consumes.
//!
//! ```no_run
//! use memprof_db::*;
//!
//! # fn main() -> Result<()> {
//! let mut warehouse = Warehouse::create("memprof.db")?;
//! let mut options = IngestOptions::default();
//! options.binaries.push("app".into());
//! Ingest::new(&["runs".into()], &options)?.run(&mut warehouse, |source, outcome| {
//!     if let Outcome::Failed(error) = outcome {
//!         eprintln!("{source}: {error}");
//!     }
//! })?;
//!
//! let mut table = TableWriter::new(std::io::stdout(), TableFormat::Table);
//! let owners = "SELECT owner, sum(total_size) FROM alloc_sites GROUP BY 1";
//! Session::new(&warehouse)?.sql(owners, &mut table)?;
//!
//! let output = Output::File("app.memprofdata".as_ref());
//! Export::new(&ExportOptions::default())?.run(&warehouse, &Selection::default(), output)?;
//! # Ok(())
//! # }
//! ```
//!
//! The library never prints or exits. Bad input is an [`Error`], with a hint for the user.

#![deny(missing_docs)]

mod analysis;
mod error;
mod export;
mod folder;
mod format;
#[cfg(fuzzing)]
#[doc(hidden)]
#[path = "../tests/fuzz/targets.rs"]
pub mod fuzz_targets;
mod guard;
mod halt;
mod ingest;
mod model;
mod query;
mod report;
mod symbolize;
mod unwind;
mod warehouse;

pub use analysis::classes::HintRules;
pub use error::{Error, ErrorKind, Result, Warning};
pub use export::hints::{Hinted, Hints};
pub use export::report::Report;
pub use export::undrift::{Drift, Undrift};
pub use export::{
    Export, ExportFormat, ExportOptions, Exported, Output, SampleLayout, SampleOptions,
};
pub use folder::write::Copied;
pub use format::Format as InputFormat;
pub use guard::Guard;
pub use halt::halt;
pub use ingest::{Ingest, IngestOptions, Outcome, StoredRun};
pub use model::kind::Kind;
pub use model::label::Label;
pub use model::measure::Measure;
pub use model::time::Time;
pub use model::trace::TraceReport;
pub use query::named::Query;
pub use query::rows::{Rows, Table, Value};
pub use query::{Answered, Arguments, Session};
pub use report::table::{TableFormat, TableWriter};
pub use report::text::printable;
pub use unwind::TraceOptions;
pub use warehouse::Warehouse;
pub use warehouse::prune::Pruned;
pub use warehouse::selection::{Selected, Selection};
pub use warehouse::selector::Selector;
