//! Reads each input with the reader of its format, unless the warehouse already has its content.

use std::path::Path;

use super::content::Content;
use super::input::Input;
use super::profile::{Data, Origin, PendingCalls, Profile};
use super::raw::forks::EarlierDumps;
use super::{IngestOptions, trace};
use crate::error::{Error, Result};
use crate::format::error::FormatError;
use crate::format::source::{Parsed, Reader};
use crate::model::kind::Kind;
use crate::parquet::{self, FolderRun};
use crate::symbolize::Symbolizer;
use crate::warehouse::runs::Identities;

#[derive(Debug)]
pub enum Loaded {
    New {
        digest: String,
        profile: Box<Profile>,
    },
    Known {
        run_id: i64,
    },
    /// Some other file that lay in a folder of profiles.
    NoProfile,
}

impl Loaded {
    /// Begins the work that only a warehouse needs, and returns the part that needs the binaries.
    pub fn prepare_for_storing(&mut self) -> Option<PendingCalls> {
        let Self::New { profile, .. } = self else { return None };
        if let Data::Heap(run) = &mut profile.data {
            run.start_hashing();
        }
        profile.pending_calls()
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

/// What the inputs of one batch share.
pub struct Loader {
    pub symbolizer: Symbolizer,
    /// An input whose digest is here is not parsed, and so needs no binary.
    known: Identities,
    options: IngestOptions,
    earlier_dumps: EarlierDumps,
}

impl Loader {
    pub fn new(symbolizer: Symbolizer, known: Identities, options: IngestOptions) -> Self {
        Self { symbolizer, known, options, earlier_dumps: EarlierDumps::default() }
    }

    pub fn load(&mut self, input: Input) -> Result<Loaded> {
        if let Some(problem) = input.problem {
            return Err(problem);
        }
        if let Some(run) = &input.parquet_run {
            return self.load_parquet(run);
        }
        let content = match Content::open(&input.path) {
            Err(error) if input.is_in_folder && error.names_the_warehouse() => {
                return Ok(Loaded::NoProfile);
            }
            opened => opened?,
        };
        let format = match content.format(input.format) {
            Ok(format) => format,
            Err(error)
                if input.is_in_folder && (is_other_file(&error) || content.is_empty_archive()) =>
            {
                return Ok(Loaded::NoProfile);
            }
            Err(error) => return Err(content.refusal(error)),
        };
        match self.load_content(&input.path, content, format.reader()) {
            Err(error) if input.is_in_folder && format_error(&error).is_some_and(is_other_file) => {
                Ok(Loaded::NoProfile)
            }
            loaded => loaded,
        }
    }

    fn load_content(&mut self, path: &Path, content: Content, reader: Reader) -> Result<Loaded> {
        match reader {
            Reader::Whole { read, check_start } => {
                let bytes = content.into_bytes(check_start)?;
                let digest = blake3::Hasher::new().update_rayon(&bytes).finalize().to_string();
                match self.known_run(&digest, 0) {
                    Some(known) => Ok(known),
                    None => self.new_run(path, digest, read(bytes)?),
                }
            }
            Reader::Stream { read, yields_trace } => {
                // Hashing a file twice costs far less than parsing it in vain.
                let may_be_known = !yields_trace && !self.known.is_empty();
                if may_be_known
                    && content.is_repeatable()
                    && let Some(digest) = Content::open(path)?.digest()?
                    && let Some(known) = self.known_run(&digest, 0)
                {
                    return Ok(known);
                }
                let (digest, parsed) = content.stream(read)?;
                self.new_run(path, digest, parsed)
            }
        }
    }

    fn known_run(&self, digest: &str, repeat: i64) -> Option<Loaded> {
        let run_id = *self.known.get(&(digest.to_owned(), repeat))?;
        Some(Loaded::Known { run_id })
    }

    fn new_run(&mut self, path: &Path, mut digest: String, parsed: Parsed) -> Result<Loaded> {
        let options = &self.options;
        let profile = Profile::from_parsed(
            parsed,
            path,
            &mut self.symbolizer,
            &mut self.earlier_dumps,
            options,
        )?;
        if profile.trace.is_some() {
            digest = trace::run_digest(&digest, profile.build_id.as_deref(), &options.trace);
        }
        Ok(Loaded::New { digest, profile: Box::new(profile) })
    }

    fn load_parquet(&self, folder: &FolderRun) -> Result<Loaded> {
        folder.check()?;
        let (run, repeat) = folder.describe()?;
        if let Some(known) = self.known_run(&run.digest, repeat) {
            return Ok(known);
        }
        let data = match run.kind {
            Kind::Heap => Data::Heap(Box::new(parquet::heap_read::read(folder)?)),
            Kind::Sample => Data::sample(parquet::sample_read::read(folder)?),
        };
        let digest = run.digest.clone();
        let profile = Profile { origin: Some(Origin { run, repeat }), ..Profile::new(data) };
        Ok(Loaded::New { digest, profile: Box::new(profile) })
    }
}
