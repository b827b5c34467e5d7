//! Writes a new batch: first into memory, then into a draft folder, which a rename publishes.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use parquet::errors::ParquetError;
use tempfile::TempDir;

use super::batch::{FolderBatch, Labels};
use super::listing::REPLACES;
use super::tables::{self, TABLES};
use super::{checksum, unwritable};
use crate::base::output::Output;
use crate::base::{durable, shutdown};
use crate::error::Result;
use crate::format::parquet::{ParquetColumn, ParquetTable, ParquetWriter};

/// A batch takes no more runs once it has this many values: about 100 MB, or 15 runs of cppcheck.
pub const FULL_BATCH_SIZE: usize = 1 << 27;

/// A run's name, and its rows of each of [`TABLES`].
pub struct RunRows {
    pub name: String,
    pub tables: Vec<ParquetTable>,
}

impl RunRows {
    pub fn size(&self) -> usize {
        self.tables.iter().map(ParquetTable::size).sum()
    }
}

/// Encodes runs as the Parquet files of a batch, in memory.
pub struct BatchEncoder {
    writers: Vec<ParquetWriter<Vec<u8>>>,
}

impl BatchEncoder {
    pub fn new(holds_many: bool) -> io::Result<Self> {
        let writers = TABLES
            .iter()
            .map(|table| ParquetWriter::new(Vec::new(), &table.columns_of_file(holds_many)));
        Ok(Self { writers: writers.collect::<parquet::errors::Result<_>>()? })
    }

    pub fn add(&mut self, run: &RunRows) -> io::Result<()> {
        for ((definition, table), writer) in TABLES.iter().zip(&run.tables).zip(&mut self.writers) {
            let mut rows = Vec::from_iter(0..table.rows());
            if definition.name == "alloc_sites" {
                // Stacks that share their callers compress well side by side.
                let callsites = table.column("callsites");
                let root_first = |row: &usize| table.row(*row).list(callsites).iter().rev();
                rows.sort_by(|a, b| root_first(a).cmp(root_first(b)));
            }
            writer.append(table, &rows, Some(&run.name))?;
        }
        Ok(())
    }

    /// Writes the files below `unfinished/`, which readers ignore.
    pub fn into_draft(self, folder: &Path) -> io::Result<DraftBatch> {
        // The umask decides who may read the batch, as for any other folder.
        let directory = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o777))
            .tempdir_in(folder.join("unfinished"))?;
        let draft =
            DraftBatch { _registered: shutdown::RemoveOnExit::new(directory.path()), directory };
        for (table, writer) in TABLES.iter().zip(self.writers) {
            durable::write(&tables::file(draft.directory.path(), table.name), &finish(writer)?)?;
        }
        Ok(draft)
    }
}

fn finish(writer: ParquetWriter<Vec<u8>>) -> parquet::errors::Result<Vec<u8>> {
    checksum::added_to(&writer.finish()?)
        .ok_or_else(|| ParquetError::General("the table got no footer".to_owned()))
}

/// A batch that readers do not see yet. Dropping it deletes its files.
pub struct DraftBatch {
    directory: TempDir,
    _registered: shutdown::RemoveOnExit,
}

impl DraftBatch {
    /// Publishes it as a batch of many runs, which replaces the batches named in `replaced`.
    pub fn publish(self, folder: &Path, replaced: &[String]) -> Result<()> {
        let attempt = || {
            if !replaced.is_empty() {
                let list = replaced.join("\n") + "\n";
                durable::write(&self.directory.path().join(REPLACES), list.as_bytes())?;
            }
            // The name must be new for ever, since another batch may still list an old name as
            // replaced.
            let now = jiff::Timestamp::now().as_millisecond();
            let random = self.directory.path().file_name().unwrap_or_default().to_string_lossy();
            let name = format!("batch={now}-{}", random.trim_start_matches(".tmp"));
            self.rename(&folder.join("batches"), &name)
        };
        attempt().map_err(unwritable(folder))
    }

    /// Publishes it as the folder of one run. Returns `false` if that folder already exists.
    pub fn publish_as_run(self, folder: &Path, run: &str) -> Result<bool> {
        let name = format!("run={run}");
        match self.rename(&folder.join("runs"), &name) {
            Err(_) if folder.join("runs").join(&name).exists() => Ok(false),
            renamed => renamed.map(|()| true).map_err(unwritable(folder)),
        }
    }

    /// The new name must be on the disk before anything that it replaces is deleted.
    fn rename(&self, parent: &Path, name: &str) -> io::Result<()> {
        durable::sync_folder(self.directory.path())?;
        let _critical = shutdown::critical_section();
        std::fs::rename(&self.directory, parent.join(name))?;
        durable::sync_folder(parent)
    }
}

pub fn label_table(labels: &BTreeMap<String, String>) -> ParquetTable {
    let mut table = ParquetTable::new(&tables::named("labels").columns);
    for (key, value) in labels {
        table.push_text(table.column("key"), Some(key.as_str()));
        table.push_text(table.column("value"), Some(value.as_str()));
    }
    table
}

/// Encodes the tables as one Parquet file. Each table comes with the name of its run.
pub fn encode<'a>(
    columns: &[ParquetColumn<'_>],
    tables: impl IntoIterator<Item = (Option<&'a str>, ParquetTable)>,
) -> io::Result<Vec<u8>> {
    let mut writer = ParquetWriter::new(Vec::new(), columns)?;
    for (run, table) in tables {
        writer.append(&table, &Vec::from_iter(0..table.rows()), run)?;
    }
    Ok(finish(writer)?)
}

/// Replaces the labels of a batch atomically.
pub fn write_labels(batch: &FolderBatch, labels: &Labels) -> Result<()> {
    let columns = tables::named("labels").columns_of_file(batch.single_run().is_none());
    let tables = labels.iter().map(|(run, labels)| (Some(run.as_str()), label_table(labels)));
    Output::File(&batch.file("labels")).write(|out| out.write_all(&encode(&columns, tables)?))
}
