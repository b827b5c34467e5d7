//! Rewrites arguments from the spellings that LLVM's tools take to the one that clap does.

use std::ffi::OsString;

/// `-flag` becomes `--flag`, `--o` becomes `-o`, and a switch may be given as `=true` or `=false`.
pub fn normalize(command: &clap::Command, args: &[OsString]) -> Vec<OsString> {
    let mut normal = Vec::new();
    let is_sample = args.iter().any(|arg| arg == "-sample" || arg == "--sample");
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let text = arg.to_str().unwrap_or_default();
        let flag = text.strip_prefix("--").or_else(|| text.strip_prefix('-'));
        let (name, value) = flag.map_or(("", None), |flag| {
            flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)))
        });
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
            if text == "--" {
                normal.extend(args.by_ref().cloned());
            }
            continue;
        };
        let long = format!("--{}", known.get_long().unwrap_or(name));
        match (known.get_action().takes_values(), value) {
            (true, None) => normal.extend([long.into()].into_iter().chain(args.next().cloned())),
            (false, None | Some("true" | "True" | "TRUE" | "1")) => normal.push(long.into()),
            (false, Some("false" | "False" | "FALSE" | "0")) => {}
            (_, Some(value)) => normal.push(format!("{long}={value}").into()),
        }
    }
    normal
}
