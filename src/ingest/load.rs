//! Loads an input in two steps: [`read`] parses it, and [`InputLoader::load`] symbolizes it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::content::Content;
use super::input::InputFile;
use super::profile::{CopiedRun, LoadedProfile, PendingCalls, RunData};
use super::raw::forks::EarlierDumps;
use super::raw_counters::{self, EqualFiles, NamelessLoader};
use super::{IngestOptions, raw, snapshot, trace, unwinding};
use crate::error::{Error, Result};
use crate::format::definition::{Parsed, ReadMethod, Shape};
use crate::format::error::FormatError;
use crate::format::indexed::has_two_runs;
use crate::model::debug_info::FunctionInfo;
use crate::model::heap::run::HeapRun;
use crate::model::runs::shared::run_name;
use crate::model::sample::SampleProfile;
use crate::model::sample::run::SampleRun;
use crate::parquet::FolderRun;
use crate::symbolize::{Symbolizer, TableFinder};
use crate::warehouse::runs::Identities;

/// What need not be read.
#[derive(Default)]
pub struct Known {
    pub runs: Identities,
    /// The names of the runs that must not come back.
    pub removed: BTreeSet<String>,
}

#[derive(Debug)]
pub enum LoadedInput {
    New {
        digest: String,
        profile: Box<LoadedProfile>,
    },
    Known {
        run_id: i64,
    },
    /// A run of a folder or a warehouse that was removed here.
    Removed,
    /// A file in a folder of profiles that is not a profile.
    NotAProfile,
}

impl LoadedInput {
    /// The work that only a warehouse needs, which can be done while the run is being stored.
    pub fn pending_calls(&self) -> Option<PendingCalls> {
        let Self::New { profile, .. } = self else { return None };
        profile.pending_calls()
    }
}

/// What the inputs of one batch share.
pub struct InputLoader {
    pub symbolizer: Symbolizer,
    options: IngestOptions,
    earlier_dumps: EarlierDumps,
    nameless: NamelessLoader,
}

impl InputLoader {
    pub fn new(symbolizer: Symbolizer, options: IngestOptions) -> Self {
        Self {
            symbolizer,
            options,
            earlier_dumps: EarlierDumps::default(),
            nameless: NamelessLoader::default(),
        }
    }

    pub fn table_finder(&self) -> TableFinder {
        TableFinder::new(&self.options.binaries, &self.options.debug_dirs)
    }

    pub fn load(&mut self, read: ReadInput) -> Result<LoadedInput> {
        let (path, mut digest, parsed) = match read {
            ReadInput::Parsed { path, digest, parsed } => (path, digest, *parsed),
            ReadInput::Complete(loaded) => return Ok(loaded),
        };
        let Self { symbolizer, options, earlier_dumps, nameless } = self;
        let mut profile = match parsed.shape {
            Shape::Addresses(dumps) => {
                raw::symbolize(dumps, symbolizer, earlier_dumps, options.histograms)?
            }
            Shape::Snapshot(snapshot) => {
                snapshot::symbolize(*snapshot, &path, symbolizer, options)?
            }
            Shape::Heap(run) => name_heap_functions(*run, symbolizer)?,
            Shape::Samples(samples) => name_sampled_functions(samples, symbolizer)?,
            Shape::Counters(counters) => LoadedProfile::new(RunData::Counter(counters)),
            Shape::RawCounters(run) => raw_counters::describe(*run, symbolizer),
            Shape::NamelessCounters(bytes) => nameless.load(&bytes, symbolizer)?,
            Shape::Trace(trace) => trace::symbolize(*trace, &path, symbolizer, &options.trace)?,
        };
        profile.format = parsed.format;
        profile.recording.key = parsed.recording.or(profile.recording.key);
        profile.warnings.extend(parsed.warnings);
        if profile.trace.is_some() {
            digest = trace::run_digest(&digest, profile.build_id.as_deref(), &options.trace);
        }
        Ok(LoadedInput::New { digest, profile: Box::new(profile) })
    }
}

/// Gives the run's GUIDs the names that the user's binaries have for them.
fn name_heap_functions(mut run: HeapRun, symbolizer: &mut Symbolizer) -> Result<LoadedProfile> {
    for (guid, symbol) in symbolizer.names(run.functions())? {
        run.facts.functions.entry(guid).or_insert_with(|| FunctionInfo::named(symbol));
    }
    Ok(LoadedProfile::new(RunData::heap(run)))
}

/// Finds the names that the user's binaries have for the profile's bare MD5s.
fn name_sampled_functions(
    samples: SampleProfile,
    symbolizer: &mut Symbolizer,
) -> Result<LoadedProfile> {
    let mut hashed = samples.functions();
    hashed.retain(|function| samples.names.get(*function).is_none());
    let names = symbolizer.names(hashed.into_iter())?.into_iter();
    let functions = names.map(|(guid, symbol)| (guid, FunctionInfo::named(symbol))).collect();
    Ok(LoadedProfile::new(RunData::sample(SampleRun { functions, ..samples.into() })))
}

/// An input after the steps that need no binary.
pub enum ReadInput {
    Parsed { path: PathBuf, digest: String, parsed: Box<Parsed> },
    Complete(LoadedInput),
}

