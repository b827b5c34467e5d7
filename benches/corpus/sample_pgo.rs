//! How much faster cppcheck gets from a timer's samples, beside instrumented PGO as the ceiling.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use crate::cppcheck::{self, OPTIONS, build, flags};
use crate::measure::Bench;

/// None of these is a training input.
const TIMED: [&str; 3] = ["checkstring", "mathlib", "checkbufferoverrun"];
const ROUNDS: usize = 11;

fn builds(bench: &Bench) -> Vec<(&'static str, PathBuf)> {
    let instrumented = build(bench, "instrumented", "-fprofile-generate");
    let raw = bench.path("%p.profraw");
    bench.run(&format!(
        "env LLVM_PROFILE_FILE='{}' bash train '{}'",
        raw.display(),
        instrumented.display()
    ));
    bench.run("llvm-profdata-22 merge *.profraw -o counters");

    let recorded = cppcheck::for_perf(bench);
    let profile = |name: &str, runs: usize, options: &str| {
        for _ in 0..runs {
            bench.run(&format!(
                "$OURS --db {name}.db record --with perf {options} bash train '{}'",
                recorded.display()
            ));
        }
        bench.run(&format!("$OURS --db {name}.db export --extbinary -o {name}"));
        flags(bench, &format!("use --profile {name}"))
    };
    let one = profile("one", 1, "");
    let many = profile("many", 3, "-F 20000");
    let counters = format!("-fprofile-use={}", bench.path("counters").display());
    vec![
        ("plain", build(bench, "plain", "")),
        ("instrumented PGO", build(bench, "ceiling", &counters)),
        ("1 run at 4 kHz", build(bench, "one", &one)),
        ("3 runs at 20 kHz", build(bench, "many", &many)),
    ]
}

fn seconds(bench: &Bench, binary: &Path, input: &str) -> f64 {
    let mut command = Command::new(binary);
    command.args(OPTIONS.split(' ')).arg(format!("lib/{input}.cpp")).current_dir(bench.path("src"));
    let start = Instant::now();
    assert!(command.status().unwrap().success());
    start.elapsed().as_secs_f64()
}

pub fn run() {
    let bench = cppcheck::workplace();
    let builds = builds(&bench);
    let mut times = vec![[0.0; ROUNDS]; builds.len()];
    // The builds take turns on each input, so that a busy moment hits them alike.
    for round in 0..ROUNDS {
        for input in TIMED {
            for ((_, binary), times) in builds.iter().zip(&mut times) {
                times[round] += seconds(&bench, binary, input);
            }
        }
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    let median = |build: usize| times[build][ROUNDS / 2];
    println!("\ncppcheck on inputs that it was not trained on: the median of {ROUNDS} rounds");
    for (index, (name, _)) in builds.iter().enumerate() {
        let gain = median(0) - median(index);
        println!(
            "  {name:<26} {:.3} s ({:.3} to {:.3}), {:4.1}% less time, {:3.0}% of the ceiling's gain",
            median(index),
            times[index][0],
            times[index][ROUNDS - 1],
            100.0 * gain / median(0),
            100.0 * gain / (median(0) - median(1)),
        );
    }
}
