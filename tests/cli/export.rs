use serde_json::json;

use crate::ingest::COVERS;
use crate::support::Sandbox;
use crate::support::heap::{Heap, Writer};
use crate::support::raw::{self, Raw};

fn export(sandbox: &Sandbox, options: &str) -> Vec<u8> {
    sandbox.run(&format!("export --indexed -o out {options}")).ok();
    sandbox.read("out")
}

#[test]
fn runs_add_up_and_weights_multiply() {
    let sandbox = Sandbox::with_library();
    sandbox.run("ingest monday tuesday --binary library").ok();
    let heap = |options| Heap::from_indexed(&export(&sandbox, options), Writer::Us);
    let (mut expected, tuesday) = (heap("--runs 1"), heap("--runs 2"));
    assert_eq!(expected.total("TotalSize"), COVERS + 64 * (48 + 16) + 10 * (48 + 1016) + 300);
    expected.add(&tuesday, 1);
    assert_eq!(heap(""), expected);
    expected.add(&tuesday, 2);
    assert_eq!(heap("--runs all --weighted-runs 3,2"), expected);
    sandbox
        .run("export --indexed --weighted-runs 2,all --weighted-runs 3,2")
        .fails(&["run 2", "weight"]);
    sandbox.run("export --indexed --weighted-runs 0,all").fails(&["weight"]);
}

#[test]
fn the_bytes_depend_on_the_selection_alone() {
    let sandbox = Sandbox::with_library();
    let mut reversed = Raw::parse(&sandbox.read("tuesday"));
    reversed.contexts.reverse();
    reversed.contexts.truncate(4);
    sandbox.write("other", reversed.encode());
    let mut late = Raw::parse(&sandbox.read("monday"));
    late.contexts.iter_mut().for_each(|context| context.set(raw::ALLOC_TIMESTAMP, &[7, 0, 0, 0]));
    sandbox.write("late", late.encode());
    sandbox.run("ingest late tuesday --binary library --time 2026-01-01 --db a").ok();
    sandbox.run("ingest other tuesday late --binary library --time 2026-01-01 --db b").ok();
    for version in 2..=4 {
        let options = format!("--memprof-full-schema --memprof-version {version}");
        sandbox.sh(&format!(
            "RAYON_NUM_THREADS=1 $MEMPROF export --indexed {options} --db a -o - >one"
        ));
        assert!(export(&sandbox, &format!("{options} --db b --runs 2..3")) == sandbox.read("one"));
    }
}

#[test]
fn huge_counts_clamp_in_sql_and_saturate_in_exports() {
    let sandbox = Sandbox::with_library();
    let mut raw = Raw::parse(&sandbox.read("monday")).only(COVERS);
    raw.contexts[0].set(raw::TOTAL_SIZE, &(u64::MAX - 5).to_le_bytes());
    raw.contexts[0].set(raw::ALLOC_COUNT, &u32::MAX.to_le_bytes());
    sandbox.write("huge", raw.encode());
    sandbox.run("ingest huge huge --again --binary library").ok();
    assert_eq!(sandbox.sql("SELECT DISTINCT total_size FROM alloc_sites"), json!([[i64::MAX]]));
    assert_eq!(sandbox.sql("SELECT DISTINCT bytes FROM heap_totals"), json!([[i64::MAX]]));
    let has = |file: Vec<u8>, size: u64| {
        let mib = [&u32::MAX.to_le_bytes()[..], &size.to_le_bytes()].concat();
        file.windows(mib.len()).any(|bytes| bytes == mib)
    };
    assert!(has(export(&sandbox, "--runs 1"), u64::MAX - 5));
    assert!(has(export(&sandbox, ""), u64::MAX));
    sandbox.run("export --indexed").ok().says(&["32 bits"]);
}

#[test]
fn several_programs_need_a_choice() {
    let sandbox = Sandbox::with_library();
    sandbox.write("renamed", sandbox.read("library"));
    sandbox.run("ingest monday --binary library").ok();
    sandbox.run("ingest tuesday --binary renamed").ok();
    sandbox.run("export --indexed").fails(&["library, renamed", "--runs program="]);
    sandbox.run("export --indexed --runs all").ok();
}

#[test]
fn a_failed_export_harms_nothing() {
    let sandbox = Sandbox::with_library();
    sandbox.run("ingest monday --binary library").ok();
    sandbox.write("out", "earlier");
    sandbox.run("export --indexed -o out --runs 9").fails(&["9"]);
    sandbox.run("export --indexed -o out --memprof-version 7").fails(&["7"]);
    sandbox.run("export --indexed -o ./memprof.db").fails(&["warehouse itself"]);
    sandbox.run("export --indexed -o nowhere/out").fails(&["nowhere/out"]);
    assert_eq!(sandbox.text("out"), "earlier");
    assert_eq!(sandbox.value("SELECT count(*) FROM runs"), 1);
}
