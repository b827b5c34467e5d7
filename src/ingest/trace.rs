//! A `perf script` trace, made into a sample profile of one binary.

use super::input::Content;
use super::profile::{Data, Profile};
use super::trace_binary::{self, Match};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::format::perf;
use crate::model::code::program::Program;
use crate::model::sample::Names;
use crate::model::sample::trace::{Place, Remark, Trace};
use crate::pgo::unwind::counters::{self, Site};
use crate::pgo::unwind::lines::{self, Lines};
use crate::pgo::unwind::{self, TraceOptions, probes};
use crate::symbolize::{Binary, Symbolizer};

/// With a smaller percentage of its samples used, a trace gets a warning.
const SUSPICIOUS_SHARE: f64 = 10.0;

/// Also returns a digest of all that decides the profile: the content, the binary and the options.
pub fn read(
    content: Content,
    symbolizer: &mut Symbolizer,
    options: &TraceOptions,
) -> Result<(String, Profile)> {
    let (digest, trace) = content.stream(|source| perf::read(source))?;
    let candidates = trace_binary::candidates(&trace, symbolizer.named_binaries()?)?;
    let (first, is_named_in_trace) = &candidates[0];
    let mut profile = profile(&trace, first, options);
    for (other, is_sampled) in &candidates[1..] {
        match &mut profile {
            Err(_) if !is_named_in_trace => {
                profile = self::profile(&trace, other, options).or(profile)
            }
            Ok(profile) if *is_sampled => profile.warnings.push(Warning::new(
                format!(
                    "a run is of one binary, so the samples in {} were left out",
                    other.file.path.display()
                ),
                "ingest the trace once more, with only that binary",
            )),
            _ => {}
        }
    }
    let profile = profile?;
    Ok((run_digest(&digest, profile.build_id.as_deref(), options), profile))
}

/// Runs are stored under this, so it must never change. A new option is added only when it is set.
fn run_digest(content: &str, build_id: Option<&str>, options: &TraceOptions) -> String {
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

fn profile(trace: &Trace, binary: &Binary<'_>, options: &TraceOptions) -> Result<Profile> {
    let (mut program, debug_info) = binary.read(!options.ignore_probes)?;
    let mut warnings = Vec::new();
    let found = Match::find(trace, binary, &program, &mut warnings)?;
    let has_contexts = trace.has_stacks && !options.ignore_stacks;
    let site = |place| program.find(found.address(place)?);
    if has_contexts {
        check_recursion(trace, &program, site)?;
    }
    let mut counters = counters::count(trace, &program, has_contexts, site);
    if [Remark::Used, Remark::InPrologue].map(|remark| counters.tally.get(remark)) == [0, 0] {
        return Err(trace_binary::nothing_inside(trace, binary));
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
    let (profile, report) =
        (unwind::finish(records, program, has_contexts), counters.tally.report());

    let path = binary.file.path.display();
    if profile.records.is_empty() {
        return Err(Error::refused(
            ErrorKind::Profile,
            format!("no usable sample falls into a function of {path} that has debug info"),
            "record for longer, and build with -gmlt -fdebug-info-for-profiling",
        ));
    }
    let all = report.dropped.iter().fold(report.used as f64, |sum, (_, count)| sum + *count as f64);
    if let share @ ..SUSPICIOUS_SHARE = 100.0 * report.used as f64 / all {
        warnings.push(Warning::new(
            format!("only {share:.1}% of the samples could be used for {path}"),
            "check that it is the program that did the work",
        ));
    }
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
        ..Profile::imported(Data::Sample(profile, Names::default()), "perf script", warnings)
    })
}
