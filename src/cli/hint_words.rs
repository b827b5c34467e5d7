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
    ("`Check::allow_missing`", "--allow-missing"),
    ("`Check::as_one_program`", "--as-one-program"),
    ("`ExportFormat::ExtBinary`", "--extbinary"),
    ("`ExportFormat::Folded`", "--folded"),
    ("`ExportFormat::Indexed`", "--indexed"),
    ("`ExportFormat::Pprof`", "--pprof"),
    ("`ExportFormat::Text`", "--text"),
    ("`ExportOptions::for_llvm`", "--for-llvm"),
    ("`ExportOptions::memprof_version`", "--memprof-version"),
    ("`ExportOptions::with_instr`", "--with-instr"),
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
    ("`Warehouse::open`", "--db"),
];

pub fn with_flags(hint: &str) -> String {
    WORDS.iter().fold(hint.to_owned(), |hint, (library, command)| hint.replace(library, command))
}
