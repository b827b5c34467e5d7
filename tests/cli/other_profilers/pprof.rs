use super::*;

fn varint(number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    leb128::write::unsigned(&mut bytes, number).unwrap();
    bytes
}

fn numbers(fields: &[(u64, u64)]) -> Vec<u8> {
    fields.iter().flat_map(|(tag, number)| [varint(tag << 3), varint(*number)].concat()).collect()
}

fn message(tag: u64, bytes: &[u8]) -> Vec<u8> {
    [&varint(tag << 3 | 2), &varint(bytes.len() as u64), bytes].concat()
}

const STRINGS: [&str; 18] = [
    "",
    "count",
    "bytes",
    "alloc_objects",
    "alloc_space",
    "inuse_objects",
    "inuse_space",
    "objects",
    "space",
    "resident_space",
    "cpu",
    "nanoseconds",
    "deallocated_space",
    "/gone/server",
    "[vdso]",
    "main.go",
    "main.main",
    "main.load",
];

fn string(text: &str) -> u64 {
    STRINGS.iter().position(|known| *known == text).unwrap() as u64
}

/// One sample, in `main.load` inlined into `main.main`. `more` has numbers of the top level.
fn profile(values: &[(&str, i64)], more: &[(u64, u64)]) -> Vec<u8> {
    let mut parts =
        vec![numbers(more), message(11, &numbers(&[(1, string("space")), (2, string("bytes"))]))];
    let mut sample = numbers(&[(1, 40)]);
    for (name, value) in values {
        let unit = if name.ends_with("objects") { "count" } else { "bytes" };
        parts.push(message(1, &numbers(&[(1, string(name)), (2, string(unit))])));
        sample.extend(numbers(&[(2, value.cast_unsigned())]));
    }
    parts.push(message(2, &sample));
    let line = |function| message(4, &numbers(&[(1, function), (2, 12)]));
    parts.push(message(4, &[numbers(&[(1, 40), (2, 1), (3, 0x1100)]), line(2), line(1)].concat()));
    for (id, name) in [(1, "main.main"), (2, "main.load")] {
        parts.push(message(5, &numbers(&[(1, id), (2, string(name)), (4, string("main.go"))])));
    }
    for (id, start, name) in [(1, 0x1000, "/gone/server"), (2, 0x7f3a_5c81_5000, "[vdso]")] {
        parts.push(message(
            3,
            &numbers(&[(1, id), (2, start), (3, start + 0x1000), (5, string(name))]),
        ));
    }
    parts.extend(STRINGS.map(|text| message(6, text.as_bytes())));
    parts.concat()
}

const TIME: u64 = 9;
const DURATION: u64 = 10;
const PERIOD: u64 = 12;
const DEFAULT_TYPE: u64 = 14;

fn go(bytes: i64, live: i64, more: &[(u64, u64)]) -> Vec<u8> {
    profile(
        &[
            ("alloc_objects", 9),
            ("alloc_space", bytes),
            ("inuse_objects", 1),
            ("inuse_space", live),
        ],
        more,
    )
}

#[test]
fn go_has_scaled_its_amounts_already() {
    let sandbox = Sandbox::new();
    ingest(&sandbox, gzip(go(900, 100, &[(PERIOD, 524_288)]))).ok().says(&["estimates"]);
    assert_eq!(totals(&sandbox), json!([9, 900, null, 100]));
    assert_eq!(origin(&sandbox), json!(["go", "server", 524_288]));
    assert_eq!(folded(&sandbox, "bytes"), ["main.main;main.load 900"]);
    ingest(&sandbox, go(900, 100, &[(PERIOD, 1)])).ok().without_warning();
    ingest(&sandbox, zstd::encode_all(&gzip(go(800, 100, &[]))[..], 1).unwrap()).ok();
    assert_eq!(totals(&sandbox)[1], 800);
}

#[test]
fn once_totals_fall_all_profiles_of_the_process_add_up() {
    let sandbox = Sandbox::new();
    for (time, bytes) in [(1000, 500), (2000, 900), (3000, 700), (4000, 1000), (5000, 2000)] {
        ingest(&sandbox, go(bytes, 100, &[(TIME, time)])).ok();
    }
    let all = sandbox.run("export --folded --runs all -o -").ok().stdout;
    assert_eq!(all, format!("main.main;main.load {}\n", 500 + 900 + 700 + 1000 + 2000));
}

