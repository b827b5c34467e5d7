//! Locates binaries, libraries and debug files.

pub mod debug_files;
pub mod debuginfod;
mod git;
pub mod libraries;
pub mod search;
pub mod sources;
