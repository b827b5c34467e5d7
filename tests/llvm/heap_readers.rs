//! Programs and files on which the readers of other profilers could give wrong owners.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::toolchain::{build_id, workshop};

const MIB: u64 = 1 << 20;

fn largest_owner(sandbox: &Sandbox) -> Value {
    sandbox.value(
        "SELECT owner FROM alloc_sites WHERE run_id = (SELECT max(run_id) FROM runs)
         ORDER BY coalesce(total_size, live_bytes) DESC LIMIT 1",
    )
}

#[test]
#[ignore = "needs g++ and jemalloc"]
fn jemalloc_that_is_linked_in_gives_exact_amounts_to_its_callers() {
    let sandbox = workshop();
    sandbox.sh("g++ -g -O1 entries.cpp -o app -l:libjemalloc_pic.a -pthread");
    for unbias in [true, false] {
        sandbox.sh(&format!(
            "MALLOC_CONF=prof_unbias:{unbias} $MEMPROF record --with jemalloc -- ./app"
        ));
        let owners = "malloc realloc new aligned_new nothrow_new calloc mallocx rallocx".split(' ');
        for (size, owner) in (1..).zip(owners) {
            assert_eq!(sandbox.owned_bytes(&format!("by_{owner}")), size * MIB, "{owner}");
        }
        assert_eq!(sandbox.owned_bytes("tiny"), 160_000);
    }
    let counts = sandbox.sql("SELECT alloc_count FROM alloc_sites WHERE function = 'tiny'");
    assert_eq!(counts, json!([[20_000], [20_000]]));
}

#[test]
#[ignore = "needs clang 22, lld and gperftools"]
fn code_that_was_moved_to_anonymous_memory_is_named() {
    let sandbox = workshop();
    for flags in
        ["", "-no-pie", "-fuse-ld=lld", "-Wl,-z,noseparate-code", "-Wl,-z,max-page-size=0x200000"]
    {
        sandbox
            .sh(&format!(
                "clang-22 -g -O1 {flags} moves_code.c -o app
                 HEAPPROFILE=dump LD_PRELOAD=libtcmalloc.so.4 ./app
                 $MEMPROF ingest dump.0001.heap"
            ))
            .without_warning();
        assert_eq!(largest_owner(&sandbox), "holds", "{flags}");
    }
}

/// A pprof file with one stack, whose root is in no module. `mapping` has its end, its file's name
/// and its build id. As from `jemalloc_pprof`, it comes once for each segment.
fn pprof(address: u64, mapping: Option<(u64, &str, &str)>) -> Vec<u8> {
    let numbers = |fields: &[(u64, u64)]| {
        let mut bytes = Vec::new();
        for number in fields.iter().flat_map(|(tag, number)| [tag << 3, *number]) {
            leb128::write::unsigned(&mut bytes, number).unwrap();
        }
        bytes
    };
    let message = |tag: u8, bytes: &[u8]| [&[tag << 3 | 2, bytes.len() as u8], bytes].concat();
    let (end, name, id) = mapping.unwrap_or_default();
    let mut parts = vec![
        message(1, &numbers(&[(1, 1), (2, 2)])),
        message(2, &numbers(&[(1, 1), (1, 2), (2, MIB)])),
        message(4, &numbers(&[(1, 2), (3, 0x7f00_0000_1000)])),
        message(4, &numbers(&[(1, 1), (2, mapping.is_some().into()), (3, address)])),
    ];
    if mapping.is_some() {
        parts.extend([2, 1].map(|id| message(3, &numbers(&[(1, id), (3, end), (5, 3), (6, 4)]))));
    }
    parts.extend(["", "inuse_space", "bytes", name, id].map(|text| message(6, text.as_bytes())));
    parts.concat()
}

/// lld puts code a page away from its offset in the file.
#[test]
#[ignore = "needs clang 22 and lld"]
fn pprof_has_addresses_as_linked_under_an_empty_or_endless_mapping() {
    let sandbox = workshop();
    sandbox.sh("clang-22 -g -O1 -fuse-ld=lld -Wl,--build-id moves_code.c -o app");
    let call =
        sandbox.sh("llvm-objdump-22 --disassemble-symbols=holds app | grep call | cut -d: -f1");
    let last_byte = u64::from_str_radix(call.stdout.trim(), 16).unwrap() + 4;
    let id = build_id(&sandbox, "app");
    for mapping in [
        Some((u64::MAX, "/gone/app", &*id)),
        Some((0, "/gone/app", &*id)),
        Some((0, "/gone/app", "")),
        Some((u64::MAX, "", "")),
        None,
    ] {
        sandbox.write("heap.pb", pprof(last_byte, mapping));
        sandbox.run("ingest heap.pb --binary app").ok().without_warning();
        assert_eq!(largest_owner(&sandbox), "holds", "{mapping:?}");
    }
}

