//! The state of a folder, and its form in the files of `log/` and `index/`.
//!
//! An entry of the log has the rows that changed, and an index has all rows. Both have the
//! [`COLUMNS`]. What a row does not use is NULL, or an empty list.
//!
//! | `change` | Its columns |
//! |---|---|
//! | `run` | `run`, `number`, `batch` and the [`Summary`]. `batch` is NULL once a removed run's rows are gone |
//! | `label` | `run`, `key`, `changed_at`, and `value` unless the label was removed |
//! | `presence` | `run`, `changed_at`, and `removed` or `present` as `value` |
//! | `wrapper` | `SCOPE:PATTERN` as `key`, `changed_at`, and `on` as `value` unless it was removed |
//! | `batch` | `batch`, `tables`, `file_bytes`, and as `number` how many runs its files have. `value` is NULL, `replaced` (at `changed_at`) or `deleted` |
//! | `sweep` | `number`: batches that were begun at this entry or before can no longer be added |
//! | `entry` | `number`, and as `value` the digest of the entry before, or in an index of the entry itself |
//!
//! Of the rows for one run or batch, that of the highest entry wins. Of those for one label,
//! presence or wrapper, the greatest wins, as [`SharedState`] has it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::file::{self, ParquetFile};
use super::summary::{self, Summary};
use crate::error::Result;
use crate::format::parquet::{ColumnType, ParquetColumn, ParquetTable};
use crate::model::runs::Run;
use crate::model::runs::shared::{SharedState, Stamped};

const OWN_COLUMNS: [(&str, ColumnType); 9] = [
    ("change", ColumnType::Text),
    ("run", ColumnType::Text),
    ("number", ColumnType::Integer),
    ("batch", ColumnType::Text),
    ("key", ColumnType::Text),
    ("value", ColumnType::Text),
    ("changed_at", ColumnType::Integer),
    ("tables", ColumnType::TextList),
    ("file_bytes", ColumnType::Integer),
];

pub static COLUMNS: LazyLock<Vec<ParquetColumn<'static>>> = LazyLock::new(|| {
    let own = OWN_COLUMNS.map(|(name, kind)| ParquetColumn { name, kind, may_be_absent: false });
    own.into_iter().chain(summary::COLUMNS.iter().copied()).collect()
});

/// All that a folder's log says up to some entry, or the part of it that one entry changes.
#[derive(Clone, Debug, Default)]
pub struct FolderState {
    /// The last entry that it includes. It is 0 for a folder of layout 1 or 2.
    pub entry: i64,
    /// That entry's digest, which tells this history from any other. It is empty without a log.
    pub digest: String,
    /// By name, including the removed runs whose rows are still there.
    pub runs: BTreeMap<String, LoggedRun>,
    /// The numbers of the removed runs whose rows are gone. Such a run gets its number back.
    pub dropped: BTreeMap<String, i64>,
    /// By their paths below the folder.
    pub batches: BTreeMap<String, LoggedBatch>,
    pub shared: SharedState,
    /// The files of a batch that was begun at this entry or before may have been deleted.
    pub swept: i64,
    /// Whether it was read from a file with columns that a later release wrote.
    pub lacks_columns: bool,
}

#[derive(Clone, Debug)]
pub struct LoggedRun {
    pub number: i64,
    pub batch: String,
    pub summary: Summary,
}

#[derive(Clone, Debug, Default)]
pub struct LoggedBatch {
    /// The tables that have a file.
    pub tables: Vec<String>,
    /// How many runs its files have. Some may be read from another batch, or from none.
    pub runs: i64,
    pub bytes: i64,
    pub status: BatchStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BatchStatus {
    #[default]
    InUse,
    /// No run has been read from it since this time, in microseconds since 1970.
    Replaced(i64),
    /// Only an entry has this status. A state forgets the batch.
    Deleted,
}

impl FolderState {
    /// The runs that are not removed, with their names, in the order of their numbers.
    pub fn present(&self) -> Vec<(&str, &LoggedRun)> {
        let runs = self.runs.iter().map(|(name, run)| (name.as_str(), run));
        let mut runs = Vec::from_iter(runs.filter(|(name, _)| !self.shared.is_removed(name)));
        runs.sort_by_key(|(_, run)| run.number);
        runs
    }

    /// The run with its labels. Panics unless `name` is one of [`Self::runs`].
    pub fn describe(&self, name: &str) -> Run {
        let labels = self.shared.labels_of(name);
        let labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        Run { labels, ..self.runs[name].summary.run() }
    }

    /// The runs that are not removed, by their numbers.
    pub fn described(&self) -> BTreeMap<i64, Run> {
        self.present().into_iter().map(|(name, run)| (run.number, self.describe(name))).collect()
    }

