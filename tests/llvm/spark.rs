//! The fleet merge, on real Spark.

use std::os::unix::fs::FileExt;

use serde_json::json;

use crate::support::raw::Raw;
use crate::support::{Sandbox, counted, heap_yaml, history, measured, project_file};

const LARGEST: u64 = u64::MAX;
/// Negative where it is taken for signed.
const HIGH: u64 = 1 << 63;

/// A field, its values in three runs from the oldest on, and what they fold to.
const FOLDS: [(&str, [u64; 3], u64); 25] = [
    ("AllocCount", [1, 20, 300], 321),
    ("TotalAccessCount", [HIGH, HIGH - 1, 7], LARGEST),
    ("MinAccessCount", [HIGH, 3, 9], 3),
    ("MaxAccessCount", [4, HIGH + 1, 10], HIGH + 1),
    ("TotalSize", [HIGH - 1, 2, 40], HIGH + 41),
    ("MinSize", [16, 8, 24], 8),
    ("MaxSize", [32, 64, 48], 64),
    ("AllocTimestamp", [90, 10, 50], 50),
    ("DeallocTimestamp", [11, 99, 55], 55),
    ("TotalLifetime", [2, 30, 400], 432),
    ("MinLifetime", [6, 5, 7], 5),
    ("MaxLifetime", [70, 80, 60], 80),
    ("AllocCpuId", [1, 3, 3], 3),
    ("DeallocCpuId", [6, 2, 4], 4),
    ("NumMigratedCpu", [1, 2, 4], 7),
    // The second run is born at 10 and the third at 50, before the ones before them die at 11 and 99.
    ("NumLifetimeOverlaps", [2, 4, 8], 14 + 2),
    ("NumSameAllocCpu", [3, 6, 12], 21 + 1),
    ("NumSameDeallocCpu", [4, 8, 16], 28),
    ("DataTypeId", [20, 30, 10], 20),
    ("TotalAccessDensity", [5, 10, 20], 35),
    ("MinAccessDensity", [13, 12, 14], 12),
    ("MaxAccessDensity", [21, 23, 22], 23),
    ("TotalLifetimeAccessDensity", [6, 12, 24], 42),
    ("MinLifetimeAccessDensity", [18, 17, 19], 17),
    ("MaxLifetimeAccessDensity", [26, 27, 25], 27),
];

/// The columns that only other profilers fill. The middle run has no peak, so that is a mean of two.
const FOOTPRINT: [(&str, [&str; 3], u64); 4] = [
    ("peak_bytes", ["1000", "NULL", "3001"], 2000),
    ("live_bytes", ["100", "200", "600"], 300),
    ("live_count", ["1", "2", "9"], 4),
    ("temporary_count", ["1", "20", "300"], 321),
];

/// Jobs this short end before Java's optimizing compiler pays for itself.
const QUICK_JAVA: &str = "JAVA_TOOL_OPTIONS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'";

fn job(master: &str, arguments: &str) -> String {
    format!(
        "{QUICK_JAVA} PYTHONDONTWRITEBYTECODE=1 SPARK_LOCAL_IP=127.0.0.1 SPARK_SCALA_VERSION=2.13 SPARK_WORKER_DIR=$PWD/workers \
         spark-submit --master '{master}' --conf spark.sql.shuffle.partitions=2 --conf spark.ui.enabled=false \
         --conf spark.log.level=OFF '{}' {arguments} >&2",
        project_file("queries/spark/fleet_merge.py").display()
    )
}

/// No one profiler fills every column, and each profiler's runs cost the job a further minute.
/// So these values are put into the one run that the warehouse has, as a dump of `process`.
fn add_footprint(sandbox: &Sandbox, db: &str, age: usize, process: &str, dump_order: u32) {
    let values = FOOTPRINT.map(|(column, values, _)| format!("{column} = {}", values[age]));
    let sql = format!(
        "UPDATE site_detail SET {} WHERE min_size IS NOT NULL;
         UPDATE heap_total SET (peak, live) = (SELECT sum(peak_bytes), sum(live_bytes) FROM alloc_sites);
         UPDATE run SET process = '{process}', dump_order = {dump_order};",
        values.join(", ")
    );
    rusqlite::Connection::open(sandbox.path(db)).unwrap().execute_batch(&sql).unwrap();
}

fn first_file(sandbox: &Sandbox, pattern: &str) -> String {
    sandbox.sh(&format!("ls {pattern} | sed -n 1p")).stdout.trim().to_owned()
}

