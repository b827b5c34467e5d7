//! What is counted, against arithmetic.

use serde_json::json;

use super::{CC, build, leaks, of_owner, record};

const SUMS: &str = "sum(total_size), sum(alloc_count), min(min_size), max(max_size), \
                    sum(peak_bytes), sum(live_bytes), sum(live_count), sum(temporary_count)";

#[test]
fn each_function_is_counted_to_the_byte() {
    let sandbox = build("functions");
    record(&sandbox, &["./functions"]).ok().without_warning();
    let functions =
        "aligned_alloc calloc malloc memalign posix_memalign pvalloc realloc reallocarray valloc";
    for function in functions.split(' ') {
        let allocator = function.trim_end_matches("array");
        assert_eq!(
            of_owner(&sandbox, &format!("by_{function}"), &format!("max(allocator), {SUMS}")),
            json!([allocator, 64 + 128 + 256, 3, 64, 256, 256, 256, 1, 1]),
        );
    }
    for (owner, expected) in [
        ("fails", [1000, 1, 1000, 1000, 1000, 1000, 1, 0]),
        ("shrinks_to_nothing", [500, 1, 500, 500, 0, 0, 0, 1]),
        ("grows", [300_030, 3, 10, 300_000, 0, 0, 0, 3]),
        ("empty", [0, 1, 0, 0, 0, 0, 1, 0]),
        ("hold", [1 << 20, 1, 1 << 20, 1 << 20, 1 << 20, 0, 0, 1]),
        ("leak", [7, 1, 7, 7, 0, 7, 1, 0]),
    ] {
        assert_eq!(of_owner(&sandbox, owner, SUMS), json!(expected), "{owner}");
    }
    // Nothing else was counted, so nothing of the recorder.
    let held = 9 * 256 + 1000;
    let bytes = 9 * 448 + 1000 + 500 + 300_030 + (1 << 20) + (1 << 19) + 7;
    assert_eq!(
        sandbox.sql("SELECT bytes, allocs, peak, live FROM heap_totals"),
        json!([[bytes, 9 * 3 + 9, held + (1 << 20), held + 7]])
    );

    // Each sleep is 120 ms, and the clock moves in steps of up to 10.
    let lifetimes =
        "min_lifetime >= 100, max_lifetime = min_lifetime, total_lifetime = min_lifetime";
    assert_eq!(of_owner(&sandbox, "hold", lifetimes), json!([1, 1, 1]));
    let until_end = "min_lifetime BETWEEN 200 AND (SELECT duration_ms FROM runs)";
    assert_eq!(of_owner(&sandbox, "fails", until_end), json!([1]));

    let course = sandbox.sql(&format!(
        "SELECT heap - {held} FROM (
           SELECT moment, time_ms, sum(bytes) AS heap FROM heap_timeline GROUP BY moment, time_ms
         ) WHERE heap - {held} IN (1 << 20, 1 << 19, 7) GROUP BY heap ORDER BY min(moment)"
    ));
    assert_eq!(course, json!([[1 << 20], [1 << 19], [7]]));
    let span = "SELECT max(time_ms) - min(time_ms) >= 100 FROM heap_timeline
                WHERE owner = 'hold' AND bytes = 1 << 20";
    assert_eq!(sandbox.value(span), 1);
}

#[test]
fn threads_on_small_stacks_free_each_others_blocks() {
    let sandbox = build("threads");
    record(&sandbox, &["./threads"]).ok().without_warning();
    let one_each = 64 * 65 / 2;
    let expected = [5 * 200 * one_each, 5 * 200 * 64, 1, 64, 200 * one_each, one_each, 64, 0];
    assert_eq!(of_owner(&sandbox, "work", SUMS), json!(expected));
    assert_eq!(leaks(&sandbox), json!([["work", one_each]]));
}

#[test]
fn however_a_process_ends_its_leaks_are_only_its_own() {
    let sandbox = build("endings");
    for (mode, status) in [("return", 3), ("thread", 3), ("_exit", 3), ("segv", 139), ("kill", 137)]
    {
        let ran = record(&sandbox, &["./endings", mode]).without_warning();
        assert_eq!((&*ran.stdout, ran.status), ("started\n", Some(status).filter(|it| *it < 128)));
        assert!(!ran.stderr.contains("does not come from malloc"), "{}", ran.stderr);
        assert_eq!(sandbox.sql("SELECT exit_status, is_cut_short FROM runs"), json!([[status, 0]]));
        let file = &of_owner(&sandbox, "leak_file", "sum(total_size)")[0];
        let expected = json!([["leak", 100], ["leak_file", file], ["leak_text", 10]]);
        assert_eq!(leaks(&sandbox), expected, "{mode}");
    }
    record(&sandbox, &["sh", "-c", "./endings kill; ./endings segv; true"]).ok();
    assert_eq!(of_owner(&sandbox, "leak", "sum(live_bytes)"), json!([200]));
}

#[test]
fn the_users_and_the_programs_suppressions_apply() {
    let sandbox = build("endings");
    sandbox.write("known", "leak:leak_f*\n");
    sandbox.write(
        "own.c",
        r#"char *__lsan_default_suppressions(void) { return "leak:leak_text\n"; }"#,
    );
    sandbox.sh(&format!("{CC} -rdynamic endings.c own.c -o endings"));
    record(&sandbox, &["--suppressions=known", "./endings"]);
    assert_eq!(leaks(&sandbox), json!([["leak", 100]]));
    assert_eq!(of_owner(&sandbox, "leak_text", "sum(total_size)"), json!([10]));
    record(&sandbox, &["--suppressions=known", "--no-default-suppressions", "./endings"]);
    assert_eq!(leaks(&sandbox), json!([["leak", 100], ["leak_text", 10]]));
}

#[test]
fn memory_that_is_not_from_malloc_gets_a_note() {
    let sandbox = build("endings");
    record(&sandbox, &["./endings", "map"]).says(&["does not come from malloc"]);
    sandbox.run("top").ok().says(&["does not come from malloc"]);
}

#[test]
fn samples_are_unbiased_although_the_pattern_is_as_long_as_the_period() {
    const PERIOD: f64 = 4096.0;
    const BLOCKS: f64 = 8.0 * 20_000.0;
    let sandbox = build("sampled");
    record(&sandbox, &["--sample=4KiB", "./sampled"]).ok();
    for (owner, column, size) in [
        ("small", "total_size", 23.0),
        ("medium", "total_size", 999.0),
        ("kept", "live_bytes", 2047.0),
    ] {
        let estimate = of_owner(&sandbox, owner, &format!("sum({column})"))[0].as_f64().unwrap();
        // Independent samples would have this deviation, and one in each window has no more. Seven
        // of them are passed once in 10^11 runs.
        let deviation = (BLOCKS * size * PERIOD).sqrt();
        assert!((estimate - BLOCKS * size).abs() < 7.0 * deviation, "{owner}: {estimate}");
    }
    let sums = "sum(total_size), sum(live_bytes), max(max_size), max(temporary_count)";
    assert_eq!(of_owner(&sandbox, "large", sums), json!([8 * 100_000, 0, null, null]));
    assert_eq!(of_owner(&sandbox, "medium", "sum(live_bytes)"), json!([0]));
    assert_eq!(sandbox.sql("SELECT DISTINCT sample_period FROM runs"), json!([[4096]]));
}
