//! Keeps a cached warehouse in step with its folder, and gives it the runs that it asks for.

mod place;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rusqlite::Connection;

use super::folder::ParquetFolder;
use super::log::FolderState;
use super::{FolderRun, counter_rows, heap_read, sample_read, unwritable};
use crate::base::guard::Guard;
use crate::error::{Error, Result};
use crate::model::kind::Kind;
use crate::model::runs::Run;
use crate::model::runs::shared::SharedState;
use crate::warehouse::batch::Batch;
use crate::warehouse::cache::{self, Origin, rows};
use crate::warehouse::{Warehouse, WarehouseFile};
use place::CachePlace;

impl ParquetFolder {
    /// The folder as a warehouse that can only be read. Each [`Warehouse::open`] of it sees the
    /// folder as it is then, and each question fetches the runs that it needs.
    ///
    /// They are kept in a cache under `$MEMPROF_CACHE`, or else `$XDG_CACHE_HOME/memprof-db`.
    pub fn cached(&self) -> Result<WarehouseFile> {
        self.cached_under(place::usual_root().as_deref())
    }

    /// As [`Self::cached`], with the cache in a directory below `root`. Without one, or if that
    /// cannot be used, the cache is temporary.
    pub fn cached_under(&self, root: Option<&Path>) -> Result<WarehouseFile> {
        let kept = root.and_then(|root| CachePlace::under(root, self.storage.place()).ok());
        if let Some(place) = kept
            && let Ok(first) = Cache::enter(self, place)?
        {
            return Ok(first.into_file());
        }
        let place = CachePlace::temporary().map_err(unwritable(&std::env::temp_dir()))?;
        Ok(Cache::enter(self, place)??.into_file())
    }
}

/// A cache that this process is using.
struct Cache {
    folder: ParquetFolder,
    place: CachePlace,
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.place.leave();
    }
}

impl Cache {
    /// The outer error is the folder's. The inner one says that this place cannot be used.
    fn enter(folder: &ParquetFolder, place: CachePlace) -> Result<Result<Snapshot>> {
        let path = place.path().to_owned();
        let unusable = unwritable(&path);
        let _lock = match place.lock_for_update() {
            Ok(lock) => lock,
            Err(error) => return Ok(Err(unusable(error))),
        };
        let state = read_state(folder, &place.state())?;
        let is_of_folder = || is_of_history(&place.warehouse(), &state).unwrap_or(false);
        let entered = place.enter(is_of_folder).map_err(unusable);
        Ok(entered.and_then(|()| {
            let cache = Arc::new(Self { folder: folder.clone(), place });
            cache.follow(state).inspect_err(|_| cache.place.discard())
        }))
    }

    fn update(self: &Arc<Self>) -> Result<Snapshot> {
        let _lock = self.place.lock_for_update().map_err(unwritable(self.place.path()))?;
        self.follow(read_state(&self.folder, &self.place.state())?)
    }

    /// Gives the warehouse the removals, labels and wrapper patterns of `state`.
    fn follow(self: &Arc<Self>, state: FolderState) -> Result<Snapshot> {
        let warehouse = rows::open(&self.place.warehouse())?;
        let db = warehouse.write()?;
        let mut stale = Vec::new();
        for (run_id, cached) in rows::cached_runs(&db)? {
            let labels = || state.shared.labels_of(&cached.name);
            let known = cached.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            if !is_current(run_id, &cached.name, &cached.source, &state) {
                stale.push(run_id);
            } else if !labels().eq(known) {
                rows::set_labels(&db, run_id, labels())?;
            }
        }
        if !stale.is_empty() {
            rows::remove(&db, &stale)?;
        }
        rows::set_wrappers(&db, &state.shared)?;
        rows::set_followed(&db, &state.digest)?;
        db.commit()?;
        Ok(Snapshot { cache: Arc::clone(self), state, is_listed: OnceLock::new() })
    }
}

/// Fetches only the entries after the state that the file `kept` has, and brings that up to date.
/// If the file is lost or damaged, they are fetched again.
fn read_state(folder: &ParquetFolder, kept: &Path) -> Result<FolderState> {
    let known = Guard::read(kept).ok().and_then(|bytes| FolderState::decode(kept, bytes).ok());
    let known = known.unwrap_or_default();
    let digest = known.digest.clone();
    let state = folder.state_after(known)?;
    if state.digest != digest {
        let _ = state.encode().and_then(|bytes| std::fs::write(kept, bytes));
    }
    Ok(state)
}

fn source(name: &str, state: &FolderState) -> rows::Source {
    let run = &state.runs[name];
    let bytes = state.batches.get(&run.batch).map_or(0, |batch| batch.bytes);
    let added_again = state.shared.removed.get(name).map_or(0, |change| change.at);
    let time = run.summary.integer("time").unwrap_or(0);
    rows::Source {
        batch: format!("{} {bytes}", run.batch),
        version: format!("{added_again} {time}"),
    }
}

fn is_current(run_id: i64, name: &str, known: &rows::Source, state: &FolderState) -> bool {
    state.runs.get(name).is_some_and(|run| run.number == run_id)
        && !state.shared.is_removed(name)
        && source(name, state).version == known.version
}

