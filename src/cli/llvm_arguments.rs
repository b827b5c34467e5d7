//! Rewrites the arguments of `merge` from the forms that LLVM's tools take to those that clap takes:
//! flags with one dash, and `@file` for the arguments in a file.

use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::messages::Failure;
use super::text_file;
use crate::base::guard::Guard;

/// Without a limit, a few files that each name the next twice would never end.
const MAX_FILES: usize = 100_000;
const MAX_DEPTH: usize = 100;

/// Rewrites the process's arguments if their command is `merge`. `cli` describes all commands.
pub fn rewrite(
    mut args: Vec<OsString>,
    cli: fn() -> clap::Command,
) -> Result<Vec<OsString>, Failure> {
    let position = command_position(&args);
    if args.get(position).is_none_or(|name| name != "merge") {
        return Ok(args);
    }
    let mut built = cli();
    built.build();
    let Some(merge) = built.find_subcommand("merge") else { return Ok(args) };
    let flags = args.split_off(position + 1);
    let line = |flags: &[OsString]| [args.clone(), normalize(merge, flags)].concat();
    // The warehouse must not be read as an argument file. To guard it we need its name, which a
    // first parse finds by ignoring all errors.
    let first_parse = cli().ignore_errors(true).try_get_matches_from(line(&flags)).ok();
    let db = first_parse.as_ref().and_then(|matches| matches.get_one::<PathBuf>("db"));
    let _guard = db.map(Guard::new);
    Ok(line(&expand_files(flags)?))
}

/// Where the command's name stands among the arguments. Only `--db` can come before it.
fn command_position(args: &[OsString]) -> usize {
    match args.get(1).map(|first| first.as_encoded_bytes()) {
        Some(b"--db") => 3,
        Some(first) if first.starts_with(b"--db=") => 2,
        _ => 1,
    }
}

/// `-flag` becomes `--flag`, `--o` becomes `-o`, and a switch may be given as `=true` or `=false`.
fn normalize(command: &clap::Command, args: &[OsString]) -> Vec<OsString> {
    let mut normal = Vec::new();
    let is_sample = args.iter().any(|arg| arg == "-sample" || arg == "--sample");
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let (name, value) = split_flag(arg).unwrap_or(("", None));
        // For sample profiles, LLVM has given this name to a format.
        let name =
            if is_sample && name == "binary" && value.is_none() { "raw-binary" } else { name };
        let Some(known) = command.get_arguments().find(|known| is_named(known, name)) else {
            normal.push(arg.clone());
            if arg == "--" {
                normal.extend(args.by_ref().cloned());
            }
            continue;
        };
        let mut long = OsString::from(format!("--{}", known.get_long().unwrap_or(name)));
        let is_switch = !known.get_action().takes_values();
        match value {
            Some(b"true" | b"True" | b"TRUE" | b"1") if is_switch => normal.push(long),
            Some(b"false" | b"False" | b"FALSE" | b"0") if is_switch => {}
            Some(value) => {
                long.push("=");
                long.push(OsStr::from_bytes(value));
                normal.push(long);
            }
            None => {
                normal.push(long);
                if !is_switch {
                    // The next argument is its value, even if it looks like a flag.
                    normal.extend(args.next().cloned());
                }
            }
        }
    }
    normal
}

fn is_named(flag: &clap::Arg, name: &str) -> bool {
    flag.get_long() == Some(name)
        || flag.get_all_aliases().unwrap_or_default().contains(&name)
        || flag.get_short().is_some_and(|short| name.chars().eq([short]))
}

/// A flag's name, and its value, which may be a file's name and so need not be UTF-8.
fn split_flag(arg: &OsStr) -> Option<(&str, Option<&[u8]>)> {
    let arg = arg.as_bytes();
    let flag = arg.strip_prefix(b"--").or_else(|| arg.strip_prefix(b"-"))?;
    let mut parts = flag.splitn(2, |byte| *byte == b'=');
    Some((str::from_utf8(parts.next()?).ok()?, parts.next()))
}

/// Replaces each `@file` by the arguments in that file.
fn expand_files(args: Vec<OsString>) -> Result<Vec<OsString>, Failure> {
    let mut expansion = FileExpansion::default();
    for arg in args {
        expansion.add(arg)?;
    }
    Ok(expansion.args)
}

#[derive(Default)]
struct FileExpansion {
    args: Vec<OsString>,
    /// The device and inode of each file that is being expanded.
    open: Vec<(u64, u64)>,
    files_read: usize,
}

impl FileExpansion {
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
        for word in split_words(&text_file::read_bytes(&path)?) {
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
fn split_words(text: &[u8]) -> Vec<OsString> {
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
