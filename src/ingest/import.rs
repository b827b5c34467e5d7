//! Heap profiles that LLVM, or a person, has already symbolized: indexed files and YAML.

use super::profile::Profile;
use crate::error::{Result, Warning};
use crate::format::error::FormatError;
use crate::format::indexed::{self, Container};
use crate::model::heap_run::{FunctionInfo, HeapRun};
use crate::symbolize::Symbolizer;

pub fn indexed(bytes: Vec<u8>, symbolizer: &mut Symbolizer) -> Result<Profile> {
    let container = Container::read(&bytes)?;
    let (run, version) =
        indexed::read(&bytes, container.section.ok_or(FormatError::Instrumentation)?)?;
    let format = format!("indexed v{version} in container {}", container.version);
    let mut profile = named(run, format, symbolizer)?;
    if let functions @ 1.. = container.counted_functions {
        profile.warnings.push(Warning::new(
            format!("only the heap profile was taken, not the instrumentation counters of {functions} functions"),
            "to keep them in the output, also pass this file with --with-instr to export or merge",
        ));
    }
    Ok(profile)
}

/// Gives the run's GUIDs the names that the user's binaries have for them.
pub fn named(mut run: HeapRun, format: String, symbolizer: &mut Symbolizer) -> Result<Profile> {
    for (guid, symbol) in symbolizer.names(run.functions())? {
        run.facts.functions.entry(guid).or_insert_with(|| FunctionInfo::named(symbol));
    }
    let is_empty = run.callsites.is_empty() && run.declared.data_accesses.len() == 0;
    let warning = is_empty.then(|| {
        Warning::new(
            "the profile has no records",
            "llvm-profdata merge drops the heap data of indexed inputs; use the files that it was given",
        )
    });
    let warnings = warning.into_iter().collect();
    Ok(Profile { run, format, program: None, build_id: None, unresolved: 0, warnings })
}
