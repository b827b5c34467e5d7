//! Tells in which files the DWARF stacks were not unwound by the tables of the recorded build.

use std::collections::BTreeSet;

use super::modules::SampledModules;
use crate::error::Warning;
use crate::model::sample::trace::Trace;

/// For each of the trace's frames, whether it is in such a file. A stack ends there, since its
/// further callers are unknown or wrong.
pub fn dead_ends(trace: &Trace, modules: &SampledModules) -> Vec<bool> {
    let is_dead_end = |index: u32| {
        let Some(used) = trace.unwound_with.get(&index) else { return false };
        let file = &trace.files[index as usize];
        if !file.is_binary() {
            return used.is_some() && file.build_id.is_some() && *used != file.build_id;
        }
        let module = modules.all.get(&Some(index));
        !module.is_some_and(|module| module.is_found && module.build_id == *used)
    };
    trace.frames.iter().map(|place| place.file().is_some_and(is_dead_end)).collect()
}

pub fn warning(trace: &Trace, modules: &SampledModules) -> Option<Warning> {
    if trace.unwound_with.is_empty() {
        return None;
    }
    let dead_ends = dead_ends(trace, modules);
    let mut names = BTreeSet::new();
    let mut samples: u64 = 0;
    for sample in trace.samples() {
        if let Some(frame) = sample.stack.iter().find(|frame| dead_ends[**frame as usize])
            && let Some(file) = trace.frames[*frame as usize].file()
        {
            names.insert(trace.files[file as usize].name());
            samples += sample.count;
        }
    }
    let names = Vec::from_iter(names).join(", ");
    (samples > 0).then(|| {
        Warning::new(
            format!(
                "the stacks of {samples} samples end in {names}, since unwinding them takes the \
                 recorded build"
            ),
            "name that build with `IngestOptions::binaries`, and ingest the recording as a file, \
             with `IngestOptions::again`",
        )
    })
}
