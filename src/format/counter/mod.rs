//! LLVM's instrumentation profiles: raw, indexed and text.

pub mod indexed;
pub mod raw;
pub mod sites;
pub mod text;
