//! Makes samples without branch records into a coarse run: whole call stacks across all modules,
//! and for the compiler an estimate of how often each line ran.

mod generated;
mod modules;
mod places;
mod stacks;
mod unwound;

use super::events::EventMeasure;
use crate::error::{Result, Warning};
use crate::ingest::profile::{LoadedProfile, RunData};
use crate::model::ids::BuildId;
use crate::model::sample::SampleProfile;
use crate::model::sample::merge::Merger;
use crate::model::sample::run::SampleRun;
use crate::model::sample::trace::{SampleNote, Trace, TraceReport};
use crate::pgo::unwind::lines::LineCounter;
use crate::pgo::unwind::{self, TraceOptions, estimate, probes};
use crate::symbolize::{Binary, SymbolizeError, Symbolizer};
use generated::GeneratedNames;
use modules::SampledModules;

pub fn symbolize(
    trace: &Trace,
    measures: &[EventMeasure],
    symbolizer: &mut Symbolizer,
    options: &TraceOptions,
) -> Result<LoadedProfile> {
    let mut warnings = Vec::new();
    let modules = SampledModules::find(trace, symbolizer, options.kernel, &mut warnings)?;
    let generated = GeneratedNames::find(trace, &modules, &mut warnings);
    let (stacks, unresolved) =
        stacks::symbolize(trace, measures, &modules, &generated, symbolizer, options)?;
    warnings.extend(unwound::warning(trace, &modules));
    let estimate = estimate_own_code(trace, &modules, symbolizer, options, &mut warnings)?;
    if options.infer_missing_frames {
        warnings.push(Warning::new(
            "no missing frames were inferred, which needs branch records",
            "leave out `TraceOptions::infer_missing_frames`",
        ));
    }

    let mut tally = trace.tally.clone();
    trace.samples().for_each(|sample| tally.add(SampleNote::Used, sample.count));
    let program = modules.program();
    Ok(LoadedProfile {
        program: program.map(|module| module.name.clone()),
        build_id: program.and_then(|module| module.build_id.as_ref()).map(ToString::to_string),
        trace: Some(TraceReport { is_coarse: true, ..tally.report() }),
        unresolved,
        warnings,
        ..LoadedProfile::new(RunData::sample(SampleRun {
            modules: modules.of_run(),
            estimate,
            ..stacks
        }))
    })
}

/// Estimates how often each line of the user's own binaries ran. Returns `None` if none of them has
/// debug info where it was sampled.
fn estimate_own_code(
    trace: &Trace,
    modules: &SampledModules,
    symbolizer: &Symbolizer,
    options: &TraceOptions,
    warnings: &mut Vec<Warning>,
) -> Result<Option<SampleProfile>> {
    let mut sum: Option<SampleProfile> = None;
    for module in modules.of_run().iter().filter(|module| module.is_own) {
        let Some(binary) = symbolizer.binary(&module.build_id, options.kernel) else { continue };
        let addresses = addresses_in(&module.build_id, trace, modules);
        let profile = match estimate_binary(trace, &addresses, &binary, options) {
            Err(SymbolizeError::Stripped { .. } | SymbolizeError::Architecture { .. }) => continue,
            profile => profile?,
        };
        warnings.extend(super::twins::warning(&binary, &profile));
        match &mut sum {
            _ if profile.records.is_empty() => {}
            None => sum = Some(profile),
            // One profile cannot mix lines and probes. The main program comes first, so its form
            // wins.
            Some(sum) if sum.flags != profile.flags => {}
            Some(sum) => {
                sum.names.0.extend(profile.names.0);
                let mut merger = Merger::default();
                for (context, record) in profile.records {
                    merger.add(&mut sum.records, context, record, 1);
                }
            }
        }
    }
    Ok(sum)
}

/// For each of the trace's frames, its link-time address if it is in this build.
fn addresses_in(id: &BuildId, trace: &Trace, modules: &SampledModules) -> Vec<Option<u64>> {
    let is_inside =
        |file_id| modules.all.get(&file_id).is_some_and(|it| it.build_id.as_ref() == Some(id));
    let frames = trace.frames.iter().zip(&modules.addresses);
    frames.map(|(place, address)| address.filter(|_| is_inside(place.file()))).collect()
}

fn estimate_binary(
    trace: &Trace,
    addresses: &[Option<u64>],
    binary: &Binary<'_>,
    options: &TraceOptions,
) -> std::result::Result<SampleProfile, SymbolizeError> {
    let (mut program, debug_info) = binary.read(!options.ignore_probes)?;
    let counts = estimate::counts(trace, addresses, &program);
    let records = match (&program.probes, &debug_info) {
        (Some(found), _) => probes::nested(&counts, &program, found),
        (None, Some(debug_info)) => {
            let wanted = counts.covered_or_cold(&program).into_keys().collect();
            let frames = Binary::frames(debug_info, &mut program, wanted)?;
            LineCounter { program: &program, frames, options }.nested(&counts)
        }
        (None, None) => Default::default(),
    };
    Ok(unwind::finish(records, program, false))
}
