//! Traces as they come in practice, which give the profile of a clean one or say why not.

use regex_lite::{Captures, Regex};

use crate::support::Sandbox;
use crate::traces::{LINES, PROBES, ours, record};

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).unwrap()
}

fn replace(text: &str, pattern: &str, with: impl FnMut(&Captures<'_>) -> String) -> String {
    Regex::new(pattern).unwrap().replace_all(text, with).into_owned()
}

/// The start, end, file offset and path of each mapping.
fn mappings(trace: &str) -> Vec<(u64, u64, u64, String)> {
    let event = Regex::new(r"\[(\w+)\((\w+)\) @ (\w+) .*xp (.*)").unwrap();
    let mapping = |found: Captures<'_>| {
        (hex(&found[1]), hex(&found[1]) + hex(&found[2]), hex(&found[3]), found[4].to_owned())
    };
    event.captures_iter(trace).map(mapping).collect()
}

/// The events, and each sample.
fn split(trace: &str) -> (&str, Vec<&str>) {
    let (events, samples) = trace.split_at(trace.find('\t').unwrap());
    (events, samples.split_inclusive("\n\n").collect())
}

fn profile_of(sandbox: &Sandbox, trace: &str) -> String {
    sandbox.write("variant", trace);
    ours(sandbox, "variant --binary app")
}

#[test]
#[ignore = "needs LLVM"]
fn columns_symbols_and_offsets_change_nothing() {
    for layout in ["-pie", "-no-pie"] {
        let sandbox = record(&format!("busy.cpp {LINES} {layout}"));
        let (trace, clean) = (sandbox.text("stacks"), ours(&sandbox, "stacks --binary app"));
        let (maps, (events, samples)) = (mappings(&trace), split(&trace));
        let frames = |spell: fn(u64, u64, &str) -> String| {
            replace(&trace, r"\t *(\w+)", |found| {
                let address = hex(&found[1]);
                let (start, _, offset, path) =
                    maps.iter().find(|map| (map.0..map.1).contains(&address)).unwrap();
                spell(address, address - start + offset, path)
            })
        };
        let process = events.split([' ', '/']).nth(1).unwrap();
        let headed = |heading: &str| {
            events.replace("PERF_", &format!("{heading}PERF_"))
                + &samples.iter().map(|sample| format!("{heading}\n{sample}")).collect::<String>()
        };
        for (name, variant) in [
            (
                "symbols",
                frames(|address, _, path| format!("\t{address:16x} f(int, 4)+0x1c ({path})")),
            ),
            ("offsets", frames(|_, offset, _| format!("\t{offset:16x}"))),
            (
                "offsets in files",
                frames(|_, offset, path| format!("\t{offset:16x} [unknown] ({path})")),
            ),
            ("spaces", frames(|address, _, _| format!("  {address:x}"))),
            ("pids", headed(&format!("{process:>5} "))),
            (
                "headings",
                headed(&format!("  cc1 {process}/{process} [001] 17.000123:   2503 cycles:u: ")),
            ),
            (
                "files in records",
                replace(&trace, r"(0x\w+)/(0x\w+)/", |found| {
                    format!("{}(/a b)/{}(/a b)/", &found[1], &found[2])
                }),
            ),
            ("two spaces", trace.replace("\n 0x", "\n  0x")),
            (
                "as saved",
                format!(
                    "\u{feff}# comment\n{}",
                    trace.trim_end().replace("\n\n", "\n").replace('\n', "\r\n")
                ),
            ),
        ] {
            assert!(profile_of(&sandbox, &variant) == clean, "{name} with {layout}");
        }
        assert_eq!(ours(&sandbox, "- --binary app < <(zstd -c stacks)"), clean);

        let headed = replace(&sandbox.text("branches"), r"(?m)^ +\w+", |ip| {
            format!("app 7 1.000001: 9 cycles: {} main+0x4 (/app)", &ip[0])
        });
        assert_eq!(profile_of(&sandbox, &headed), ours(&sandbox, "branches --binary app"));
        sandbox.write(
            "broken",
            replace(&sandbox.text("branches"), r"(?m)^ +\w+", |ip| {
                format!("{} main\n  busy.cpp:7", &ip[0])
            }),
        );
        assert!(!sandbox.run("ingest broken --binary app").ok().stderr.contains("without branch"));
    }
}

#[test]
#[ignore = "needs LLVM"]
fn each_process_has_its_own_load_address() {
    let sandbox = record(&format!("calls.cpp {PROBES} -pie"));
    let trace = sandbox.text("stacks");
    let (events, samples) = split(&trace);
    let thrice = profile_of(&sandbox, &(events.to_owned() + &samples.concat().repeat(3)));

    let of = |process: u32, events: &str| {
        replace(events, r"MMAP2 \d+/\d+", |_| format!("MMAP2 {process}/{process}"))
    };
    let moved = |text: &str| {
        replace(text, r"[0-9a-f]{12}", |address| format!("{:x}", hex(&address[0]) - (1 << 30)))
    };
    // Process 4 is another program, mapped last, at the addresses of process 1 and its child.
    let mut script = of(1, events)
        + &of(2, &moved(events))
        + "    1 PERF_RECORD_FORK(3:3):(1:1)\n"
        + &of(4, &events.replace("/app", "/other"));
    for sample in samples {
        script +=
            &format!("    1 \n{sample}    2 \n{}    3 \n{sample}    4 \n{sample}", moved(sample));
    }
    assert_eq!(profile_of(&sandbox, &script), thrice);
}