#[test]
fn stretches_of_time_add_up_and_dumps_do_not() {
    for (duration, expected) in [(0, 900), (30, 500 + 900)] {
        let sandbox = Sandbox::new();
        ingest(&sandbox, go(900, 100, &[(TIME, 2000), (DURATION, duration)])).ok();
        ingest(&sandbox, go(500, 100, &[(TIME, 1000), (DURATION, duration)])).ok();
        let all = sandbox.run("export --folded --runs all -o -").ok().stdout;
        assert_eq!(all, format!("main.main;main.load {expected}\n"));
    }
    let sandbox = Sandbox::new();
    ingest(&sandbox, go(900, -100, &[(DURATION, 30)])).ok();
    assert_eq!(totals(&sandbox), json!([9, 900, null, null]));
}

#[test]
fn tcmalloc_has_three_profiles_with_the_same_sample_types() {
    let sandbox = Sandbox::new();
    let types = [("objects", 9), ("space", 900), ("resident_space", 800)];
    for (types, default, expected) in [
        (&types[..], "space", json!([null, null, null, 900])),
        (&types[..2], "space", json!([null, null, 900, null])),
        (&types[..2], "objects", json!([9, 900, null, null])),
    ] {
        ingest(&sandbox, gzip(profile(types, &[(DEFAULT_TYPE, string(default))]))).ok();
        assert_eq!(totals(&sandbox), expected);
        assert_eq!(origin(&sandbox), json!(["tcmalloc", "server", 2 << 20]));
    }
}

#[test]
fn our_own_export_comes_back() {
    let sandbox = Sandbox::with_library();
    sandbox.write("dhat", dhat::VALGRIND);
    for input in ["dhat", "monday --binary library"] {
        sandbox.run(&format!("ingest {input}")).ok();
        let amounts = format!(
            "SELECT allocs, bytes, accesses, lifetime, peak, live FROM heap_totals WHERE {LAST_RUN}"
        );
        let original = (sandbox.sql(&amounts), folded(&sandbox, "bytes"));
        sandbox.run("export --pprof --runs latest -o out.pb.gz").ok();
        sandbox.run("ingest out.pb.gz").ok();
        assert_eq!((sandbox.sql(&amounts), folded(&sandbox, "bytes")), original);
        assert_eq!(origin(&sandbox), json!(["pprof", null, null]));
    }
}

#[test]
fn a_stream_that_ends_early_keeps_what_has_a_meaning() {
    let sandbox = Sandbox::new();
    let whole = go(900, 100, &[]);
    ingest(&sandbox, unfinished_gzip(&whole[..whole.len() - 3])).ok().says(&["cut short at byte"]);
    assert_eq!(folded(&sandbox, "bytes"), ["main.main 900"]);
    ingest(&sandbox, unfinished_gzip(&whole[..60])).fails(&["cut short", "what its numbers mean"]);
}

#[test]
fn other_profiles_and_damage_are_refused() {
    let whole = go(900, 100, &[]);
    let with = |more: Vec<u8>| [&whole[..], &more].concat();
    let sample = |location, values| {
        message(2, &numbers(&[vec![(1, location)], vec![(2, 1); values]].concat()))
    };
    assert_refused([
        (profile(&[("cpu", 1)], &[]), &["a CPU profile", "not a heap profile"][..]),
        (profile(&[("deallocated_space", 1)], &[]), &["lifetimes"]),
        (profile(&[("nanoseconds", 1)], &[]), &["profile of `nanoseconds`"]),
        (go(-900, 100, &[]), &["negative amount at byte", "`diff`"]),
        (gzip(&whole[..whole.len() - 3]), &["at byte", "only 6 remain"]),
        (with(sample(41, 4)), &["at byte", "location 41"]),
        (with(sample(40, 3)), &["at byte", "3 values"]),
        (with(message(5, &numbers(&[(1, 2)]))), &["at byte", "used twice"]),
        (with(vec![0]), &["at byte", "no field 0"]),
        (with([vec![0x32], varint(1 << 40)].concat()), &["size of a record", "limit"]),
        (with(message(2, &message(1, &[40; 70_000]))), &["depth of a stack"]),
    ]);
}

#[test]
fn in_a_folder_a_cpu_profile_is_skipped() {
    let sandbox = Sandbox::new();
    sandbox.write("all/cpu.pb.gz", gzip(profile(&[("cpu", 1)], &[])));
    sandbox.write("all/heap.pb.gz", gzip(go(900, 100, &[])));
    sandbox.run("ingest all").ok();
    assert_eq!(sandbox.sql("SELECT format FROM runs"), json!([["pprof"]]));
}

