//! `merge`, with the flags that build scripts give `llvm-profdata`.

use crate::imports::TYPED;
use crate::support::heap::{Heap, Writer};
use crate::support::raw::{ALLOC_COUNT, Raw};
use crate::support::{Sandbox, heap_yaml};

fn bytes(sandbox: &Sandbox, arguments: &str) -> u64 {
    sandbox.run(&format!("merge {arguments} -o out")).ok();
    Heap::from_indexed(&sandbox.read("out"), Writer::Us).total("TotalSize")
}

#[test]
fn every_input_and_weight_counts() {
    let sandbox = Sandbox::with_library();
    sandbox.write("a b.yaml", TYPED);
    sandbox.write("typed", TYPED);
    sandbox.write("list", "\u{FEFF}# inputs\r\n\r\n3, a b.yaml\r\ntyped \r\n");
    assert_eq!(bytes(&sandbox, "typed typed"), 2 * 430);
    assert_eq!(
        bytes(&sandbox, "typed -weighted-input=5,typed --weighted-input 2,typed -j 20"),
        8 * 430
    );
    assert_eq!(
        bytes(&sandbox, "-input-files=list -f list -sparse -memprof-full-schema=false"),
        8 * 430
    );
    assert_eq!(bytes(&sandbox, "out out -memprof-version=3"), 16 * 430);
    let monday = bytes(&sandbox, "monday -profiled-binary library");
    assert_eq!(bytes(&sandbox, "monday typed monday --profiled-binary=library"), 2 * monday + 430);
    assert!(!sandbox.path("memprof.db").exists());
}

#[test]
fn a_bad_input_leaves_the_earlier_output() {
    let sandbox = Sandbox::new();
    sandbox.write("typed", TYPED);
    sandbox.write("bad", "no profile");
    sandbox.write("list", "typed\n0,typed\n");
    sandbox.write("out", "earlier");
    sandbox.run("merge typed bad -o out").fails(&["cannot merge bad", "nothing was written"]);
    sandbox.run("merge bad -failure-mode=all -o out").fails(&["nothing was written"]);
    sandbox.run("merge -f list -o out").fails(&["list, line 2", "weight"]);
    sandbox.run("merge typed --for-llvm 18 --memprof-version 3 -o out").fails(&["LLVM 18"]);
    assert_eq!(sandbox.text("out"), "earlier");
    assert_eq!(bytes(&sandbox, "typed bad --failure-mode all"), 430);
}

/// A raw profile or a typed one, with few enough functions and values that stacks and twins recur.
fn random_profile(sandbox: &Sandbox, random: &mut fastrand::Rng) -> Vec<u8> {
    if random.bool() {
        let mut raw = Raw::parse(&sandbox.read(["monday", "tuesday"][random.usize(..2)]));
        raw.contexts.retain(|_| random.u8(..4) > 0);
        for context in &mut raw.contexts {
            context.set(ALLOC_COUNT, &random.u32(1..9).to_le_bytes());
            context.addresses.truncate(random.usize(2..9));
        }
        return raw.encode();
    }
    let site = |_| {
        let calls = Vec::from_iter(
            (0..random.usize(1..4)).map(|_| format!("f{}:{}", random.u8(..2), random.u8(..2))),
        );
        let names = [
            "AllocCount",
            "TotalSize",
            "MinSize",
            "AllocTimestamp",
            "DeallocTimestamp",
            "AllocCpuId",
            "NumSameAllocCpu",
            "NumLifetimeOverlaps",
            "TotalLifetimeAccessDensity",
        ];
        let present = Vec::from_iter(names.iter().filter(|_| random.u8(..9) > 0));
        let statistics = present.iter().map(|name| format!("{name}: {}", random.u8(..3)));
        (calls.join(">"), Vec::from_iter(statistics).join(", "))
    };
    let sites = Vec::from_iter((0..8).map(site));
    let yaml = heap_yaml(&Vec::from_iter(
        sites.iter().map(|(path, statistics)| (&path[..], &statistics[..])),
    ));
    let pieces = yaml.split("IsInlineFrame: false }, {").map(|piece| (piece, random.bool()));
    let with_flags = String::from_iter(
        pieces.map(|(piece, flag)| format!("{piece}IsInlineFrame: {flag} }}, {{")),
    );
    with_flags[..with_flags.rfind("IsInlineFrame").unwrap()].into()
}

#[test]
fn a_merge_has_the_bytes_of_an_ingest_and_an_export() {
    let mut random = fastrand::Rng::with_seed(19);
    for round in 0..12 {
        let sandbox = Sandbox::with_library();
        sandbox.write("0", TYPED);
        for name in ["1", "2", "3"] {
            sandbox.write(name, random_profile(&sandbox, &mut random));
        }
        let weight = random.u8(1..4);
        sandbox.run("ingest 0 1 2 1 3 --again --binary library").ok();
        for options in ["", "--memprof-full-schema --memprof-version 4", "--text"] {
            let format = if options == "--text" { "" } else { "--indexed" };
            sandbox
                .run(&format!(
                    "export {format} {options} --runs 1..4 --weighted-runs {weight},5 -o expected"
                ))
                .ok();
            sandbox
                .run(&format!(
                    "merge 0 1 2 1 --weighted-input {weight},3 --binary library {options} -o out"
                ))
                .ok();
            assert!(
                sandbox.read("out") == sandbox.read("expected"),
                "round {round}, with `{options}`"
            );
        }
    }
}
