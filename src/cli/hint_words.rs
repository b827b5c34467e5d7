//! Rewords the library's hints for the users of the command.
//!
//! A hint of the library names an option as a program sets it, such as `IngestOptions::binaries`.
//! Our users need the flag that sets it.

/// What the library says, and what the command says in its place. Earlier rows are applied first.
const WORDS: &[(&str, &str)] = &[
    ("a ranking by `Charge::File`", "`memprof-db top --by file`"),
    ("a ranking by `Measure::Live`", "`memprof-db top --measure live`"),
    ("an export with `ExportFormat::Yaml`", "`memprof-db export --yaml`"),
    ("clang's flags for DHAT", "`clang++ $(memprof-db flags record --with dhat)`"),
    ("clang's flags for sampling", "`clang++ $(memprof-db flags record --with perf)`"),
    (
        "pass a statement to `Session::sql`",
        "give one as an argument, with --file, or on standard input",
    ),
    ("the documentation of `ExportOptions`", "--help"),
    ("the port number 0", "--port 0"),
    ("under valgrind's DHAT", "--with dhat"),
    ("`Arguments::set`", "--param"),
    ("`Check::allow_failed`", "--allow-failed"),
    ("`Check::allow_missing`", "--allow-missing"),
    ("`Check::as_one_program`", "--as-one-program"),
    ("`Check::min_amount`", "--min-change"),
    ("`Diff::focus`", "--focus"),
    ("`ExportFormat::ExtBinary`", "--extbinary"),
    ("`ExportFormat::Folded`", "--folded"),
    ("`ExportFormat::Indexed`", "--indexed"),
    ("`ExportFormat::Pprof`", "--pprof"),
    ("`ExportFormat::Text`", "--text"),
    ("`ExportOptions::for_llvm`", "--for-llvm"),
    ("`ExportOptions::memprof_version`", "--memprof-version"),
    ("`ExportOptions::tags`", "--tag"),
    ("`ExportOptions::with_instr`", "--with-instr"),
    ("`FetchLimits::max_size`", "`ingest --max-size`"),
    ("`FetchLimits::timeout`", "`ingest --timeout`"),
    ("`Hints::suggest`", "`hints --suggest`"),
    ("`IngestOptions::again`", "--again"),
    ("`IngestOptions::binaries`", "--binary"),
    ("`IngestOptions::debug_dirs`", "--debug-dir"),
    ("`IngestOptions::input_format`", "--input-format"),
    ("`IngestOptions::labels`", "--label"),
    ("`IngestOptions::no_default_suppressions`", "--no-default-suppressions"),
    ("`IngestOptions::suppressions`", "--suppressions"),
    ("`Measure`", "--measure"),
    ("`Report::source_folders`", "--source-dir"),
    ("`SampleLayout::Nested`", "--convert-sample-profile-layout nest"),
    ("`SampleOptions::mix_coarse`", "--mix-coarse"),
    ("`SampleOptions::preinline`", "--preinline"),
    ("`SampleOptions::unite_attributes`", "--attributes union"),
    ("`Selection::add`", "--runs"),
    ("`Selection::add_weighted`", "--weighted-runs"),
    ("`Session::duckdb`", "`sql --engine duckdb`"),
    ("`TableFormat::Csv`", "`memprof-db sql --format csv`"),
    ("`TraceOptions::event`", "--event"),
    ("`TraceOptions::infer_missing_frames`", "--infer-missing-frames"),
    ("`Undrift::min_matched`", "--min-matched"),
    ("`Undrift::targets`", "--undrift-to"),
    ("`Warehouse::copy_to_parquet`", "`export --parquet`"),
    ("`Warehouse::copy_to_parquet_again`", "`export --parquet --again`"),
    ("`Warehouse::open`", "--db"),
];

pub fn with_flags(hint: &str) -> String {
    WORDS.iter().fold(hint.to_owned(), |hint, (library, command)| hint.replace(library, command))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use clap::CommandFactory;
    use regex_lite::Regex;

    use super::*;
    use crate::cli::Cli;

    /// The folders of `src/` that serve only the command.
    const OF_THE_COMMAND: [&str; 3] = ["cli", "record", "toolchain"];
    /// Words with which the library names other programs' flags that are spelled like ours.
    const OF_OTHER_PROGRAMS: [&str; 7] = [
        "llvm-profdata's `--extbinary --use-md5`",
        "llvm-profdata's `--memprof-full-schema`",
        "--memprof-ave-lifetime-cold-threshold={",
        "--memprof-lifetime-access-density-cold-threshold={",
        "`perf record --threads`",
        "record with --call-graph dwarf,65528",
        r#"["-o", "--output"]"#,
    ];

    /// The path and the code of each file of the library, without its comments and its tests.
    fn library() -> Vec<(String, String)> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let files = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
        let mut sources = Vec::new();
        for file in files.filter(|file| file.path().extension().is_some_and(|end| end == "rs")) {
            let path = file.path().strip_prefix(&root).unwrap();
            if OF_THE_COMMAND.iter().any(|folder| path.starts_with(folder)) {
                continue;
            }
            let text = std::fs::read_to_string(file.path()).unwrap();
            let lines = text.lines().map(str::trim).take_while(|line| *line != "mod tests {");
            let code = Vec::from_iter(lines.filter(|line| !line.starts_with("//"))).join("\n");
            sources.push((path.display().to_string(), code.replace("\\\n", "")));
        }
        sources
    }

    fn flags_of(command: &clap::Command) -> BTreeSet<String> {
        let own =
            command.get_arguments().filter_map(|flag| Some(format!("--{}", flag.get_long()?)));
        own.chain(command.get_subcommands().flat_map(flags_of)).collect()
    }

    fn our_flags() -> BTreeSet<String> {
        let mut command = Cli::command();
        command.build();
        flags_of(&command)
    }

    fn matches(pattern: &str, text: &str) -> Vec<String> {
        Regex::new(pattern).unwrap().find_iter(text).map(|found| found.as_str().into()).collect()
    }

    const FLAG: &str = "--[a-z][a-z0-9-]*";

    #[test]
    fn the_library_names_none_of_our_flags() {
        let flags = our_flags();
        let mut named = Vec::new();
        for (path, code) in library() {
            let code = OF_OTHER_PROGRAMS.iter().fold(code, |code, words| code.replace(words, ""));
            let ours = matches(FLAG, &code).into_iter().filter(|flag| flags.contains(flag));
            named.extend(ours.map(|flag| format!("{path}: {flag}")));
        }
        assert_eq!(named, [""; 0]);
    }

    #[test]
    fn every_option_that_the_library_names_is_reworded() {
        for (path, code) in library() {
            assert_eq!(matches(r"`[A-Z]\w+::\w+`", &with_flags(&code)), [""; 0], "{path}");
        }
    }

    #[test]
    fn every_row_is_needed_and_names_things_that_exist() {
        let flags = our_flags();
        let code = String::from_iter(library().into_iter().map(|(_, code)| code + "\n"));
        for (library, command) in WORDS {
            assert!(code.contains(library), "no hint says {library}");
            assert!(matches(FLAG, command).iter().all(|flag| flags.contains(flag)), "{command}");
            for member in matches(r"::\w+", library) {
                let name = &member[2..];
                let forms =
                    [format!("pub {name}:"), format!("pub fn {name}("), format!("\n{name},")];
                assert!(forms.iter().any(|form| code.contains(form)), "{library} does not exist");
            }
        }
    }
}
