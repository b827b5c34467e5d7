//! The state of a folder of layout 1 or 2, which has no log.
//!
//! Each of its batches has a file for every table, and one for labels. A batch may name those that
//! it replaces. In layout 1, each run is a batch of its own, below `runs/`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::batch::{has_one_run, run_of};
use super::file::ParquetFile;
use super::log::{self, BatchStatus, FolderState, LoggedBatch, LoggedRun};
use super::missing;
use super::summary::Summary;
use super::tables::{self, RUN, TABLES};
use crate::base::storage::{Listed, Storage};
use crate::error::Result;
use crate::format::parquet::ParquetColumn;
use crate::model::runs::shared::{Stamped, WITH_THE_RUN};

const REPLACES: &str = "replaces.txt";
/// The files of this many batches are fetched together.
const BATCHES_AT_ONCE: usize = 64;

/// The files of each batch that is there, whether it counts or not.
pub fn list_batches(storage: &Storage) -> Result<BTreeMap<String, Vec<Listed>>> {
    let mut batches = BTreeMap::<String, Vec<Listed>>::new();
    for file in [storage.list("batches", None)?, storage.list("runs", None)?].concat() {
        if let Some((batch, _)) = file.name.rsplit_once('/').filter(|(it, _)| log::is_batch(it)) {
            batches.entry(batch.to_owned()).or_default().push(file);
        }
    }
    Ok(batches)
}

pub fn read(storage: &Storage) -> Result<FolderState> {
    let listed = list_batches(storage)?;
    let lists = listed.values().flatten().filter(|file| file.name.ends_with(REPLACES));
    let lists = storage.read_all(&Vec::from_iter(lists.map(|file| file.name.clone())))?;
    let lists = Vec::from_iter(lists.iter().flatten().map(|list| String::from_utf8_lossy(list)));
    let replaced = BTreeSet::from_iter(lists.iter().flat_map(|list| list.lines()));

    let mut found = FoundRuns::default();
    for (name, files) in &listed {
        let is_replaced = replaced.contains(name.as_str());
        let batch = LoggedBatch {
            tables: TABLES.iter().map(|table| table.name.to_owned()).collect(),
            runs: 0,
            bytes: files.iter().map(|file| file.size.cast_signed()).sum(),
            status: if is_replaced { BatchStatus::replaced_now() } else { BatchStatus::InUse },
        };
        found.state.batches.insert(name.clone(), batch);
    }
    let in_use = Vec::from_iter(listed.keys().filter(|name| !replaced.contains(name.as_str())));
    for batches in in_use.chunks(BATCHES_AT_ONCE) {
        let files_of = |batch: &&String| ["run", "labels"].map(|table| tables::file(batch, table));
        let names = Vec::from_iter(batches.iter().flat_map(files_of));
        let files = names.iter().zip(storage.read_all(&names)?).map(|(name, bytes)| {
            let path = storage.place().join(name);
            ParquetFile::new(path.clone(), bytes.ok_or_else(|| missing(&path))?)
        });
        let files = files.collect::<Result<Vec<_>>>()?;
        for (batch, [runs, labels]) in batches.iter().zip(files.as_chunks().0) {
            found.add_batch(batch, runs, labels)?;
        }
    }
    Ok(found.numbered())
}

#[derive(Default)]
struct FoundRuns {
    state: FolderState,
    /// Each run's number in the warehouse that it came from, its time and its name.
    order: BTreeSet<(Option<i64>, Option<i64>, String)>,
}

impl FoundRuns {
    /// A run that is in several batches is read from the first.
    fn add_batch(&mut self, batch: &str, runs: &ParquetFile, labels: &ParquetFile) -> Result<()> {
        let holds_many = !has_one_run(batch);
        let table = Arc::new(runs.read_all(&tables::named("run").columns_of_file(holds_many))?);
        if !holds_many && table.rows() != 1 {
            return Err(runs.damaged("it does not have one row"));
        }
        self.state.batches.entry(batch.to_owned()).or_default().runs = table.rows() as i64;
        for (index, row) in table.iter().enumerate() {
            let name = run_of(batch, &table, row);
            let summary =
                Summary::new(&table, index).ok_or_else(|| runs.damaged(Summary::FAULT))?;
            if !self.state.runs.contains_key(&name) {
                let sequence = row.integer(table.column("sequence"));
                self.order.insert((sequence, summary.integer("time"), name.clone()));
                let run = LoggedRun { number: 0, batch: batch.to_owned(), summary };
                self.state.runs.insert(name, run);
            }
        }

        let names = ["key", "value"].into_iter().chain(holds_many.then_some(RUN.name));
        let columns = Vec::from_iter(names.map(|name| ParquetColumn { name, ..RUN }));
        let table = labels.read_all(&columns)?;
        // The first release writes no checksums, even when it replaces a later one's labels.
        let is_of_first_release = labels.with_reader(&[], |it| Ok(it.has_default_writer_name()))?;
        if (holds_many || runs.has_checksum) && !is_of_first_release {
            labels.check_has_checksum()?;
        }
        for row in table.iter() {
            let name = run_of(batch, &table, row);
            let [key, value] = ["key", "value"].map(|column| row.text(table.column(column)));
            let is_read_from_here = self.state.runs.get(&name).is_some_and(|it| it.batch == batch);
            if let Some(key) = key.filter(|_| is_read_from_here) {
                self.state.shared.labels.insert((name, key), Stamped { at: WITH_THE_RUN, value });
            }
        }
        Ok(())
    }

    fn numbered(mut self) -> FolderState {
        for (number, (_, _, name)) in (1..).zip(self.order) {
            self.state.runs.entry(name).and_modify(|run| run.number = number);
        }
        self.state
    }
}
