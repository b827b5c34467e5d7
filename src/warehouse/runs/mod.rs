//! The table of runs, and their labels.

pub mod coarse;
mod dumps;
pub mod jobs;
pub mod measured;
pub mod retention;
pub mod selection;
pub mod selector;

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::types::FromSqlError;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::collect_rows;
use crate::error::Result;
use crate::model::heap::recording::Recording;
use crate::model::kind::Kind;
use crate::model::label::Label;
use crate::model::sample::run::PERF;
use crate::model::time::Time;

/// What describes a run, whatever its kind.
#[derive(Clone, Debug)]
pub struct Run {
    pub kind: Kind,
    pub format: String,
    pub source: String,
    pub digest: String,
    pub time: Time,
    pub program: Option<String>,
    pub build_id: Option<String>,
    pub recording: Recording,
    pub labels: BTreeMap<String, String>,
}

/// What became of a run that was added to others.
#[derive(Clone, Copy, Debug)]
pub struct Added {
    pub run_id: i64,
    /// Its distinct stacks, or its records.
    pub contexts: usize,
    /// How many of those no earlier run has.
    pub new_contexts: usize,
}

impl Run {
    /// Returns the new run's id. By default it is the next repeat of its digest.
    pub fn insert(&self, db: &Connection, repeat: Option<i64>) -> Result<i64> {
        let Self { kind, format, source, digest, time, program, build_id, recording, labels } =
            self;
        let clamped = |number: u64| i64::try_from(number).unwrap_or(i64::MAX);
        let dump = recording.dump.as_ref();
        let values = params![
            kind.name(),
            format,
            source,
            digest,
            time.0,
            program,
            build_id,
            repeat,
            recording.profiler,
            recording.sample_period.map(clamped),
            dump.map(|dump| &dump.process),
            dump.map(|dump| clamped(dump.order)),
            recording.is_coarse
        ];
        let sql = "INSERT INTO run (kind, format, source, digest, time, program, build_id, repeat,
                                    revision, profiler, sample_period, process, dump_order,
                                    is_coarse)
                   SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, coalesce(?8, max(repeat) + 1, 0),
                          random() & 0xFFFFFFFF, ?9, ?10, ?11, ?12, ?13
                   FROM run WHERE digest = ?4";
        db.execute(sql, values)?;
        let run_id = db.last_insert_rowid();
        for (key, value) in labels {
            let sql = "INSERT INTO label (run_id, key, value) VALUES (?, ?, ?)";
            db.execute(sql, params![run_id, key, value])?;
        }
        Ok(run_id)
    }

    /// As the `runs` view has it.
    pub fn profiler(&self) -> Option<&str> {
        match self.kind {
            Kind::Heap => Some(self.recording.heap_profiler()),
            Kind::Sample if self.format == "perf script" => Some(PERF),
            Kind::Sample => self.recording.profiler.as_deref(),
        }
    }

    /// The process that the run is one of the dumps of.
    pub fn process(&self) -> Option<&str> {
        self.recording.dump.as_ref().map(|dump| dump.process.as_str())
    }

    /// With the run's id after it, this orders the dumps of a process.
    fn dump_order(&self) -> u64 {
        self.recording.dump.as_ref().map_or(0, |dump| dump.order)
    }

    /// The run has no labels yet.
    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        let kind: String = row.get("kind")?;
        Ok(Self {
            kind: Kind::named(&kind).ok_or(FromSqlError::InvalidType)?,
            format: row.get("format")?,
            source: row.get("source")?,
            digest: row.get("digest")?,
            time: Time(row.get("time")?),
            program: row.get("program")?,
            build_id: row.get("build_id")?,
            recording: Recording::from_columns(
                row.get("profiler")?,
                row.get("sample_period")?,
                row.get("process")?,
                row.get("dump_order")?,
                row.get("is_coarse")?,
            ),
            labels: BTreeMap::new(),
        })
    }
}

/// Every run, by its id.
pub fn load_all(db: &Connection) -> Result<BTreeMap<i64, Run>> {
    let sql = "SELECT * FROM run";
    let mut runs: BTreeMap<i64, Run> =
        collect_rows(db, sql, [], |row| Ok((row.get("run_id")?, Run::from_row(row)?)))?;
    let labels: Vec<(i64, String, String)> =
        collect_rows(db, "SELECT run_id, key, value FROM label", [], |row| row.try_into())?;
    for (run_id, key, value) in labels {
        if let Some(run) = runs.get_mut(&run_id) {
            run.labels.insert(key, value);
        }
    }
    Ok(runs)
}

/// The distinct labels with this key, in the order of their values.
pub fn labels_with_key(runs: &BTreeMap<i64, Run>, key: &str) -> Vec<Label> {
    let values = BTreeSet::from_iter(runs.values().filter_map(|run| run.labels.get(key)));
    values.into_iter().map(|value| Label { key: key.to_owned(), value: value.clone() }).collect()
}

/// The run of each digest and repeat.
pub type Identities = BTreeMap<(String, i64), i64>;

pub fn identities(db: &Connection) -> Result<Identities> {
    collect_rows(db, "SELECT digest, repeat, run_id FROM run", [], |row| {
        Ok(((row.get("digest")?, row.get("repeat")?), row.get("run_id")?))
    })
}

/// With no `repeat`, the first run of the digest.
pub fn find(db: &Connection, digest: &str, repeat: Option<i64>) -> Result<Option<i64>> {
    let sql = "SELECT run_id FROM run WHERE digest = ?1 AND coalesce(?2, repeat) = repeat
               ORDER BY run_id LIMIT 1";
    Ok(db.query_row(sql, (digest, repeat), |row| row.get("run_id")).optional()?)
}

/// Records that the run's owners and costs are derived again, so that copies of it are renewed.
///
/// The upper half of a revision counts. The lower is random, because a warehouse that is restored
/// from a backup would count to the same numbers again.
pub fn revise(db: &Connection, run_id: i64) -> Result<()> {
    let sql = "UPDATE run SET revision = (((revision >> 32) + 1) << 32) | (random() & 0xFFFFFFFF)
               WHERE run_id = ?";
    db.execute(sql, [run_id])?;
    Ok(())
}
