//! Heap profiles: frames, statistics, one run, and the records of LLVM's files.

pub mod allocations;
pub mod data_access;
pub mod frame;
pub mod import;
pub mod mib;
pub mod mib_list;
pub mod records;
pub mod run;
pub mod saturation;
pub mod suppression;
pub mod timeline;
