//! Makes samples without branch records into a coarse run: whole call stacks across all modules,
//! and for the compiler an estimate of how often each line ran.

mod estimate;
mod modules;
mod places;
mod stacks;

use crate::error::{Result, Warning};
use crate::ingest::profile::{Data, Profile};
use crate::model::sample::run::SampleRun;
use crate::model::sample::trace::{Remark, Trace, TraceReport};
use crate::pgo::unwind::TraceOptions;
use crate::symbolize::Symbolizer;
use modules::Modules;

pub fn symbolize(
    trace: &Trace,
    symbolizer: &mut Symbolizer,
    options: &TraceOptions,
) -> Result<Profile> {
    let mut warnings = Vec::new();
    let modules = Modules::find(trace, symbolizer, options.kernel, &mut warnings)?;
    let (stacks, unresolved) = stacks::symbolize(trace, &modules, symbolizer, options)?;
    let estimate = estimate::of_own_code(trace, &modules, symbolizer, options)?;
    if options.infer_missing_frames {
        warnings.push(Warning::new(
            "no missing frames were inferred, which needs branch records",
            "leave out --infer-missing-frames",
        ));
    }

    let mut tally = trace.tally.clone();
    trace.samples().for_each(|sample| tally.add(Remark::Used, sample.count));
    let program = modules.program();
    Ok(Profile {
        program: program.map(|module| module.name.clone()),
        build_id: program.and_then(|module| module.build_id.as_ref()).map(ToString::to_string),
        trace: Some(TraceReport { is_coarse: true, ..tally.report() }),
        unresolved,
        warnings,
        ..Profile::new(Data::sample(SampleRun { modules: modules.of_run(), estimate, ..stacks }))
    })
}
