//! The table of runs, and their labels.

pub mod dumps;
pub mod jobs;
pub mod measured;
pub mod upgrade;

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension, named_params};

use super::{collect_rows, damaged, shared};
use crate::error::Result;
use crate::model::kind::Kind;
use crate::model::runs::Run;
use crate::model::runs::recording::Recording;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::stacks::clamped;
use crate::model::time::Time;

/// Tells a run from others with the same digest, in every warehouse and folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// 0, so that one file is one run wherever it is ingested.
    First,
    /// A random number, since other warehouses may be storing repeats too.
    Another,
    /// What the run had where it came from.
    Kept(i64),
}

impl Run {
    /// Returns the new run's id.
    pub fn insert(&self, db: &Connection, repeat: Repeat) -> Result<i64> {
        self.insert_as(db, None, repeat)
    }

    /// As [`Self::insert`], but under `run_id` if that is given.
    pub fn insert_as(&self, db: &Connection, run_id: Option<i64>, repeat: Repeat) -> Result<i64> {
        let Recording { dump, process, .. } = &self.recording;
        let repeat = match repeat {
            Repeat::Kept(repeat) => Some(repeat),
            Repeat::First => Some(0),
            Repeat::Another => None,
        };
        // Nothing reads `revision`. It stays, since SQLite drops no column while a user's view
        // refers to one of ours, which an upgrade has dropped.
        let sql = "INSERT INTO run (
                     kind, format, source, digest, time, has_own_time, program, executable,
                     build_id, repeat, revision, recording, profiler, sample_period, process,
                     dump_order, is_coarse, command, pid, parent_pid, exit_status, duration_ms,
                     max_rss, event, unwinder, suppressions, is_cut_short, run_id
                   ) VALUES (
                     :kind, :format, :source, :digest, :time, :has_own_time, :program, :executable,
                     :build_id, coalesce(:repeat, 1 + (random() & 0xFFFFFFFFFFFF)),
                     0, :recording, :profiler, :sample_period, :process,
                     :dump_order, :is_coarse, :command, :pid, :parent_pid, :exit_status,
                     :duration_ms, :max_rss, :event, :unwinder, :suppressions, :is_cut_short,
                     :run_id
                   )";
        let run_id = db.prepare_cached(sql)?.insert(named_params! {
            ":run_id": run_id,
            ":kind": self.kind.name(),
            ":format": self.format,
            ":source": self.source,
            ":digest": self.digest,
            ":time": self.time.0,
            ":has_own_time": self.recording.time.is_some(),
            ":program": self.program,
            ":executable": self.executable,
            ":build_id": self.build_id,
            ":repeat": repeat,
            ":recording": self.recording.key,
            ":profiler": self.recording.profiler,
            ":sample_period": self.recording.sample_period.map(clamped),
            ":process": dump.as_ref().map(|dump| &dump.process),
            ":dump_order": dump.as_ref().map(|dump| clamped(dump.order)),
            ":is_coarse": self.recording.is_coarse,
            ":command": process.command,
            ":pid": process.pid,
            ":parent_pid": process.parent_pid,
            ":exit_status": process.exit_status,
            ":duration_ms": process.duration_ms.map(clamped),
            ":max_rss": process.max_rss.map(clamped),
            ":event": self.recording.event,
            ":unwinder": self.recording.unwinder,
            ":suppressions": self.recording.suppressions,
            ":is_cut_short": self.recording.is_cut_short,
        })?;
        shared::add_first_labels(db, run_id, &self.labels)?;
        Ok(run_id)
    }
}

/// Every run, by its id.
pub fn load_all(db: &Connection) -> Result<BTreeMap<i64, Run>> {
    let runs: Option<BTreeMap<i64, Run>> = collect_rows(db, "SELECT * FROM run", [], |row| {
        let run = Run::from_columns(
            Time(row.get("time")?),
            row.get("recording")?,
            |column| row.get(column).ok(),
            |column| row.get(column).ok(),
        );
        Ok(Some(row.get("run_id")?).zip(run))
    })?;
    let mut runs = runs.ok_or_else(|| damaged("a run has no known kind"))?;
    let mut labels = labels(db)?;
    for (run_id, run) in &mut runs {
        run.labels = labels.remove(run_id).unwrap_or_default();
    }
    Ok(runs)
}

/// The labels of each run that has any.
pub fn labels(db: &Connection) -> Result<BTreeMap<i64, BTreeMap<String, String>>> {
    let rows: Vec<(i64, String, String)> =
        collect_rows(db, "SELECT run_id, key, value FROM label", [], |row| row.try_into())?;
    let mut labels = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (run_id, key, value) in rows {
        labels.entry(run_id).or_default().insert(key, value);
    }
    Ok(labels)
}

/// The run of each digest and repeat.
pub type Identities = BTreeMap<(String, i64), i64>;

pub fn identities(db: &Connection) -> Result<Identities> {
    collect_rows(db, "SELECT digest, repeat, run_id FROM run", [], |row| {
        Ok(((row.get("digest")?, row.get("repeat")?), row.get("run_id")?))
    })
}

/// The repeat of each run, by its id.
pub fn repeats(db: &Connection) -> Result<BTreeMap<i64, i64>> {
    collect_rows(db, "SELECT run_id, repeat FROM run", [], |row| row.try_into())
}

/// The run that a repeat has kept its identity from, or else the first of the digest.
pub fn find(db: &Connection, digest: &str, repeat: Repeat) -> Result<Option<i64>> {
    let repeat = if let Repeat::Kept(repeat) = repeat { Some(repeat) } else { None };
    let sql = "SELECT run_id FROM run WHERE digest = ?1 AND coalesce(?2, repeat) = repeat
               ORDER BY run_id LIMIT 1";
    Ok(db.prepare_cached(sql)?.query_row((digest, repeat), |row| row.get("run_id")).optional()?)
}

impl Selection {
    /// As [`Self::resolve_among`] the runs of a warehouse.
    pub(crate) fn resolve(&self, db: &Connection, kind: Option<Kind>) -> Result<Selected> {
        self.resolve_among(&load_all(db)?, kind)
    }
}
