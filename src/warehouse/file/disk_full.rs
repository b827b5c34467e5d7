//! Recognizes the errors by which SQLite says that a disk is full.

use rusqlite::ffi;

use crate::error::{Error, ErrorKind};

/// SQLite reports a used-up quota as a failed write, and has other codes for its `-shm` file.
const CODES: [i32; 4] = [
    ffi::SQLITE_FULL,
    ffi::SQLITE_IOERR_WRITE,
    ffi::SQLITE_IOERR_SHMOPEN,
    ffi::SQLITE_IOERR_SHMSIZE,
];

pub fn is_cause_of(error: &Error) -> bool {
    let source = std::error::Error::source(error).and_then(|source| source.downcast_ref());
    source
        .and_then(rusqlite::Error::sqlite_error)
        .is_some_and(|error| CODES.contains(&error.extended_code.get()))
}

/// For work that writes only temporary files. If a disk is full, it is then the one of `$TMPDIR`.
pub fn blame_tmpdir(error: Error) -> Error {
    if !is_cause_of(&error) {
        return error;
    }
    let place = std::env::var("TMPDIR").map(|folder| format!(" in {folder}")).unwrap_or_default();
    let problem = format!("the disk for temporary files{place} is full");
    let hint = "make room there, or name a folder on another disk in TMPDIR";
    Error::refused(ErrorKind::Io, problem, hint).caused_by(error)
}
