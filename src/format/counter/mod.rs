//! LLVM's instrumentation profiles: raw, indexed and text.

pub mod indexed;
mod names;
pub mod raw;
pub mod sites;
pub mod text;
