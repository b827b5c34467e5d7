//! Describes each new profile as a run, and stores it.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use rusqlite::Connection;

use super::input::InputName;
use super::profile::{LoadedProfile, RunData};
use super::{IngestOptions, Outcome, RecordedFile, StoredRun};
use crate::base::credentials::without_credentials;
use crate::error::Result;
use crate::model::label::Label;
use crate::model::runs::Run;
use crate::model::runs::recording::{CUT_SHORT_LABEL, ProcessDump, started_as, without_cargo_hash};
use crate::model::runs::shared::run_name;
use crate::model::time::Time;
use crate::warehouse::batch::Batch;
use crate::warehouse::runs::{self, Repeat, dumps};
use crate::warehouse::shared;

/// Applies the options of an ingest to each of its runs.
pub struct RunWriter {
    labels: BTreeMap<String, String>,
    pub options: IngestOptions,
    started: Time,
    /// A random suffix for the keys of recordings that are copied a second time.
    salt: u64,
    batch: Batch,
}

pub struct NewRun {
    pub run: Run,
    pub data: RunData,
    /// The outcome to report. Its run id and its counts of contexts are filled in after storing.
    pub stored: StoredRun,
    repeat: Repeat,
}

impl RunWriter {
    pub fn new(options: &IngestOptions) -> Result<Self> {
        Ok(Self {
            labels: Label::collect(&options.labels)?,
            options: options.clone(),
            started: Time::now(),
            salt: RandomState::new().hash_one(()),
            batch: Batch::default(),
        })
    }

    pub fn describe(&self, name: &InputName, digest: String, profile: LoadedProfile) -> NewRun {
        let kind = profile.data.kind();
        let repeat = match &profile.copied_from {
            Some(copied) if !self.options.duplicates_runs => Repeat::Kept(copied.repeat),
            _ if self.options.again => Repeat::Another,
            _ => Repeat::First,
        };
        let mut run = match profile.copied_from {
            Some(copied) if self.options.duplicates_runs => self.copied(copied.run),
            Some(copied) => copied.run,
            None => {
                let run = Run {
                    kind,
                    format: profile.format,
                    source: name.path.clone(),
                    digest,
                    time: self.started,
                    program: profile.started_as,
                    executable: profile.program,
                    build_id: profile.build_id,
                    recording: profile.recording,
                    labels: profile.labels,
                };
                let recorded = self.options.recorded.get(name.argument);
                let run = if run.recording.key.is_some() { self.copied(run) } else { run };
                with_recording(run, recorded)
            }
        };
        run.recording.time = self.options.time.or(run.recording.time);
        run.time = run.recording.time.unwrap_or(run.time);
        run.labels.extend(self.labels.clone());
        let stored = StoredRun {
            run_id: 0,
            kind,
            argument: name.argument,
            contexts: 0,
            new_contexts: 0,
            unresolved_frames: profile.unresolved,
            warnings: profile.warnings,
            trace: profile.trace,
        };
        NewRun { run, data: profile.data, stored, repeat }
    }

    /// A second copy of a recording must not add up with the first.
    fn copied(&self, mut run: Run) -> Run {
        if let Some(key) = run.recording.key.as_mut().filter(|_| self.options.again) {
            *key = format!("{key}-{:016x}", self.salt);
        }
        run
    }

    pub fn store(
        &mut self,
        db: &Connection,
        name: &InputName,
        digest: String,
        profile: LoadedProfile,
    ) -> Result<Outcome> {
        let is_copy = profile.copied_from.is_some();
        let NewRun { run, data, stored, mut repeat } = self.describe(name, digest, profile);
        // This batch, or another process, may have stored the same content meanwhile.
        if repeat != Repeat::Another
            && let Some(run_id) = runs::find(db, &run.digest, repeat)?
        {
            return Ok(Outcome::Known(run_id));
        }
        if let Repeat::Kept(repeat) = repeat {
            let name = run_name(&run.digest, repeat);
            if shared::is_removed(db, &name)? {
                if !self.options.again {
                    return Ok(Outcome::Removed);
                }
                shared::withdraw_removal(db, &name)?;
            }
        } else if self.options.recorded.is_empty() {
            repeat = repeat_after_removal(db, &run)?.unwrap_or(repeat);
        }
        let run_id = run.insert(db, repeat)?;
        // A copied run has labels of its own, so those that the user gives are changes.
        for (key, value) in self.labels.iter().filter(|_| is_copy) {
            shared::set_label(db, run_id, key, Some(value))?;
        }
        let added = match data {
            RunData::Heap(run) => self.batch.store_heap(db, run_id, *run)?,
            RunData::Sample(run) => self.batch.store_samples(db, run_id, &run)?,
            RunData::Counter(run) => self.batch.store_counters(db, run_id, &run)?,
        };
        if let Some(ProcessDump { process, series: Some(series), .. }) = &run.recording.dump {
            dumps::settle(db, run_id, process, *series)?;
        }
        Ok(stored.completed(added))
    }
}

/// Ingesting a file whose run was removed withdraws the removal. With the labels that it had, the
/// file is that run again. With others it is a new run, since a folder may still hold the old one.
fn repeat_after_removal(db: &Connection, run: &Run) -> Result<Option<Repeat>> {
    let name = run_name(&run.digest, 0);
    if !shared::is_removed(db, &name)? {
        return Ok(None);
    }
    shared::withdraw_removal(db, &name)?;
    if shared::came_with(db, &name, &run.labels)? {
        return Ok(Some(Repeat::First));
    }
    shared::mark_removed_locally(db, &name)?;
    Ok(Some(Repeat::Another))
}

/// Gives a run from a profiler's file its program and its recording, and what `record` knows of it.
fn with_recording(mut run: Run, recorded: Option<&RecordedFile>) -> Run {
    let recording = &mut run.recording;
    let given_name = recorded
        .filter(|file| file.executable.is_none() || file.executable == run.executable)
        .and_then(|file| file.program.as_deref());
    let by_command = started_as(recording.process.command.as_deref(), run.executable.as_deref());
    let own_name = run.program.as_deref().or(by_command);
    run.program = given_name.or(own_name).map(|name| without_cargo_hash(name).to_owned());

    if let Some(dump) = &recording.dump {
        recording.key = Some(dump.process.clone());
    }
    if let Some(file) = recorded.cloned() {
        recording.key = Some(file.recording);
        recording.process = file.process.or(std::mem::take(&mut recording.process));
        recording.unwinder = file.unwinder.or(recording.unwinder.take());
        recording.time = file.time.or(recording.time);
        recording.is_cut_short.get_or_insert(false);
    }
    // A warehouse is shared more widely than a command line.
    recording.process.command = recording.process.command.as_deref().map(without_credentials);
    if recording.is_cut_short == Some(true) {
        run.labels.insert(CUT_SHORT_LABEL.to_owned(), "yes".to_owned());
    }
    run
}
