//! Makes files and their names survive a power failure.
//!
//! A file's content and its name in a folder reach the disk separately. So sync the file, then give
//! it its final name, and then sync the folder.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::guard::Guard;

/// Syncs the names in a folder. It does nothing where that is impossible: in a folder that we may
/// write but not read, or on a file system that does not sync folders.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, Unsupported};
    let impossible = [PermissionDenied, InvalidInput, Unsupported, ReadOnlyFilesystem];
    match Guard::open(folder).and_then(|folder| folder.sync_all()) {
        Err(error) if impossible.contains(&error.kind()) => Ok(()),
        synced => synced,
    }
}

/// Syncs the name of a new folder, and those of the folders above it, which may be new too.
pub fn sync_path_to(folder: &Path) -> io::Result<()> {
    folder.canonicalize()?.ancestors().skip(1).try_for_each(sync_folder)
}
