//! `merge`, with the flags that build scripts give `llvm-profdata`.

use crate::imports::TYPED;
use crate::support::Sandbox;
use crate::support::heap::{Heap, Writer};

fn bytes(sandbox: &Sandbox, arguments: &str) -> u64 {
    sandbox.run(&format!("merge {arguments} -o out")).ok();
    Heap::from_v3(&sandbox.read("out"), Writer::Us).total("TotalSize")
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
    sandbox.write("bad", "");
    sandbox.write("counters", ":ir\nmain\n# Func Hash:\n1\n");
    sandbox.write("list", "typed\n0,typed\n");
    sandbox.write("out", "earlier");
    sandbox.run("merge typed bad -o out").fails(&["cannot merge bad", "nothing was written"]);
    sandbox.run("merge bad -failure-mode=all -o out").fails(&["nothing was written"]);
    sandbox.run("merge typed counters -o out").fails(&["--with-instr"]);
    sandbox.run("merge -f list -o out").fails(&["list, line 2", "weight"]);
    sandbox.run("merge typed --for-llvm 18 --memprof-version 3 -o out").fails(&["LLVM 18"]);
    assert_eq!(sandbox.text("out"), "earlier");
    assert_eq!(bytes(&sandbox, "typed bad --failure-mode all"), 430);
}
