//! Copies runs from a warehouse into a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rusqlite::Connection;

use super::draft::{self, BatchEncoder, DraftBatch, RunRows};
use super::listing::{self, FolderListing, WriteLock};
use super::tables::{TABLES, TableDefinition};
use super::warehouse_rows::WarehouseRows;
use super::{FolderLayout, check_is_no_cache, edit, prepare, unwritable};
use crate::base::threads::{self, Emit};
use crate::error::{Error, Result};
use crate::format::parquet::ParquetTable;
use crate::model::runs::selection::{Selected, Selection};
use crate::warehouse::Warehouse;

/// What [`Warehouse::copy_to_parquet`] did.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Copied {
    /// The runs that the folder now has, and any warnings.
    pub selected: Selected,
    /// How many of them it did not have before.
    pub new_runs: u64,
}

impl Warehouse {
    /// Adds the selected runs to a Parquet folder, which other warehouses may be writing too.
    pub fn copy_to_parquet(&self, selection: &Selection, folder: &Path) -> Result<Copied> {
        check_is_no_cache(folder)?;
        self.with_snapshot(|db| self.copy_snapshot(db, selection, folder))
    }

    fn copy_snapshot(
        &self,
        db: &Connection,
        selection: &Selection,
        folder: &Path,
    ) -> Result<Copied> {
        let selected = selection.resolve(db, None)?;
        if selected.runs.iter().any(|run| run.weight != 1) {
            return Err(Error::argument(
                "a Parquet folder holds runs as they are, without weights",
                "select them with `Selection::add`",
            ));
        }
        let mut names = Vec::new();
        let mut runs = BTreeMap::new();
        for run in &selected.runs {
            let sql = "SELECT substr(digest, 1, 32) || '-' || repeat FROM run WHERE run_id = ?";
            let name: String = db.query_row(sql, [run.id], |row| row.get(0))?;
            names.push(name.clone());
            runs.insert(name, run);
        }
        let rows = WarehouseRows::new(db)?;
        let read = |name: &str, table: &TableDefinition| rows.read(table, runs[name].id);
        let copier = Copier { warehouse: self, folder, layout: prepare(folder)?, read: &read };
        let copied = copier.copy(&names)?;

        // The runs that the folder already had get the labels that they have gained since.
        runs.retain(|name, _| !copied.contains(name));
        let lock = WriteLock::acquire(folder)?;
        if !runs.is_empty() {
            edit::relabel(&FolderListing::complete(folder)?, &lock, |name, stored| {
                let mut merged = stored.clone();
                merged.extend(runs.get(name)?.run.labels.clone());
                Some(merged)
            })?;
        }
        // We may lack the right to delete other users' batches. A later writer can do it.
        let _ = listing::delete_replaced(folder, &lock);
        Ok(Copied { selected, new_runs: copied.len() as u64 })
    }
}

/// Reads one table of the run with the given name.
type ReadRows<'a> = &'a dyn Fn(&str, &TableDefinition) -> Result<ParquetTable>;

/// Copies from one snapshot of a warehouse.
struct Copier<'a> {
    warehouse: &'a Warehouse,
    folder: &'a Path,
    layout: FolderLayout,
    read: ReadRows<'a>,
}

impl Copier<'_> {
    /// Copies those of the named `runs` that the folder lacks, and returns their names.
    fn copy(&self, runs: &[String]) -> Result<BTreeSet<String>> {
        let mut copied = BTreeSet::new();
        let mut missing = self.missing(runs)?;
        while !missing.is_empty() {
            let (draft, count) = self.write_batch(&missing)?;
            let taken = missing[..count].to_vec();
            let is_published = if self.layout == FolderLayout::RunFolders {
                draft.publish_as_run(self.folder, &missing.remove(0))?
            } else {
                let _write_lock = WriteLock::acquire(self.folder)?;
                // Another writer may have added some of these runs meanwhile. Then this draft is
                // dropped, and the next one has the runs that are still missing.
                missing = self.missing(&missing)?;
                let is_still_wanted = missing.starts_with(&taken);
                if is_still_wanted {
                    draft.publish(self.folder, &[])?;
                    missing.drain(..count);
                }
                is_still_wanted
            };
            if is_published {
                copied.extend(taken);
            }
        }
        Ok(copied)
    }

    fn missing(&self, runs: &[String]) -> Result<Vec<String>> {
        let listing = FolderListing::complete(self.folder)?;
        let known = BTreeSet::from_iter(listing.runs.iter().map(|run| &run.name));
        Ok(runs.iter().filter(|name| !known.contains(name)).cloned().collect())
    }

    /// Writes the first of `runs` into a draft until it is full, and returns how many fit. A second
    /// thread compresses them.
    fn write_batch(&self, runs: &[String]) -> Result<(DraftBatch, usize)> {
        let folder = self.folder;
        let holds_many = self.layout == FolderLayout::Batches;
        let read_runs = |emit: Emit<'_, RunRows>| -> Result<usize> {
            let mut count = 0;
            let mut size = 0;
            for name in runs {
                let tables = TABLES.iter().map(|table| (self.read)(name, table));
                let tables = tables.collect::<Result<_>>()?;
                let run = RunRows { name: name.clone(), tables };
                count += 1;
                size += run.size();
                if emit(run).is_break() || size >= draft::FULL_BATCH_SIZE || !holds_many {
                    break;
                }
            }
            Ok(count)
        };
        let mut encoder = BatchEncoder::new(holds_many).map_err(unwritable(folder))?;
        let (count, encoded) = threads::pipeline(0, read_runs, |run| encoder.add(&run));
        let written = count.and_then(|count| {
            let draft = encoded.and_then(|()| encoder.into_draft(folder));
            Ok((draft.map_err(unwritable(folder))?, count))
        });
        // A snapshot checks at its end that the warehouse has not changed. The batch is published
        // before then, so check now.
        self.warehouse.unless_changed(written)
    }
}
