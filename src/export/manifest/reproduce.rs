//! Makes the output of a manifest again.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::Connection;

use super::files::InputFile;
use super::{AS_WRITTEN, Checksum, ListedRun, Manifest, VERSION, check_apart};
use crate::base::output::Output;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::export::{Export, Exported, PendingExport};
use crate::model::kind::Kind;
use crate::model::runs::Run;
use crate::model::runs::selection::{Selected, SelectedRun, Selection};
use crate::sum::input::Input;
use crate::sum::rows::{RecipeReader, Returned, RowSource};
use crate::warehouse::Warehouse;
use crate::warehouse::cache::check_fetched;
use crate::warehouse::runs::{identities, load_all};

/// A run of the manifest, and the stored run that stands for it.
struct FoundRun<'a> {
    listed: &'a ListedRun,
    stored: SelectedRun,
}

impl Manifest {
    /// Its runs, by their numbers in this warehouse. The error names each one that is gone.
    pub fn selection(&self, warehouse: &Warehouse) -> Result<Selection> {
        warehouse.with_snapshot(|db| self.run_ids(db)).map(Selection::of_ids)
    }

    fn run_ids(&self, db: &Connection) -> Result<Vec<i64>> {
        Ok(self.find_runs(db)?.iter().map(|run| run.stored.id).collect())
    }

    /// Writes the same bytes as the export did, from any warehouse that has its runs. If a run is
    /// gone, or the bytes would differ, it fails and writes nothing.
    pub fn reproduce(&self, warehouse: &Warehouse, output: Output<'_>) -> Result<Exported> {
        let files = InputFile::all_of(&self.content.options)?;
        check_apart(&self.path, &output, &files)?;
        let is_known =
            |file: &&InputFile| self.content.files.iter().any(|it| it.sha256 == file.sha256);
        let changed = files.iter().filter(|file| !is_known(file));
        let changed =
            Vec::from_iter(changed.map(|file| format!("{} has changed", file.path.display())));

        let mut bytes = Vec::new();
        warehouse.fetch(|| warehouse.with_snapshot(|db| self.run_ids(db)))?;
        let made = warehouse.with_snapshot(|db| {
            check_fetched(db, || self.run_ids(db))?;
            let found = self.find_runs(db)?;
            Ok(Export::new(&self.content.options).and_then(|export| {
                export.write(self.sum(&export, db, &found)?, Output::Stream(&mut bytes))
            }))
        })?;
        let mut exported = match made {
            Err(error) if changed.is_empty() => return Err(error),
            Err(error) => return Err(self.differs(&error.to_string(), &changed)),
            Ok(exported) => exported,
        };
        let (made, wanted) = (Checksum::of(&bytes), &self.content.output);
        if made != *wanted {
            let problem = format!(
                "the output would differ, with {} bytes and the SHA-256 {} in place of {} and {}",
                made.bytes, made.sha256, wanted.bytes, wanted.sha256
            );
            return Err(self.differs(&problem, &changed));
        }
        output.write_bytes(&bytes)?;
        exported.selected.runs.sort_by_key(|run| run.id);
        let harmless = |change| Warning::new(change, "the output is the same nonetheless");
        exported.selected.warnings.extend(changed.into_iter().map(harmless));
        Ok(exported)
    }

