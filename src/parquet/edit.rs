//! Changes to the runs that a folder has: their labels, their removal, and their batches.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::batch::FolderBatch;
use super::draft::{self, BatchEncoder, RunRows};
use super::listing::{self, FolderListing, WriteLock};
use super::tables::TABLES;
use super::{FolderLayout, has_marker, is_cache, prepare, unwritable};
use crate::error::{Result, Warning};
use crate::model::label::Label;
use crate::model::runs::Run;
use crate::model::runs::selection::{Selected, Selection};
use crate::warehouse::upkeep::check_some_run_has;
use crate::warehouse::upkeep::prune::{Pruned, check_is_explicit};

type LabelsOfRun = BTreeMap<String, String>;

/// A batch with fewer bytes is worth joining to others. A full one has about six times as many.
const SMALL_BATCH_BYTES: u64 = 16 << 20;

/// A folder that [`Warehouse::copy_to_parquet`](crate::Warehouse::copy_to_parquet) wrote.
///
/// Its runs are numbered from 1 without gaps, so their numbers change as others come and go. Each
/// method is safe beside readers and other writers.
#[derive(Clone, Debug)]
pub struct ParquetFolder {
    pub(crate) path: PathBuf,
}

/// Which of the selected runs a prune keeps.
#[derive(Clone, Debug)]
pub struct KeepLast {
    /// How many of the latest runs to keep.
    pub count: usize,
    /// The key of a label. If it is given, `count` runs are kept for each value of the label, and
    /// so is every run without the label.
    pub per: Option<String>,
}

/// What [`ParquetFolder::compact`] did.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Compacted {
    /// How many batches the folder had. Each has a file for every table.
    pub batches_before: u64,
    /// How many it has now.
    pub batches_after: u64,
    /// What the user should know.
    pub warnings: Vec<Warning>,
}

impl FolderListing {
    /// Every run, by its number.
    pub fn described(&self) -> Result<BTreeMap<i64, Run>> {
        (1..).zip(&self.runs).map(|(id, run)| Ok((id, run.describe()?.0))).collect()
    }

    fn names_of(&self, selected: &Selected) -> BTreeSet<String> {
        selected.runs.iter().map(|run| self.runs[run.id as usize - 1].name.clone()).collect()
    }
}

impl ParquetFolder {
    /// Returns `None` if `path` is not a Parquet folder.
    pub fn at(path: &Path) -> Option<Self> {
        (has_marker(path) && !is_cache(path)).then(|| Self { path: path.to_owned() })
    }

    /// As [`Warehouse::add_labels`](crate::Warehouse::add_labels).
    pub fn add_labels(&self, selection: &Selection, labels: &[Label]) -> Result<Selected> {
        let added = Label::collect(labels)?;
        self.change_labels(selection, |_| Ok(()), |labels| labels.extend(added.clone()))
    }

    /// As [`Warehouse::remove_labels`](crate::Warehouse::remove_labels).
    pub fn remove_labels(&self, selection: &Selection, labels: &[String]) -> Result<Selected> {
        self.change_labels(
            selection,
            |selected| labels.iter().try_for_each(|label| check_some_run_has(selected, label)),
            |stored| stored.retain(|key, value| !Label::is_any_meant(labels, key, value)),
        )
    }

    fn change_labels(
        &self,
        selection: &Selection,
        check: impl FnOnce(&Selected) -> Result<()>,
        change: impl Fn(&mut LabelsOfRun),
    ) -> Result<Selected> {
        let lock = self.write_lock()?;
        let listing = FolderListing::complete(&self.path)?;
        let selected = selection.resolve_among(&listing.described()?, None)?;
        let names = listing.names_of(&selected);
        check(&selected)?;
        relabel(&listing, &lock, |name, stored| {
            let mut changed = names.contains(name).then(|| stored.clone())?;
            change(&mut changed);
            Some(changed)
        })?;
        Ok(selected)
    }

    /// As [`Warehouse::prune`](crate::Warehouse::prune), but it counts no stacks. It returns `None`
    /// if `keep_last` spares every selected run.
    pub fn prune(
        &self,
        selection: &Selection,
        keep_last: Option<&KeepLast>,
    ) -> Result<Option<Pruned>> {
        // The numbers of the runs must not change between choosing and removing them.
        let lock = self.write_lock()?;
        let listing = FolderListing::complete(&self.path)?;
        let Some((mut selected, names)) = to_prune(&listing, selection, keep_last)? else {
            return Ok(None);
        };
        let before = bytes_below(&self.path);
        remove_runs(&self.path, &listing, &lock, &names)?;
        drop(listing);
        selected.warnings.extend(self.delete_replaced(&lock)?);
        let freed_bytes = before.saturating_sub(bytes_below(&self.path));
        Ok(Some(Pruned { selected, stacks: 0, freed_bytes }))
    }

    /// The runs that [`Self::prune`] would remove.
    pub fn plan_prune(
        &self,
        selection: &Selection,
        keep_last: Option<&KeepLast>,
    ) -> Result<Option<Selected>> {
        let planned = to_prune(&FolderListing::complete(&self.path)?, selection, keep_last)?;
        Ok(planned.map(|(selected, _)| selected))
    }

