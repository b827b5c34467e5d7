//! Recordings of the real perf, against `perf report` and `perf script`.

use std::collections::BTreeMap;

use crate::support::Sandbox;
use crate::toolchain::workshop;

const RECORD: &str = "perf --buildid-dir $PWD/cache record -q --no-bpf-event -e cpu-clock";

fn built() -> Sandbox {
    let sandbox = workshop();
    sandbox
        .sh("clang++-22 -O2 $($MEMPROF flags record --with perf --for-llvm 22) spins.cpp -o app");
    sandbox
}

fn stacks_and_estimate(sandbox: &Sandbox, file: &str) -> String {
    let script = format!(
        "export PERF_BUILDID_DIR=$PWD/cache; rm -f memprof.db*; $MEMPROF ingest {file}
        # In `__cxa_finalize`, frame pointers lead into a loop of words that are no return addresses.
        $MEMPROF export --folded --measure samples | grep -v __cxa_finalize | sort; $MEMPROF export --text"
    );
    sandbox.sh(&script).stdout
}

/// The samples of each value of a column of `perf report`.
fn report(sandbox: &Sandbox, column: &str) -> BTreeMap<String, u64> {
    let text = sandbox.sh(&format!(
        "perf report -i data --stdio -q -n --no-children -g none -t '|' --sort {column}"
    ));
    let rows = text.stdout.lines().filter_map(|line| {
        let [_, samples, name] = Vec::from_iter(line.split('|').map(str::trim))[..] else {
            return None;
        };
        Some((name.trim_start_matches("[.] ").to_owned(), samples.parse().unwrap()))
    });
    rows.collect()
}

#[test]
#[ignore = "needs perf and LLVM"]
fn every_form_agrees_with_perf_report_and_with_its_script() {
    let sandbox = built();
    for (options, output) in [
        ("-g", "-o data"),
        ("", "-o data"),
        ("-g -z", "-o data"),
        ("-g --buildid-mmap", "-o data"),
        ("-g", "-o - >data"),
    ] {
        sandbox.sh(&format!("rm -f data; {RECORD} {options} {output} ./app"));
        let direct = stacks_and_estimate(&sandbox, "data");

        let files = report(&sandbox, "dso");
        assert_eq!(sandbox.value("SELECT samples FROM sample_runs"), files.values().sum::<u64>());
        let own = "SELECT sum(self_samples) FROM sample_costs JOIN functions USING (function) WHERE library IS NULL";
        assert_eq!(sandbox.value(own), files["app"], "{options} {output}");
        let slow = sandbox
            .value("SELECT self_samples FROM sample_costs WHERE function = 'Slow::apply(long)'");
        assert_eq!(slow, report(&sandbox, "sym")["Slow::apply"]);

        for columns in ["--show-mmap-events", "--show-mmap-events -F pid,ip,sym,dso"] {
            sandbox.sh(&format!("perf script -i data {columns} >script"));
            assert_eq!(
                stacks_and_estimate(&sandbox, "script"),
                direct,
                "{options} {output} {columns}"
            );
        }
    }
}

#[test]
#[ignore = "needs perf and LLVM"]
fn a_file_and_its_script_tell_how_they_were_recorded() {
    let sandbox = built();
    sandbox.sh(&format!(
        "ln -s app link; {RECORD}:u -k monotonic -g -o data ./link 1
        perf script -i data --header --show-mmap-events --show-task-events >script
        $MEMPROF ingest data script"
    ));
    let printed = sandbox.sh(r"sed -n 's,.*COMM exec: link:[0-9]*/,,p' script").stdout;
    let pid: u32 = printed.trim().parse().unwrap();
    assert_eq!(
        sandbox.sql("SELECT DISTINCT event, unwinder, program, command, pid FROM runs"),
        serde_json::json!([["cpu-clock:u", "fp", "link", "./link 1", pid]])
    );
    let header = sandbox.sh("TZ=UTC perf script -i data --header-only").stdout;
    let time = sandbox.value("SELECT DISTINCT strftime('%Y-%m-%d %H:%M:%S', time) FROM runs");
    assert!(header.contains(&format!("reference time: {}", time.as_str().unwrap())), "{time}");
}

#[test]
#[ignore = "needs perf and LLVM"]
fn a_rebuilt_program_is_found_in_the_cache_of_perf() {
    let sandbox = built();
    sandbox.sh(&format!("{RECORD} -g -o data ./app; perf script -i data >script"));
    let before = stacks_and_estimate(&sandbox, "data");
    sandbox.sh("clang++-22 -O1 -g -Wl,--build-id spins.cpp -o app");
    assert_eq!(stacks_and_estimate(&sandbox, "data"), before);
    sandbox.run("ingest data --binary app").fails(&["taken from build id"]);
    sandbox.run("ingest script --binary app").fails(&["not the build that was recorded"]);
}

#[test]
#[ignore = "needs perf and LLVM"]
fn one_command_gives_a_profile_that_clang_uses() {
    let sandbox = built();
    for call_graph in ["fp", "dwarf"] {
        let ran =
            sandbox.run(&format!("record --with perf --call-graph {call_graph} -- ./app")).ok();
        ran.says(&["is coarse", "Slow::apply "]);
        let stacks = sandbox.run("export --folded --runs latest").ok().stdout;
        assert!(stacks.contains(";main;work(Step**, int);Slow::apply(long) "), "{stacks}");
    }
    let remarks = sandbox.sh(
        "$MEMPROF export --extbinary -o app.prof
        clang++-22 -O2 $($MEMPROF flags use --profile app.prof --for-llvm 22) -c spins.cpp -Rpass-analysis=sample-profile
        clang++-22 -O2 $($MEMPROF flags use --profile app.prof --for-llvm 22) -S -emit-llvm spins.cpp
        grep -q 'if.true.direct_targ\\|icmp eq ptr.*@_ZN4Slow5applyEl' spins.ll",
    );
    remarks.says(&["spins.cpp:15:", "samples from profile"]);
    assert_eq!(
        sandbox.run_args(&["record", "--with", "perf", "sh", "-c", "./app; exit 7"], b"").status,
        Some(7)
    );
    assert_eq!(sandbox.value("SELECT program FROM runs WHERE run_id = 3"), "app");
}

#[test]
#[ignore = "needs perf and LLVM"]
fn a_library_is_exported_once_it_is_named() {
    let sandbox = workshop();
    sandbox.write("work.c", "void work(void) { for (volatile long i = 0; i < 200000000; i++) {} }");
    sandbox.write("main.c", "void work(void);\nint main(void) { work(); return 0; }");
    sandbox.sh("flags=$($MEMPROF flags record --with perf --for-llvm 22)
        clang-22 -O2 $flags -shared -fPIC work.c -o libwork.so
        clang-22 -O2 $flags main.c -L. -lwork -Wl,-rpath,$PWD -o app");
    sandbox.run("record --with perf -- ./app").ok().says(&["libwork.so, which", "give --binary"]);
    let named = sandbox.run("record --with perf --binary app --binary libwork.so -- ./app").ok();
    assert!(!named.stderr.contains("leave out"), "{}", named.stderr);
    let profile = sandbox.run("export --text --runs 2").ok().stdout;
    assert!(profile.lines().any(|line| line.starts_with("work:")), "{profile}");

    sandbox.run("record --with perf --binary gone -- touch ran").fails(&["gone"]);
    assert!(!sandbox.path("ran").exists());
    sandbox.run("record --with perf --call-graph dwarf -F 500 -- ./app").ok();
    sandbox.run("diff 1 3").ok().says(&["from the unwinder fp", "from dwarf"]);
}
