//! Rewrites the arguments of `merge`, `show` and `overlap` from the forms that LLVM's tools take to
//! those that clap takes: flags with one dash, and `@file` for the arguments in a file.

use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::messages::Failure;
use super::{llvm_refusals, text_file};
use crate::base::guard::Guard;

/// What `--help` says of these forms.
pub const HELP: &str = "Flags take one dash or two. @FILE stands for the arguments in FILE.";

/// Without a limit, a few files that each name the next twice would never end.
const MAX_FILES: usize = 100_000;
const MAX_DEPTH: usize = 100;

/// Rewrites the process's arguments if their command is one of LLVM's. `cli` describes all commands.
pub fn rewrite(
    mut args: Vec<OsString>,
    cli: fn() -> clap::Command,
) -> Result<Vec<OsString>, Failure> {
    let position = command_position(&args);
    let name = args.get(position).and_then(|name| name.to_str()).unwrap_or_default().to_owned();
    llvm_refusals::check_command(&name)?;
    if !["merge", "show", "overlap"].contains(&name.as_str()) {
        return Ok(args);
    }
    let mut built = cli();
    built.build();
    let Some(command) = built.find_subcommand(&name) else { return Ok(args) };
    let flags = args.split_off(position + 1);
    let line = |flags: &[OsString]| Ok([args.clone(), normalize(command, flags)?].concat());
    // The warehouse must not be read as an argument file. To guard it we need its name, which a
    // first parse finds by ignoring all errors.
    let first_parse = cli().ignore_errors(true).try_get_matches_from(line(&flags)?).ok();
    let db = first_parse.as_ref().and_then(|matches| matches.get_one::<PathBuf>("db"));
    let _guard = db.map(Guard::new);
    line(&expand_files(flags)?)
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
fn normalize(command: &clap::Command, args: &[OsString]) -> Result<Vec<OsString>, Failure> {
    let mut normal = Vec::new();
    let is_sample = args.iter().any(|arg| arg == "-sample" || arg == "--sample");
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let (name, value) = split_flag(arg).unwrap_or(("", None));
        // LLVM has given this name to a format.
        let name = match (command.get_name(), name, value) {
            ("merge", "binary", None) if is_sample => "raw-binary",
            ("merge", "binary", None) if !names_program(args.as_slice().first()) => "indexed",
            _ => name,
        };
        let Some(known) = command.get_arguments().find(|known| is_named(known, name)) else {
            llvm_refusals::check_flag(command.get_name(), name)?;
            // clap would take `-no-such-flag` for short flags, and not name it.
            normal.push(if is_long(command, name) {
                format!("--{name}").into()
            } else {
                arg.clone()
            });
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
    Ok(normal)
}

/// Whether an unknown name is that of a long flag, and not a short one with its value, as in `-j4`.
fn is_long(command: &clap::Command, name: &str) -> bool {
    let mut shorts = command.get_arguments().filter_map(clap::Arg::get_short);
    let is_words = name.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    name.len() > 1
        && is_words
        && (name.contains('-') || !shorts.any(|short| name.starts_with(short)))
}

/// Whether the argument after `--binary` is its value, and not a flag or an input. A path that
/// does not exist is, so that the error is about a program.
fn names_program(next: Option<&OsString>) -> bool {
    let Some(next) = next.filter(|next| !next.as_bytes().starts_with(b"-")) else { return false };
    let is_elf = |path: &Path| {
        let mut magic = [0; 4];
        let read = Guard::open(path).and_then(|mut file| file.read_exact(&mut magic));
        read.is_ok() && magic == *b"\x7fELF"
    };
    let mut entries = WalkDir::new(next).follow_links(true).into_iter().flatten();
    !Path::new(next).exists() || entries.any(|it| it.file_type().is_file() && is_elf(it.path()))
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
