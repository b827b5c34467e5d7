//! What the real runtime writes under good and bad settings.

use serde_json::json;

use crate::toolchain::*;

#[test]
#[ignore = "needs LLVM"]
fn a_spoiled_profile_names_its_cure() {
    for (build, cure) in [
        ("shapes.cpp other.cpp -fomit-frame-pointer", "-fno-omit-frame-pointer"),
        ("hints.cpp -fomit-frame-pointer", "-fno-omit-frame-pointer"),
        ("shapes.cpp other.cpp -fno-debug-info-for-profiling", "-fdebug-info-for-profiling"),
        ("hints.cpp -fno-debug-info-for-profiling", "-fdebug-info-for-profiling"),
        ("deep.cpp", "malloc_context_size"),
    ] {
        let sandbox = workshop();
        record(&sandbox, 22, build);
        let said = sandbox.run("ingest app.raw --binary app").ok().says(&[cure]).stderr;
        assert_eq!(said.matches("warning").count(), 1, "{said}");
    }
    let sandbox = workshop();
    record(&sandbox, 22, "deep.cpp");
    sandbox.sh("MEMPROF_OPTIONS=log_path=stdout:malloc_context_size=255 ./app >whole.raw");
    sandbox.run("ingest whole.raw --binary app").ok().without_warning();
}

#[test]
#[ignore = "needs LLVM"]
fn histograms_count_each_eight_bytes() {
    for (llvm, flags) in [(22, ""), (19, "-mllvm -memprof-use-callbacks")] {
        let sandbox = workshop();
        record(&sandbox, llvm, &format!("touch.cpp -mllvm -memprof-histogram {flags}"));
        sandbox.run("ingest app.raw --histograms --binary app").ok();
        let counts = "SELECT byte_offset, access_count FROM access_histograms JOIN alloc_sites USING (run_id, stack_id) WHERE function = 'main'";
        assert_eq!(sandbox.sql(counts), json!([[0, 3], [8, 0], [16, 5], [24, 0]]));
    }
}

#[test]
#[ignore = "needs LLVM"]
fn the_usual_mistakes_are_recognized() {
    let sandbox = workshop();
    record(&sandbox, 22, "hints.cpp");
    sandbox.sh("MEMPROF_OPTIONS=log_path=stdout:print_text=1 ./app >text
         MEMPROF_OPTIONS=log_path=stdout:print_text=1:print_terse=1 ./app >terse
         strip app -o stripped");
    sandbox.run("ingest text --binary app").fails(&["print_text=1"]);
    sandbox.run("ingest terse --binary app").fails(&["print_text=1"]);
    sandbox.run("ingest app.raw --binary stripped").fails(&["stripped", "no debug info"]);
}
