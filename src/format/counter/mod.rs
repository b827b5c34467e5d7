//! LLVM's instrumentation profiles: raw, indexed and text.

pub mod raw;
pub mod indexed;
pub mod sites;
pub mod text;
