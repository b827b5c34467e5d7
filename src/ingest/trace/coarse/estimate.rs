//! The compiler's profile of the user's own binaries.

use super::modules::Modules;
use crate::error::Result;
use crate::model::ids::BuildId;
use crate::model::sample::SampleProfile;
use crate::model::sample::merge::Merger;
use crate::model::sample::trace::Trace;
use crate::pgo::unwind::lines::Lines;
use crate::pgo::unwind::{self, TraceOptions, estimate, probes};
use crate::symbolize::{Binary, SymbolizeError, Symbolizer};

/// `None` if none of them has debug info where it was sampled.
pub fn of_own_code(
    trace: &Trace,
    modules: &Modules,
    symbolizer: &Symbolizer,
    options: &TraceOptions,
) -> Result<Option<SampleProfile>> {
    let mut sum: Option<SampleProfile> = None;
    for module in modules.of_run().iter().filter(|module| module.is_own) {
        let Some(binary) = symbolizer.binary(&module.build_id, options.kernel) else { continue };
        let addresses = addresses_in(&module.build_id, trace, modules);
        let profile = match of_binary(trace, &addresses, &binary, options) {
            Err(SymbolizeError::Stripped { .. } | SymbolizeError::Architecture { .. }) => continue,
            profile => profile?,
        };
        match &mut sum {
            _ if profile.records.is_empty() => {}
            None => sum = Some(profile),
            // A profile goes either by lines or by probes, and the program comes first.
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
fn addresses_in(id: &BuildId, trace: &Trace, modules: &Modules) -> Vec<Option<u64>> {
    let is_inside =
        |source| modules.all.get(&source).is_some_and(|it| it.build_id.as_ref() == Some(id));
    let frames = trace.frames.iter().zip(&modules.addresses);
    frames.map(|(place, address)| address.filter(|_| is_inside(place.file()))).collect()
}

fn of_binary(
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
            Lines { program: &program, frames, options }.nested(&counts)
        }
        (None, None) => Default::default(),
    };
    Ok(unwind::finish(records, program, false))
}
