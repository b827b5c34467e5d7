//! The subcommands and flags of `llvm-profdata` that we lack, and what to use in their place.

use super::messages::Failure;

/// A command, some of its flags, and the hint for those.
const FLAGS: &[(&str, &[&str], &str)] = &[
    ("merge", &["gcc"], "write GCC's form with create_gcov, of the AutoFDO tools"),
    ("merge", &["compbinary"], "LLVM has dropped that form; use --extbinary --use-md5"),
    ("merge", &["gen-cs-nested-profile"], "use --convert-sample-profile-layout=nest"),
    (
        "merge",
        &[
            "supplement-instr-with-sample",
            "instr-prof-cold-threshold",
            "suppl-min-size-threshold",
            "zero-counter-threshold",
        ],
        "merge without it, and give the result to `llvm-profdata merge` for this step",
    ),
    (
        "merge",
        &["output-size-limit"],
        "make the file smaller with --compress-all-sections, --use-md5 or \
         --sample-trim-cold-context",
    ),
    (
        "merge",
        &["memprof-random-hotness", "memprof-random-hotness-seed"],
        "to choose which contexts are cold, give `memprof-db export` a query",
    ),
    (
        "merge",
        &["temporal-profile-max-trace-length", "temporal-profile-trace-reservoir-size"],
        "merge without it, and give the result to `llvm-profdata merge` to cut its traces",
    ),
    ("merge", &["debuginfod"], "name the program with --binary; $DEBUGINFOD_URLS needs no flag"),
    ("merge", &["dump-input-file-list"], "list the inputs with find or cat"),
    ("merge", &["max-debug-info-correlation-warnings"], "leave it out"),
    ("show", &["json", "show-format"], "ingest the file, and use `memprof-db sql --format json`"),
    (
        "show",
        &["debug-info", "max-debug-info-correlation-warnings"],
        "name a raw file of that program, and the program with --profiled-binary",
    ),
    (
        "overlap",
        &["fs-discriminator-pass"],
        "merge each side with `llvm-profdata` and this flag first",
    ),
    ("show", &["show-sec-info-only"], "use `llvm-profdata show` to see a file's sections"),
];

/// Every tool of LLVM has these.
const GENERAL_FLAGS: [&str; 5] =
    ["help-hidden", "help-list", "help-list-hidden", "print-options", "print-all-options"];

pub fn check_command(command: &str) -> Result<(), Failure> {
    if command != "order" {
        return Ok(());
    }
    Err(Failure::new(
        "memprof-db lacks llvm-profdata's `order`",
        "give the output of `memprof-db merge` to `llvm-profdata order`; it has the traces",
    ))
}

pub fn check_flag(command: &str, flag: &str) -> Result<(), Failure> {
    let hint = match FLAGS.iter().find(|(of, flags, _)| *of == command && flags.contains(&flag)) {
        Some((_, _, hint)) => hint,
        None if GENERAL_FLAGS.contains(&flag) => "--help lists the flags",
        None => return Ok(()),
    };
    Err(Failure::new(format!("`{command}` lacks llvm-profdata's --{flag}"), hint))
}
