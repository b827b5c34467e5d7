//! LLVM's heap profiles: raw, indexed and YAML.

pub mod indexed;
pub mod raw;
pub mod yaml;
