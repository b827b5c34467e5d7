//! Bytes to model and back. Nothing here knows about paths or SQL.
//!
//! Every length and offset in a file is untrusted: a reader checks it against the bytes
//! that are there before it allocates or loops.
//!
//! A format that can be ingested describes itself in a [`definition::FormatDefinition`], which `detect` lists.

pub mod addresses;
pub mod allocators;
pub mod bytes;
pub mod container;
pub mod counter;
pub mod definition;
mod detect;
mod dhat;
pub mod error;
pub mod folded;
pub mod heaptrack;
pub mod indexed;
mod limits;
pub mod llvm_ir;
pub mod memprof;
pub mod parquet;
pub mod perf;
pub mod pprof;
pub mod probes;
pub mod recorder;
pub mod sample;
pub mod snapshot;
pub mod text;
mod text_dumps;
mod timeline;
pub mod unwind_tables;

pub use detect::{DETECTION_WINDOW, Format, confirm, detect};

/// The most that is read into memory, which also stops a decompression bomb.
pub const MAX_BYTES: u64 = 8 << 30;
