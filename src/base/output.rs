//! Where an export goes. A file appears under its name whole, or not at all, and is on the disk by then.

use std::fs::Permissions;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

use super::guard::{self, Guard};
use super::streams::write_behind;
use super::{durable, shutdown};
use crate::error::{Cause, Error, Result};

const BUFFER_SIZE: usize = 256 * 1024;
const TEMPORARY_PREFIX: &str = ".memprof-db-";

/// The destination of an export.
#[non_exhaustive]
pub enum Output<'a> {
    /// A file, which is replaced only when the export has succeeded.
    File(&'a Path),
    /// Any writer, such as standard output.
    Stream(&'a mut dyn Write),
}

pub type Sink<'a> = BufWriter<&'a mut dyn Write>;

impl Output<'_> {
    /// Writes these bytes as an export is written: wholly or not at all, and never over a warehouse.
    pub fn write_bytes(self, bytes: &[u8]) -> Result<()> {
        self.write(|out| out.write_all(bytes))
    }

    /// Fails as [`Self::write`] would if this is a warehouse, so that no work is done in vain.
    pub(crate) fn check(&self) -> Result<()> {
        match self {
            Self::File(path) => Guard::check(path).map_err(|error| unwritable(path, error)),
            Self::Stream(_) => Ok(()),
        }
    }

    /// Writes `bytes`, and `beside` to the file at `path`. That one waits on the disk under its
    /// temporary name, so if either cannot be written, neither is replaced.
    pub(crate) fn write_with_file(self, bytes: &[u8], path: &Path, beside: &[u8]) -> Result<()> {
        let mut own = Ok(());
        let write_own = || {
            own = self.write_bytes(bytes);
            if own.is_ok() { Ok(()) } else { Err(io::Error::other("the output failed")) }
        };
        let other = replace(path, |out| out.write_all(beside), write_own);
        own.and(other.map_err(|error| unwritable(path, error)))
    }

    pub(crate) fn write(self, fill: impl FnOnce(&mut Sink<'_>) -> io::Result<()>) -> Result<()> {
        let buffered = |out: &mut dyn Write| {
            let mut sink: Sink<'_> = BufWriter::with_capacity(BUFFER_SIZE, out);
            fill(&mut sink)?;
            sink.flush()
        };
        match self {
            Self::Stream(out) => buffered(out).map_err(Error::output),
            Self::File(path) => {
                replace(path, buffered, || Ok(())).map_err(|error| unwritable(path, error))
            }
        }
    }
}

pub fn unwritable(path: &Path, error: io::Error) -> Error {
    Cause::Write { path: path.to_owned(), error }.into()
}

fn replace(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    before_rename: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let existing = path.metadata().ok();
    // Renaming over /dev/null or a pipe would replace the device.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        fill(&mut Guard::create(path)?)?;
        return before_rename();
    }
    let permissions = existing.map_or(by_umask(), |metadata| metadata.permissions());
    let name = |file: NamedTempFile, target: &Path| Ok(file.persist(target).map(drop)?);
    write_and_name(path, permissions, fill, before_rename, name)
}

/// Writes a file only if its name is free, even when others try at once. Returns whether it was.
pub fn create_new(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    let name = |file: NamedTempFile, target: &Path| Ok(file.persist_noclobber(target).map(drop)?);
    match write_and_name(path, by_umask(), |out| out.write_all(bytes), || Ok(()), name) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        written => written.map(|()| true),
    }
}

/// Whether this is an output that is being written, or whose writer was killed.
pub fn is_temporary(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(TEMPORARY_PREFIX))
}

fn by_umask() -> Permissions {
    Permissions::from_mode(0o666)
}

/// Fills a temporary file, and has `name` give it its place once it is on the disk.
fn write_and_name(
    path: &Path,
    permissions: Permissions,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    before_rename: impl FnOnce() -> io::Result<()>,
    name: impl FnOnce(NamedTempFile, &Path) -> io::Result<()>,
) -> io::Result<()> {
    Guard::check(path)?;
    // A link to the output stays a link.
    let target = guard::resolve(path);
    let folder = target.parent().unwrap_or(Path::new("."));
    // If the folder is missing, fail here: the next error would mention a temporary name.
    folder.metadata()?;
    let mut temporary = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .permissions(permissions)
        .tempfile_in(folder)?;
    let _removal = shutdown::RemoveOnExit::new(temporary.path());
    write_behind(temporary.as_file_mut(), fill)?;
    temporary.as_file().sync_all()?;
    before_rename()?;
    let _critical = shutdown::critical_section();
    name(temporary, &target)?;
    durable::sync_folder(folder)
}
