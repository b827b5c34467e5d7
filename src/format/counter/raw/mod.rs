//! The `.profraw` files that instrumented programs write.
//!
//! A file has a *dump* for each instrumented module. Most of a dump is the same in every run of a
//! build. That part is read once into a [`Plan`], which says where each function's counts are.

mod binary;
mod cache;
mod description;
mod dump;
mod fields;
mod plan;
mod values;

use std::sync::Arc;

pub use binary::layout_of_sections;
pub use description::{Description, DetachedSections};
pub use dump::{Dump, has_magic};
pub use plan::Plan;

use crate::format::definition::{
    FormatDefinition, Parsed, PrefixState, RawRun, ReadMethod, Recognition, Shape,
};
use crate::format::error::FormatError;
use crate::model::counter::profile::TemporalTrace;
use crate::model::counter::sum::CounterSum;
use crate::model::weight::Weight;

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "profraw",
    description: "The raw counters that an instrumented program writes",
    title: "a raw instrumentation profile",
    recognition: Recognition::Structure(has_magic),
    reader: ReadMethod::Whole { read: parse, check_start },
};

/// Any number of threads may call this.
pub fn parse(bytes: Vec<u8>) -> Result<Parsed, FormatError> {
    let dumps = dump::all_in(&bytes)?;
    let format = format!("profraw v{}", dumps[0].format.version);
    if dumps.iter().any(Dump::lacks_names) {
        return Ok(Parsed::new(format, Shape::NamelessCounters(bytes)));
    }
    Ok(Parsed::new(format, Shape::RawCounters(Box::new(add_up(&dumps, cache::plan_of)?))))
}

/// `find_plan` is asked for each dump that has left its names in the binary.
pub fn read_nameless<E: From<FormatError>>(
    bytes: &[u8],
    mut find_plan: impl FnMut(&Dump<'_>) -> Result<Arc<Plan>, E>,
) -> Result<RawRun, E> {
    add_up(&dump::all_in(bytes)?, |dump| {
        if dump.lacks_names() { find_plan(dump) } else { Ok(cache::plan_of(dump)?) }
    })
}

fn check_start(bytes: &[u8]) -> Result<PrefixState, FormatError> {
    match dump::all_in(bytes) {
        Ok(_) | Err(FormatError::NoValues { .. }) => Ok(PrefixState::Open),
        Err(error) => Err(error),
    }
}

fn add_up<E: From<FormatError>>(
    dumps: &[Dump<'_>],
    mut plan_of: impl FnMut(&Dump<'_>) -> Result<Arc<Plan>, E>,
) -> Result<RawRun, E> {
    let mut first_calls = Vec::new();
    let mut read_dump = |dump: &Dump<'_>| {
        let plan = plan_of(dump)?;
        first_calls.extend(plan.first_calls(dump));
        Ok::<_, E>(plan.profile(dump)?)
    };
    let mut warnings = Vec::new();
    let mut profile = if let [only] = dumps {
        read_dump(only)?
    } else {
        let mut sum = CounterSum::default();
        for dump in dumps {
            sum.add(&read_dump(dump)?, Weight::ONE).map_err(|error| FormatError::Unsupported {
                found: format!("a file in which, at byte {}, {error}", dump.offset),
                hint: "put %m in LLVM_PROFILE_FILE, which gives each module a file of its own",
            })?;
        }
        sum.finish(&mut warnings)
    };
    if !first_calls.is_empty() {
        first_calls.sort_unstable();
        let functions = first_calls.into_iter().map(|(_, guid)| guid).collect();
        profile.traces = vec![TemporalTrace { weight: 1, functions }];
        profile.traces_seen = 1;
    }
    Ok(RawRun { profile, build_ids: dumps.iter().filter_map(Dump::build_id).collect(), warnings })
}