/// 64 live bytes in one stack. Each location is a list of functions, innermost first.
fn with_stack(stack: &[&[&str]], drop_frames: &str, keep_frames: &str) -> Vec<u8> {
    let mut strings = vec!["", "inuse_space", "bytes", drop_frames, keep_frames];
    let mut parts = vec![message(1, &numbers(&[(1, 1), (2, 2)])), numbers(&[(7, 3), (8, 4)])];
    let mut sample = numbers(&[(2, 64)]);
    for (id, functions) in (1..).zip(stack) {
        let mut location = numbers(&[(1, id)]);
        for function in *functions {
            let name = strings.len() as u64;
            strings.push(function);
            parts.push(message(5, &numbers(&[(1, name), (2, name)])));
            location.extend(message(4, &numbers(&[(1, name)])));
        }
        parts.push(message(4, &location));
        sample.extend(numbers(&[(1, id)]));
    }
    parts.push(message(2, &sample));
    parts.extend(strings.iter().map(|text| message(6, text.as_bytes())));
    parts.concat()
}

#[test]
fn a_dropped_frame_goes_with_all_that_it_calls() {
    let sandbox = Sandbox::new();
    let stack: [&[&str]; 4] = [&["refill"], &["Pool<int>::get(int)", "load"], &["run"], &["main"]];
    let whole = "main;run;load;Pool<int>::get(int);refill 64";
    for (drop, keep, expected) in [
        ("Pool::get", "", "main;run;load 64"),
        ("refill|load", "", "main;run 64"),
        ("r.*", "", "main 64"),
        ("r.*", "run", "main;run;load;Pool<int>::get(int) 64"),
        ("fill", "", whole),
        ("main", "", whole),
        ("", "", whole),
    ] {
        ingest(&sandbox, with_stack(&stack, drop, keep)).ok().without_warning();
        assert_eq!(folded(&sandbox, "live"), [expected], "{drop}");
    }
    ingest(&sandbox, with_stack(&stack, "(", "")).ok().says(&["frames to drop is not used"]);
    assert_eq!(folded(&sandbox, "live"), [whole]);
}

#[test]
fn the_frames_of_any_allocator_are_cut() {
    let sandbox = Sandbox::new();
    for (allocator, owner) in [
        ("prof_backtrace_impl je_prof_backtrace je_prof_tctx_create do_rallocx", "prof_load"),
        ("prof_backtrace_impl je_malloc_default _Z13fallback_implILb0EEPvm", "load"),
        ("prof_backtrace_impl _rjem_je_prof_backtrace unheard_of _rjem_mallocx", "je_load"),
        ("tcmalloc::SampleifyAllocation() do_malloc tc_newarray", "tc_load"),
        ("_mi_malloc_generic mi_malloc", "do_malloc"),
        ("", "fallback_impl"),
        ("tc_new_aligned_nothrow", "tc_new_session"),
        ("_mi_malloc_generic mi_new_nothrow", "mi_new_thread"),
        ("malloc", "_mi_read_key"),
    ] {
        let names = Vec::from_iter(allocator.split_whitespace().chain([owner, "main"]));
        ingest(&sandbox, with_stack(&Vec::from_iter(names.chunks(1)), "", "")).ok();
        assert_eq!(folded(&sandbox, "live"), [format!("main;{owner} 64")]);
    }
    // A handler for exhausted memory is the program's own.
    ingest(&sandbox, with_stack(&[&["malloc"], &["handler"], &["_Znwm"], &["main"]], "", "")).ok();
    assert_eq!(folded(&sandbox, "live"), ["main;operator new(unsigned long);handler 64"]);
}

#[test]
fn profiles_whose_totals_ever_fall_add_up() {
    for (amounts, total) in [([10, 50, 70, 80], 80), ([10, 50, 30, 80], 170)] {
        let sandbox = Sandbox::new();
        for (number, bytes) in (1..).zip(amounts) {
            let nanoseconds = (1_700_000_000 + number) * 1_000_000_000;
            sandbox.write("heap.pb", go(bytes, 1, &[(TIME, nanoseconds)]));
            sandbox.run("ingest heap.pb").ok();
        }
        assert_eq!(sandbox.rows("top --runs all")[0][1], json!(total));
        assert_eq!(sandbox.value("SELECT max(time) FROM runs"), json!("2023-11-14T22:13:24Z"));
    }
}
