//! Opens a folder of any layout, to read its state or to write to it.

use std::path::Path;

use super::log::FolderState;
use super::log_files::{self, LogWriter};
use super::{MARKER, check_is_no_cache, damaged, earlier, has_marker, is_cache, unwritable, views};
use crate::base::guard::Guard;
use crate::base::storage::Storage;
use crate::error::{Error, ErrorKind, Result};

const CURRENT_MARKER: &str = "{\"layout\": 3}\n";
const UPGRADING_MARKER: &str = "{\"layout\": 3, \"upgrading\": true}\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    /// Layout 1 or 2.
    Earlier,
    /// Earlier releases no longer change the folder, but it may still lack its log.
    Upgrading,
    Current,
}

/// A folder that [`Warehouse::copy_to_parquet`](crate::Warehouse::copy_to_parquet) wrote, on a disk
/// or in a bucket.
///
/// Its runs keep their numbers. Each method is safe beside readers and writers on any machine.
#[derive(Clone, Debug)]
pub struct ParquetFolder {
    pub(crate) storage: Storage,
}

impl ParquetFolder {
    /// As [`Self::open`], but also returns `None` for a URL that cannot be used.
    pub fn at(path: &Path) -> Option<Self> {
        Self::open(path).ok().flatten()
    }

    /// Returns `None` if `path` is neither a Parquet folder nor a bucket's URL. It sends no request.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let is_folder = Storage::is_url(path) || has_marker(path) && !is_cache(path);
        is_folder.then(|| Self::new(path)).transpose()
    }

    /// The folder need not exist yet.
    pub(crate) fn new(path: &Path) -> Result<Self> {
        if !Storage::is_url(path) {
            Guard::check(path).map_err(unwritable(path))?;
            check_is_no_cache(path)?;
        }
        Ok(Self { storage: Storage::at(path)? })
    }

    /// Reads the state as it is now.
    pub(crate) fn state(&self) -> Result<FolderState> {
        self.state_after(FolderState::default())
    }

    /// As [`Self::state`], but fetches only the entries that `known` lacks. If the folder's history
    /// does not go on from `known`, it is read anew.
    pub(crate) fn state_after(&self, known: FolderState) -> Result<FolderState> {
        if self.existing_layout()? != Layout::Current
            && let Some(state) = self.earlier_state()?
        {
            return Ok(state);
        }
        log_files::read(&self.storage, known)
    }

    /// Upgrades the folder if it has an earlier layout.
    pub(super) fn writer(&self) -> Result<LogWriter<'_>> {
        self.upgraded(self.existing_layout()?)
    }

    /// As [`Self::writer`], but leaves an earlier layout as it is if the change's `plan` fails.
    pub(super) fn writer_for<T>(
        &self,
        plan: impl FnOnce(&FolderState) -> Result<T>,
    ) -> Result<LogWriter<'_>> {
        let layout = self.existing_layout()?;
        if layout != Layout::Current {
            plan(&self.state()?)?;
        }
        self.upgraded(layout)
    }

    /// As [`Self::writer`], but makes the folder if there is none.
    pub(super) fn create(&self) -> Result<LogWriter<'_>> {
        if let Some(layout) = self.layout()? {
            return self.upgraded(layout);
        }
        views::check_is_ours(&self.storage)?;
        views::update(&self.storage)?;
        // The marker comes last, so that a folder with a marker and no log is known to be damaged.
        log_files::begin(&self.storage, FolderState::default())?;
        self.storage.create(MARKER, CURRENT_MARKER.into())?;
        LogWriter::new(&self.storage)
    }

    fn upgraded(&self, layout: Layout) -> Result<LogWriter<'_>> {
        let mark = |text: &str| self.storage.write_all(vec![(MARKER.to_owned(), text.into())]);
        if layout == Layout::Earlier {
            // A folder that cannot be read stays as it is.
            self.earlier_state()?;
            mark(UPGRADING_MARKER)?;
        }
        if layout != Layout::Current {
            if let Some(state) = self.earlier_state()? {
                log_files::begin(&self.storage, state)?;
            }
            mark(CURRENT_MARKER)?;
        }
        views::update(&self.storage)?;
        LogWriter::new(&self.storage)
    }

    /// `None` if the folder has a log.
    fn earlier_state(&self) -> Result<Option<FolderState>> {
        if log_files::exists(&self.storage)? {
            return Ok(None);
        }
        let state = earlier::read(&self.storage);
        // Once there is a log, the batches that were read may have been half written or half deleted.
        (!log_files::exists(&self.storage)?).then_some(state).transpose()
    }

    pub(super) fn existing_layout(&self) -> Result<Layout> {
        self.layout()?.ok_or_else(|| {
            Error::refused(
                ErrorKind::Warehouse,
                format!("there is no Parquet folder at {}", self.storage.place().display()),
                "check the name, or make one with `Warehouse::copy_to_parquet`",
            )
        })
    }

    /// `None` without a marker.
    fn layout(&self) -> Result<Option<Layout>> {
        let Some(text) = self.storage.read(MARKER)? else { return Ok(None) };
        let path = self.storage.place().join(MARKER);
        let marker: serde_json::Value = serde_json::from_slice(&text).unwrap_or_default();
        match marker["layout"].as_u64() {
            Some(1 | 2) => Ok(Some(Layout::Earlier)),
            Some(3) if marker["upgrading"] == true => Ok(Some(Layout::Upgrading)),
            Some(3) => Ok(Some(Layout::Current)),
            Some(0) | None => Err(damaged(&path, "it names no layout")),
            Some(found) => {
                let problem = format!(
                    "{} says layout {found}, but this program knows only layouts up to 3",
                    path.display()
                );
                let hint = "upgrade memprof-db; the folder was left as it is";
                Err(Error::refused(ErrorKind::Profile, problem, hint))
            }
        }
    }
}