#[test]
#[ignore = "needs LLVM"]
fn the_binary_is_found_under_any_name_and_linker() {
    let sandbox = record(&format!("calls.cpp {PROBES}"));
    let clean = ours(&sandbox, "stacks --binary app");
    sandbox.sh("ln -s app link; mkdir folder; cp app folder/renamed; cp tracer folder/
        objcopy --only-keep-debug app app.debug; objcopy --strip-debug app stripped");
    for binary in ["link", "folder/renamed", "folder", "stripped --binary app.debug"] {
        assert_eq!(ours(&sandbox, &format!("stacks --binary {binary}")), clean, "{binary}");
    }
    for linker in ["lld", "mold"] {
        for layout in ["-pie", "-no-pie"] {
            let sandbox = record(&format!("calls.cpp {LINES} -fuse-ld={linker} {layout}"));
            ours(&sandbox, "branches --binary app");
            assert_eq!(sandbox.value("SELECT max(samples) FROM sample_lines WHERE context = 'main' AND line_offset = 3"), 150);
        }
    }
}

#[test]
#[ignore = "needs LLVM"]
fn the_wrong_binary_is_refused() {
    let sandbox = record(&format!("calls.cpp {LINES}"));
    let id = crate::toolchain::build_id(&sandbox, "app");
    sandbox.sh(&format!(
        "mkdir new arm; clang++-22 {LINES} busy.cpp -o new/app; cp new/app other; strip app -o bare
        echo 'void _start() {{}}' | clang-22 -g --target=aarch64-linux-gnu -nostdlib -fuse-ld=lld -xc - -o arm/app
        grep -v MMAP stacks >unmapped; sed '/app$/s/fe:00 1 0/<{id}>/' stacks >identified"
    ));
    for (arguments, words) in [
        ("unmapped", "needs its binary"),
        ("stacks --binary new/app", "another build"),
        ("stacks --binary other", "none of the trace's samples falls into other"),
        ("stacks --binary arm/app", "Aarch64"),
        ("stacks --binary bare", "no debug info"),
        ("unmapped --binary app", "--show-mmap-events"),
        ("identified --binary new/app", &format!("taken from build id {id}")),
    ] {
        sandbox.run(&format!("ingest {arguments}")).fails(&[words]);
    }
    assert_eq!(sandbox.value("SELECT count(*) FROM runs"), 0);
    sandbox.sh("cp app renamed; $MEMPROF ingest identified --binary renamed").without_warning();
    assert_eq!(sandbox.value("SELECT build_id FROM runs"), id);
}

#[test]
#[ignore = "needs LLVM"]
fn what_is_dropped_is_counted() {
    let sandbox = record(&format!("calls.cpp {PROBES} -no-pie"));
    let trace = sandbox.text("branches");
    let ingest = |text: &str, binary: &str| {
        sandbox.write("variant", text);
        sandbox.run(&format!("ingest variant --again --binary {binary}")).ok()
    };
    let inside =
        trace.lines().filter(|line| line.contains("0x40") && line.starts_with(' ')).count();
    let outside = trace.lines().filter(|line| line.starts_with(' ')).count() - inside;
    ingest(&trace, "app")
        .says(&[&format!("Used {inside} samples, and dropped {outside}")])
        .without_warning();

    let last = trace.lines().find(|line| line.starts_with("           40")).unwrap();
    for cut in [30, 41, 44, 100] {
        ingest(&format!("{trace}{}", &last[..cut]), "app")
            .says(&[&format!("Used {inside} samples"), "1 cut short"]);
    }
    ingest(&format!("{trace}100000\n 10 0x20/0x10/P/-/-/0\n"), "app")
        .says(&["warning", "only 0.1% of the samples"]);

    let symbol = |name| hex(&sandbox.sh(&format!("nm app | grep ' {name}$'")).stdout[..16]);
    let ret = hex(&sandbox
        .sh("objdump -d app --disassemble=_Z4lasti | grep -w ret | cut -d: -f1")
        .stdout);
    let stray = format!("\t{:x}\n 0x{ret:x}/0x{:x}/P/-/-/0\n", symbol("main") - 1, symbol("main"));
    ingest(&(sandbox.text("stacks") + &stray), "app").says(&["no call before it: 1"]);

    sandbox.sh("mkdir poor; objcopy --dump-section .pseudo_probe_desc=descriptors app
        printf X | dd of=descriptors conv=notrunc; objcopy --update-section .pseudo_probe_desc=descriptors app poor/app");
    ingest(&trace, "poor/app").says(&["no descriptor", &format!("Used {inside} samples")]);
}

#[test]
#[ignore = "needs LLVM"]
fn one_trace_with_other_options_is_another_run() {
    let sandbox = record(&format!("calls.cpp {LINES}"));
    sandbox.sh("$MEMPROF ingest stacks stacks --binary app; $MEMPROF export --parquet -o folder
        export MEMPROF_DB=other.db
        $MEMPROF ingest stacks --binary app --ignore-stack-samples; $MEMPROF export --parquet -o folder");
    sandbox.run("ingest folder").ok().says(&["Ingested 1 run", "skipped 1 known"]);
    sandbox.run("verify").ok();
}