    /// Joins small batches into large ones, and deletes replaced batches that are still there.
    pub fn compact(&self) -> Result<Compacted> {
        let lock = self.write_lock()?;
        let listing = FolderListing::complete(&self.path)?;
        let batches_before = listing.batches.len() as u64;
        let is_small = |batch: &&std::sync::Arc<FolderBatch>| {
            batch.single_run().is_some() || bytes_below(&batch.path) < SMALL_BATCH_BYTES
        };
        let small = Vec::from_iter(listing.batches.iter().filter(is_small).map(|batch| &**batch));
        if small.len() > 1 || small.iter().any(|batch| batch.single_run().is_some()) {
            rewrite(&self.path, &listing, &small, &BTreeSet::new())?;
        }
        drop(listing);
        let warnings = Vec::from_iter(self.delete_replaced(&lock)?);
        let batches_after = FolderListing::of(&self.path)?.batches.len() as u64;
        Ok(Compacted { batches_before, batches_after, warnings })
    }

    fn write_lock(&self) -> Result<WriteLock> {
        prepare(&self.path)?;
        WriteLock::acquire(&self.path)
    }

    fn delete_replaced(&self, lock: &WriteLock) -> Result<Option<Warning>> {
        Ok((!listing::delete_replaced(&self.path, lock)?).then(|| {
            Warning::new(
                "the old files stay for now, since the folder is being read",
                "no new reader sees them; the next export, prune or compact deletes them",
            )
        }))
    }
}

fn to_prune(
    listing: &FolderListing,
    selection: &Selection,
    keep_last: Option<&KeepLast>,
) -> Result<Option<(Selected, BTreeSet<String>)>> {
    if keep_last.is_none() {
        check_is_explicit(selection)?;
    }
    let all = listing.described()?;
    let mut selected = selection.resolve_to_remove(&all)?;
    if let Some(KeepLast { count, per }) = keep_last {
        let Some(older) = selected.all_but_last(*count, per.as_deref())? else { return Ok(None) };
        selected = older.resolve_among(&all, None)?;
    }
    let names = listing.names_of(&selected);
    Ok(Some((selected, names)))
}

fn bytes_below(path: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(path).into_iter().flatten();
    entries.flat_map(|entry| entry.metadata()).map(|metadata| metadata.len()).sum()
}

/// Rewrites the labels of runs. `change` gets the name and the labels of each run, and returns its
/// new labels, or `None` to leave the run alone.
pub(super) fn relabel(
    listing: &FolderListing,
    _write_lock: &WriteLock,
    change: impl Fn(&str, &LabelsOfRun) -> Option<LabelsOfRun>,
) -> Result<()> {
    let mut changed = Vec::new();
    for batch in &listing.batches {
        let names = &listing.contents[&batch.name];
        if names.iter().all(|name| change(name, &LabelsOfRun::new()).is_none()) {
            continue;
        }
        batch.check()?;
        let mut labels = batch.labels()?.clone();
        for name in names {
            let stored = labels.entry(name.clone()).or_default();
            *stored = change(name, stored).unwrap_or_else(|| stored.clone());
        }
        labels.retain(|_, labels| !labels.is_empty());
        if labels != *batch.labels()? {
            changed.push((batch, labels));
        }
    }
    changed.iter().try_for_each(|(batch, labels)| draft::write_labels(batch, labels))
}

/// Rewrites each batch that has any of these runs, without them. Empty batches are replaced too, so
/// that they do not pile up.
pub fn remove_runs(
    folder: &Path,
    listing: &FolderListing,
    _write_lock: &WriteLock,
    names: &BTreeSet<String>,
) -> Result<()> {
    let affected = listing.batches.iter().map(|batch| &**batch).filter(|batch| {
        let held = &listing.contents[&batch.name];
        held.is_empty() || held.iter().any(|name| names.contains(name))
    });
    rewrite(folder, listing, &Vec::from_iter(affected), names)
}

/// Replaces `batches` by as few as will hold their runs, without the `dropped` ones.
fn rewrite(
    folder: &Path,
    listing: &FolderListing,
    batches: &[&FolderBatch],
    dropped: &BTreeSet<String>,
) -> Result<()> {
    let holders = BTreeMap::from_iter(listing.runs.iter().map(|run| (&run.name, &run.batch.name)));
    let kept_of = |batch: &FolderBatch| {
        let names = listing.contents[&batch.name].iter();
        Vec::from_iter(
            names.filter(|name| !dropped.contains(*name) && *holders[name] == batch.name),
        )
    };
    let mut copied = batches.iter().filter(|batch| !kept_of(batch).is_empty());
    copied.try_for_each(|batch| batch.check_has_no_unknown_columns())?;
    // Releases that know only the first layout would read replaced batches, so they must refuse the
    // folder from now on.
    if FolderLayout::of(folder)? != FolderLayout::Batches {
        FolderLayout::Batches.write(folder)?;
    }
    let mut rest = batches;
    while !rest.is_empty() {
        let mut encoder = BatchEncoder::new(true).map_err(unwritable(folder))?;
        let mut replaced = Vec::new();
        let mut size = 0;
        while size < draft::FULL_BATCH_SIZE
            && let Some(batch) = rest.split_off_first()
        {
            for name in kept_of(batch) {
                let run = read_run(batch, name)?;
                size += run.size();
                encoder.add(&run).map_err(unwritable(folder))?;
            }
            replaced.push(batch.name.clone());
            replaced.extend(listing::replaced_by(folder, &batch.name)?);
        }
        encoder.into_draft(folder).map_err(unwritable(folder))?.publish(folder, &replaced)?;
    }
    Ok(())
}

fn read_run(batch: &FolderBatch, name: &str) -> Result<RunRows> {
    let read = |table| match table {
        "labels" => {
            Ok(draft::label_table(batch.labels()?.get(name).unwrap_or(&LabelsOfRun::new())))
        }
        _ => batch.read(table, name),
    };
    let tables = TABLES.iter().map(|table| read(table.name)).collect::<Result<_>>()?;
    Ok(RunRows { name: name.to_owned(), tables })
}