#[test]
#[ignore = "needs g++ and heaptrack"]
fn format_2_of_heaptrack_has_return_addresses() {
    let sandbox = workshop();
    sandbox.sh("g++ -O1 -g ledger.cpp -o app; heaptrack -o run ./app; zstd -d run.zst -o new");
    let mut old = String::new();
    for line in sandbox.text("new").lines() {
        old += &match Vec::from_iter(line.splitn(3, ' '))[..] {
            ["v", ..] => "v 10200 2\n".to_owned(),
            ["s", _, text] => format!("s {text}\n"),
            ["i", address, rest] => {
                format!("i {:x} {rest}\n", u64::from_str_radix(address, 16).unwrap() + 1)
            }
            _ => format!("{line}\n"),
        };
    }
    sandbox.write("old", old);
    sandbox.run("ingest new old --binary app").ok();
    let sites = |run: u32| {
        sandbox.sql(&format!(
            "SELECT stack_id, total_size FROM alloc_sites WHERE run_id = {run} ORDER BY 1"
        ))
    };
    assert_eq!(sites(2), sites(1));
}

#[test]
#[ignore = "needs gcc and jemalloc"]
fn a_binary_without_debug_info_leaves_the_inlined_names_of_the_file() {
    let sandbox = workshop();
    sandbox.sh("gcc -O1 moves_code.c -o app
         MALLOC_CONF=prof:true,prof_final:true,lg_prof_sample:0 LD_PRELOAD=libjemalloc.so.2 ./app
         cp jeprof.*.heap dump; $MEMPROF ingest dump");
    assert_eq!(largest_owner(&sandbox), "holds");
    // The frame of `holds` is the first one that is not in a library.
    let address =
        sandbox.sh("grep -B1 't\\*: 1: 1048576' dump | grep -o ' 0x5[0-9a-f]*' | sed -n 1p");
    let table = format!("--- symbol\n{} holds--inlined\n---\n--- heap\n", address.stdout.trim());
    sandbox.write("named", table + &sandbox.text("dump"));
    for prepare in ["true", "strip app"] {
        sandbox.sh(&format!("{prepare}; $MEMPROF ingest --again named --binary app"));
        assert_eq!(largest_owner(&sandbox), "inlined");
    }
}

#[test]
#[ignore = "needs g++, heaptrack, valgrind, jemalloc and gperftools"]
fn an_unloaded_plugin_gets_a_warning() {
    let sandbox = workshop();
    sandbox.write(
        "one.cpp",
        "char *volatile p; extern \"C\" char *from_library() { return p = new char[4096]; }",
    );
    sandbox.sh("g++ -g -O1 -shared -fPIC one.cpp -o one.so; (echo; sed s/4096/8192/ one.cpp) >two.cpp
         g++ -g -O1 -shared -fPIC two.cpp -o two.so
         g++ -g -O1 unloads.cpp -o unloads; g++ -g -O1 '-Ddlclose=dlkeep' unloads.cpp -c -o keeps.o
         echo 'int dlkeep(void *library) { return 0; }' | gcc -xc - -c -o keep.o; g++ keeps.o keep.o -o keeps");
    for profiler in [
        "heaptrack -o out",
        "valgrind -q --tool=dhat --num-callers=500 --dhat-out-file=out.json",
        "env HEAPPROFILE=out LD_PRELOAD=libtcmalloc.so.4",
        "env MALLOC_CONF=prof:true,prof_final:true,lg_prof_sample:0,prof_prefix:out LD_PRELOAD=libjemalloc.so.2",
    ] {
        for (program, is_warned) in [("unloads", true), ("keeps", false)] {
            let script = format!(
                "rm -f out.*; {profiler} ./{program} ./one.so ./two.so; $MEMPROF ingest out.*"
            );
            let messages = sandbox.sh(&script).stderr;
            assert_eq!(messages.contains("calls dlclose"), is_warned, "{script}: {messages}");
        }
    }
    sandbox.run("record --with dhat -- ./unloads ./one.so ./two.so").ok().without_warning();
    let sizes = "SELECT total_size FROM alloc_sites WHERE owner = 'from_library'
                 AND run_id = (SELECT max(run_id) FROM runs) ORDER BY 1";
    assert_eq!(sandbox.sql(sizes), json!([[4096], [8192]]));
}

#[test]
#[ignore = "needs gcc and valgrind"]
fn dhat_says_who_gets_the_bytes_of_realloc() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.c",
        "#include <stdlib.h>
         void *first(void) { return malloc(100); }
         int main(void) { return !realloc(first(), 5000); }",
    );
    sandbox
        .sh("gcc -g app.c -o app; $MEMPROF record --with dhat -- ./app")
        .says(&["realloc has grown"]);
    assert_eq!(sandbox.owned_bytes("first"), 5100);
}

#[test]
#[ignore = "needs sqlite3 and heaptrack"]
fn the_callers_of_the_allocator_of_sqlite_are_the_owners() {
    let sandbox = Sandbox::new();
    sandbox.sh("$MEMPROF record --with heaptrack -- sqlite3 :memory: \
         'CREATE TABLE t AS SELECT randomblob(100) AS b FROM generate_series(1, 20000); CREATE INDEX i ON t (b)'");
    let share_of_wrappers = sandbox.value(
        "SELECT 100 * total(total_size) FILTER (WHERE owner GLOB 'sqlite3*[Me]alloc*') / total(total_size)
         FROM alloc_sites",
    );
    assert!(share_of_wrappers.as_f64().unwrap() < 1.0, "{share_of_wrappers}");
}
