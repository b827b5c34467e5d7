//! The sums of periods by function, module and thread, against `perf report`.

use std::collections::BTreeMap;
use std::path::Path;

use crate::support::Sandbox;
use crate::toolchain::workshop;

const RECORD: &str = "rm -f data; perf record -q -N --no-bpf-event -o data";

type Sums = BTreeMap<String, u64>;

fn built() -> Sandbox {
    let sandbox = workshop();
    sandbox.sh("clang-22 -O1 -g -fno-omit-frame-pointer -pthread named_threads.c -o app");
    sandbox
}

/// The periods of an event's own samples, by a column of `perf report`.
fn report(sandbox: &Sandbox, event: &str, column: &str) -> Sums {
    let text = sandbox.sh(&format!(
        "perf report -i data --stdio --no-group --no-children -g none -t '|' -F period,{column}"
    ));
    let mut tables = text.stdout.split("# Samples: ");
    let table = tables.find(|table| table.contains(&format!(" '{event}"))).unwrap();
    let mut sums = Sums::new();
    for (period, name) in table.lines().filter_map(|line| line.split_once('|')) {
        let Ok(period) = period.trim().parse::<u64>() else { continue };
        *sums.entry(name.trim().trim_start_matches("[.] ").to_owned()).or_default() += period;
    }
    assert!(!sums.is_empty(), "{}", text.stdout);
    sums
}

fn ingest(sandbox: &Sandbox, file: &str) {
    sandbox.sh(&format!("rm -f memprof.db*; $MEMPROF ingest {file}"));
}

/// The query has a name and an amount.
fn sums(sandbox: &Sandbox, query: &str) -> Sums {
    let rows: Vec<(String, u64)> = serde_json::from_value(sandbox.sql(query)).unwrap();
    rows.into_iter().filter(|(_, amount)| *amount > 0).collect()
}

fn tagged(sandbox: &Sandbox, measure: &str, key: &str) -> Sums {
    let rows = format!("measured_tags WHERE measure = '{measure}' AND key = '{key}'");
    sums(sandbox, &format!("SELECT value, sum(amount) FROM {rows} GROUP BY 1"))
}

/// `column` is `self` or `inclusive`.
fn functions(sandbox: &Sandbox, measure: &str, column: &str) -> Sums {
    let rows = format!("measured_functions WHERE measure = '{measure}'");
    sums(sandbox, &format!("SELECT function, {column} FROM {rows}"))
}

#[test]
#[ignore = "needs perf and LLVM"]
fn threads_and_functions_have_the_periods_of_perf_report() {
    let sandbox = built();
    let (cpu, faults) = (("cpu-clock", "cpu", "spin"), ("page-faults", "page-faults", "touch"));
    for (options, events) in [
        ("-e cpu-clock,page-faults -g", &[cpu, faults][..]),
        ("-e page-faults -c 7", &[faults]),
        ("-e task-clock -c 300000 -g", &[("task-clock", "cpu", "spin")]),
    ] {
        sandbox.sh(&format!(
            "{RECORD} {options} ./app
            perf script -i data --show-mmap-events --show-task-events >script"
        ));
        for file in ["data", "script"] {
            ingest(&sandbox, file);
            for (event, measure, function) in events {
                let mut threads = report(&sandbox, event, "comm");
                assert!(threads.contains_key("pool 12345"), "{threads:?}");
                assert_eq!(tagged(&sandbox, measure, "thread"), threads, "{options} {file}");

                let others = ["pool 12345", "io"].map(|name| threads.remove(name).unwrap());
                *threads.entry("app".to_owned()).or_default() += others.iter().sum::<u64>();
                assert_eq!(tagged(&sandbox, measure, "process"), threads, "{options} {file}");

                let expected = report(&sandbox, event, "sym")[*function];
                assert_eq!(functions(&sandbox, measure, "self")[*function], expected);
            }
        }
    }
}

#[test]
#[ignore = "needs perf and LLVM"]
fn counters_that_are_read_with_a_sample_weigh_their_growth() {
    let sandbox = built();
    sandbox.sh(&format!(
        "{RECORD} -e '{{cpu-clock,page-faults}}:S' awk 'BEGIN {{ while (i < 200000) a[i++] }}'"
    ));
    ingest(&sandbox, "data");
    for (event, measure) in [("cpu-clock", "cpu"), ("page-faults", "page-faults")] {
        assert_eq!(tagged(&sandbox, measure, "thread"), report(&sandbox, event, "comm"));
    }
}

#[test]
#[ignore = "needs perf and LLVM"]
fn generated_code_has_the_names_of_perf_report() {
    const NAME: &str = "long Loop.count(long)";
    let sandbox = built();
    sandbox.sh(&format!(
        "{RECORD} -e cpu-clock -g ./app generate; perf script -i data --show-mmap-events >script"
    ));
    let expected = report(&sandbox, "cpu-clock", "sym");
    let found = ["data", "script"].map(|file| {
        ingest(&sandbox, file);
        functions(&sandbox, "cpu", "self").remove(NAME)
    });
    sandbox.sh("rm $(readlink map)");
    assert_eq!(found, [Some(expected[NAME]); 2]);
}

/// `PUBLIC_PROFILES` names a folder whose `perf/` has recordings of `cycles` from other machines,
/// without stacks or binaries. So each module is one function.
#[test]
#[ignore = "needs perf, and a folder of profiles"]
fn outside_perf_files_agree_with_perf_report() {
    let folder = std::env::var_os("PUBLIC_PROFILES").expect("PUBLIC_PROFILES must name a folder");
    let (sandbox, mut files) = (Sandbox::new(), 0);
    for entry in std::fs::read_dir(Path::new(&folder).join("perf")).unwrap() {
        sandbox.write("data", std::fs::read(entry.unwrap().path()).unwrap());
        ingest(&sandbox, "data");
        let modules = report(&sandbox, "cycles", "dso").into_iter();
        let modules =
            modules.map(|(name, sum)| (format!("[{}]", name.trim_matches(['[', ']'])), sum));
        let modules = Sums::from_iter(modules);
        assert_eq!(functions(&sandbox, "cycles", "self"), modules);
        assert_eq!(functions(&sandbox, "cycles", "inclusive"), modules);
        assert_eq!(tagged(&sandbox, "cycles", "thread"), report(&sandbox, "cycles", "comm"));
        files += 1;
    }
    assert!(files > 0);
}
