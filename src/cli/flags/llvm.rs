//! Rewrites arguments from the spellings that LLVM's tools take to the one that clap does.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// `-flag` becomes `--flag`, `--o` becomes `-o`, and a switch may be given as `=true` or `=false`.
pub fn normalize(command: &clap::Command, args: &[OsString]) -> Vec<OsString> {
    let mut normal = Vec::new();
    let is_sample = args.iter().any(|arg| arg == "-sample" || arg == "--sample");
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let (name, value) = split_flag(arg).unwrap_or(("", None));
        // For sample profiles, LLVM has given this name to a format.
        let name =
            if is_sample && name == "binary" && value.is_none() { "raw-binary" } else { name };
        let is_named = |known: &&clap::Arg| {
            let mut longs =
                known.get_long().into_iter().chain(known.get_all_aliases().unwrap_or_default());
            longs.any(|long| long == name)
                || known.get_short().is_some_and(|short| name.chars().eq([short]))
        };
        let Some(known) = command.get_arguments().find(is_named) else {
            normal.push(arg.clone());
            if arg == "--" {
                normal.extend(args.by_ref().cloned());
            }
            continue;
        };
        let mut long = OsString::from(format!("--{}", known.get_long().unwrap_or(name)));
        match (known.get_action().takes_values(), value) {
            (true, None) => normal.extend([long].into_iter().chain(args.next().cloned())),
            (false, None | Some(b"true" | b"True" | b"TRUE" | b"1")) => normal.push(long),
            (false, Some(b"false" | b"False" | b"FALSE" | b"0")) => {}
            (_, Some(value)) => {
                long.push("=");
                long.push(OsStr::from_bytes(value));
                normal.push(long);
            }
        }
    }
    normal
}

/// A flag's name, and its value, which may be a file's name and so need not be UTF-8.
fn split_flag(arg: &OsStr) -> Option<(&str, Option<&[u8]>)> {
    let arg = arg.as_bytes();
    let flag = arg.strip_prefix(b"--").or_else(|| arg.strip_prefix(b"-"))?;
    let mut parts = flag.splitn(2, |byte| *byte == b'=');
    Some((str::from_utf8(parts.next()?).ok()?, parts.next()))
}
