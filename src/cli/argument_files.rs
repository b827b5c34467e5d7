//! Replaces each `@file` by the arguments in that file, as LLVM's tools do.

use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::messages::Failure;
use super::text_file;

/// Without a limit, a few files that each name the next twice would never end.
const MAX_FILES: usize = 100_000;
const MAX_DEPTH: usize = 100;

pub fn expand(args: Vec<OsString>) -> Result<Vec<OsString>, Failure> {
    let mut expansion = Expansion::default();
    for arg in args {
        expansion.add(arg)?;
    }
    Ok(expansion.args)
}

#[derive(Default)]
struct Expansion {
    args: Vec<OsString>,
    /// The device and inode of each file that is being expanded.
    open: Vec<(u64, u64)>,
    files_read: usize,
}

impl Expansion {
    fn add(&mut self, arg: OsString) -> Result<(), Failure> {
        // Without such a file, the argument may be an input whose own name begins with `@`.
        let Some((path, file)) = argument_file(&arg) else {
            self.args.push(arg);
            return Ok(());
        };
        let identity = (file.dev(), file.ino());
        if self.open.contains(&identity) {
            return Err(Failure::new(
                format!("the argument file {} includes itself", arg.display()),
                "remove that argument from the file, or from one that it names",
            ));
        }
        if self.files_read == MAX_FILES || self.open.len() == MAX_DEPTH {
            return Err(Failure::new(
                format!(
                    "{} is past the limit of {MAX_FILES} argument files, {MAX_DEPTH} deep",
                    arg.display()
                ),
                "list the inputs in one file",
            ));
        }
        self.files_read += 1;
        self.open.push(identity);
        for word in split(&text_file::read_bytes(&path)?) {
            self.add(word)?;
        }
        self.open.pop();
        Ok(())
    }
}

/// The file that an `@file` argument names, if it exists.
fn argument_file(arg: &OsStr) -> Option<(PathBuf, Metadata)> {
    let name = arg.as_bytes().strip_prefix(b"@")?;
    // Also within a file, a name counts from the working directory. `@-` is no standard input.
    let path = Path::new(".").join(OsStr::from_bytes(name));
    let metadata = path.metadata().ok()?;
    Some((path, metadata))
}

/// These are not a shell's rules: a backslash also works between single quotes, `#` starts no
/// comment, an empty word is dropped, and the end of the file closes a quote.
fn split(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word = Vec::new();
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.push(bytes.next().unwrap_or(byte)),
            (b'"' | b'\'', None) => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            (b' ' | b'\t' | b'\r' | b'\n', None) => words.push(std::mem::take(&mut word)),
            _ => word.push(byte),
        }
    }
    words.push(word);
    words.into_iter().filter(|word| !word.is_empty()).map(OsString::from_vec).collect()
}
