//! The temporary folder that a profiler writes into.

use std::fs::Permissions;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::failed;
use crate::error::Result;

/// The folder's path goes into a setting of the profiler, which would cut a longer one short.
const LONGEST_PARENT: usize = 200;
/// With less room than this, the disk may have been full until a profiler deleted files of its own.
const LEAST_ROOM: usize = 64 << 10;

/// Removed when it is dropped. Its path is absolute, since the command may change directory.
pub struct OutputFolder {
    folder: TempDir,
    recording_key: String,
}

/// A file whose name holds a process id.
pub struct ProcessFile {
    pub path: PathBuf,
    pub pid: u32,
}

impl OutputFolder {
    /// Makes it in `TMPDIR`, or in `/tmp` if a profiler would misread that path.
    pub fn new() -> Result<Self> {
        let wanted = std::path::absolute(std::env::temp_dir()).ok();
        let parent = wanted.filter(|path| is_plain(path)).unwrap_or_else(|| "/tmp".into());
        let made = tempfile::Builder::new()
            .prefix("memprof-db-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&parent);
        let recording_key = format!("{:016x}", RandomState::new().hash_one(()));
        made.map(|folder| Self { folder, recording_key }).map_err(|error| {
            failed(
                format!("cannot make a folder in {}: {error}", parent.display()),
                "name a writable folder in TMPDIR",
            )
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// What the profiles in it have in common, and no others do.
    pub fn recording_key(&self) -> &str {
        &self.recording_key
    }

    /// Most profilers say nothing of a failed write, so this tries one.
    pub fn is_disk_full(&self) -> bool {
        let trial = tempfile::tempfile_in(self.path());
        trial
            .and_then(|mut file| file.write_all(&[0; LEAST_ROOM]))
            .is_err_and(|error| is_out_of_room(&error))
    }

    pub fn keep(self) -> PathBuf {
        self.folder.keep()
    }

    /// The files in whose name `pid_of` finds a process id, the oldest first. Empty ones are
    /// left out.
    pub fn list(&self, pid_of: impl Fn(&str) -> Option<&str>) -> io::Result<Vec<ProcessFile>> {
        let mut files = Vec::new();
        for entry in std::fs::read_dir(self.path())? {
            let entry = entry?;
            let name = entry.file_name();
            let name = name.to_string_lossy();
            let Some(pid) = pid_of(&name).and_then(|id| id.parse().ok()) else { continue };
            let metadata = entry.metadata()?;
            if metadata.is_file() && metadata.len() > 0 {
                let order = (metadata.modified()?, pid);
                files.push((order, ProcessFile { path: entry.path(), pid }));
            }
        }
        files.sort_by_key(|(order, _)| *order);
        Ok(files.into_iter().map(|(_, file)| file).collect())
    }
}

pub fn is_out_of_room(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// Each profiler has characters that end or expand a setting, such as `:`, `,`, `%` and `$`.
fn is_plain(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/_-.+".contains(byte);
    bytes.len() <= LONGEST_PARENT && bytes.iter().all(is_plain)
}
