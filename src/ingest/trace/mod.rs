//! Makes a trace of branch records into a sample profile of one binary.

mod binary;

use super::profile::{Data, Profile};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::code::program::Program;
use crate::model::sample::Names;
use crate::model::sample::trace::{Place, Remark, Trace, TraceReport};
use crate::pgo::unwind::counters::{self, Site};
use crate::pgo::unwind::lines::{self, Lines};
use crate::pgo::unwind::{self, TraceOptions, probes};
use crate::symbolize::{Binary, Symbolizer};
use binary::Match;

/// With a smaller percentage of its samples used, a trace gets a warning.
const SUSPICIOUS_SHARE: f64 = 10.0;

/// Uses the most sampled binary. If the trace names none, it uses the first that fits.
pub fn unwind(
    trace: &Trace,
    symbolizer: &mut Symbolizer,
    options: &TraceOptions,
) -> Result<Profile> {
    let candidates = binary::candidates(trace, symbolizer.named_binaries()?)?;
    let first = &candidates[0];
    let mut profile = profile_of(trace, &first.binary, options);
    for other in &candidates[1..] {
        match &mut profile {
            Err(_) if first.samples == 0 => {
                profile = profile_of(trace, &other.binary, options).or(profile);
            }
            Ok(profile) if other.samples > 0 => {
                let path = other.binary.file.path.display();
                profile.warnings.push(Warning::new(
                    format!("a run is of one binary, so the samples in {path} were left out"),
                    "ingest the trace once more, with only that binary",
                ));
            }
            _ => {}
        }
    }
    profile
}

/// A digest of all that decides the profile: the content's digest, the binary and the options.
///
/// Runs are stored under this, so it must never change. A new option is added only when it is set.
pub fn run_digest(content: &str, build_id: Option<&str>, options: &TraceOptions) -> String {
    let TraceOptions {
        infer_missing_frames,
        ignore_stacks,
        ignore_probes,
        longest_recursion,
        most_callers,
    } = options;
    let recipe = serde_json::json!([
        content,
        build_id,
        infer_missing_frames,
        ignore_stacks,
        ignore_probes,
        longest_recursion,
        most_callers
    ]);
    blake3::hash(recipe.to_string().as_bytes()).to_string()
}

/// Repeated `(inlined)` lines are read as one call, which is in doubt if that call is recursive.
fn check_recursion(trace: &Trace, program: &Program, site: impl Fn(Place) -> Site) -> Result<()> {
    let places = trace.uncounted_frames.iter().map(|frame| trace.frames[*frame as usize]);
    let calls = places.filter_map(|place| program.call_before(site(place)?));
    let Some(call) = calls.filter(|call| program.is_recursive(*call)).min() else { return Ok(()) };
    Err(Error::refused(
        ErrorKind::Profile,
        format!(
            "every line of the recursive call at {:#x} says `(inlined)`, so the stacks do not show \
             how deep it goes",
            program.at(call).address
        ),
        "print the script again with `perf script --no-inline`",
    ))
}

fn profile_of(trace: &Trace, binary: &Binary<'_>, options: &TraceOptions) -> Result<Profile> {
    let (mut program, debug_info) = binary.read(!options.ignore_probes)?;
    let mut warnings = Vec::new();
    let found = Match::find(trace, binary, &program, &mut warnings)?;
    let has_contexts = trace.has_stacks && !options.ignore_stacks;
    let site = |place| program.find(found.address(place)?);
    if has_contexts {
        check_recursion(trace, &program, site)?;
    }
    let mut counters = counters::count(trace, &program, has_contexts, site);
    if counters.tally.get(Remark::Used) == 0 && counters.tally.get(Remark::InPrologue) == 0 {
        return Err(binary::nothing_inside(trace, binary));
    }

    probes::keep_sampled(&counters, &mut program);
    let no_counts = counters::Counts::default();
    let counts = counters.by_callers.values().next().unwrap_or(&no_counts);
    let records = match (&program.probes, &debug_info) {
        (Some(found), _) if has_contexts => {
            probes::with_contexts(&counters, &program, found, options)
        }
        (Some(found), _) => probes::nested(counts, &program, found),
        (None, Some(debug_info)) => {
            let wanted = lines::instructions(&counters, &program, has_contexts);
            let frames = Binary::frames(debug_info, &mut program, wanted)?;
            let lines = Lines { program: &program, frames, options };
            if has_contexts { lines.with_contexts(&counters) } else { lines.nested(counts) }
        }
        (None, None) => Default::default(),
    };
    let undescribed = program.probes.as_ref().map_or(0, |probes| probes.undescribed);
    counters.tally.add(Remark::ProbeWithoutDescriptor, undescribed);
    let profile = unwind::finish(records, program, has_contexts);
    let report = counters.tally.report();

    if profile.records.is_empty() {
        let path = binary.file.path.display();
        return Err(Error::refused(
            ErrorKind::Profile,
            format!("no usable sample falls into a function of {path} that has debug info"),
            "record for longer, and build with -gmlt -fdebug-info-for-profiling",
        ));
    }
    warnings.extend(few_samples_warning(&report, binary));
    if options.infer_missing_frames && !(has_contexts && profile.flags.is_probe_based) {
        warnings.push(Warning::new(
            "no missing frames were inferred, which needs call stacks and pseudo-probes",
            "build with -fpseudo-probe-for-profiling, and record with -g",
        ));
    }
    Ok(Profile {
        program: binary.file.file_name(),
        build_id: Some(binary.id().to_string()),
        trace: Some(report),
        warnings,
        ..Profile::new(Data::Sample(profile, Names::default()))
    })
}

fn few_samples_warning(report: &TraceReport, binary: &Binary<'_>) -> Option<Warning> {
    let used = report.used as f64;
    let all = report.dropped.iter().fold(used, |sum, (_, count)| sum + *count as f64);
    let share = 100.0 * used / all;
    if share < SUSPICIOUS_SHARE {
        let path = binary.file.path.display();
        return Some(Warning::new(
            format!("only {share:.1}% of the samples could be used for {path}"),
            "check that it is the program that did the work",
        ));
    }
    None
}
