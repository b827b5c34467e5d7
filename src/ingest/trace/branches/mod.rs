//! Makes a trace of branch records into a sample profile of one binary.

mod binary;

use std::cmp::Reverse;

use super::files;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::ingest::profile::{LoadedProfile, RunData};
use crate::model::code::program::{Flow, Program};
use crate::model::debug_info::RunModule;
use crate::model::sample::run::{Hosts, SampleRun};
use crate::model::sample::trace::{
    RECORD_ALL_BRANCHES, SampleNote, SampleTally, Trace, TraceAddress, TraceReport,
};
use crate::pgo::unwind::counters::{self, MaybeInstruction};
use crate::pgo::unwind::lines::{self, LineCounter};
use crate::pgo::unwind::{self, TraceOptions, probes};
use crate::symbolize::{Binary, Symbolizer};
use binary::BinaryMatch;

/// With a smaller percentage of its samples used, a trace gets a warning.
const SUSPICIOUS_SHARE: f64 = 10.0;

/// Uses the most sampled of the user's binaries, or else the first that fits. Without any, it uses
/// the most sampled program of the trace.
pub fn unwind(
    trace: &Trace,
    symbolizer: &mut Symbolizer,
    options: &TraceOptions,
) -> Result<LoadedProfile> {
    let weights = binary::weights(trace);
    let mut ids = symbolizer.named_binaries()?;
    if ids.is_empty() {
        let program = files::likely_program(trace, |file| weights[file as usize]);
        let file = &trace.files[program.ok_or_else(binary::none_given)? as usize];
        ids.push(symbolizer.find_recorded(file).map_err(|absence| files::absent(file, &absence))?);
    }
    let binaries = ids.iter().filter_map(|id| symbolizer.binary(id, options.kernel));
    let mut binaries = Vec::from_iter(binaries);
    let samples_in = |binary: &Binary<'_>| binary::samples_in(trace, &weights, binary);
    binaries.sort_by_key(|binary| Reverse((samples_in(binary), binary.file.is_executable)));
    let (first, others) = binaries.split_first().ok_or_else(binary::none_given)?;
    let mut profile = profile_of(trace, first, options);
    for other in others {
        match &mut profile {
            Err(_) if samples_in(first) == 0 => {
                profile = profile_of(trace, other, options).or(profile);
            }
            Ok(profile) if samples_in(other) > 0 => {
                let path = other.file.path.display();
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

/// Repeated `(inlined)` lines are read as one call. That may be wrong if the call is recursive, so
/// such a trace is refused.
fn check_recursion(
    trace: &Trace,
    program: &Program,
    site: impl Fn(TraceAddress) -> MaybeInstruction,
) -> Result<()> {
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

/// Refuses a trace that `perf record -j` has filtered, which a script does not state. The signs are
/// that one sort of branch is missing entirely, and that most samples have branches that cannot
/// follow each other.
fn check_unfiltered(
    trace: &Trace,
    program: &Program,
    tally: &SampleTally,
    site: impl Fn(TraceAddress) -> MaybeInstruction,
) -> Result<()> {
    if tally.get(SampleNote::BrokenRange) <= tally.get(SampleNote::Used) / 2 {
        return Ok(());
    }
    let has = |flow: Flow| {
        let mut sources = trace.branches.iter().filter_map(|(from, _)| site(*from));
        sources.any(|source| program.at(source).flow == flow)
    };
    let sorts =
        [(Flow::Return, "return"), (Flow::Call, "call"), (Flow::Conditional, "conditional jump")];
    let Some((_, missing)) = sorts.into_iter().find(|(flow, _)| !has(*flow)) else { return Ok(()) };
    let problem = format!(
        "the branch records have no {missing} and do not follow each other, as when a filter (-j) \
         chose among them, so they cannot give counts"
    );
    Err(Error::refused(ErrorKind::Profile, problem, RECORD_ALL_BRANCHES))
}

fn profile_of(trace: &Trace, binary: &Binary<'_>, options: &TraceOptions) -> Result<LoadedProfile> {
    let (mut program, debug_info) = binary.read(!options.ignore_probes)?;
    let mut warnings = Vec::new();
    let found = BinaryMatch::find(trace, binary, &program, &mut warnings)?;
    let has_contexts = trace.has_stacks && !options.ignore_stacks;
    let site = |place| program.find(found.address(place)?);
    if has_contexts {
        check_recursion(trace, &program, site)?;
    }
    let mut counters = counters::count(trace, &program, has_contexts, site);
    if counters.tally.get(SampleNote::Used) == 0 && counters.tally.get(SampleNote::InPrologue) == 0
    {
        return Err(binary::nothing_inside(trace, binary));
    }
    check_unfiltered(trace, &program, &counters.tally, site)?;

    probes::keep_sampled(&counters, &mut program);
    let no_counts = counters::RangeAndBranchCounts::default();
    let counts = counters.by_callers.values().next().unwrap_or(&no_counts);
    let records = match (&program.probes, &debug_info) {
        (Some(found), _) if has_contexts => {
            probes::with_contexts(&counters, &program, found, options)
        }
        (Some(found), _) => probes::nested(counts, &program, found),
        (None, Some(debug_info)) => {
            let wanted = lines::instructions(&counters, &program, has_contexts);
            let frames = Binary::frames(debug_info, &mut program, wanted)?;
            let lines = LineCounter { program: &program, frames, options };
            if has_contexts { lines.with_contexts(&counters) } else { lines.nested(counts) }
        }
        (None, None) => Default::default(),
    };
    let undescribed = program.probes.as_ref().map_or(0, |probes| probes.undescribed);
    counters.tally.add(SampleNote::ProbeWithoutDescriptor, undescribed);
    let hosts = if has_contexts { counters.hosts(&program) } else { Hosts::new() };
    let first_lines = [(binary.id().clone(), std::mem::take(&mut program.first_lines))].into();
    let modules =
        vec![RunModule { build_id: binary.id().clone(), name: binary.name(), is_own: true }];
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
    warnings.extend(super::twins::warning(binary, &profile));
    if options.infer_missing_frames && !(has_contexts && profile.flags.is_probe_based) {
        warnings.push(Warning::new(
            "no missing frames were inferred, which needs call stacks and pseudo-probes",
            "build with -fpseudo-probe-for-profiling, and record with -g",
        ));
    }
    Ok(LoadedProfile {
        program: binary.name(),
        build_id: Some(binary.id().to_string()),
        trace: Some(report),
        warnings,
        ..LoadedProfile::new(RunData::sample(SampleRun {
            hosts,
            modules,
            first_lines,
            ..profile.into()
        }))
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
