//! Runs, and the rules by which they are selected and compared.

pub mod comparable;
pub mod dumps;
pub mod recording;
pub mod retention;
pub mod run_ids;
pub mod selection;
pub mod selector;
pub mod shared;
pub mod sides;

use std::collections::BTreeMap;

use super::kind::Kind;
use super::profilers::{MEMPROF, PERF};
use super::sample::event::without_scope;
use super::time::Time;
use recording::{EVENT_LABEL, Process, ProcessDump, Recording, without_cargo_hash};

/// What describes a run, whatever its kind.
#[derive(Clone, Debug)]
pub struct Run {
    pub kind: Kind,
    pub format: String,
    pub source: String,
    pub digest: String,
    pub time: Time,
    /// The name by which it was started.
    pub program: Option<String>,
    /// The file name of its main binary.
    pub executable: Option<String>,
    pub build_id: Option<String>,
    pub recording: Recording,
    pub labels: BTreeMap<String, String>,
}

/// Equal for the runs of one recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RecordingKey<'a> {
    Shared(&'a str),
    /// The id of a run that is a recording by itself.
    Alone(i64),
}

impl Run {
    /// Reads the columns that the table, the view and a Parquet folder have in common. The run has
    /// no labels yet. `None` if its kind is unknown.
    pub fn from_columns(
        time: Time,
        recording_key: Option<String>,
        text: impl Fn(&'static str) -> Option<String>,
        integer: impl Fn(&'static str) -> Option<i64>,
    ) -> Option<Self> {
        let unsigned = |column| integer(column).map(i64::cast_unsigned);
        let process_id = |column| integer(column)?.try_into().ok();
        let order = unsigned("dump_order").unwrap_or(0);
        Some(Self {
            kind: Kind::named(&text("kind")?)?,
            format: text("format").unwrap_or_default(),
            source: text("source").unwrap_or_default(),
            digest: text("digest").unwrap_or_default(),
            time,
            program: text("program"),
            executable: text("executable"),
            build_id: text("build_id"),
            recording: Recording {
                key: recording_key,
                profiler: text("profiler").filter(|name| name != MEMPROF),
                sample_period: unsigned("sample_period"),
                dump: text("process").map(|process| ProcessDump { process, order, series: None }),
                is_coarse: integer("is_coarse") == Some(1),
                time: (integer("has_own_time") == Some(1)).then_some(time),
                process: Process {
                    command: text("command"),
                    pid: process_id("pid"),
                    parent_pid: process_id("parent_pid"),
                    exit_status: integer("exit_status").and_then(|code| code.try_into().ok()),
                    duration_ms: unsigned("duration_ms"),
                    max_rss: unsigned("max_rss"),
                },
                event: text("event"),
                unwinder: text("unwinder"),
                suppressions: text("suppressions"),
                is_cut_short: integer("is_cut_short").map(|flag| flag == 1),
            },
            labels: BTreeMap::new(),
        })
    }

    /// The value that a selector's `KEY` has for this run: the label with that key, or else a
    /// built-in attribute.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        if let Some(value) = self.labels.get(key) {
            return Some(value);
        }
        match key {
            "program" => self.program.as_deref(),
            "profiler" => self.profiler(),
            "kind" => Some(self.kind.name()),
            "coarse" if self.kind == Kind::Sample => {
                Some(if self.recording.is_coarse { "yes" } else { "no" })
            }
            "event" => self.recording.event.as_deref(),
            EVENT_LABEL => self.recording.event.as_deref().map(without_scope),
            "unwinder" => self.recording.unwinder.as_deref(),
            _ => None,
        }
    }

    /// Whether its file is named as Cargo names tests and benchmarks.
    pub fn has_cargo_hash(&self) -> bool {
        self.executable.as_deref().is_some_and(|file| without_cargo_hash(file) != file)
    }

    /// `id` is the id of this run.
    pub fn recording_key(&self, id: i64) -> RecordingKey<'_> {
        self.recording.key.as_deref().map_or(RecordingKey::Alone(id), RecordingKey::Shared)
    }

    /// The profiler's name, as the `runs` view has it.
    pub fn profiler(&self) -> Option<&str> {
        match self.kind {
            Kind::Heap => Some(self.recording.heap_profiler()),
            Kind::Sample if self.format == "perf script" => Some(PERF),
            Kind::Sample | Kind::Counter => self.recording.profiler.as_deref(),
        }
    }

    /// The id of the process, if the run is one of a series of dumps.
    pub fn process(&self) -> Option<&str> {
        self.recording.dump.as_ref().map(|dump| dump.process.as_str())
    }

    /// Orders the dumps of a process. The run's id breaks ties.
    fn dump_order(&self) -> u64 {
        self.recording.dump.as_ref().map_or(0, |dump| dump.order)
    }
}
