//! Makes a run of a raw counter file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use super::profile::{LoadedProfile, RunData};
use crate::error::Result;
use crate::format::counter::raw::{self, Dump, Plan};
use crate::format::definition::RawRun;
use crate::model::ids::BuildId;
use crate::symbolize::Symbolizer;

pub fn describe(run: RawRun, symbolizer: &Symbolizer) -> LoadedProfile {
    let RawRun { profile, build_ids, warnings } = run;
    // A program writes its own dump before those of the libraries that it was linked with, but
    // after those that it unloaded.
    let is_program = |id: &&BuildId| symbolizer.named_file(id).is_some_and(|it| it.is_executable);
    let main = build_ids.iter().find(is_program).or(build_ids.first());
    LoadedProfile {
        program: main.and_then(|id| symbolizer.named_file(id)?.file_name()),
        build_id: main.map(BuildId::to_string),
        warnings,
        ..LoadedProfile::new(RunData::Counter(Box::new(profile)))
    }
}

/// Loads the files that have no names, and keeps what their binaries say for the whole batch.
#[derive(Default)]
pub struct NamelessLoader {
    plans: BTreeMap<BuildId, Arc<Plan>>,
}

impl NamelessLoader {
    pub fn load(&mut self, bytes: &[u8], symbolizer: &mut Symbolizer) -> Result<LoadedProfile> {
        let run = raw::read_nameless(bytes, |dump| self.plan_of(dump, symbolizer))?;
        Ok(describe(run, symbolizer))
    }

    fn plan_of(&mut self, dump: &Dump<'_>, symbolizer: &mut Symbolizer) -> Result<Arc<Plan>> {
        let id = symbolizer.writer_of(dump)?;
        if let Some(plan) = self.plans.get(&id).filter(|plan| plan.fits(dump)) {
            return Ok(Arc::clone(plan));
        }
        let plan = Arc::new(Plan::new(dump, &symbolizer.describe_counters(&id, dump)?)?);
        self.plans.insert(id, Arc::clone(&plan));
        Ok(plan)
    }
}

/// Counts repeat exactly, so two real runs can write the same bytes. Each such file of a batch is a
/// run, and is known again by how many equal ones came before it.
#[derive(Default)]
pub struct EqualFiles(BTreeMap<String, IndexSet<PathBuf>>);

impl EqualFiles {
    /// The digest of a file's run. For all but a repeated raw counter file, it is that of `bytes`.
    pub fn run_digest(&mut self, path: &Path, bytes: &[u8]) -> String {
        let digest = blake3::Hasher::new().update_rayon(bytes).finalize().to_string();
        if !raw::has_magic(bytes) {
            return digest;
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        match self.0.entry(digest.clone()).or_default().insert_full(path) {
            (0, _) => digest,
            (earlier, _) => blake3::hash(format!("{digest} {earlier}").as_bytes()).to_string(),
        }
    }
}
