use super::*;

#[test]
fn compression_does_not_change_a_file() {
    let sandbox = Sandbox::new();
    let dump = dumps::jemalloc();
    ingest(&sandbox, &dump).ok();
    let (start, end) = dump.split_at(100);
    for content in [
        gzip(&dump),
        [gzip(start), gzip(end)].concat(),
        zstd::encode_all(dump.as_bytes(), 1).unwrap(),
    ] {
        sandbox.write("packed", content);
        sandbox.run("ingest packed").ok().says(&["already run 1"]);
    }
}

#[test]
fn a_wrong_checksum_is_damage() {
    // The second is longer than what is read to tell the format.
    let files = [
        dumps::jemalloc(),
        dumps::jemalloc() + &"\n".repeat(300_000),
        dhat::VALGRIND.to_owned() + &" ".repeat(300_000),
    ];
    assert_refused(files.map(|text| {
        let mut packed = gzip(text);
        let checksum = packed.len() - 8;
        packed[checksum] ^= 1;
        (packed, &["checksum", "bytes of content"][..])
    }));
}

#[test]
fn llvm_formats_refuse_a_stream_that_ends_early() {
    let raw = Sandbox::with_library().read("monday");
    let yaml = crate::support::heap_yaml(&[("f", "TotalSize: 1")]);
    let contents = [&raw[..], yaml.as_bytes(), b"f:1:1\n 1: 1\n", b"heap", b""];
    assert_refused(contents.map(|content| (unfinished_gzip(content), &["ends early"][..])));
}

#[test]
fn a_cut_file_is_known_the_second_time() {
    let sandbox = Sandbox::new();
    ingest(&sandbox, unfinished_gzip(dumps::jemalloc())).ok().says(&["cut short"]);
    sandbox.run("ingest in").ok().says(&["already run 1"]);
}

#[test]
fn other_json_and_archives_in_a_folder_are_skipped() {
    let sandbox = Sandbox::new();
    sandbox.write("all/dhat.json.gz", gzip(dhat::VALGRIND));
    sandbox.write("all/package.json", r#"{"name": "dhatFileVersion", "pps": []}"#);
    sandbox.write("all/list.json.gz", gzip("[1, 2, 3]\n"));
    sandbox.write("all/log.gz", gzip("\n\nstarted\n"));
    sandbox.write("all/open-log.gz", unfinished_gzip("started\n"));
    sandbox.write("all/empty-log.gz", gzip(""));
    sandbox.run("ingest all").ok();
    assert_eq!(sandbox.sql("SELECT format FROM runs"), json!([["dhat"]]));
}