    pub fn number_of(&self, name: &str) -> Option<i64> {
        self.runs.get(name).map(|run| run.number).or_else(|| self.dropped.get(name).copied())
    }

    /// The highest number that a run ever had.
    pub fn last_number(&self) -> i64 {
        self.numbers().max().unwrap_or(0)
    }

    fn numbers(&self) -> impl Iterator<Item = i64> {
        self.runs.values().map(|run| run.number).chain(self.dropped.values().copied())
    }

    pub fn rows(&self) -> usize {
        let SharedState { labels, removed, wrappers } = &self.shared;
        let shared = labels.len() + removed.len() + wrappers.len();
        let swept = usize::from(self.swept > 0);
        self.runs.len() + self.dropped.len() + self.batches.len() + shared + swept
    }

    /// Takes the changes of the next entry, whose file has these `bytes`.
    pub fn advance(&mut self, changes: Self, bytes: &[u8]) {
        self.entry += 1;
        self.digest = digest(bytes);
        for (name, run) in changes.runs {
            self.dropped.remove(&name);
            self.runs.insert(name, run);
        }
        for (name, number) in changes.dropped {
            self.runs.remove(&name);
            self.dropped.insert(name, number);
        }
        for (name, batch) in changes.batches {
            match batch.status {
                BatchStatus::Deleted => self.batches.remove(&name),
                _ => self.batches.insert(name, batch),
            };
        }
        self.shared.merge(&changes.shared);
        self.swept = self.swept.max(changes.swept);
        self.lacks_columns |= changes.lacks_columns;
    }

    /// What is wrong with a whole state, if anything.
    pub fn contradiction(&self) -> Option<String> {
        let is_in_use = |batch| self.batches.get(batch).is_some_and(LoggedBatch::is_in_use);
        if let Some((name, run)) = self.runs.iter().find(|(_, run)| !is_in_use(&run.batch)) {
            return Some(format!("it puts run {name} in {}, which is not in use", run.batch));
        }
        if self.swept >= self.entry {
            return Some(format!("it has a sweep up to entry {}", self.swept));
        }
        let mut seen = BTreeSet::new();
        let repeated = self.numbers().find(|number| !seen.insert(*number))?;
        Some(format!("it gives two runs the number {repeated}"))
    }

    /// Encodes it as a file of the log or the index. [`Self::decode`] gives it back.
    pub fn encode(&self) -> io::Result<Vec<u8>> {
        let mut table = ParquetTable::new(&COLUMNS);
        let mut push = |row: Row<'_>| row.push_to(&mut table);
        push(Row { number: Some(self.entry), value: Some(&self.digest), ..Row::of("entry") });
        if self.swept > 0 {
            push(Row { number: Some(self.swept), ..Row::of("sweep") });
        }
        for (name, batch) in &self.batches {
            let (value, changed_at) = match batch.status {
                BatchStatus::InUse => (None, None),
                BatchStatus::Replaced(at) => (Some("replaced"), Some(at)),
                BatchStatus::Deleted => (Some("deleted"), None),
            };
            push(Row {
                batch: Some(name),
                number: Some(batch.runs),
                tables: &batch.tables,
                file_bytes: Some(batch.bytes),
                value,
                changed_at,
                ..Row::of("batch")
            });
        }
        // Neighbours in time are alike, and so compress well.
        let mut runs = Vec::from_iter(&self.runs);
        runs.sort_by_key(|(_, run)| run.number);
        for (name, run) in runs {
            push(Row {
                run: Some(name),
                number: Some(run.number),
                batch: Some(&run.batch),
                summary: Some(&run.summary),
                ..Row::of("run")
            });
        }
        for (name, number) in &self.dropped {
            push(Row { run: Some(name), number: Some(*number), ..Row::of("run") });
        }
        for ((run, key), label) in &self.shared.labels {
            let row = Row::stamped("label", label.at, label.value.as_deref());
            push(Row { run: Some(run), key: Some(key), ..row });
        }
        for (run, removed) in &self.shared.removed {
            let value = if removed.value { "removed" } else { "present" };
            push(Row { run: Some(run), ..Row::stamped("presence", removed.at, Some(value)) });
        }
        for (key, is_on) in &self.shared.wrappers {
            let row = Row::stamped("wrapper", is_on.at, is_on.value.then_some("on"));
            push(Row { key: Some(key), ..row });
        }
        file::encode(&COLUMNS, &table)
    }

