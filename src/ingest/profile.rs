//! A profile that has been parsed and symbolized, whatever its format.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use crate::error::{Result, Warning};
use crate::format::parquet::RunTables;
use crate::model::code::calls::BuildCalls;
use crate::model::counter::profile::CounterProfile;
use crate::model::heap::run::HeapRun;
use crate::model::kind::Kind;
use crate::model::runs::Run;
use crate::model::runs::recording::Recording;
use crate::model::sample::run::SampleRun;
use crate::model::sample::trace::TraceReport;
use crate::parquet::{counter_rows, heap_read, sample_read};
use crate::symbolize::{Profiled, Symbolizer};
use crate::warehouse::heap::prepared::PreparedRun;

/// A run that is ready to be stored.
#[derive(Debug)]
pub struct LoadedProfile {
    pub data: RunData,
    pub format: String,
    /// The file name of its main binary.
    pub program: Option<String>,
    /// The name by which it was started, if the file says more than its command line does.
    pub started_as: Option<String>,
    pub build_id: Option<String>,
    pub recording: Recording,
    /// The labels that follow from its content.
    pub labels: BTreeMap<String, String>,
    /// Distinct addresses without a source position.
    pub unresolved: u64,
    pub warnings: Vec<Warning>,
    pub copied_from: Option<CopiedRun>,
    pub trace: Option<TraceReport>,
}

#[derive(Debug)]
pub enum RunData {
    Heap(Box<PreparedRun>),
    Sample(Box<SampleRun>),
    Counter(Box<CounterProfile>),
}

/// A run from a Parquet folder or another warehouse, as it is described there.
#[derive(Clone, Debug)]
pub struct CopiedRun {
    pub run: Run,
    /// The number that tells it from other runs with the same digest.
    pub repeat: i64,
}

impl RunData {
    pub fn heap(run: HeapRun) -> Self {
        Self::Heap(Box::new(PreparedRun::new(run)))
    }

    pub fn sample(run: impl Into<SampleRun>) -> Self {
        Self::Sample(Box::new(run.into()))
    }

    pub(super) fn from_tables(kind: Kind, tables: &dyn RunTables) -> Result<Self> {
        Ok(match kind {
            Kind::Heap => Self::Heap(Box::new(heap_read::read(tables)?)),
            Kind::Sample => Self::sample(sample_read::read(tables)?),
            Kind::Counter => Self::Counter(Box::new(counter_rows::read(tables)?)),
        })
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Heap(_) => Kind::Heap,
            Self::Sample(_) => Kind::Sample,
            Self::Counter(_) => Kind::Counter,
        }
    }
}

impl LoadedProfile {
    /// A profile of which nothing but its data is known.
    pub fn new(data: RunData) -> Self {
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
            copied_from: None,
            trace: None,
        }
    }

    pub fn pending_calls(&self) -> Option<PendingCalls> {
        let RunData::Heap(prepared) = &self.data else { return None };
        // Calls are listed for undrift, which is of use only to the compiler.
        let is_exportable = self.recording.may_suit_compiler();
        Some(PendingCalls {
            profiled: is_exportable.then(|| Profiled::of(&prepared.run.facts)),
            call_lists: Arc::clone(&prepared.call_lists),
        })
    }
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

/// The storing thread waits for the call lists, so set them even if they were never computed.
impl Drop for PendingCalls {
    fn drop(&mut self) {
        self.call_lists.get_or_init(Vec::new);
    }
}
