//! Makes what perf recorded into a sample run.

mod branches;
mod coarse;
mod events;
mod facts;
mod files;
mod twins;

use std::path::Path;

use super::input;
use super::profile::LoadedProfile;
use crate::error::Result;
use crate::model::sample::trace::Trace;
use crate::pgo::unwind::TraceOptions;
use crate::symbolize::Symbolizer;

pub fn symbolize(
    mut trace: Trace,
    path: &Path,
    symbolizer: &mut Symbolizer,
    options: &TraceOptions,
) -> Result<LoadedProfile> {
    trace.written_at = input::modified(path);
    let (measures, other_events) = events::choose(&mut trace, options.event.as_deref())?;
    let mut profile = if trace.has_branches() {
        branches::unwind(&trace, symbolizer, options)?
    } else {
        coarse::symbolize(&trace, &measures, symbolizer, options)?
    };
    profile.warnings.extend(other_events);
    facts::describe(&trace, options.ignore_stacks, &mut profile);
    Ok(profile)
}

/// A digest of all that decides the profile: the content's digest, the binary and the options.
///
/// Stored runs are recognized by this digest, so it must never change. A new option may be hashed
/// only when it is set.
pub fn run_digest(content: &str, build_id: Option<&str>, options: &TraceOptions) -> String {
    let TraceOptions {
        infer_missing_frames,
        ignore_stacks,
        ignore_probes,
        longest_recursion,
        most_callers,
        event,
        kernel,
    } = options;
    let mut inputs = serde_json::json!([
        content,
        build_id,
        infer_missing_frames,
        ignore_stacks,
        ignore_probes,
        longest_recursion,
        most_callers
    ]);
    if event.is_some() || *kernel {
        inputs = serde_json::json!([inputs, event, kernel]);
    }
    blake3::hash(inputs.to_string().as_bytes()).to_string()
}