    /// Reads a file of the log or the index. `path` names it in errors.
    pub fn decode(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let file = ParquetFile::new(path.to_owned(), bytes)?;
        let (lacks_columns, table) = file.with_reader(&COLUMNS, |reader| {
            Ok((reader.has_other_columns(), reader.read(reader.groups())?))
        })?;
        file.check_has_checksum()?;
        let state = Self::of_rows(&Arc::new(table)).map_err(|row| {
            file.damaged(format_args!("row {} is no change that this program knows", row + 1))
        })?;
        Ok(Self { lacks_columns, ..state })
    }

    /// Fails with the index of the first bad row.
    fn of_rows(table: &Arc<ParquetTable>) -> std::result::Result<Self, usize> {
        let [change, run, number, batch, key, value, changed_at, tables, file_bytes] =
            OWN_COLUMNS.map(|(name, _)| table.column(name));
        let mut state = Self::default();
        let mut take = |index: usize| {
            let row = table.row(index);
            let (at, value) = (row.integer(changed_at), row.text(value));
            let number = row.integer(number).filter(|number| (0..1 << 48).contains(number));
            match row.bytes(change)? {
                b"entry" => (state.entry, state.digest) = (number?, value.unwrap_or_default()),
                b"sweep" => state.swept = number?,
                b"batch" => {
                    let status = match value.as_deref() {
                        None => BatchStatus::InUse,
                        Some("replaced") => BatchStatus::Replaced(at?),
                        Some("deleted") => BatchStatus::Deleted,
                        Some(_) => return None,
                    };
                    let logged = LoggedBatch {
                        tables: row.texts(tables).collect(),
                        runs: number.unwrap_or(0),
                        bytes: row.integer(file_bytes).unwrap_or(0),
                        status,
                    };
                    state.batches.insert(row.text(batch).filter(|it| is_batch(it))?, logged);
                }
                b"run" => {
                    let (name, number) = (row.text(run)?, number.filter(|number| *number > 0)?);
                    if let Some(batch) = row.text(batch) {
                        let summary = Summary::new(table, index)?;
                        state.runs.insert(name, LoggedRun { number, batch, summary });
                    } else {
                        state.dropped.insert(name, number);
                    }
                }
                b"label" => {
                    let label = Stamped { at: at?, value };
                    state.shared.labels.insert((row.text(run)?, row.text(key)?), label);
                }
                b"presence" => {
                    let removed = Stamped { at: at?, value: value? == "removed" };
                    state.shared.removed.insert(row.text(run)?, removed);
                }
                b"wrapper" => {
                    let is_on = Stamped { at: at?, value: value.is_some() };
                    state.shared.wrappers.insert(row.text(key)?, is_on);
                }
                _ => return None,
            }
            Some(())
        };
        (0..table.rows()).try_for_each(|index| take(index).ok_or(index))?;
        Ok(state)
    }
}

impl BatchStatus {
    pub fn replaced_now() -> Self {
        Self::Replaced(jiff::Timestamp::now().as_microsecond())
    }
}

impl LoggedBatch {
    pub fn is_in_use(&self) -> bool {
        self.status == BatchStatus::InUse
    }
}

/// The digest of an entry's file.
pub fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}

/// Whether a path below the folder is that of a batch, and so cannot lead out of the folder.
pub fn is_batch(path: &str) -> bool {
    let name = path.strip_prefix("batches/batch=").or_else(|| path.strip_prefix("runs/run="));
    name.is_some_and(|name| !name.contains('/'))
}

#[derive(Default)]
struct Row<'a> {
    change: &'a str,
    run: Option<&'a str>,
    number: Option<i64>,
    batch: Option<&'a str>,
    key: Option<&'a str>,
    value: Option<&'a str>,
    changed_at: Option<i64>,
    tables: &'a [String],
    file_bytes: Option<i64>,
    summary: Option<&'a Summary>,
}

impl<'a> Row<'a> {
    fn of(change: &'a str) -> Self {
        Self { change, ..Self::default() }
    }

    fn stamped(change: &'a str, at: i64, value: Option<&'a str>) -> Self {
        Self { changed_at: Some(at), value, ..Self::of(change) }
    }

    fn push_to(self, table: &mut ParquetTable) {
        table.push_text(table.column("change"), [self.change]);
        table.push_text(table.column("run"), self.run);
        table.push_integers(table.column("number"), self.number);
        table.push_text(table.column("batch"), self.batch);
        table.push_text(table.column("key"), self.key);
        table.push_text(table.column("value"), self.value);
        table.push_integers(table.column("changed_at"), self.changed_at);
        table.push_text(table.column("tables"), self.tables.iter().map(String::as_str));
        table.push_integers(table.column("file_bytes"), self.file_bytes);
        if let Some(summary) = self.summary {
            summary.push_to(table);
        }
        table.end_row();
    }
}
