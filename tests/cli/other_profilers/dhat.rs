use super::*;

pub const VALGRIND: &str = r#"{"dhatFileVersion":2
,"mode":"heap","verb":"Allocated","bklt":true,"bkacc":true,"tu":"instrs"
,"cmd":"/gone/app --fast","pid":7,"te":900,"tg":500
,"pps":
 [{"tb":7000,"tbk":7,"tl":80000,"gb":3000,"gbk":3,"eb":2000,"ebk":2,"rb":1,"wb":2,"acc":[-8,0],"fs":[1,2,3,4,5]}
 ,{"tb":64,"tbk":1,"tl":90000,"gb":0,"gbk":0,"eb":0,"ebk":0,"rb":0,"wb":0,"fs":[1,6,7,8,7,8,5]}
 ]
,"ftbl":
 ["[root]"
 ,"0x48417B4: malloc (in /gone/vgpreload_dhat-amd64-linux.so)"
 ,"0x109299: allocate (new_allocator.h:137)"
 ,"0x109299: grab (a.c:6)"
 ,"0x109299: load (a.c:9)"
 ,"0x109178: main (a (copy).c:20)"
 ,"0x109300: walk (a.c:12)"
 ,"0x109320: step (a.c:11)"
 ,"0x109320: walk (a.c:13)"
 ]
}
"#;

const CRATE: &str = r#"{
"dhatFileVersion": 2, "mode": "rust-heap", "bklt": true, "bkacc": false, "tu": "µs",
"cmd": "gone/tool", "pid": 7, "tg": 5, "te": 9,
"pps": [{"tb": 96, "tbk": 3, "tl": 41600, "gb": 64, "gbk": 2, "eb": 32, "ebk": 1, "fs": [1, 2, 3]}],
"ftbl": ["[root]", "0x5010: tool::parse::word (src/parse.rs:8:5)",
"0x5010: tool::run (tool/src/main.rs:4:9)", "0x6010: main (???:0:0)"]
}"#;

#[test]
fn valgrind_gives_amounts_and_names() {
    let sandbox = Sandbox::new();
    ingest(&sandbox, VALGRIND).ok();
    assert_eq!(totals(&sandbox), json!([8, 7064, 3000, 2000]));
    assert_eq!(origin(&sandbox), json!(["dhat", "app", null]));
    assert_eq!(
        folded(&sandbox, "bytes"),
        ["main;load;grab 7000", "main;walk;step;walk;step;walk 64"]
    );
    let files = sandbox.sql("SELECT DISTINCT file FROM source_lines ORDER BY 1");
    assert_eq!(files, json!([["a (copy).c"], ["a.c"]]));
}

#[test]
fn instructions_become_time_and_bytes_become_accesses() {
    let sandbox = Sandbox::new();
    let counted = VALGRIND
        .replace(r#""tl":80000"#, r#""tl":14000000000"#)
        .replace(r#""rb":1,"wb":2"#, r#""rb":21000,"wb":7000"#);
    ingest(&sandbox, counted).ok();
    // Without a binary by clang there can be no hints, and so no density.
    let usage = "SELECT total_lifetime, total_access_count, total_lifetime_access_density
                 FROM alloc_sites WHERE alloc_count = 7";
    assert_eq!(sandbox.sql(usage), json!([[14_000, 3500, null]]));
    sandbox.run("export --indexed -o out").fails(&["the binary of run 1 was missing", "--binary"]);
}

#[test]
fn the_crate_gives_lifetimes_and_all_inlined_frames() {
    let sandbox = Sandbox::new();
    ingest(&sandbox, CRATE).ok();
    assert_eq!(totals(&sandbox), json!([3, 96, 64, 32]));
    assert_eq!(folded(&sandbox, "lifetime"), ["main;tool::run;tool::parse::word 42"]);
    let lines = sandbox.sql("SELECT file, line FROM source_lines ORDER BY 1");
    assert_eq!(lines, json!([["src/parse.rs", 8], ["tool/src/main.rs", 4]]));
    sandbox.run("export --indexed -o out").fails(&["access densities, which dhat did not record"]);
}

#[test]
fn the_layout_of_the_json_does_not_matter() {
    let sandbox = Sandbox::new();
    let sorted: std::collections::BTreeMap<String, Value> = serde_json::from_str(VALGRIND).unwrap();
    let mut latin1 = VALGRIND.as_bytes().to_vec();
    latin1[VALGRIND.find("fast").unwrap()] = 0xE9;
    for content in
        [serde_json::to_vec(&sorted).unwrap(), format!("\u{FEFF}{VALGRIND}").into_bytes(), latin1]
    {
        ingest(&sandbox, content).ok();
        assert_eq!(folded(&sandbox, "live"), ["main;load;grab 2000"]);
    }
}

#[test]
fn a_file_that_ends_early_keeps_its_whole_entries() {
    let sandbox = Sandbox::new();
    ingest(&sandbox, before(VALGRIND, "90000"))
        .ok()
        .says(&["cut short at line 6", "no function can be named"]);
    assert_eq!(totals(&sandbox), json!([7, 7000, 3000, 2000]));
    let most = before(VALGRIND, "walk (a.c:13)");
    for content in [most.into(), unfinished_gzip(most)] {
        ingest(&sandbox, content).ok().says(&["cut short", "all amounts are kept"]);
        assert_eq!(totals(&sandbox), json!([8, 7064, 3000, 2000]));
        assert_eq!(folded(&sandbox, "live"), ["main;load;grab 2000"]);
    }
}

#[test]
fn other_modes_and_damage_are_refused() {
    let changed = |from: &str, to: &str| VALGRIND.replace(from, to);
    assert_refused([
        (changed("\"heap\"", "\"copy\""), &["copied bytes", "--mode=heap"][..]),
        (changed("\"heap\"", "\"ad-hoc\""), &["own events", "--mode=heap"]),
        (CRATE.replace("rust-heap", "rust-ad-hoc"), &["new_heap"]),
        (changed("Version\":2", "Version\":3"), &["version 3"]),
        (changed(":64,", ":-64,"), &["line 6", "-64"]),
        (changed("\"eb\":0,", ""), &["line ", "other keys"]),
        (changed("0x109300:", "0x1093zz:"), &["line ", "0xADDRESS"]),
        (changed("[1,6,", "[1,66,"), &["entry 2", "frame 66"]),
        (changed("\"ftbl\"", "\"ftbx\""), &["missing field `ftbl`"]),
        (VALGRIND.repeat(2), &["line 20", "trailing"]),
        (before(VALGRIND, "80000").to_owned(), &["cut short at line 5", "first whole stack"]),
        (changed("[1,6,", &format!("[{}", "1,".repeat(70_000))), &["depth of a stack", "65536"]),
        (changed("--fast", &"x".repeat(5 << 20)), &["size of a record", "4194304"]),
    ]);
}

#[test]
fn the_default_depth_of_valgrind_is_noticed() {
    let sandbox = Sandbox::new();
    let twelve_deep =
        |root: u32| VALGRIND.replace("1,2,3,4,5", &format!("1,{}{root}", "6,".repeat(10)));
    ingest(&sandbox, twelve_deep(6)).ok().says(&["limit of 12 frames", "--num-callers"]);
    assert!(!ingest(&sandbox, twelve_deep(5)).ok().stderr.contains("were cut"));
}
