//! Turns what a reader has parsed into a run, by its shape. No database is involved.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::raw::forks::EarlierDumps;
use super::{IngestOptions, raw, snapshot, trace};
use crate::error::{Result, Warning};
use crate::format::source::{Parsed, Shape};
use crate::model::code::calls::BuildCalls;
use crate::model::debug_info::FunctionInfo;
use crate::model::heap::run::HeapRun;
use crate::model::kind::Kind;
use crate::model::runs::Run;
use crate::model::runs::recording::Recording;
use crate::model::sample::SampleProfile;
use crate::model::sample::run::SampleRun;
use crate::model::sample::trace::TraceReport;
use crate::symbolize::{Profiled, Symbolizer};
use crate::warehouse::heap::prepared::PreparedRun;

/// A run that is ready to be stored.
#[derive(Debug)]
pub struct Profile {
    pub data: Data,
    pub format: String,
    /// The file name of its main binary.
    pub program: Option<String>,
    /// The name by which it was started, if the file says more than its command line does.
    pub started_as: Option<String>,
    pub build_id: Option<String>,
    pub recording: Recording,
    /// Those that follow from its content.
    pub labels: BTreeMap<String, String>,
    /// Distinct addresses without a source position.
    pub unresolved: u64,
    pub warnings: Vec<Warning>,
    pub origin: Option<Origin>,
    pub trace: Option<TraceReport>,
}

#[derive(Debug)]
pub enum Data {
    Heap(Box<PreparedRun>),
    Sample(Box<SampleRun>),
}

/// What an earlier warehouse knew of a run.
#[derive(Debug)]
pub struct Origin {
    pub run: Run,
    /// Tells it from the other runs with the same digest there.
    pub repeat: i64,
}

impl Data {
    pub fn heap(run: HeapRun) -> Self {
        Self::Heap(Box::new(PreparedRun::new(run)))
    }

    pub fn sample(run: impl Into<SampleRun>) -> Self {
        Self::Sample(Box::new(run.into()))
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Heap(_) => Kind::Heap,
            Self::Sample(_) => Kind::Sample,
        }
    }
}

impl Profile {
    /// A profile of which nothing but its data is known.
    pub fn new(data: Data) -> Self {
        Self {
            data,
            format: String::new(),
            program: None,
            started_as: None,
            build_id: None,
            recording: Recording::default(),
            labels: BTreeMap::new(),
            unresolved: 0,
            warnings: Vec::new(),
            origin: None,
            trace: None,
        }
    }

    pub fn from_parsed(
        parsed: Parsed,
        path: &Path,
        symbolizer: &mut Symbolizer,
        earlier_dumps: &mut EarlierDumps,
        options: &IngestOptions,
    ) -> Result<Self> {
        let mut profile = match parsed.shape {
            Shape::Addresses(dumps) => raw::symbolize(dumps, symbolizer, earlier_dumps)?,
            Shape::Snapshot(snapshot) => snapshot::symbolize(*snapshot, path, symbolizer, options)?,
            Shape::Heap(run) => name_heap_functions(*run, symbolizer)?,
            Shape::Samples(samples) => name_sampled_functions(samples, symbolizer)?,
            Shape::Trace(trace) => trace::symbolize(*trace, symbolizer, &options.trace)?,
        };
        profile.format = parsed.format;
        profile.warnings.extend(parsed.warnings);
        Ok(profile)
    }

    pub fn pending_calls(&self) -> Option<PendingCalls> {
        let Data::Heap(prepared) = &self.data else { return None };
        // Calls are listed for undrift, which is of use only to the compiler.
        let is_exportable = self.recording.may_suit_compiler();
        Some(PendingCalls {
            profiled: is_exportable.then(|| Profiled::of(&prepared.run.facts)),
            call_lists: Arc::clone(&prepared.call_lists),
        })
    }
}

/// Gives the run's GUIDs the names that the user's binaries have for them.
fn name_heap_functions(mut run: HeapRun, symbolizer: &mut Symbolizer) -> Result<Profile> {
    for (guid, symbol) in symbolizer.names(run.functions())? {
        run.facts.functions.entry(guid).or_insert_with(|| FunctionInfo::named(symbol));
    }
    Ok(Profile::new(Data::heap(run)))
}

/// Finds the names that the user's binaries have for the profile's bare MD5s.
fn name_sampled_functions(samples: SampleProfile, symbolizer: &mut Symbolizer) -> Result<Profile> {
    let mut hashed = samples.functions();
    hashed.retain(|function| samples.names.get(*function).is_none());
    let names = symbolizer.names(hashed.into_iter())?.into_iter();
    let functions = names.map(|(guid, symbol)| (guid, FunctionInfo::named(symbol))).collect();
    Ok(Profile::new(Data::sample(SampleRun { functions, ..samples.into() })))
}

/// A heap run's call lists, which are found while the rest of it is being stored.
pub struct PendingCalls {
    profiled: Option<Profiled>,
    call_lists: Arc<OnceLock<BuildCalls>>,
}

impl PendingCalls {
    pub fn complete(mut self, symbolizer: &mut Symbolizer) {
        if let Some(profiled) = self.profiled.take() {
            self.call_lists.get_or_init(|| symbolizer.profiled_calls(profiled));
        }
    }
}

/// Whatever happens, the thread that stores must not wait for ever.
impl Drop for PendingCalls {
    fn drop(&mut self) {
        self.call_lists.get_or_init(Vec::new);
    }
}
