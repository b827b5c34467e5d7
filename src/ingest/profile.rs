//! Turns one input into the model, whatever its format. No database is involved.

use std::sync::{Arc, OnceLock};

use super::input::{Content, Input};
use super::{import, raw, trace};
use crate::error::{Result, Warning};
use crate::format::Format;
use crate::format::error::FormatError;
use crate::model::code::calls::BuildCalls;
use crate::model::kind::Kind;
use crate::model::sample::trace::TraceReport;
use crate::model::sample::{Names, SampleProfile};
use crate::parquet::{self, RunFolder};
use crate::pgo::unwind::TraceOptions;
use crate::symbolize::{Profiled, Symbolizer};
use crate::warehouse::heap::prepared::PreparedRun;
use crate::warehouse::runs::{Identities, Run};

#[derive(Debug)]
pub struct Profile {
    pub data: Data,
    pub format: String,
    pub program: Option<String>,
    pub build_id: Option<String>,
    /// Distinct addresses without a source position.
    pub unresolved: u64,
    pub warnings: Vec<Warning>,
    /// What an earlier warehouse knew of it, and its repeat there.
    pub origin: Option<(Run, i64)>,
    pub trace: Option<TraceReport>,
}

#[derive(Debug)]
pub enum Data {
    Heap(Box<PreparedRun>),
    /// With the names that binaries have for its bare MD5s.
    Sample(SampleProfile, Names),
}

impl Profile {
    /// Of no known program.
    pub fn imported(data: Data, format: impl Into<String>, warnings: Vec<Warning>) -> Self {
        Self {
            data,
            format: format.into(),
            program: None,
            build_id: None,
            unresolved: 0,
            warnings,
            origin: None,
            trace: None,
        }
    }
}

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

/// A heap run's call lists, which are found while the rest of it is being stored.
pub struct PendingCalls(Option<Profiled>, Arc<OnceLock<BuildCalls>>);

impl PendingCalls {
    pub fn complete(mut self, symbolizer: &mut Symbolizer) {
        self.1.get_or_init(|| {
            self.0.take().map(|profiled| symbolizer.profiled_calls(profiled)).unwrap_or_default()
        });
    }
}

/// Whatever happens, the thread that stores must not wait for ever.
impl Drop for PendingCalls {
    fn drop(&mut self) {
        self.1.get_or_init(Vec::new);
    }
}

impl Loaded {
    pub fn pending_calls(&self) -> Option<PendingCalls> {
        let Self::New { profile, .. } = self else { return None };
        let Data::Heap(run) = &profile.data else { return None };
        Some(PendingCalls(Some(Profiled::of(&run.run.facts)), Arc::clone(&run.call_lists)))
    }
}

/// An input whose digest is in `known` is not parsed, and so needs no binary.
pub fn load(
    input: Input,
    symbolizer: &mut Symbolizer,
    earlier_dumps: &mut raw::forks::EarlierDumps,
    known: &Identities,
    options: &TraceOptions,
) -> Result<Loaded> {
    if let Some(problem) = input.problem {
        return Err(problem);
    }
    if input.is_parquet {
        return load_parquet(&RunFolder(input.path), known);
    }
    let content = match Content::open(&input.path) {
        Err(error) if input.is_in_folder && error.names_the_warehouse() => {
            return Ok(Loaded::NoProfile);
        }
        opened => opened?,
    };
    let format = match content.format(input.format) {
        Err(FormatError::Unrecognized | FormatError::Executable) if input.is_in_folder => {
            return Ok(Loaded::NoProfile);
        }
        format => format?,
    };
    let new = |digest, profile| Ok(Loaded::New { digest, profile: Box::new(profile) });
    let read_bytes: &mut dyn FnMut(Vec<u8>, &mut Symbolizer) -> Result<Profile> = match format {
        Format::RawHeap => &mut |bytes, symbolizer| raw::read(bytes, symbolizer, earlier_dumps),
        Format::IndexedHeap => &mut import::indexed,
        Format::SampleRaw => &mut import::raw_samples,
        Format::SampleExtensible => &mut import::extensible_samples,
        Format::PerfScript => {
            let (digest, profile) = trace::read(content, symbolizer, options)?;
            return new(digest, profile);
        }
        Format::HeapYaml | Format::SampleText => {
            // Hashing a file twice costs far less than parsing it in vain.
            if content.is_repeatable()
                && !known.is_empty()
                && let Some(&run_id) = known.get(&(Content::open(&input.path)?.digest()?, 0))
            {
                return Ok(Loaded::Known { run_id });
            }
            let (digest, profile) = match format {
                Format::HeapYaml => import::yaml(content, symbolizer)?,
                _ => import::text_samples(content)?,
            };
            return new(digest, profile);
        }
    };
    let bytes = content.into_bytes()?;
    let digest = blake3::Hasher::new().update_rayon(&bytes).finalize().to_string();
    match known.get(&(digest.clone(), 0)) {
        Some(&run_id) => Ok(Loaded::Known { run_id }),
        None => new(digest, read_bytes(bytes, symbolizer)?),
    }
}

fn load_parquet(folder: &RunFolder, known: &Identities) -> Result<Loaded> {
    let (run, repeat) = folder.describe()?;
    if let Some(&run_id) = known.get(&(run.digest.clone(), repeat)) {
        return Ok(Loaded::Known { run_id });
    }
    let data = match run.kind {
        Kind::Heap => Data::Heap(Box::new(parquet::heap_read::read(folder)?)),
        Kind::Sample => parquet::sample_read::read(folder)
            .map(|(profile, names)| Data::Sample(profile, names))?,
    };
    let digest = run.digest.clone();
    Ok(Loaded::New {
        digest,
        profile: Box::new(Profile {
            origin: Some((run, repeat)),
            ..Profile::imported(data, "", Vec::new())
        }),
    })
}