/// The one or two runs of an input that has been read.
pub fn each_run(mut read: Result<ReadInput>) -> impl Iterator<Item = Result<ReadInput>> {
    let mut second = None;
    if let Ok(ReadInput::Parsed { path, digest, parsed: first }) = &mut read
        && let Some(mut parsed) = first.second.take()
    {
        first.recording = Some(digest.clone());
        parsed.recording = Some(digest.clone());
        let digest = blake3::hash(digest.as_bytes()).to_string();
        second = Some(Ok(ReadInput::Parsed { path: path.clone(), digest, parsed }));
    }
    // The heap run is the later one, which scripts take for the file's run.
    second.into_iter().chain([read])
}

const ANY_REPEAT: RangeInclusive<i64> = 0..=i64::MAX;
const NOT_A_PROFILE: ReadInput = ReadInput::Complete(LoadedInput::NotAProfile);

/// Parses an input with the reader of its format. An input whose digest is `known` is not parsed,
/// and so needs no binary.
pub fn read(
    input: InputFile,
    known: &Known,
    finder: &mut TableFinder,
    equal_files: &mut EqualFiles,
) -> Result<ReadInput> {
    if let Some(problem) = input.problem {
        return Err(problem);
    }
    if let Some(run) = &input.parquet_run {
        return read_parquet(run, known);
    }
    if let Some(run) = &input.warehouse_run {
        return read_copy(run.described.clone(), known, || run.data());
    }
    let content = match input.open() {
        Err(error) if input.is_in_folder && error.names_the_warehouse() => {
            return Ok(NOT_A_PROFILE);
        }
        opened => opened?,
    };
    let format = match content.format(input.format) {
        Ok(format) => format,
        Err(error)
            if input.is_in_folder && (is_other_file(&error) || content.is_empty_archive()) =>
        {
            return Ok(NOT_A_PROFILE);
        }
        Err(error) => return Err(content.refusal(error)),
    };
    match read_content(&input.path, content, format.reader(), known, finder, equal_files) {
        Err(error) if input.is_in_folder && format_error(&error).is_some_and(is_other_file) => {
            Ok(NOT_A_PROFILE)
        }
        read => read,
    }
}

/// Whether the error is about a file that a folder of profiles often holds too, such as the
/// executable, or a CPU profile of Go beside its heap profile.
fn is_other_file(error: &FormatError) -> bool {
    matches!(
        error,
        FormatError::Unrecognized | FormatError::Executable | FormatError::NotHeap { .. }
    )
}

fn format_error(error: &Error) -> Option<&FormatError> {
    std::error::Error::source(error)?.downcast_ref()
}

fn read_content(
    path: &Path,
    content: Content,
    reader: ReadMethod,
    known: &Known,
    finder: &mut TableFinder,
    equal_files: &mut EqualFiles,
) -> Result<ReadInput> {
    let (digest, parsed) = match reader {
        ReadMethod::Whole { read, check_start } => {
            let bytes = content.into_bytes(check_start)?;
            let digest = equal_files.run_digest(path, &bytes);
            // The warehouse may have only one of a file's two runs.
            if let Some(run) = known_run(known, &digest, ANY_REPEAT)
                && !has_two_runs(&bytes)
            {
                return Ok(run);
            }
            (digest, read(bytes)?)
        }
        ReadMethod::Stream { read, yields_trace } => {
            // Hashing a file twice costs far less than parsing one that is already stored.
            let may_be_known = !yields_trace && !known.runs.is_empty();
            if may_be_known
                && content.is_repeatable()
                && let Some(digest) = Content::open(path)?.digest()?
                && let Some(run) = known_run(known, &digest, ANY_REPEAT)
            {
                return Ok(run);
            }
            content.stream(read)?
        }
        ReadMethod::Unwinding(read) => unwinding::read(path, content, read, finder)?,
    };
    Ok(ReadInput::Parsed { path: path.to_owned(), digest, parsed: Box::new(parsed) })
}

fn known_run(known: &Known, digest: &str, repeats: RangeInclusive<i64>) -> Option<ReadInput> {
    let [first, last] = [repeats.start(), repeats.end()].map(|repeat| (digest.to_owned(), *repeat));
    let run_id = known.runs.range(first..=last).map(|(_, run_id)| *run_id).min()?;
    Some(ReadInput::Complete(LoadedInput::Known { run_id }))
}

fn read_parquet(stored: &FolderRun, known: &Known) -> Result<ReadInput> {
    let copied = CopiedRun { run: stored.run.clone(), repeat: stored.summary.repeat() };
    read_copy(copied, known, || RunData::from_tables(stored.run.kind, stored))
}

/// `read_data` is called only for a run that is wanted.
fn read_copy(
    copied: CopiedRun,
    known: &Known,
    read_data: impl FnOnce() -> Result<RunData>,
) -> Result<ReadInput> {
    let digest = copied.run.digest.clone();
    if let Some(run) = known_run(known, &digest, copied.repeat..=copied.repeat) {
        return Ok(run);
    }
    if known.removed.contains(&run_name(&digest, copied.repeat)) {
        return Ok(ReadInput::Complete(LoadedInput::Removed));
    }
    let profile = LoadedProfile { copied_from: Some(copied), ..LoadedProfile::new(read_data()?) };
    Ok(ReadInput::Complete(LoadedInput::New { digest, profile: Box::new(profile) }))
}