    /// In the manifest's order.
    fn find_runs(&self, db: &Connection) -> Result<Vec<FoundRun<'_>>> {
        let all = load_all(db)?;
        let mut free = identities(db)?;
        let runs = &self.content.runs;
        let exact =
            Vec::from_iter(runs.iter().map(|it| free.remove(&(it.digest.clone(), it.repeat))));
        let mut found = Vec::new();
        let mut gone = Vec::new();
        for (listed, exact) in runs.iter().zip(exact) {
            // A file that is ingested anew may get another repeat. The checksum tells if it will do.
            let id = exact.or_else(|| {
                let repeats = (listed.digest.clone(), i64::MIN)..=(listed.digest.clone(), i64::MAX);
                let key = free.range(repeats).next()?.0.clone();
                free.remove(&key)
            });
            match id.filter(|id| all[id].kind == listed.kind) {
                Some(id) => {
                    let run = Run { time: listed.time, ..all[&id].clone() };
                    let stored = SelectedRun { id, run, weight: listed.weight.get() };
                    found.push(FoundRun { listed, stored });
                }
                None => gone.push(describe(listed)),
            }
        }
        if gone.is_empty() {
            return Ok(found);
        }
        let verb = if gone.len() == 1 { "is" } else { "are" };
        let problem = format!(
            "of the runs in {}, {} {verb} gone: {}",
            self.path.display(),
            gone.len(),
            gone.join("; ")
        );
        let hint = "ingest what is missing, or name a warehouse or Parquet folder that has it \
                    with `Warehouse::open`";
        Err(Error::refused(ErrorKind::Selection, problem, hint))
    }

    fn sum(
        &self,
        export: &Export,
        db: &Connection,
        found: &[FoundRun<'_>],
    ) -> Result<PendingExport> {
        let part = |kind| export.sum(self.input(export, db, found, kind)?);
        match Vec::from_iter(BTreeSet::from_iter(found.iter().map(|it| it.listed.kind)))[..] {
            [kind] => part(kind),
            [Kind::Heap, Kind::Counter] => Ok(part(Kind::Heap)?.with(part(Kind::Counter)?)),
            _ => {
                let problem =
                    format!("no file holds all the kinds of run in {}", self.path.display());
                Err(Error::argument(problem, AS_WRITTEN))
            }
        }
    }

    fn input<'a>(
        &self,
        export: &Export,
        db: &'a Connection,
        found: &[FoundRun<'_>],
        kind: Kind,
    ) -> Result<Input<'a>> {
        let found = Vec::from_iter(found.iter().filter(|it| it.listed.kind == kind));
        let in_order = Vec::from_iter(found.iter().map(|it| it.stored.clone()));
        let mut selected = Selected { runs: in_order.clone(), ..Selected::default() };
        selected.runs.sort_by_key(|run| run.id);
        let (mut rows, mut kept) = (RowSource::Stored, None);
        if let Some(logged) = self.content.query.as_ref().and_then(|query| query.rows.get(&kind)) {
            let run_ids =
                BTreeMap::from_iter(found.iter().map(|it| (it.listed.run_id, it.stored.id)));
            let recipe = Returned::Earlier { rows: logged, run_ids: &run_ids };
            let read =
                RecipeReader { db, recipe, selected: &selected }.read(kind, export.fields())?;
            (rows, kept) = (read.0, Some(read.1));
            selected.runs.retain(|run| rows.has_run(run.id));
        }
        // Where sample runs disagree the first one wins, so they merge in the order that they had.
        if kind == Kind::Sample && self.format().is_for_compiler() {
            selected.runs = in_order.into_iter().filter(|run| rows.has_run(run.id)).collect();
        }
        Ok(Input { db, kind, selected, rows, kept })
    }

    fn differs(&self, problem: &str, changed: &[String]) -> Error {
        let version = &self.content.memprof_db_version;
        let hint = if !changed.is_empty() {
            format!("{}; put back what the export read", changed.join(", and "))
        } else if version != VERSION {
            format!("memprof-db {version} wrote the manifest, and this is {VERSION}; use that one")
        } else {
            "the manifest may have been edited, a run may have been ingested with other binaries or \
             options, or separate debug files or the wrapper patterns may have changed"
                .to_owned()
        };
        Error::argument(format!("cannot reproduce {}: {problem}", self.path.display()), hint)
    }
}

fn describe(run: &ListedRun) -> String {
    let mut facts = vec![format!("digest {}", run.digest), run.time.to_string()];
    facts.extend(run.program.clone());
    facts.extend(run.labels.iter().map(|(key, value)| format!("{key}={value}")));
    format!("{} run {} ({})", run.kind, run.run_id, facts.join(", "))
}
