use super::*;
use crate::support::measured::{message, numbers, varint};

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
fn differences_and_damage_are_refused() {
    let whole = go(900, 100, &[]);
    let with = |more: Vec<u8>| [&whole[..], &more].concat();
    let sample = |location, values| {
        message(2, &numbers(&[vec![(1, location)], vec![(2, 1); values]].concat()))
    };
    assert_refused([
        (profile(&[("cpu", -1)], &[]), &["negative amount at byte"][..]),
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
fn a_folder_may_have_both_kinds() {
    let sandbox = Sandbox::new();
    sandbox.write("all/cpu.pb.gz", gzip(profile(&[("cpu", 1)], &[])));
    sandbox.write("all/heap.pb.gz", gzip(go(900, 100, &[])));
    sandbox.run("ingest all").ok();
    assert_eq!(sandbox.sql("SELECT kind FROM runs ORDER BY 1"), json!([["heap"], ["sample"]]));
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

/// A profile that is not of the heap.
#[derive(Default)]
struct Builder {
    strings: Vec<String>,
    parts: Vec<Vec<u8>>,
}

impl Builder {
    /// Each sample type is written as `NAME/UNIT`.
    fn new(types: &str) -> Self {
        let mut builder = Self { strings: vec![String::new()], ..Self::default() };
        for (name, unit) in types.split(' ').map(|it| it.split_once('/').unwrap()) {
            let fields = [(1, builder.string(name)), (2, builder.string(unit))];
            builder.parts.push(message(1, &numbers(&fields)));
        }
        builder
    }

    fn string(&mut self, text: &str) -> u64 {
        self.strings.push(text.to_owned());
        self.strings.iter().position(|known| known == text).unwrap() as u64
    }

    fn id(&self) -> u64 {
        self.parts.len() as u64
    }

    /// A location in `main.go`.
    fn line(&mut self, function: &str, start_line: u64, line: u64) -> u64 {
        let id = self.id();
        let fields =
            [(1, id), (2, self.string(function)), (4, self.string("main.go")), (5, start_line)];
        self.parts.push(message(5, &numbers(&fields)));
        let line = message(4, &numbers(&[(1, id), (2, line)]));
        self.parts.push(message(4, &[numbers(&[(1, id)]), line].concat()));
        id
    }

    /// A location without a name.
    fn address(&mut self, file: &str) -> u64 {
        let id = self.id();
        let fields = [(1, id), (2, id << 12), (3, (id + 1) << 12), (5, self.string(file))];
        self.parts.push(message(3, &numbers(&fields)));
        self.parts.push(message(4, &numbers(&[(1, id), (2, id), (3, (id << 12) + 8)])));
        id
    }

    fn sample(&mut self, locations: &[u64], values: &[u64], labels: &[(&str, &str)]) {
        let fields = locations.iter().map(|id| (1, *id)).chain(values.iter().map(|it| (2, *it)));
        let mut sample = numbers(&Vec::from_iter(fields));
        for (key, value) in labels {
            let value = value.parse().map_or_else(|_| (2, self.string(value)), |it| (3, it));
            sample.extend(message(3, &numbers(&[(1, self.string(key)), value])));
        }
        self.parts.push(message(2, &sample));
    }

    fn finish(self, more: &[(u64, u64)]) -> Vec<u8> {
        let strings = self.strings.iter().map(|text| message(6, text.as_bytes()));
        Vec::from_iter(strings.chain(self.parts).chain([numbers(more)])).concat()
    }
}

fn measures(sandbox: &Sandbox) -> Value {
    sandbox.sql(&format!(
        "SELECT measure, amount FROM measured_runs WHERE {LAST_RUN} AND amount NOT NULL ORDER BY 1"
    ))
}

#[test]
fn any_sample_type_is_a_measure_and_the_default_is_that_of_pprof() {
    let sandbox = Sandbox::new();
    for (types, named, default, expected) in [
        (
            "cpu/microseconds samples/count",
            "samples",
            "cpu",
            json!([["cpu", 2000], ["samples", 3]]),
        ),
        (
            "contentions/count delay/ms",
            "",
            "delay",
            json!([["contentions", 2], ["delay", 3_000_000]]),
        ),
        (
            "alloc_size/kilobytes tlab/",
            "alloc_size",
            "alloc_size",
            json!([["alloc_size", 2048], ["tlab", 3]]),
        ),
        (
            "wall/count wall/seconds",
            "",
            "wall_2",
            json!([["wall", 2], ["wall_2", 3_000_000_000_u64]]),
        ),
    ] {
        let mut profile = Builder::new(types);
        let main = profile.line("main.main", 0, 7);
        profile.sample(&[main], &[2, 3], &[]);
        let named = profile.string(named);
        let more = [(DEFAULT_TYPE, named), (TIME, 86_400_000_000_000), (DURATION, 5_000_000_000)];
        ingest(&sandbox, profile.finish(&more)).ok().without_warning();
        assert_eq!(measures(&sandbox), expected);
        let facts =
            sandbox.sql(&format!("SELECT event, time, duration_ms FROM runs WHERE {LAST_RUN}"));
        assert_eq!(facts, json!([[default, "1970-01-02T00:00:00Z", 5000]]));
    }
    sandbox
        .run("export --extbinary --runs latest -o out")
        .fails(&["how often each line ran", "--pprof"]);
    ingest(&sandbox, Builder::new("contentions/count delay/ns").finish(&[])).ok();
    assert_eq!(measures(&sandbox), json!([["contentions", 0], ["delay", 0]]));
}

#[test]
fn every_sample_counts_with_or_without_names() {
    let sandbox = Sandbox::new();
    let mut profile = Builder::new("goroutine/count");
    let [main, malloc, hook, idle] =
        ["main.main", "malloc", "hook", "idle"].map(|name| profile.line(name, 0, 3));
    let [library, kernel, nowhere] =
        ["/gone/libz.so.1", "[kernel.kallsyms]", ""].map(|file| profile.address(file));
    profile.sample(&[malloc, main], &[1], &[]);
    profile.sample(&[malloc, hook, main], &[2], &[]);
    profile.sample(&[kernel, library, nowhere], &[4], &[]);
    profile.sample(&[], &[8], &[]);
    profile.sample(&[idle], &[0], &[]);
    let dropped = profile.string("hook");
    ingest(&sandbox, profile.finish(&[(7, dropped)])).ok().says(&["libz.so.1 was not found"]);
    let stacks = [
        "[no stack] 8",
        "[unknown];[libz.so.1];[kernel.kallsyms] 4",
        "main.main 2",
        "main.main;malloc 1",
    ];
    assert_eq!(folded(&sandbox, "goroutine"), stacks);
}

#[test]
fn lines_and_labels_come_back_from_an_export() {
    let sandbox = Sandbox::new();
    let mut profile = Builder::new("samples/count cpu/nanoseconds");
    for (value, (function, start, line)) in
        (1..).zip([("main.a", 10, 14), ("main.b", 0, 25), ("main.c", 0, 70_000)])
    {
        let location = profile.line(function, start, line);
        profile.sample(&[location], &[1, value], &[("route", "/a'b"), ("size", "64")]);
        profile.sample(&[location], &[1, 10 * value], &[]);
    }
    sandbox.write("in", profile.finish(&[]));
    for round in ["ingest in", "ingest in --again"] {
        sandbox.run(round).ok();
        let top = sandbox.run("top --by function --format csv").ok().stdout;
        for (line, place) in top.lines().skip(1).zip(["main.go,70000", "main.go,25", "main.go,14"])
        {
            assert!(line.contains(place), "{top}");
        }
        assert_eq!(measures(&sandbox), json!([["cpu", 66], ["samples", 6]]));
        let tags = sandbox.sql(&format!(
            "SELECT key, value, sum(amount) FROM measured_tags WHERE measure = 'cpu' AND {LAST_RUN} GROUP BY 1, 2"
        ));
        assert_eq!(tags, json!([["route", "/a'b", 6], ["size", "64", 6]]));
        sandbox.run("export --pprof --runs latest -o in").ok();
    }
}

const UNLOCK: &str = "sync.(*Mutex).Unlock";
const LOCK: &str = "sync.(*Mutex).Lock";

/// A mutex or block profile of one Go process, fetched at `second`.
fn waits(leaf: &str, delay: u64, second: u64, duration: u64) -> Vec<u8> {
    let mut profile = Builder::new("contentions/count delay/nanoseconds");
    let stack = [profile.line(leaf, 1, 2), profile.line("main.main", 5, 7)];
    let start = 0x7f3a_5c81_5000;
    let vdso = [(1, 1), (2, start), (3, start + 0x1000), (5, profile.string("[vdso]"))];
    profile.parts.push(message(3, &numbers(&vdso)));
    profile.sample(&stack, &[1, delay], &[]);
    profile.finish(&[(TIME, second * 1_000_000_000), (DURATION, duration)])
}

#[test]
fn waits_since_the_start_of_a_process_count_once() {
    for (delays, duration, total) in
        [([10, 50, 70], 0, 70), ([10, 50, 70], 9, 130), ([10, 50, 30], 0, 90)]
    {
        let sandbox = Sandbox::new();
        for (second, delay) in (1..).zip(delays) {
            ingest(&sandbox, waits(UNLOCK, delay, second, duration)).ok();
        }
        assert_eq!(sandbox.rows("top --runs all")[0][1], json!(total), "{delays:?} {duration}");
    }
}

#[test]
fn mutex_and_block_profiles_stay_apart() {
    for duration in [0, 9] {
        let sandbox = Sandbox::new();
        let fetched = [(UNLOCK, 10), (LOCK, 300), (UNLOCK, 20), (LOCK, 700)];
        for (second, (leaf, delay)) in (1..).zip(fetched) {
            ingest(&sandbox, waits(leaf, delay, second, duration)).ok();
        }
        let events = sandbox.sql("SELECT event FROM runs ORDER BY run_id");
        assert_eq!(events, json!([["mutex"], ["block"], ["mutex"], ["block"]]));
        let (mutex, block) = if duration == 0 { (20, 700) } else { (10 + 20, 300 + 700) };
        assert_eq!(sandbox.rows("top --runs event=mutex")[0][1], json!(mutex));
        assert_eq!(sandbox.rows("top --runs all --measure delay")[0][1], json!(block));
        sandbox.run("check 3 4 --max-growth 5%").fails(&["count different things"]);
        if duration > 0 {
            let change = &sandbox.rows("diff previous latest")[0];
            assert_eq!([&change[1], &change[2]], [300, 700]);
        }
    }
}

#[test]
fn beside_a_file_latest_is_the_latest_run_of_its_sort() {
    let sandbox = Sandbox::new();
    ingest(&sandbox, waits(UNLOCK, 10, 1, 9)).ok();
    ingest(&sandbox, go(500, 100, &[(TIME, 2_000_000_000), (DURATION, 9)])).ok();
    ingest(&sandbox, waits(LOCK, 300, 3, 9)).ok();
    sandbox.write("locks.pb", waits(UNLOCK, 40, 4, 9));
    sandbox.write("heap.pb", go(900, 100, &[(DURATION, 9)]));
    sandbox.run("export --parquet -o folder").ok();
    for db in ["memprof.db", "folder"] {
        for (file, expected) in [("locks.pb", [10, 40]), ("heap.pb", [500, 900])] {
            let change = &sandbox.rows(&format!("diff latest {file} --db {db}"))[0];
            assert_eq!([&change[1], &change[2]], expected, "{file} {db}");
        }
    }
}
