//! Loads a Parquet folder into a temporary warehouse, so that analyses and exports can read it.

use std::collections::BTreeSet;

use super::input::InputFile;
use super::{Ingest, IngestOptions, Outcome};
use crate::error::Result;
use crate::model::kind::Kind;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::runs::sides::Sides;
use crate::parquet::FolderRun;
use crate::parquet::folder::ParquetFolder;
use crate::parquet::log::FolderState;
use crate::warehouse::Warehouse;
use crate::warehouse::file::disk_full;
use crate::warehouse::runs::{self, Repeat};

impl ParquetFolder {
    /// Loads the folder into a warehouse in `$TMPDIR`, which is deleted when it is dropped. That
    /// has every run of the folder, under the same number and with its totals. It has stacks and
    /// samples only for the runs that `selections` can pick, either directly or when paired by the
    /// label `pair_by`.
    pub fn load(&self, selections: &[Selection], pair_by: Option<&str>) -> Result<Warehouse> {
        self.copy_to_scratch(selections, pair_by).map_err(disk_full::blame_tmpdir)
    }

    fn copy_to_scratch(
        &self,
        selections: &[Selection],
        pair_by: Option<&str>,
    ) -> Result<Warehouse> {
        let state = self.state()?;
        let wanted = wanted_runs(&state, selections, pair_by)?;
        let mut warehouse = Warehouse::in_scratch_file()?;
        crate::warehouse::shared::apply(&mut warehouse, &state.shared)?;
        // Runs get their numbers by the order in which they are stored.
        let runs = self.present_runs(&state);
        let is_wanted = |run: &FolderRun| wanted.contains(&run.number);
        for alike in runs.chunk_by(|a, b| is_wanted(a) == is_wanted(b) && a.number + 1 == b.number)
        {
            let transaction = warehouse.write()?;
            transaction.execute("DELETE FROM sqlite_sequence WHERE name = 'run'", [])?;
            transaction
                .execute("INSERT INTO sqlite_sequence VALUES ('run', ?)", [alike[0].number - 1])?;
            transaction.commit()?;
            let runs = alike.iter();
            let is_wanted = is_wanted(&alike[0]);
            if is_wanted {
                store_whole(&mut warehouse, runs)?;
            } else {
                store_totals(&mut warehouse, runs)?;
            }
        }
        // Some commands default to the runs of the last ingest, and this load must not count as
        // one.
        let transaction = warehouse.write()?;
        runs::clear_ingest_log(&transaction)?;
        transaction.commit()?;
        Ok(warehouse)
    }
}

fn wanted_runs(
    state: &FolderState,
    selections: &[Selection],
    pair_by: Option<&str>,
) -> Result<BTreeSet<i64>> {
    let runs = state.described();
    let mut wanted = BTreeSet::new();
    // Profiles of whole stacks differ in their measures, and `latest` may pass over any number of them.
    if runs.values().any(|run| run.recording.is_coarse) {
        wanted.extend(
            selections.iter().flat_map(|it| it.matching(&runs, Some(Kind::Sample)).run_ids()),
        );
    }
    // The kind is not known yet, so try each. A selection that matches nothing is reported later,
    // by the command that uses it.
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
    ingest.inputs = runs.map(|run| InputFile::of_run(run.clone(), 0)).collect();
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
        let run_id = stored.run.insert(&transaction, Repeat::Kept(stored.summary.repeat()))?;
        stored.summary.insert_totals(&transaction, run_id)?;
    }
    Ok(transaction.commit()?)
}
