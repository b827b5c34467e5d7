//! The directory of a folder's cache, which several processes may use at once.
//!
//! | File | Is |
//! |---|---|
//! | `data/warehouse.db` | the warehouse |
//! | `data/format` | the release that made it |
//! | `data/closed` | its size and time when it was last closed, to notice changes by other programs |
//! | `state.parquet` | the folder's state when it was last read, as an index |
//! | `users.lock` | held shared by every user. `data/` is deleted only by a sole user |
//! | `update.lock` | held while the state is read and applied, so that the cache never goes back |

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::base::guard::{Guard, beside};
use crate::base::shutdown::RemoveOnExit;
use crate::warehouse::cache::rows;

pub struct CachePlace {
    path: PathBuf,
    users: File,
    _temporary: Option<(TempDir, RemoveOnExit)>,
}

/// The directory that holds the user's caches.
pub fn usual_root() -> Option<PathBuf> {
    let setting = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let caches = setting("XDG_CACHE_HOME").filter(|path| path.is_absolute());
    let caches = caches.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    setting("MEMPROF_CACHE").or_else(|| Some(caches?.join("memprof-db")))
}

impl CachePlace {
    /// `folder` is a path or a URL.
    pub fn under(root: &Path, folder: &Path) -> io::Result<Self> {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let hash = blake3::hash(folder.as_os_str().as_encoded_bytes()).to_hex();
        let path = root.join(&hash[..32]);
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        Self::at(path, None)
    }

    /// One that is deleted when it is dropped.
    pub fn temporary() -> io::Result<Self> {
        let directory = tempfile::tempdir()?;
        let path = directory.path().to_owned();
        let removal = RemoveOnExit::new(&path);
        Self::at(path, Some((directory, removal)))
    }

    fn at(path: PathBuf, temporary: Option<(TempDir, RemoveOnExit)>) -> io::Result<Self> {
        // This also fails if it is another user's.
        fs::set_permissions(&path, Permissions::from_mode(0o700))?;
        let users = Guard::create(path.join("users.lock"))?;
        Ok(Self { path, users, _temporary: temporary })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn warehouse(&self) -> PathBuf {
        self.path.join("data/warehouse.db")
    }

    pub fn state(&self) -> PathBuf {
        self.path.join("state.parquet")
    }

    /// The lock is held until the file is dropped.
    pub fn lock_for_update(&self) -> io::Result<File> {
        let file = Guard::create(self.path.join("update.lock"))?;
        file.lock().map(|()| file)
    }

    /// Becomes a user of the warehouse, under the lock for updates. One that is unfit, or that
    /// `is_of_folder` rejects, is deleted first. That fails if others are using it.
    pub fn enter(&self, is_of_folder: impl FnOnce() -> bool) -> io::Result<()> {
        let (data, format) = (self.path.join("data"), rows::format());
        let is_alone = self.users.try_lock().is_ok();
        let is_fit = Guard::read(data.join("format")).is_ok_and(|found| found == format.as_bytes())
            && (!is_alone || self.is_untouched())
            && is_of_folder();
        if !is_fit {
            if !is_alone {
                return Err(io::ErrorKind::ResourceBusy.into());
            }
            self.discard();
            if data.exists() {
                fs::remove_dir_all(&data)?;
            }
            fs::create_dir(&data)?;
            fs::write(data.join("format"), format)?;
        }
        self.users.lock_shared()
    }

    /// Has the next sole user make the warehouse anew.
    pub fn discard(&self) {
        let _ = fs::remove_file(self.path.join("data/format"));
    }

    /// A user that was killed leaves the WAL behind, from which SQLite recovers.
    fn is_untouched(&self) -> bool {
        let closed = Guard::read(self.path.join("data/closed")).ok();
        beside(&self.warehouse(), "-wal").exists()
            || self.stamp().is_ok_and(|stamp| closed == Some(stamp.into_bytes()))
    }

    fn stamp(&self) -> io::Result<String> {
        let file = self.warehouse().metadata()?;
        Ok(format!("{} {:?}", file.len(), file.modified()?))
    }

    /// To be called by a user, after it has closed the warehouse.
    pub fn leave(&self) {
        // Without the stamp, the cache is only made anew.
        let _ = self.stamp().and_then(|stamp| fs::write(self.path.join("data/closed"), stamp));
    }
}
