//! Profiles that LLVM, or a person, has already symbolized.

use super::input::Content;
use super::profile::{Data, Profile};
use crate::error::{Result, Warning};
use crate::format::error::FormatError;
use crate::format::memprof::indexed::{self, Container};
use crate::format::memprof::yaml;
use crate::format::sample;
use crate::model::heap::run::{FunctionInfo, HeapRun};
use crate::model::sample::{Names, SampleProfile};
use crate::symbolize::Symbolizer;
use crate::warehouse::heap::prepared::PreparedRun;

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

/// Also returns the content's digest.
pub fn yaml(content: Content, symbolizer: &mut Symbolizer) -> Result<(String, Profile)> {
    let (digest, run) = content.stream(|source| yaml::read(source))?;
    Ok((digest, named(run, "yaml".to_owned(), symbolizer)?))
}

/// Gives the run's GUIDs the names that the user's binaries have for them.
fn named(mut run: HeapRun, format: String, symbolizer: &mut Symbolizer) -> Result<Profile> {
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
    Ok(Profile::imported(
        Data::Heap(Box::new(PreparedRun::start(run))),
        format,
        warning.into_iter().collect(),
    ))
}

/// Also returns the content's digest.
pub fn text_samples(content: Content) -> Result<(String, Profile)> {
    let (digest, (profile, warnings)) = content.stream(|source| sample::read_text(source))?;
    Ok((digest, Profile::imported(Data::Sample(profile, Names::default()), "text", warnings)))
}

pub fn raw_samples(bytes: Vec<u8>, symbolizer: &mut Symbolizer) -> Result<Profile> {
    revealed(sample::read_raw(&bytes)?, "binary", symbolizer)
}

pub fn extensible_samples(bytes: Vec<u8>, symbolizer: &mut Symbolizer) -> Result<Profile> {
    revealed(sample::read_extensible(&bytes)?, "extbinary", symbolizer)
}

fn revealed(profile: SampleProfile, format: &str, symbolizer: &mut Symbolizer) -> Result<Profile> {
    let mut hashed = profile.functions();
    hashed.retain(|function| profile.names.get(*function).is_none());
    let names = Names(symbolizer.names(hashed.into_iter())?.into_iter().collect());
    Ok(Profile::imported(Data::Sample(profile, names), format, Vec::new()))
}
