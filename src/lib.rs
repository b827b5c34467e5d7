//! A warehouse for heap, CPU and counter profiles, in one SQLite file.
//!
//! The command `memprof-db` records programs, with a built-in heap recorder or another profiler. This
//! library does the rest of its work:
//!
//! 1. [`Ingest`] symbolizes profiles and stores each as a *run*. It reads the files of the recorder,
//!    LLVM, perf, pprof, heaptrack, DHAT, jemalloc and gperftools.
//! 2. [`Top`], [`Diff`], [`Trend`] and [`Check`] give typed answers about the history, and a
//!    [`Session`] runs any SQL on it.
//! 3. [`Export`] sums runs into a profile that clang or rustc optimizes with, or one for pprof.
//! 4. A [`ParquetFolder`], on a disk or in a bucket, shares the history between machines.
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
//! The default feature `cli` is only for the command, so a program can leave it out. It then
//! chooses among `buckets` for folders in cloud storage, `serve` for the explorer, and `duckdb`.

#![deny(missing_docs)]

mod analyze;
mod base;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod error;
mod export;
mod format;
#[cfg(fuzzing)]
#[doc(hidden)]
#[path = "../tests/fuzz/targets.rs"]
pub mod fuzz_targets;
mod ingest;
mod model;
mod names;
mod parquet;
mod pgo;
mod query;
#[cfg(feature = "cli")]
mod record;
mod render;
#[cfg(feature = "serve")]
mod serve;
mod sum;
mod symbolize;
#[cfg(feature = "cli")]
mod toolchain;
mod warehouse;

pub use analyze::annotate::{Annotate, Annotated};
pub use analyze::check::{Check, Checked};
pub use analyze::diff::{Compared, Diff};
pub use analyze::hints::{HeldOut, Hinted, Hints, Suggested};
pub use analyze::overlap::{Overlap, Overlapped};
pub use analyze::report::Report;
pub use analyze::top::{Ranking, Top};
pub use analyze::trend::{Series, Trend};
pub use analyze::undrift::Drift;
pub use base::output::Output;
pub use error::{Error, ErrorKind, Result, Warning};
pub use export::manifest::Manifest;
pub use export::merge::{Merge, MergeOptions};
pub use export::{Export, ExportFormat, ExportOptions, Exported, SampleLayout, SampleOptions};
pub use format::Format as InputFormat;
pub use ingest::{FetchLimits, Ingest, IngestOptions, Outcome, RecordedFile, StoredRun};
pub use model::answers::{Change, Cost, Point};
pub use model::heap::suppression::Suppression;
pub use model::kind::Kind;
pub use model::label::Label;
pub use model::measure::{Measure, OtherMeasure};
pub use model::runs::recording::Process;
pub use model::runs::selection::{Selected, Selection};
pub use model::runs::selector::Selector;
pub use model::sample::trace::TraceReport;
pub use model::stacks::Charge;
pub use model::time::Time;
pub use parquet::compact::Compacted;
pub use parquet::copy::Copied;
pub use parquet::edit::KeepLast;
pub use parquet::folder::ParquetFolder;
pub use pgo::hints::classes::HintRules;
pub use pgo::preinline::Preinline;
pub use pgo::undrift::Undrift;
pub use pgo::unwind::TraceOptions;
pub use query::named::Query;
pub use query::recipe::Recipe;
pub use query::rows::{Rows, Table, Value};
pub use query::{Answered, Arguments, Session};
pub use render::table::{TableFormat, TableWriter};
#[cfg(feature = "serve")]
pub use serve::Explorer;
pub use sum::rows::Kept;
pub use warehouse::shared::Applied;
pub use warehouse::upgrade::progress::UpgradeStage;
pub use warehouse::upkeep::prune::Pruned;
pub use warehouse::{Warehouse, WarehouseFile};

/// Compiles the code of the manual's page on the library.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;
