//! The orders of events that a test of whole commands would hit only by chance.

use std::time::Duration;

use tempfile::TempDir;

use super::file::{self, ParquetFile};
use super::folder::ParquetFolder;
use super::log::{COLUMNS, FolderState};
use super::log_files::LogWriter;
use super::new_batch::{NewBatch, RunRows};
use super::tables::{RUN, TABLES};
use crate::base::guard::Guard;
use crate::format::parquet::{ParquetColumn, RunTables};
use crate::model::runs::selection::Selection;
use crate::model::runs::shared::Stamped;
use crate::warehouse::Warehouse;
use crate::warehouse::counter::tests::{random_profile, warehouse_with};

struct Team {
    warehouse: Warehouse,
    folder: ParquetFolder,
    directory: TempDir,
}

fn runs(selector: &str) -> Selection {
    let mut selection = Selection::default();
    selection.add(selector.parse().unwrap());
    selection
}

impl Team {
    /// The folder has runs 1 and 2, each in a batch of its own. The warehouse has run 3 too.
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let warehouse = warehouse_with(&[1, 2, 3].map(random_profile));
        for run in ["1", "2"] {
            warehouse.copy_to_parquet(&runs(run), directory.path()).unwrap();
        }
        Self { warehouse, folder: ParquetFolder::at(directory.path()).unwrap(), directory }
    }

    fn label(&self, label: &str) {
        self.folder.add_labels(&runs("1"), &[label.parse().unwrap()]).unwrap();
    }

    fn compact(&self) {
        self.folder.compact_with_grace(Duration::ZERO).unwrap();
    }

    fn numbers(&self) -> Vec<i64> {
        assert_eq!(self.folder.verify().unwrap(), [""; 0]);
        self.folder.state().unwrap().described().into_keys().collect()
    }

    /// Uploads a copy of run 1 under the name `copy`, and does not commit it.
    fn upload(&self, log: &LogWriter<'_>) -> NewBatch {
        let run = &self.folder.present_runs(&log.state)[0];
        let tables = TABLES.iter().map(|table| run.read(table.name).unwrap()).collect();
        NewBatch::write(log, [Ok(RunRows { name: "copy".into(), tables })].into_iter()).unwrap()
    }
}

#[test]
fn a_stalled_writer_cannot_name_a_batch_that_was_deleted() {
    let team = Team::new();
    let mut stalled = team.folder.writer().unwrap();
    let batch = team.upload(&stalled);
    team.compact();
    stalled.commit(|state| batch.changes(state, |_| true)).unwrap();
    assert_eq!(team.numbers(), [1, 2]);

    let batch = team.upload(&stalled);
    stalled.commit(|state| batch.changes(state, |_| true)).unwrap();
    assert_eq!(team.numbers(), [1, 2, 3]);
}

#[test]
fn a_compaction_spares_a_batch_that_is_being_written() {
    let team = Team::new();
    let mut writer = team.folder.writer().unwrap();
    let batch = team.upload(&writer);
    team.folder.compact().unwrap();
    writer.commit(|state| batch.changes(state, |_| true)).unwrap();
    assert_eq!(team.numbers(), [1, 2, 3]);
}

#[test]
fn a_writer_that_takes_the_number_of_a_deleted_entry_tries_again() {
    let team = Team::new();
    let mut stalled = team.folder.writer().unwrap();
    let known = stalled.state.clone();
    team.label("first=yes");
    team.compact();
    let mut changes = FolderState::default();
    changes.shared.wrappers.insert("function:pool".into(), Stamped { at: 1, value: true });
    let news = |state: &FolderState| changes.shared.newer_than(&state.shared);
    stalled.commit(|state| FolderState { shared: news(state), ..FolderState::default() }).unwrap();

    let reused = format!("log/{:012}.parquet", known.entry + 1);
    assert!(team.directory.path().join(reused).exists());
    for state in [team.folder.state().unwrap(), team.folder.state_after(known).unwrap()] {
        assert_eq!(state.shared.wrappers, changes.shared.wrappers);
        assert_eq!(state.described()[&1].labels["first"], "yes");
    }
}