fn flip(sandbox: &Sandbox, pattern: &str) {
    let file = first_file(sandbox, pattern);
    let mut bytes = sandbox.read(&file);
    bytes[30] ^= 1;
    sandbox.write(&file, bytes);
}

/// Makes a sound file larger than the job's memory, or any array of Java, by a hole after its pages.
fn inflate(sandbox: &Sandbox, pattern: &str) {
    const TAG: &[u8] = b"memprof-db crc32 ";
    const MEBIBYTE: usize = 1 << 20;
    const HOLE_MEBIBYTES: usize = 2100;
    let name = first_file(sandbox, pattern);
    let bytes = sandbox.read(&name);
    let (pages, rest) = bytes.split_at(memchr::memmem::rfind(&bytes, TAG).unwrap());
    let footer = &rest[TAG.len() + 8..];

    let [mut crc, mut of_zeros] = [crc32fast::Hasher::new(), crc32fast::Hasher::new()];
    of_zeros.update(&vec![0; MEBIBYTE]);
    crc.update(pages);
    (0..HOLE_MEBIBYTES).for_each(|_| crc.combine(&of_zeros));
    crc.update(footer);
    let end = [TAG, format!("{:08x}", crc.finalize()).as_bytes(), footer].concat();

    sandbox.write(&name, pages);
    let file = std::fs::File::options().write(true).open(sandbox.path(&name)).unwrap();
    file.write_all_at(&end, (pages.len() + HOLE_MEBIBYTES * MEBIBYTE) as u64).unwrap();
}

