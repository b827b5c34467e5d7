//! Reads each input with the reader of its format, unless the warehouse already has its content.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::content::Content;
use super::input::Input;
use super::load::Loaded;
use super::profile::{Data, Origin, Profile};
use crate::error::{Error, Result};
use crate::format::error::FormatError;
use crate::format::source::{Parsed, ReadMethod};
use crate::model::kind::Kind;
use crate::parquet::{self, FolderRun};
use crate::warehouse::runs::Identities;

/// An input, as far as it can be loaded without binaries.
pub enum Read {
    Parsed { path: PathBuf, digest: String, parsed: Box<Parsed> },
    Complete(Loaded),
}

const ANY_REPEAT: RangeInclusive<i64> = 0..=i64::MAX;
const NO_PROFILE: Read = Read::Complete(Loaded::NoProfile);

/// An input whose digest is `known` is not parsed, and so needs no binary.
pub fn read(input: Input, known: &Identities) -> Result<Read> {
    if let Some(problem) = input.problem {
        return Err(problem);
    }
    if let Some(run) = &input.parquet_run {
        return read_parquet(run, known);
    }
    let content = match Content::open(&input.path) {
        Err(error) if input.is_in_folder && error.names_the_warehouse() => return Ok(NO_PROFILE),
        opened => opened?,
    };
    let format = match content.format(input.format) {
        Ok(format) => format,
        Err(error)
            if input.is_in_folder && (is_other_file(&error) || content.is_empty_archive()) =>
        {
            return Ok(NO_PROFILE);
        }
        Err(error) => return Err(content.refusal(error)),
    };
    match read_content(&input.path, content, format.reader(), known) {
        Err(error) if input.is_in_folder && format_error(&error).is_some_and(is_other_file) => {
            Ok(NO_PROFILE)
        }
        read => read,
    }
}

/// Whether a folder of profiles may well hold such a file, as Go's CPU profile lies by its heap's.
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
    known: &Identities,
) -> Result<Read> {
    let (digest, parsed) = match reader {
        ReadMethod::Whole { read, check_start } => {
            let bytes = content.into_bytes(check_start)?;
            let digest = blake3::Hasher::new().update_rayon(&bytes).finalize().to_string();
            if let Some(run) = known_run(known, &digest, ANY_REPEAT) {
                return Ok(run);
            }
            (digest, read(bytes)?)
        }
        ReadMethod::Stream { read, yields_trace } => {
            // Hashing a file twice costs far less than parsing it in vain.
            let may_be_known = !yields_trace && !known.is_empty();
            if may_be_known
                && content.is_repeatable()
                && let Some(digest) = Content::open(path)?.digest()?
                && let Some(run) = known_run(known, &digest, ANY_REPEAT)
            {
                return Ok(run);
            }
            content.stream(read)?
        }
    };
    Ok(Read::Parsed { path: path.to_owned(), digest, parsed: Box::new(parsed) })
}

fn known_run(known: &Identities, digest: &str, repeats: RangeInclusive<i64>) -> Option<Read> {
    let [first, last] = [repeats.start(), repeats.end()].map(|repeat| (digest.to_owned(), *repeat));
    let run_id = known.range(first..=last).map(|(_, run_id)| *run_id).min()?;
    Some(Read::Complete(Loaded::Known { run_id }))
}

fn read_parquet(folder: &FolderRun, known: &Identities) -> Result<Read> {
    folder.check()?;
    let (run, repeat) = folder.describe()?;
    if let Some(run) = known_run(known, &run.digest, repeat..=repeat) {
        return Ok(run);
    }
    let data = match run.kind {
        Kind::Heap => Data::Heap(Box::new(parquet::heap_read::read(folder)?)),
        Kind::Sample => Data::sample(parquet::sample_read::read(folder)?),
    };
    let digest = run.digest.clone();
    let profile = Profile { origin: Some(Origin { run, repeat }), ..Profile::new(data) };
    Ok(Read::Complete(Loaded::New { digest, profile: Box::new(profile) }))
}
