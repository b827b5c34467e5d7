//! What a batch makes of each profile that is new: its run, and the rows in the warehouse.

use std::collections::BTreeMap;

use rusqlite::Connection;

use super::input::InputName;
use super::profile::{Data, Profile};
use super::{IngestOptions, Outcome, StoredRun};
use crate::error::Result;
use crate::model::label::Label;
use crate::model::time::Time;
use crate::warehouse::dictionary::key_lists::KnownKeys;
use crate::warehouse::runs::{self, Run};
use crate::warehouse::{heap, sample};

/// What applies to every run of a batch.
pub struct Rules {
    labels: BTreeMap<String, String>,
    time: Option<Time>,
    started: Time,
    again: bool,
    known_stacks: KnownKeys,
}

pub struct Described {
    pub run: Run,
    pub data: Data,
    /// It has no number and no contexts yet.
    pub stored: StoredRun,
    /// Which repeat of its digest the run was in the warehouse that it came from.
    repeat: Option<i64>,
}

impl Rules {
    pub fn new(options: &IngestOptions) -> Result<Self> {
        Ok(Self {
            labels: Label::collect(&options.labels)?,
            time: options.time,
            started: Time::now(),
            again: options.again,
            known_stacks: KnownKeys::default(),
        })
    }

    pub fn describe(&self, name: &InputName, digest: String, profile: Profile) -> Described {
        let kind = profile.data.kind();
        let repeat = profile.origin.as_ref().map(|origin| origin.repeat).filter(|_| !self.again);
        let fresh = Run {
            kind,
            format: profile.format,
            source: name.path.clone(),
            digest,
            time: self.started,
            program: profile.program,
            build_id: profile.build_id,
            recording: profile.recording,
            labels: profile.labels,
        };
        let mut run = profile.origin.map_or(fresh, |origin| origin.run);
        run.time = self.time.unwrap_or(run.time);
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
        Described { run, data: profile.data, stored, repeat }
    }

    pub fn store(
        &mut self,
        db: &Connection,
        name: &InputName,
        digest: String,
        profile: Profile,
    ) -> Result<Outcome> {
        let Described { run, data, stored, repeat } = self.describe(name, digest, profile);
        // This batch, or another process, may have stored the same content meanwhile.
        if !self.again
            && let Some(run_id) = runs::find(db, &run.digest, repeat)?
        {
            return Ok(Outcome::Known(run_id));
        }
        let run_id = run.insert(db, repeat)?;
        let added = match &data {
            Data::Heap(run) => heap::store::store(db, run_id, run, &mut self.known_stacks)?,
            Data::Sample(run) => sample::store::store(db, run_id, run)?,
        };
        Ok(stored.completed(added))
    }
}
