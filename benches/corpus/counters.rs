//! 400 raw counter profiles of cppcheck, beside `llvm-profdata merge`.

use std::path::Path;

use crate::cppcheck;
use crate::indexing::REPEATS;
use crate::measure::{Bench, Cost, compare, megabytes};

/// A hundred small sources, each with four sets of checks. The arguments are the binary and the
/// folder for its profiles.
const RECORD: &str = r#"
cd src; run=0
for source in $(find samples lib cli gui -type f \( -name '*.c' -o -name '*.cpp' -o -name '*.h' \) -size -7k | sort | head -100); do
  for checks in "" --enable=style "--enable=all --inconclusive" "--enable=warning --xml"; do
    run=$((run + 1))
    LLVM_PROFILE_FILE="$2/$run.profraw" "$1" -q --max-configs=1 --output-file=/dev/null --language=c++ $checks $source || true
  done
done
"#;
const RUNS: usize = 400;
const COMPILED: [&str; 3] = ["token", "mathlib", "path"];

pub fn run() {
    let bench = cppcheck::workplace();
    let raw_bytes = record(&bench, &cppcheck::build(&bench, "counters", "-fprofile-generate"));

    merge(&bench, "Merge of one raw counter profile", "runs/1.profraw");
    assert_same_content(&bench, "our.out");
    let theirs = merge(&bench, "Merge of 400", "runs/*.profraw");
    assert_same_content(&bench, "our.out");
    assert_same_objects(&bench);

    let ingest_and_export = |_| {
        bench.remove(&["memprof.db"]);
        bench.run("$OURS ingest runs --again").then(bench.run("$OURS export --indexed -o exported"))
    };
    let ours = Cost::median((0..REPEATS).map(ingest_and_export).collect());
    compare("Ingest and export of 400", ours, "llvm-profdata", theirs);
    let stored = bench.size("memprof.db");
    println!(
        "  the warehouse takes {}, which is {:.1}% of the files' {}",
        megabytes(stored),
        100.0 * stored / raw_bytes,
        megabytes(raw_bytes)
    );
    assert_same_content(&bench, "exported");
}

/// Links the profiles as `runs`, and returns their size. They are kept beside the build.
fn record(bench: &Bench, binary: &Path) -> f64 {
    let runs = binary.with_file_name("runs");
    if runs.read_dir().map_or(0, Iterator::count) != RUNS {
        std::fs::write(bench.path("record"), RECORD).unwrap();
        bench.run(&format!("bash record '{}' '{}'", binary.display(), runs.display()));
    }
    bench.link(&runs, "runs");
    (1..=RUNS).map(|run| bench.size(&format!("runs/{run}.profraw"))).sum()
}

/// Writes `our.out` and `llvm.out`, and returns what LLVM's took.
fn merge(bench: &Bench, work: &str, inputs: &str) -> Cost {
    let round = |_| {
        let ours = bench.run(&format!("$OURS merge {inputs} -o our.out"));
        (ours, bench.run(&format!("llvm-profdata-22 merge {inputs} -o llvm.out")))
    };
    let (ours, theirs) = (0..REPEATS).map(round).unzip();
    let theirs = Cost::median(theirs);
    compare(work, Cost::median(ours), "llvm-profdata", theirs);
    theirs
}

fn assert_same_content(bench: &Bench, ours: &str) {
    for command in ["merge --text", "show --detailed-summary"] {
        let [ours, theirs] = [ours, "llvm.out"].map(|file| {
            bench.run(&format!("llvm-profdata-22 {command} {file} -o printed"));
            bench.read("printed")
        });
        assert!(ours == theirs, "`llvm-profdata {command}` differs");
    }
}

fn assert_same_objects(bench: &Bench) {
    let includes = "-Ilib -Iexternals $(printf -- '-I%s ' externals/*/)";
    for name in COMPILED {
        let [ours, theirs] = ["our.out", "llvm.out"].map(|profile| {
            // From the folder of the build, since a static function's name begins with its path.
            let (profile, object) = (bench.path(profile), bench.path("object"));
            let compile = format!(
                "cd src; clang++-22 -O2 -DNDEBUG -w {includes} -fprofile-use='{}' -c lib/{name}.cpp -o '{}'",
                profile.display(),
                object.display()
            );
            std::fs::write(bench.path("compile"), compile).unwrap();
            bench.run("bash compile");
            bench.read("object")
        });
        assert!(ours == theirs, "clang builds another {name}.o");
    }
}
