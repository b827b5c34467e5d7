//! Lets questions and exports read a Parquet folder, through a warehouse that is thrown away.

use std::collections::BTreeSet;

use super::input::Input;
use super::{Ingest, IngestOptions, Outcome};
use crate::error::Result;
use crate::model::kind::Kind;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::runs::sides::Sides;
use crate::parquet::FolderRun;
use crate::parquet::edit::ParquetFolder;
use crate::parquet::listing::Listing;
use crate::warehouse::file::disk_full;
use crate::warehouse::runs::Repeat;
use crate::warehouse::{Warehouse, collect_rows};

impl ParquetFolder {
    /// A warehouse in `$TMPDIR` that is gone when it is dropped. It lists every run of the folder,
    /// under the same number and with its totals. It has stacks and samples only for the runs that
    /// `selections` can take, also if runs are paired by the label `pair_by`.
    pub fn load(&self, selections: &[Selection], pair_by: Option<&str>) -> Result<Warehouse> {
        self.copy_to_scratch(selections, pair_by).map_err(disk_full::blame_tmpdir)
    }

    fn copy_to_scratch(
        &self,
        selections: &[Selection],
        pair_by: Option<&str>,
    ) -> Result<Warehouse> {
        let listing = Listing::complete(&self.path)?;
        let wanted = wanted_runs(&listing, selections, pair_by)?;
        let mut warehouse = Warehouse::in_scratch_file()?;
        // Runs get their numbers by the order in which they are stored.
        let runs = Vec::from_iter((1..).map(|id| wanted.contains(&id)).zip(listing.runs));
        for alike in runs.chunk_by(|a, b| a.0 == b.0) {
            let runs = alike.iter().map(|(_, run)| run);
            let is_wanted = alike[0].0;
            if is_wanted {
                store_whole(&mut warehouse, runs)?;
            } else {
                store_totals(&mut warehouse, runs)?;
            }
        }
        // Loading is no ingest of the user's, so it must not decide what was stored last.
        let transaction = warehouse.write()?;
        transaction.execute("DELETE FROM ingest_input", [])?;
        transaction.commit()?;
        Ok(warehouse)
    }
}

fn wanted_runs(
    listing: &Listing,
    selections: &[Selection],
    pair_by: Option<&str>,
) -> Result<BTreeSet<i64>> {
    let runs = listing.described()?;
    let mut wanted = BTreeSet::new();
    // The question decides the kind, and complains if it finds no run.
    for kind in [None, Some(Kind::Heap), Some(Kind::Sample)] {
        for selection in selections {
            wanted.extend(selection.resolve_among(&runs, kind).iter().flat_map(Selected::run_ids));
        }
        if let [old, new] = selections {
            let paired = Sides { pair_by, ..Sides::as_wholes(old, new) }.pair(&runs, kind);
            for pair in paired.iter().flat_map(|paired| &paired.pairs) {
                wanted.extend([&pair.old, &pair.new].into_iter().flat_map(Selected::run_ids));
            }
        }
    }
    Ok(wanted)
}

fn store_whole<'a>(
    warehouse: &mut Warehouse,
    runs: impl Iterator<Item = &'a FolderRun>,
) -> Result<()> {
    let mut ingest = Ingest::new(&[], &IngestOptions::default())?;
    ingest.inputs = runs.map(|run| Input::of_run(run.clone(), 0)).collect();
    let mut failure = None;
    ingest.run(warehouse, |_, outcome| {
        if let Outcome::Failed(error) = outcome {
            failure.get_or_insert(error);
        }
    })?;
    failure.map_or(Ok(()), Err)
}

fn store_totals<'a>(
    warehouse: &mut Warehouse,
    runs: impl Iterator<Item = &'a FolderRun>,
) -> Result<()> {
    let transaction = warehouse.write()?;
    for stored in runs {
        let (run, repeat) = stored.describe()?;
        let run_id = run.insert(&transaction, Repeat::Kept(repeat))?;
        // The folder's table `run` has these columns under the same names.
        let (table, other_columns, other_values) = match run.kind {
            Kind::Heap => ("heap_total", "", ""),
            Kind::Sample => ("sample_run", ", symbols", ", '[]'"),
        };
        let sql = "SELECT name FROM pragma_table_info(?) WHERE type = 'INTEGER' AND NOT pk";
        let columns: Vec<String> = collect_rows(&transaction, sql, [table], |row| row.get(0))?;
        let summary = stored.summary()?;
        let totals = columns.iter().map(|name| summary.row(0).integer(summary.column(name)));
        let (names, places) = (columns.join(", "), ", ?".repeat(columns.len()));
        let sql = format!(
            "INSERT INTO {table} (run_id, {names}{other_columns}) VALUES ({run_id}{places}{other_values})"
        );
        transaction.execute(&sql, rusqlite::params_from_iter(totals))?;
    }
    Ok(transaction.commit()?)
}