#[test]
#[ignore = "needs Spark"]
fn the_fleet_exports_what_one_machine_does() {
    let sandbox = history::full();
    let mut raw = Raw::parse(&sandbox.read("monday")).only(48 * 64);
    raw.contexts[0].histogram = vec![2, 0, 4, 0, 0, 1];
    sandbox.write("retouched", raw.encode());
    sandbox.run("ingest retouched --histograms --binary library --time 2026-01-08").ok();
    // A release's folder has the first ten runs, in files without the columns that came later.
    sandbox.unpack_release(1, "folder");
    sandbox.sh("mv folder fleet");
    measured::write_files(&sandbox);
    sandbox.run("ingest cpu --time 2026-01-08").ok();
    sandbox.run("ingest monday tuesday --again --binary library --time 2026-01-08").ok();
    sandbox.run("export --parquet -o fleet").ok().says(&[" 4 of them new"]);
    // The job meets both kinds of batch. Only the log tells that the last two runs stay out.
    sandbox.sh("export MEMPROF_DB=fleet
        $MEMPROF label add region=eu --runs all
        $MEMPROF label remove region --runs 13
        $MEMPROF prune --runs 14");
    inflate(&sandbox, "fleet/batches/*/source_lines.parquet");
    sandbox
        .sh(&job(
            "local-cluster[2,1,1024]",
            "\"file://$PWD/fleet\" \"$PWD/sums\" --label region=eu --since 2026-01-02 --until 2026-01-09",
        ))
        .says(&["4 sample runs stay out"]);
    sandbox.sh("$MEMPROF ingest sums --db sums.db
        $MEMPROF export --indexed --for-llvm 22 --memprof-full-schema --runs 2..6 --runs 11 -o expected
        $MEMPROF export --indexed --for-llvm 22 --memprof-full-schema --db sums.db -o found
        cmp expected found");
    let top = sandbox.rows("top --by inclusive --db sums.db");
    assert_ne!(top, json!([]));
    assert_eq!(top, sandbox.rows("top --by inclusive --runs 2..6 --runs 11"));
    sandbox.write("counts.sql", "SELECT access_count FROM access_histograms ORDER BY byte_offset");
    assert_eq!(
        sandbox.rows("sql --file counts.sql --db sums.db"),
        json!([[5 + 2], [0], [4], [1], [0], [9 + 1]])
    );
}

#[test]
#[ignore = "needs Spark and DuckDB"]
fn each_field_folds_by_its_rule() {
    let sandbox = Sandbox::new();
    let fleet = "run=7/kind=sample/[fleet]";
    let others: [&[(&str, &str)]; 3] = [
        &[("_ZN1AC1Ev", "TotalSize: 10"), ("unsized", "AllocCount: 1")],
        &[("_ZN1AC2Ev", "TotalSize: 200")],
        &[("top>unsized>sized", "TotalSize: 3000")],
    ];
    // Each run comes from a warehouse of its own, and not in the order of their times.
    for age in [2, 0, 1] {
        let fields = FOLDS.map(|(field, values, _)| format!("{field}: {}", values[age])).join(", ");
        sandbox.write("in", heap_yaml(&[&[("folded", &fields[..])], others[age]].concat()));
        sandbox.run(&format!("ingest in --db {age}.db --time 2026-01-1{age}")).ok();
        add_footprint(&sandbox, &format!("{age}.db"), age, &format!("{age:016x}"), 2);
        sandbox.run(&format!("export --parquet -o {fleet} --db {age}.db")).ok();
    }
    // An earlier dump of the first process, though it is ingested last.
    sandbox.write("in", heap_yaml(&[("folded", "AllocCount: 7, TotalSize: 7, MinSize: 1")]));
    sandbox.run("ingest in --db early.db --time 2026-01-20").ok();
    add_footprint(&sandbox, "early.db", 2, "0000000000000000", 1);
    sandbox.run(&format!("export --parquet -o {fleet} --db early.db")).ok();
    sandbox.sh(&job("local[2]", &format!("'{fleet}' run=8/sums"))).says(&["cumulative"]);

    let duckdb = |sql: &str| {
        sandbox.write("query.sql", sql);
        sandbox.sh("cd run=8/sums; duckdb -csv -noheader -nullvalue - -c '.read views.sql' -c '.read ../../query.sql'").stdout
    };
    // The views clamp what is past 2^63, and an export narrows it, so this reads the table itself.
    let folded = duckdb(
        "SELECT * EXCLUDE (stack_id, context_id, leaf_guid, owner_guid, allocator, callsites, run,
                           timeline, path_id, owner_file, owner_line)
         FROM _files('alloc_sites') WHERE alloc_count > 1",
    );
    let folded: Vec<i64> = folded.trim().split(',').map(|bits| bits.parse().unwrap()).collect();
    assert_eq!(folded.len(), FOLDS.len() + FOOTPRINT.len());
    let of_llvm = FOLDS.into_iter().map(|(field, _, expected)| (field, expected));
    let of_others = FOOTPRINT.into_iter().map(|(column, _, expected)| (column, expected));
    for ((field, expected), bits) in of_llvm.chain(of_others).zip(folded) {
        assert_eq!(bits.cast_unsigned(), expected, "{field}");
    }
    let totals =
        duckdb("SELECT process, peak, live, temporary FROM runs JOIN heap_totals USING (run_id)");
    assert_eq!(totals, "-,2000,300,321\n");
    let costs = duckdb(
        "SELECT function, self_bytes, inclusive_bytes, self_allocs FROM function_costs
         WHERE function <> 'folded' ORDER BY inclusive_bytes, function",
    );
    assert_eq!(
        Vec::from_iter(costs.replace('"', "").lines()),
        [
            "A::A() #ce96d8d9,10,10,-",
            "A::A() #030d129f,200,200,-",
            "sized,3000,3000,-",
            "top,0,3000,0",
            "unsized,-,3000,1"
        ]
    );

    sandbox.run("ingest run=8/sums --db sums.db").ok();
    flip(&sandbox, "run=8/sums/batches/*/function_costs.parquet");
    sandbox.run("ingest run=8/sums --db new.db").fails(&["function_costs.parquet", "checksum"]);
    flip(&sandbox, "run=7/*/*/batches/*/alloc_sites.parquet");
    let refused = job("local[2]", &format!("'{fleet}' other"));
    let refused = sandbox.sh(&format!("{refused} || echo $?"));
    assert_eq!(refused.says(&["alloc_sites.parquet is damaged"]).stdout, "2\n");
    assert!(!sandbox.path("other").exists());
}

#[test]
#[ignore = "needs Spark"]
fn counter_runs_sum_to_the_same_text_profile() {
    let sandbox = counted::two_runs();
    sandbox.run("export --parquet -o fleet").ok();
    sandbox.sh(&job("local[2]", "fleet sums")).says(&["Summed 2 runs into run 1"]);
    sandbox.sh("$MEMPROF ingest sums --db sums.db
        $MEMPROF export --text --runs all -o expected
        $MEMPROF export --text --db sums.db -o found
        cmp expected found");
    assert!(sandbox.text("found").contains("a.c;step:35"));
}
