//! Copies runs from a warehouse into a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rusqlite::Connection;

use super::draft::{self, DraftBatch, Encoder, RunRows};
use super::listing::{self, Listing, Turn};
use super::tables::{Definition, TABLES};
use super::warehouse_rows::WarehouseRows;
use super::{Layout, check_is_no_cache, edit, prepare, unwritable};
use crate::base::threads::{self, Emit};
use crate::error::{Error, Result};
use crate::format::parquet::Table;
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
                "select them with --runs",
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
        let read = |name: &str, table: &Definition| rows.read(table, Some(runs[name].id));
        let copied = Copier::new(self, folder, &read)?.copy(&names, &mut |_, _| {})?;

        // The runs that the folder already had get the labels that they have gained since.
        runs.retain(|name, _| !copied.contains(name));
        let turn = Turn::wait_for(folder)?;
        if !runs.is_empty() {
            edit::relabel(&Listing::complete(folder)?, &turn, |name, stored| {
                let mut merged = stored.clone();
                merged.extend(runs.get(name)?.run.labels.clone());
                Some(merged)
            })?;
        }
        // Whoever owns the replaced batches can delete them later.
        let _ = listing::sweep(folder, &turn);
        Ok(Copied { selected, new_runs: copied.len() as u64 })
    }
}

/// Gives a run's rows of a table, from the run's name.
type ReadRows<'a> = &'a dyn Fn(&str, &Definition) -> rusqlite::Result<Table>;

/// Copies from one snapshot of a warehouse.
pub struct Copier<'a> {
    warehouse: &'a Warehouse,
    folder: &'a Path,
    layout: Layout,
    read: ReadRows<'a>,
}

impl<'a> Copier<'a> {
    /// Makes the folder if need be.
    pub fn new(warehouse: &'a Warehouse, folder: &'a Path, read: ReadRows<'a>) -> Result<Self> {
        Ok(Self { warehouse, folder, layout: prepare(folder)?, read })
    }

    /// Copies those of the named `runs` that the folder lacks, and returns their names. After each
    /// batch, `progress` hears how many are done, and of how many.
    pub fn copy(
        &self,
        runs: &[String],
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<BTreeSet<String>> {
        let mut copied = BTreeSet::new();
        let mut missing = self.missing(runs)?;
        while !missing.is_empty() {
            let (draft, count) = self.write_batch(&missing)?;
            let taken = missing[..count].to_vec();
            let is_published = if self.layout == Layout::RunFolders {
                draft.publish_as_run(self.folder, &missing.remove(0))?
            } else {
                let _turn = Turn::wait_for(self.folder)?;
                // If another writer was quicker with some of them, the rest go into the next batch.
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
                progress(copied.len(), copied.len() + missing.len());
            }
        }
        Ok(copied)
    }

    /// Adds a batch without runs, whose files give DuckDB the columns of each table.
    #[cfg(feature = "duckdb")]
    pub fn add_empty_batch(&self) -> Result<()> {
        self.write_batch(&[])?.0.publish(self.folder, &[])
    }

    fn missing(&self, runs: &[String]) -> Result<Vec<String>> {
        let listing = Listing::complete(self.folder)?;
        let known = BTreeSet::from_iter(listing.runs.iter().map(|run| &run.name));
        Ok(runs.iter().filter(|name| !known.contains(name)).cloned().collect())
    }

    /// Takes runs until the batch is full, and says how many. Another thread compresses them.
    fn write_batch(&self, runs: &[String]) -> Result<(DraftBatch, usize)> {
        let folder = self.folder;
        let holds_many = self.layout == Layout::Batches;
        let read_runs = |emit: Emit<'_, RunRows>| -> Result<usize> {
            let mut count = 0;
            let mut size = 0;
            for name in runs {
                let tables = TABLES.iter().map(|table| (self.read)(name, table));
                let tables = tables.collect::<rusqlite::Result<_>>()?;
                let run = RunRows { name: name.clone(), tables };
                count += 1;
                size += run.size();
                if emit(run).is_break() || size >= draft::FULL || !holds_many {
                    break;
                }
            }
            Ok(count)
        };
        let mut encoder = Encoder::new(holds_many).map_err(unwritable(folder))?;
        let (count, encoded) = threads::pipeline(0, read_runs, |run| encoder.add(&run));
        let written = count.and_then(|count| {
            let draft = encoded.and_then(|()| encoder.into_draft(folder));
            Ok((draft.map_err(unwritable(folder))?, count))
        });
        // A snapshot checks this when it ends, but the batch is published before that.
        self.warehouse.unless_changed(written)
    }
}
