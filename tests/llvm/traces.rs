//! True traces, from a single-stepping tracer, against `llvm-profgen`.

use crate::support::Sandbox;
use crate::toolchain::workshop;

pub const LINES: &str = "-O2 -g -fdebug-info-for-profiling";
pub const PROBES: &str = "-O2 -g -fpseudo-probe-for-profiling";

/// Builds `app`, and records `branches` and `stacks`.
pub fn record(sources_and_flags: &str) -> Sandbox {
    let sandbox = workshop();
    sandbox.sh(&format!(
        "clang-22 -O1 tracer.c -o tracer; clang++-22 {sources_and_flags} -Wl,-z,now,--build-id -o app
        ./tracer branches 15 ./app >branches; ./tracer stacks 5 ./app >stacks"
    ));
    sandbox
}

/// The text that we make of a trace.
#[track_caller]
pub fn ours(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox
        .sh(&format!("rm -f memprof.db*; $MEMPROF ingest {arguments}; $MEMPROF export --text"))
        .stdout
}

#[track_caller]
pub fn assert_like_llvm(sandbox: &Sandbox, trace: &str, options: &str) -> String {
    let inference = if options.contains("--infer") { "" } else { "--infer-missing-frames=0" };
    sandbox.write("our.text", ours(sandbox, &format!("{trace} --binary app {options}")));
    sandbox.sh(&format!(
        "llvm-profgen-22 --binary=app --perfscript={trace} --output=llvm.text --format=text {options} {inference} \
            --csspgo-preinliner=0 --gen-cs-nested-profile=0 --csprof-merge-cold-context=0 2>/dev/null
        diff llvm.text our.text | cut -c-200 | sed 20q >&2 || {{ echo 'with {trace} {options}' >&2; false; }}"
    ));
    sandbox.text("our.text")
}

#[test]
#[ignore = "needs LLVM"]
fn all_four_modes_equal_llvm() {
    for source in ["calls.cpp", "busy.cpp"] {
        for (mode, layout) in [
            (LINES, "-pie"),
            (LINES, "-no-pie -fno-pic"),
            (PROBES, "-pie"),
            (PROBES, "-no-pie -fno-pic"),
        ] {
            let sandbox = record(&format!("{source} {mode} {layout}"));
            let nested = assert_like_llvm(&sandbox, "branches", "");
            assert_eq!(nested.contains("!CFGChecksum"), mode == PROBES);
            let contexts = assert_like_llvm(&sandbox, "stacks", "");
            assert!(contexts.contains(" @ ") && contexts.contains("!Attributes: 1"));
            assert_ne!(sandbox.value("SELECT sum(was_inlined) FROM sample_contexts"), 0);
        }
    }
}

#[test]
#[ignore = "needs LLVM"]
fn options_equal_llvm() {
    for mode in [LINES, PROBES] {
        let sandbox = record(&format!("busy.cpp {mode}"));
        let plain = assert_like_llvm(&sandbox, "stacks", "");
        let for_probes = ["--infer-missing-frames", "--use-dwarf-correlation"]
            .into_iter()
            .filter(|_| mode == PROBES);
        for option in for_probes.chain([
            "--ignore-stack-samples",
            "--compress-recursion=0",
            "--compress-recursion=1",
        ]) {
            assert_ne!(assert_like_llvm(&sandbox, "stacks", option), plain, "{option}");
        }
        // Cut contexts arise both inlined and not, and LLVM keeps whichever it meets first.
        ours(&sandbox, "stacks --binary app --csprof-max-context-depth=2");
        sandbox.sh(
            "llvm-profgen-22 --binary=app --perfscript=stacks --output=llvm.text --format=text --csprof-max-context-depth=2 \
                --infer-missing-frames=0 --csspgo-preinliner=0 --gen-cs-nested-profile=0 --csprof-merge-cold-context=0
            diff <(grep -v Attributes llvm.text) <($MEMPROF export --text | grep -v Attributes) >&2",
        );
    }
}

