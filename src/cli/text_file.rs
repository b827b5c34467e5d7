//! Reads the text files that users write, such as SQL scripts.

use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memprof_db::Guard;

use super::messages::Failure;

/// `-` is standard input. The text is UTF-8, or UTF-16 after a byte-order mark.
pub fn read(path: &Path) -> Result<String, Failure> {
    let decode = |source: &mut dyn Read| {
        io::read_to_string(
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source),
        )
    };
    let text = match path == Path::new("-") {
        true => decode(&mut io::stdin()),
        false => Guard::open(path).and_then(|mut file| decode(&mut file)),
    };
    let failure = |cause: &dyn std::fmt::Display, hint| {
        Failure::new(format!("cannot read {}: {cause}", path.display()), hint)
    };
    match text {
        Ok(text) if text.contains('\0') => {
            Err(failure(&"it holds NUL bytes, so it is not UTF-8 text", "save it as UTF-8"))
        }
        // A lone carriage return would not end a comment.
        Ok(text) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(failure(&error, "save it as UTF-8"))
        }
        Err(error) => Err(failure(&error, "check the path and its permissions")),
    }
}

/// The numbered lines of a list, without blank ones and comments.
pub fn entries(text: &str) -> impl Iterator<Item = (u64, &str)> {
    (1..)
        .zip(text.lines().map(str::trim))
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}
