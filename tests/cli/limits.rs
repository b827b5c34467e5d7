//! Each stated limit is refused within a cap on memory and on processor time.

use parquet::file::metadata::{ParquetMetaDataReader, ParquetMetaDataWriter};

use crate::support::indexed::Indexed;
use crate::support::raw::{Raw, word, words};
use crate::support::{PROGRAM, Ran, Sandbox, finish, heap_yaml};

fn capped(sandbox: &Sandbox, arguments: &str) -> Ran {
    let line = format!("ulimit -d 786432 -t 60; RAYON_NUM_THREADS=2 exec '{PROGRAM}' {arguments}");
    finish(sandbox.command("bash").args(["-c", &line]), b"")
}

#[track_caller]
fn refuses(content: impl AsRef<[u8]>, words: &str) {
    let sandbox = Sandbox::with_library();
    sandbox.write("input", content);
    capped(&sandbox, "ingest input --binary library").fails(&[words]);
}

#[test]
fn sizes_of_binary_profiles() {
    let sandbox = Sandbox::with_library();
    sandbox.sh("cp monday sparse; truncate -s 9G sparse");
    capped(&sandbox, "ingest sparse --binary library").fails(&["limit of 8589934592"]);

    // A zstd frame of the profile's start and then of zeros, with or without its size.
    let bomb = |header: &[u8]| {
        let start = [header, &[64, 0, 0], &sandbox.read("monday")[..8]].concat();
        [start, [0x02, 0x00, 0x10, 0].repeat(9 << 13)].concat()
    };
    refuses(
        bomb(&[&b"\x28\xB5\x2F\xFD\xC0\x50"[..], &words([9 << 30])].concat()),
        "limit of 8589934592",
    );
    refuses(bomb(b"\x28\xB5\x2F\xFD\x00\x50"), "version 0");
}

