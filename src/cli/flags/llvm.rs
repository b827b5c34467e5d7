//! Rewrites arguments from the forms that LLVM's tools take to the one that clap takes.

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