#[test]
fn a_reader_follows_a_run_that_was_moved_and_misses_one_that_was_dropped() {
    let team = Team::new();
    let listed = team.folder.present_runs(&team.folder.state().unwrap());
    team.warehouse.copy_to_parquet(&runs("3"), team.directory.path()).unwrap();
    team.folder.prune(&runs("1"), None).unwrap();
    team.compact();
    assert_eq!(super::counter_rows::read(&listed[1]).unwrap(), random_profile(2));
    let error = listed[0].read("run").unwrap_err();
    assert!(error.to_string().contains("was removed"), "{error}");
}

#[test]
fn a_dropped_run_comes_back_under_its_number() {
    let team = Team::new();
    team.folder.prune(&runs("2"), None).unwrap();
    team.compact();
    team.warehouse.copy_to_parquet(&runs("all"), team.directory.path()).unwrap();
    assert_eq!(team.numbers(), [1, 3]);
    team.warehouse.copy_to_parquet_again(&runs("2"), team.directory.path()).unwrap();
    assert_eq!(team.numbers(), [1, 2, 3]);
}

#[test]
fn a_state_goes_on_without_the_earlier_entries_but_not_in_another_folder() {
    let team = Team::new();
    let stored = team.folder.state().unwrap().encode().unwrap();
    let known = FolderState::decode("stored".as_ref(), stored).unwrap();
    let other = Team::new();
    assert_eq!(other.folder.state().unwrap().entry, known.entry);
    for _ in 0..2 {
        let state = other.folder.state_after(known.clone()).unwrap();
        assert!(state.batches.keys().all(|batch| !known.batches.contains_key(batch)));
        other.label("other=yes");
    }

    team.label("late=yes");
    std::fs::remove_file(team.directory.path().join("log/000000000002.parquet")).unwrap();
    assert_eq!(team.folder.state_after(known).unwrap().described()[&1].labels["late"], "yes");
}

#[test]
fn an_index_stands_for_the_entries_up_to_it() {
    let team = Team::new();
    for turn in 4..=33 {
        team.label(&format!("turn={turn}"));
    }
    for entry in 1..=32 {
        let name = format!("log/{entry:012}.parquet");
        std::fs::remove_file(team.directory.path().join(name)).unwrap();
    }
    assert_eq!(team.numbers(), [1, 2]);
    assert_eq!(team.folder.state().unwrap().described()[&1].labels["turn"], "33");
}

#[test]
fn a_slow_reader_puts_no_old_label_or_removed_run_into_a_shared_cache() {
    for fetches in [false, true] {
        let (team, root) = (Team::new(), tempfile::tempdir().unwrap());
        let open =
            || Warehouse::open(team.folder.cached_under(Some(root.path())).unwrap()).unwrap();
        let slow = open();
        team.label("bad=yes");
        team.folder.prune(&runs("2"), None).unwrap();
        let quick = open();
        if fetches {
            let error = slow.fetch(|| Ok(vec![1, 2])).unwrap_err();
            assert!(error.to_string().contains("run 2"), "{error}");
        } else {
            slow.list_runs().unwrap();
        }
        let seen = quick.with_snapshot(crate::warehouse::runs::load_all).unwrap();
        assert_eq!(Vec::from_iter(seen.keys()), [&1]);
        assert_eq!(seen[&1].labels["bad"], "yes");
    }
}

#[test]
fn a_stalled_prune_spares_a_run_that_was_relabelled() {
    let team = Team::new();
    team.folder.add_labels(&runs("all"), &["series=daily".parse().unwrap()]).unwrap();
    let mut stalled = team.folder.writer().unwrap();
    team.label("series=release");
    let pruned = super::edit::prune(&mut stalled, &runs("series=daily"), None).unwrap();
    assert_eq!(pruned.unwrap().run_ids(), [2]);
    assert_eq!(team.numbers(), [1]);
}

#[test]
fn no_index_hides_the_columns_of_a_later_release() {
    let team = Team::new();
    let path = team.directory.path().join("log/000000000003.parquet");
    let later = ParquetColumn { name: "later", may_be_absent: true, ..RUN };
    let columns = [COLUMNS.as_slice(), &[later]].concat();
    let entry = ParquetFile::new(path.clone(), Guard::read(&path).unwrap()).unwrap();
    let bytes = file::encode(&columns, &entry.read_all(&columns).unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();

    team.label("still=writable");
    let error = team.folder.compact_with_grace(Duration::ZERO).unwrap_err();
    assert!(error.to_string().contains("columns that this program lacks"), "{error}");
    assert!(path.exists() && !team.directory.path().join("index").exists());
    assert_eq!(team.numbers(), [1, 2]);
}
