//! Reads the text files that users write, such as SQL scripts.

use std::fmt::Display;
use std::io::{self, Read};
use std::path::Path;

use super::messages::Failure;
use crate::base::guard::Guard;
use crate::format::text::decoder;

const SAVE_AS_UTF8: &str = "save it as UTF-8";

/// `-` is standard input. The text is UTF-8, or UTF-16 after a byte-order mark.
pub fn read(path: &Path) -> Result<String, Failure> {
    let text = String::from_utf8(read_bytes(path)?)
        .map_err(|_| failure(path, "it is not valid UTF-8", SAVE_AS_UTF8))?;
    // SQL ends a `--` comment only at a line feed, so every line must end in one.
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Like [`read`], for a text that holds the names of files, which need not be UTF-8.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let read = if path == Path::new("-") {
        decoder(io::stdin()).read_to_end(&mut bytes)
    } else {
        Guard::open(path).and_then(|file| decoder(file).read_to_end(&mut bytes))
    };
    match read {
        Ok(_) if bytes.contains(&0) => {
            Err(failure(path, "it holds NUL bytes, so it is not UTF-8 text", SAVE_AS_UTF8))
        }
        Ok(_) => Ok(bytes),
        // The guard refuses to open the warehouse with an error of this kind.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
            Err(failure(path, error, "name another file; the warehouse was left as it is"))
        }
        Err(error) => Err(failure(path, error, "check the path and its permissions")),
    }
}

fn failure(path: &Path, cause: impl Display, hint: &str) -> Failure {
    Failure::new(format!("cannot read {}: {cause}", path.display()), hint)
}

/// The numbered lines of a list, trimmed, and without blank ones and comments.
pub fn entries(text: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    let lines = text
        .split(|byte| *byte == b'\n')
        .flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|byte| *byte == b'\r'));
    (1..).zip(lines.map(trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with(b"#"))
}

/// Takes off every sort of space, such as the no-break ones that come with pasted text.
pub fn trim(text: &[u8]) -> &[u8] {
    str::from_utf8(text).map_or(text.trim_ascii(), |text| text.trim().as_bytes())
}
