//! Stores the runs of one ingest, and remembers between them what they share.

use rusqlite::Connection;

use super::dictionary::Dictionary;
use super::dictionary::cache::DictionaryCache;
use super::heap::prepared::PreparedRun;
use super::heap::store::HeapCache;
use super::{Added, counter, derived, heap, sample};
use crate::error::Result;
use crate::model::counter::profile::CounterProfile;
use crate::model::sample::run::SampleRun;

/// Past this many rows the dictionary's cache starts afresh, so that a batch of many builds does
/// not remember them all.
const MOST_CACHED_ROWS: usize = 1 << 19;

/// Each run is stored inside the caller's transaction. If that fails, the batch must be dropped.
#[derive(Debug, Default)]
pub struct Batch {
    /// SQLite's number that changes when another connection has written.
    data_version: i64,
    dictionary: DictionaryCache,
    heap: HeapCache,
}

impl Batch {
    pub fn store_heap(&mut self, db: &Connection, run_id: i64, run: PreparedRun) -> Result<Added> {
        self.store(db, run_id, |dictionary, cache| {
            heap::store::store(db, dictionary, cache, run_id, run)
        })
    }

    pub fn store_samples(
        &mut self,
        db: &Connection,
        run_id: i64,
        run: &SampleRun,
    ) -> Result<Added> {
        self.store(db, run_id, |dictionary, _| sample::store::store(db, dictionary, run_id, run))
    }

    pub fn store_counters(
        &mut self,
        db: &Connection,
        run_id: i64,
        run: &CounterProfile,
    ) -> Result<Added> {
        self.store(db, run_id, |dictionary, _| counter::store::store(db, dictionary, run_id, run))
    }