/// False if the folder has none of the cache's runs where they were, as when it was deleted and made
/// anew. Removing them would leave the names of their functions behind.
fn is_of_history(warehouse: &Path, state: &FolderState) -> Result<bool> {
    let runs = rows::open(warehouse)?.with_snapshot(rows::cached_runs)?;
    let is_in_place = |(run_id, cached): (&i64, &rows::CachedRun)| {
        is_current(*run_id, &cached.name, &cached.source, state)
            && source(&cached.name, state).batch == cached.source.batch
    };
    Ok(runs.is_empty() || runs.iter().any(is_in_place))
}

/// A cache, and the state that it was last brought up to.
struct Snapshot {
    cache: Arc<Cache>,
    state: FolderState,
    is_listed: OnceLock<()>,
}

impl Snapshot {
    /// The first opening of the file gets this state, and each later one a new one.
    fn into_file(self) -> WarehouseFile {
        let cache = Arc::clone(&self.cache);
        let path = cache.place.warehouse();
        let first = Mutex::new(Some(self));
        let update = move || {
            let first = first.lock().unwrap_or_else(PoisonError::into_inner).take();
            Ok::<Arc<dyn Origin>, Error>(Arc::new(first.map_or_else(|| cache.update(), Ok)?))
        };
        WarehouseFile::of_cache(&path, Arc::new(update))
    }

    /// In the order of their numbers, and without those that it lacks.
    fn folder_runs(&self, run_ids: &[i64]) -> Vec<FolderRun> {
        let wanted = BTreeSet::from_iter(run_ids);
        let present = self.state.present().into_iter();
        let names = present.filter(|(_, run)| wanted.contains(&run.number)).map(|(name, _)| name);
        self.cache.folder.runs(&self.state, names)
    }

    /// Changes the cache by the state that it follows. Another process may have brought it past
    /// ours, which would then put back old labels and removed runs. `later` keeps that newer state.
    fn write(
        &self,
        warehouse: &Warehouse,
        later: &mut Option<Self>,
        change: impl FnOnce(&Connection, &FolderState) -> Result<()>,
    ) -> Result<()> {
        loop {
            let state = &later.as_ref().unwrap_or(self).state;
            let db = warehouse.write()?;
            if rows::followed(&db)? == state.digest {
                change(&db, state)?;
                db.commit()?;
                return Ok(());
            }
            drop(db);
            *later = Some(self.cache.update()?);
        }
    }

    /// Passes over the runs that have been removed meanwhile, but fails if all have.
    fn store(&self, runs: &[FolderRun]) -> Result<()> {
        let warehouse = rows::open(&self.cache.place.warehouse())?;
        let (mut batch, mut later, mut gone) = (Batch::default(), None, Vec::new());
        for run in runs {
            // Other processes need not wait for the transfer.
            run.fetch()?;
            let source = source(&run.name, &self.state);
            self.write(&warehouse, &mut later, |db, state| {
                if !is_current(run.number, &run.name, &source, state) {
                    gone.push(run.number);
                } else if !cache::unfetched(db, &[run.number])?.is_empty() {
                    let described = state.describe(&run.name);
                    rows::begin_fetched(db, run.number, &described, run.summary.repeat(), &source)?;
                    store_rows(db, &mut batch, run)?;
                }
                Ok(())
            })?;
        }
        if gone.len() == runs.len() { Err(cache::not_fetched(gone)) } else { Ok(()) }
    }
}

fn list_runs(db: &Connection, state: &FolderState) -> Result<()> {
    let listed = BTreeSet::from_iter(cache::all_run_ids(db)?);
    for (name, run) in state.present() {
        if !listed.contains(&run.number) {
            let (described, source) = (state.describe(name), source(name, state));
            rows::list(db, run.number, &described, run.summary.repeat(), &source)?;
            run.summary.insert_totals(db, run.number)?;
        }
    }
    Ok(())
}

fn store_rows(db: &Connection, batch: &mut Batch, run: &FolderRun) -> Result<()> {
    match run.run.kind {
        Kind::Heap => batch.store_heap(db, run.number, heap_read::read(run)?),
        Kind::Sample => batch.store_samples(db, run.number, &sample_read::read(run)?),
        Kind::Counter => batch.store_counters(db, run.number, &counter_rows::read(run)?),
    }
    .map(drop)
}

impl Origin for Snapshot {
    fn runs(&self) -> BTreeMap<i64, Run> {
        self.state.described()
    }

    fn shared(&self) -> SharedState {
        self.state.shared.clone()
    }

    fn list(&self) -> Result<()> {
        if self.is_listed.get().is_some() {
            return Ok(());
        }
        let warehouse = rows::open(&self.cache.place.warehouse())?;
        self.write(&warehouse, &mut None, list_runs)?;
        self.is_listed.get_or_init(|| ());
        Ok(())
    }

    fn fetch(&self, run_ids: &[i64]) -> Result<()> {
        let runs = self.folder_runs(run_ids);
        if runs.len() == run_ids.len() {
            return self.store(&runs);
        }
        // Another process has listed runs that came after this state.
        let later = self.cache.update()?;
        let runs = later.folder_runs(run_ids);
        if runs.len() < run_ids.len() {
            return Err(cache::not_fetched(run_ids.to_vec()));
        }
        later.store(&runs)
    }

    fn discard(&self) {
        self.cache.place.discard();
    }
}