/// Each binary form, as the files `raw`, `indexed`, `binary` and `extbinary`.
fn binary_forms() -> Sandbox {
    let sandbox = Sandbox::with_library();
    sandbox.write("samples", "main:9:1\n 1: 9\n");
    sandbox.sh("cat monday monday >raw
        $MEMPROF ingest monday samples --binary library
        $MEMPROF export --indexed -o indexed
        $MEMPROF export --binary -o binary
        $MEMPROF export --extbinary -o extbinary");
    sandbox
}

#[test]
fn a_stream_without_a_size_is_refused_where_it_goes_wrong() {
    let sandbox = binary_forms();
    let mut large = sandbox.read("raw")[..48].to_vec();
    large[16..24].copy_from_slice(&words([7 << 30]));
    sandbox.write("large", large);
    for (file, kept) in [
        ("raw", 48),
        ("raw", 1 << 20),
        ("large", 48),
        ("indexed", 8),
        ("binary", 9),
        ("extbinary", 9),
        ("indexed", 1 << 20),
        ("extbinary", 1 << 20),
    ] {
        for compressor in ["gzip -1", "zstd -q", "cat"] {
            let endless = format!("<(cat <(head -c {kept} {file}) /dev/zero | {compressor})");
            let refused = capped(&sandbox, &format!("ingest {endless} --binary library"));
            let message = refused.fails(&["hint: "]).stderr;
            assert!(!message.contains("out of memory"), "{file}, {compressor}: {message}");
        }
    }
}

/// A check that mistook the end of what has come so far for damage would refuse sound files.
#[test]
fn a_long_sound_stream_is_taken() {
    let sandbox = Sandbox::with_library();
    let stacks =
        Vec::from_iter((0..40_000).map(|number| format!("main>a{}>b{number}", number % 97)));
    let sites = stacks.iter().map(|stack| (stack.as_str(), "AllocCount: 1, TotalSize: 8"));
    sandbox.write("heap", heap_yaml(&Vec::from_iter(sites)));
    let functions = (0..60_000).map(|number| format!("function_number_{number}:9:1\n 1: 9\n"));
    sandbox.write("samples", String::from_iter(functions));
    sandbox.write("raw", sandbox.read("monday").repeat((5 << 20) / sandbox.read("monday").len()));
    sandbox.sh("$MEMPROF ingest heap samples
        for version in 2 3 4; do $MEMPROF export --indexed --memprof-version $version -o indexed$version; done
        $MEMPROF export --binary -o binary; $MEMPROF export --extbinary -o extbinary");
    for file in ["raw", "indexed2", "indexed3", "indexed4", "binary", "extbinary"] {
        assert!(sandbox.read(file).len() > 1 << 20, "{file}");
        sandbox.sh(&format!("zstd -q <{file} | $MEMPROF ingest - --binary library --db {file}.db"));
    }
}

#[test]
fn depths_of_stacks() {
    let mut raw = Raw::parse(&Sandbox::with_library().read("monday"));
    raw.contexts[0].addresses = vec![1; 4097];
    refuses(raw.encode(), "limit of 4096");
    refuses(heap_yaml(&[(&["f"; 16_385].join(">"), "AllocCount: 1")]), "limit of 16384");
    refuses(format!("[{}g]:1:1\n 1: 1\n", "f:1 @ ".repeat(1024)), "limit of 1024");

    let radix = vec![16_384; 100_000];
    let more_calls = (0..70_000).collect();
    refuses(Indexed { radix, more_calls, ..Indexed::new(12, 3) }.encode(), "limit of 1073741824");

    let sample = "\t1000\n 0x1/0x2/P\n";
    refuses(format!("{sample}{}{sample}", "\t1000\n".repeat(4096)), "limit of 4,096");
    refuses(format!("{}\n", " 0x1/0x2/P".repeat(4097)), "limit of 4,096");
}

#[test]
fn lines_nesting_and_aliases() {
    for start in ["HeapProfileRecords:\n- GUID: ", "f:1:1\n 1: 1 ", " 0x1/0x2/P\n "] {
        refuses(start.to_owned() + &"x".repeat(17 << 20), "longer than the limit");
    }
    refuses(format!("HeapProfileRecords: {}", "[".repeat(1 << 20)), "line 1");

    let frame = "{ Function: f, LineOffset: 1, Column: 1, IsInlineFrame: false }";
    let many = |alias: &str| format!(", *{alias}").repeat(200);
    let site =
        format!("{{ Callstack: [ &f {frame}{} ], MemInfoBlock: {{ AllocCount: 1 }} }}", many("f"));
    let record = format!("{{ GUID: f, AllocSites: [ &s {site}{} ] }}", many("s"));
    refuses(format!("HeapProfileRecords: [ &r {record}{} ]\n", many("r")), "limit of 2000000");
}

#[test]
fn a_refused_line_ends_the_text() {
    refuses("HeapProfileRecords:$\n  - \u{A0}k", "no-break space");
}

#[test]
fn inflation_of_debug_sections() {
    const DEBUG_INFO: usize = 32;
    let sandbox = Sandbox::with_library();
    let mut file = sandbox.read("library");
    let header = word(&file, 0x28) as usize + 64 * DEBUG_INFO;
    let content = word(&file, header + 24) as usize;
    // Marks the section as compressed, and has it claim a terabyte.
    file[header + 9] |= 8;
    file[content..][..24].copy_from_slice(&words([1, 1 << 40, 1]));
    sandbox.write("library", file);
    capped(&sandbox, "ingest monday --binary library").fails(&["claims 1099511627776 bytes"]);
}

#[test]
fn values_in_a_parquet_file() {
    let sandbox = Sandbox::with_library();
    let listed = sandbox.sh("$MEMPROF ingest monday --binary library
         $MEMPROF export --parquet -o folder
         ls folder/batches/*/alloc_sites.parquet");
    let name = listed.stdout.trim();
    let file = std::fs::File::open(sandbox.path(name)).unwrap();
    let mut footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap().into_builder();
    let mut group = footer.take_row_groups().remove(0).into_builder();
    let claim = |column: parquet::file::metadata::ColumnChunkMetaData| {
        column.into_builder().set_num_values(1 << 30).build().unwrap()
    };
    let columns = group.take_columns().into_iter().map(claim).collect();
    let footer = footer.add_row_group(group.set_column_metadata(columns).build().unwrap()).build();
    let mut bytes = sandbox.read(name);
    ParquetMetaDataWriter::new(&mut bytes, &footer).finish().unwrap();
    sandbox.write(name, bytes);
    capped(&sandbox, "ingest folder --db copy.db").fails(&["limit of 1073741824"]);
}

#[test]
fn calls_in_a_function_to_undrift() {
    let sandbox = Sandbox::new();
    sandbox.write("profile", heap_yaml(&[("f:1>g", "AllocCount: 1, TotalSize: 8")]));
    sandbox.run("ingest profile").ok();
    let lines = 10..50_010;
    let calls: String =
        lines.clone().map(|line| format!("  call void @g(), !dbg !{line}\n")).collect();
    let places: String = lines
        .map(|line| format!("!{line} = !DILocation(line: {line}, column: 1, scope: !1)\n"))
        .collect();
    let function = "!1 = distinct !DISubprogram(name: \"f\", line: 1, spFlags: DISPFlagDefinition)";
    sandbox
        .write("new.ll", format!("define void @f() !dbg !1 {{\n{calls}}}\n{function}\n{places}"));
    capped(&sandbox, "undrift --to new.ll").ok();
    capped(&sandbox, "undrift --to new.ll --undrift-mode llvm").fails(&["limit of 10000"]);
}