    fn store(
        &mut self,
        db: &Connection,
        run_id: i64,
        store_rows: impl FnOnce(&mut Dictionary<'_>, &mut HeapCache) -> Result<Added>,
    ) -> Result<Added> {
        // Another process may have pruned, renamed or added rows since the last run.
        let data_version =
            db.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?;
        if data_version != self.data_version {
            *self = Self { data_version, ..Self::default() };
        }
        if self.dictionary.size() > MOST_CACHED_ROWS {
            self.dictionary = DictionaryCache::default();
        }
        let mut dictionary = Dictionary::new(db, &mut self.dictionary);
        let added = store_rows(&mut dictionary, &mut self.heap)?;
        derived::refresh_other_runs(db, &dictionary.into_changed_functions(), run_id)?;
        Ok(added)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::heap::allocations::Allocations;
    use crate::model::heap::frame::tests::frame;
    use crate::model::heap::mib::{Field, FieldSet, Mib, tests::mib};
    use crate::model::heap::run::HeapRunBuilder;
    use crate::model::ids::ContextId;
    use crate::model::runs::selection::Selection;
    use crate::warehouse::{Warehouse, collect_rows};

    /// Stores a run with a stack for each of `mibs`. Each goes from `main` through a library to
    /// a function that was inlined into itself twice.
    fn store(warehouse: &Warehouse, batch: &mut Batch, mibs: &[Mib], is_library_own: bool) -> i64 {
        let mut builder = HeapRunBuilder::default();
        let library = builder.add_callsite(&[frame("library", 1, 1, false)], is_library_own);
        let main = builder.add_callsite(&[frame("main", 1, 1, false)], true);
        for (line, mib) in (0..).zip(mibs) {
            let chain =
                [frame("f", line, 1, true), frame("f", 1, 2, true), frame("f", 1, 3, false)];
            let stack = [builder.add_callsite(&chain, true), library, main];
            builder.entries.push(stack, &Allocations { mib: mib.clone(), ..Default::default() });
        }
        let run = PreparedRun::new(builder.finish());
        run.call_lists.get_or_init(Vec::new);
        let transaction = warehouse.write().unwrap();
        let sql = "INSERT INTO run (kind, format, source, digest, time, repeat, revision)
                   VALUES ('heap', '', '', hex(randomblob(8)), 0, 0, 0)";
        let run_id = transaction.prepare(sql).unwrap().insert([]).unwrap();
        batch.store_heap(&transaction, run_id, run).unwrap();
        transaction.commit().unwrap();
        run_id
    }

    fn column<T: rusqlite::types::FromSql>(warehouse: &Warehouse, sql: &str) -> Vec<T> {
        collect_rows(&warehouse.connection, sql, [], |row| row.get(0)).unwrap()
    }

    fn assert_sound(warehouse: &Warehouse) {
        assert_eq!(warehouse.verify().unwrap(), [""; 0]);
    }

    #[test]
    fn every_statistic_is_read_as_it_was_stored() {
        const EDGES: [u64; 8] =
            [0, 1, 7, u32::MAX as u64, 1 << 32, i64::MAX as u64, 1 << 63, u64::MAX];
        let mut random = fastrand::Rng::with_seed(3);
        let mut mibs = vec![Mib::default(); 300];
        for mib in &mut mibs {
            for field in Field::ALL {
                mib.put(field, EDGES.get(random.usize(..=EDGES.len())).copied());
            }
        }
        let warehouse = Warehouse::temporary().unwrap();
        let run_id = store(&warehouse, &mut Batch::default(), &mibs, true);

        let mut loaded = Vec::new();
        let keep = |_, mib: &mut Mib| loaded.push(mib.clone());
        heap::load::for_each_site(&warehouse.connection, run_id, FieldSet::ALL, keep).unwrap();
        loaded.sort();
        mibs.sort();
        assert_eq!(loaded, mibs);
        for field in Field::ALL {
            let clamp = |value: u64| i64::try_from(value).unwrap_or(i64::MAX);
            let mut expected = Vec::from_iter(mibs.iter().map(|mib| mib.get(field).map(clamp)));
            expected.sort();
            let sql = format!("SELECT {} FROM alloc_sites ORDER BY 1", field.column());
            assert_eq!(column::<Option<i64>>(&warehouse, &sql), expected, "{field:?}");
        }
        assert_sound(&warehouse);
    }

    #[test]
    fn sites_share_their_details_and_calls_follow_from_callsites() {
        let of_count = |count| {
            mib(&[
                (Field::AllocCount, count),
                (Field::NumSameAllocCpu, count - 1),
                (Field::MinSize, 8),
            ])
        };
        let warehouse = Warehouse::temporary().unwrap();
        let mut batch = Batch::default();
        store(&warehouse, &mut batch, &[of_count(1), of_count(5)], true);
        store(&warehouse, &mut batch, &[of_count(9)], true);
        assert_eq!(column::<i64>(&warehouse, "SELECT count(*) FROM site_detail"), [1]);
        // `main`, the library, and `f` once for each stack.
        let calls = "SELECT count(*) FROM callsites GROUP BY run_id ORDER BY run_id";
        assert_eq!(column::<i64>(&warehouse, calls), [2 + 2, 2 + 1]);
        assert_sound(&warehouse);
    }

    #[test]
    fn a_context_follows_what_each_run_counts_as_its_own() {
        let warehouse = Warehouse::temporary().unwrap();
        let mut batch = Batch::default();
        let is_own = [true, false, false, true];
        for is_library_own in is_own {
            store(&warehouse, &mut batch, &[Mib::default()], is_library_own);
        }
        let context = |is_library_own: bool| {
            let mut frames =
                vec![frame("f", 0, 1, true), frame("f", 1, 2, true), frame("f", 1, 3, false)];
            frames.extend(is_library_own.then(|| frame("library", 1, 1, false)));
            frames.push(frame("main", 1, 1, false));
            format!("{:016x}", ContextId::of_frames(&frames).0)
        };
        let sql = "SELECT context_id FROM alloc_sites ORDER BY run_id";
        assert_eq!(column::<String>(&warehouse, sql), is_own.map(context));
        assert_eq!(column::<i64>(&warehouse, "SELECT count(*) FROM call_stack"), [1]);
        assert_sound(&warehouse);
    }

    #[test]
    fn a_batch_notices_what_another_connection_changes() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("w.db");
        let warehouse = Warehouse::create(&path).unwrap();
        let mut batch = Batch::default();
        let mibs = [mib(&[(Field::MinSize, 8)]), mib(&[(Field::MinSize, 16)])];
        for _ in 0..3 {
            store(&warehouse, &mut batch, &mibs, true);
        }
        let mut other = Warehouse::open(&path).unwrap();
        let mut all = Selection::default();
        all.add("all".parse().unwrap());
        other.prune(&all).unwrap();
        assert_eq!(column::<i64>(&warehouse, "SELECT count(*) FROM site_detail"), [0]);
        store(&warehouse, &mut batch, &mibs, true);
        assert_eq!(
            column::<i64>(&warehouse, "SELECT min_size FROM alloc_sites ORDER BY 1"),
            [8, 16]
        );
        assert_sound(&warehouse);
    }
}
