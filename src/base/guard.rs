//! The one way to open a file, which refuses the files of a warehouse that is in use.
//!
//! SQLite keeps writers apart with POSIX locks. The kernel drops all of a process's locks on a file
//! when the process closes *any* descriptor of it, so merely looking into the warehouse, as a search
//! for binaries would, lets another process overwrite our runs.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::IsWarehouse;

/// What SQLite appends to the warehouse's name, for the warehouse and the files beside it.
const SUFFIXES: [&str; 4] = ["", "-wal", "-shm", "-journal"];
/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// A path once for each guard of it.
static GUARDED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn guarded() -> MutexGuard<'static, Vec<PathBuf>> {
    GUARDED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While it lives, no input or output of this crate can be a certain warehouse.
///
/// Every `Warehouse` has one. Open files with [`Guard::open`] and its like, which refuse them all.
#[derive(Debug)]
pub struct Guard(PathBuf);

impl Guard {
    /// Guards the warehouse at `path`, which need not exist yet.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let path = resolve(path.as_ref());
        guarded().push(path.clone());
        Self(path)
    }

    /// Fails if `path` is a file of a guarded warehouse, under whatever name or link.
    pub fn check(path: impl AsRef<Path>) -> io::Result<()> {
        let warehouses = guarded().clone();
        if warehouses.is_empty() {
            return Ok(());
        }
        let mut files = warehouses.iter().flat_map(|path| SUFFIXES.map(|end| beside(path, end)));
        let is_guarded = match identity(path.as_ref()) {
            Some(wanted) => files.any(|file| identity(&file) == Some(wanted)),
            None => {
                let wanted = resolve(path.as_ref());
                files.any(|file| file == wanted)
            }
        };
        if is_guarded {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, IsWarehouse));
        }
        Ok(())
    }

    /// Opens a file for reading, unless [`Guard::check`] refuses it.
    pub fn open(path: impl AsRef<Path>) -> io::Result<File> {
        Self::check(&path)?;
        File::open(path)
    }

    /// Syncs a warehouse's WAL file, which [`Guard::open`] would refuse. SQLite holds no lock on
    /// that file, so closing it drops none.
    pub fn sync_wal(path: &Path) -> io::Result<()> {
        File::open(path)?.sync_data()
    }

    pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        Self::check(&path)?;
        std::fs::read(path)
    }

    /// Opens a file that exists, to write into it.
    #[cfg(feature = "cli")]
    pub fn open_to_change(path: impl AsRef<Path>) -> io::Result<File> {
        Self::check(&path)?;
        File::options().write(true).open(path)
    }

    pub fn create(path: impl AsRef<Path>) -> io::Result<File> {
        Self::check(&path)?;
        File::create(path)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let mut paths = guarded();
        if let Some(index) = paths.iter().position(|path| *path == self.0) {
            paths.swap_remove(index);
        }
    }
}

/// The same for all links to a file, hard or symbolic.
fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// The file that SQLite keeps beside a warehouse under this suffix.
pub fn beside(warehouse: &Path, suffix: &str) -> PathBuf {
    let mut name = warehouse.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Where `path` leads. Unlike `canonicalize`, this also works for a file that is yet to be made.
pub fn resolve(path: &Path) -> PathBuf {
    let mut path = Path::new(".").join(path);
    for _ in 0..MOST_LINKS {
        let Ok(target) = path.read_link() else { break };
        path.set_file_name(target);
    }
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    match folder.zip(path.file_name()) {
        Some((folder, name)) => folder.join(name),
        None => path,
    }
}