#[test]
#[ignore = "needs LLVM"]
fn other_builds_equal_llvm() {
    for flags in [
        format!("{LINES} -mllvm -enable-fs-discriminator"),
        format!("{PROBES} -mllvm -enable-fs-discriminator"),
        format!(
            "{LINES} -gdwarf-4 -O3 -fuse-ld=lld -Wl,-z,separate-code -ffunction-sections -Wl,--gc-sections"
        ),
        format!("{PROBES} -flto=thin -fuse-ld=lld -Wl,-z,separate-code"),
        format!("{LINES} -fbasic-block-sections=all"),
        format!("{LINES} -gsplit-dwarf"),
    ] {
        let sandbox = record(&format!("busy.cpp {flags}"));
        println!("{flags}");
        assert_like_llvm(&sandbox, "branches", "");
        assert_like_llvm(&sandbox, "stacks", "");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn coroutines_equal_llvm() {
    for flags in [
        format!("{LINES} -DINLINE_RAMP"),
        PROBES.to_owned(),
        format!("{PROBES} -O0"),
        // The debug info has no mangled names, or there is none.
        format!("{PROBES} -gmlt -flto=thin -fuse-ld=lld -Wl,-z,separate-code"),
        format!("{PROBES} -g0"),
    ] {
        let sandbox = record(&format!("-std=c++20 coroutines.cpp {flags}"));
        println!("{flags}");
        assert!(assert_like_llvm(&sandbox, "branches", "").contains("_Z7numbersi"));
        assert!(assert_like_llvm(&sandbox, "stacks", "").contains("_Z7numbersi"));
    }
}

/// `llvm-profgen` loses the address of a ramp that has no samples, and lays its probes over other
/// code. Given one branch into the ramp, it counts what we do.
#[test]
#[ignore = "needs LLVM"]
fn a_ramp_that_never_ran_counts_nothing() {
    let sandbox = record(&format!("-std=c++20 coroutines.cpp {PROBES} -DINLINE_RAMP -no-pie"));
    let plain = ours(&sandbox, "branches --binary app");
    // A branch from outside to the ramp's start has no range and no call probe, so it adds no count.
    sandbox.sh(r#"ramp=$(nm app | sed -n 's/^0*\(.*\) T _Z5inneri$/\1/p')
        test "$(grep -c "0x$ramp" branches)" = 0
        { cat branches; echo " $ramp 0x10/0x$ramp/P/-/-/0"; } >entered"#);
    assert_eq!(assert_like_llvm(&sandbox, "entered", ""), plain);
}

/// With `-gmlt` both are just `area` in the debug info, and `llvm-profgen` takes them for one.
#[test]
#[ignore = "needs LLVM"]
fn namesakes_stay_apart_as_call_targets() {
    let with_full_names = assert_like_llvm(&record(&format!("busy.cpp {PROBES}")), "branches", "");
    let has_both =
        |line: &&str| line.contains(" _ZN4Line4areaEi:") && line.contains(" _ZN6Square4areaEi:");
    let call = with_full_names.lines().find(has_both).unwrap();
    let profile = ours(&record(&format!("busy.cpp {PROBES} -gmlt")), "branches --binary app");
    assert_eq!(profile.lines().find(has_both), Some(call));
}

#[test]
#[ignore = "needs LLVM"]
fn damaged_stacks_and_lost_records_equal_llvm() {
    for mode in [LINES, PROBES] {
        let sandbox = record(&format!("calls.cpp {mode}"));
        let mut random = fastrand::Rng::with_seed(8);
        let mut damaged = String::new();
        for sample in sandbox.text("stacks").split_terminator("\n\n") {
            if random.u8(..10) == 0 && sample.starts_with('\t') {
                damaged += "3\n";
            }
            for (depth, line) in sample.lines().enumerate() {
                match (line.strip_prefix('\t'), random.u8(..12)) {
                    (Some(_), 0) if depth > 0 && !sample.starts_with("PERF") => continue,
                    (Some(frame), 1) => {
                        damaged +=
                            &format!("\t{:16x}", u64::from_str_radix(frame.trim(), 16).unwrap() + 1)
                    }
                    (None, 2) if line.starts_with(' ') => {
                        damaged.extend(
                            line.split_inclusive("/0 ")
                                .enumerate()
                                .filter(|(at, _)| *at != 3)
                                .map(|(_, record)| record),
                        );
                    }
                    _ => damaged += line,
                }
                damaged += "\n";
            }
        }
        sandbox.write("damaged", damaged);
        assert_like_llvm(&sandbox, "damaged", "");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn a_loop_counts_its_trips_and_clang_applies_them() {
    for mode in [LINES, PROBES] {
        let sandbox = record(&format!("calls.cpp {mode}"));
        ours(&sandbox, "branches --binary app");
        // `sink = i` is three lines into main. With probes, it is the third block.
        let line = if mode == LINES { 3 } else { 4 };
        let trips = format!(
            "SELECT max(samples) FROM sample_lines WHERE context = 'main' AND line_offset = {line}"
        );
        assert_eq!(sandbox.value(&trips), 150);

        for trace in ["branches", "stacks"] {
            ours(&sandbox, &format!("{trace} --binary app"));
            let compiled = sandbox.sh(&format!(
                "$MEMPROF export --extbinary -o app.prof
                clang++-22 {mode} -fprofile-sample-use=app.prof -Rpass-analysis=sample-profile -c calls.cpp"
            ));
            let compiled = compiled.says(&["samples from profile"]).without_warning();
            assert!(trace == "stacks" || compiled.stderr.contains("Applied 150 samples"));
        }
    }
}
