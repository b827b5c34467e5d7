//! LLVM's heap profiles: raw, indexed and YAML.

pub mod indexed;
pub mod raw;
pub mod yaml;

use super::definition::{Parsed, Shape};
use crate::error::Warning;
use crate::model::heap::run::HeapRun;

/// The result of reading an indexed or YAML profile.
pub fn symbolized(format: String, run: HeapRun) -> Parsed {
    let is_empty = run.callsites.is_empty() && run.declared.data_accesses.len() == 0;
    let mut parsed = Parsed::new(format, Shape::Heap(Box::new(run)));
    if is_empty {
        let hint = "llvm-profdata merge drops the heap data of indexed inputs; \
            use the files that it was given";
        parsed.warnings.push(Warning::new("the profile has no records", hint));
    }
    parsed
}
