//! Finds commands and quotes words as a shell does.

use std::ffi::OsStr;
use std::path::PathBuf;

/// What the C library searches when there is no `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// The absolute path of the file that a shell would run for this word.
pub fn find_executable(word: impl AsRef<OsStr>) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_else(|| DEFAULT_PATH.into());
    let found = which::which_in(word, Some(folders), ".").ok()?;
    std::path::absolute(found).ok()
}

/// Quotes text, if it needs that to be one word of a command.
pub fn quote(text: &str) -> String {
    shell_escape::unix::escape(text.into()).into_owned()
}
