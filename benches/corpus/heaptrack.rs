//! Ingest of large heaptrack files, beside `heaptrack_print`.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::{Bench, Cost, compare};

/// A folder with `app` and its `run.zst`. Recording takes minutes, so it is kept for later runs.
fn recording(name: &str, script: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("heaptrack").join(name);
    if !folder.join("run.zst").exists() {
        std::fs::create_dir_all(&folder).unwrap();
        let script = format!("{script} && mv unfinished.zst run.zst");
        let status = Command::new("bash").args(["-c", &script]).current_dir(&folder).status();
        assert!(status.unwrap().success(), "{script}");
    }
    folder
}

pub fn run() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/corpus/churn.cpp");
    let churn = format!("g++ -O1 -g '{source}' -o app && heaptrack -o unfinished ./app");
    measure("few stacks", &recording("churn", &churn));
    let corpus = std::env::var_os("MEMPROF_CORPUS").expect("MEMPROF_CORPUS must name the corpus");
    let sources = Path::new(&corpus).join("src").canonicalize().unwrap();
    let cppcheck = format!(
        "cp -r '{}'/. . && make -s clean && make -sj2 CXX=g++ CXXFLAGS='-O1 -g -w' cppcheck &&
         mv cppcheck app && heaptrack -o unfinished ./app -q --enable=all lib/tokenlist.cpp",
        sources.display()
    );
    measure("cppcheck", &recording("cppcheck", &cppcheck));
}

/// Short recordings of large binaries, whose stacks and names cost more than their events.
pub fn compilers() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/corpus/word_counts.cpp");
    // heaptrack follows no child process, so it gets g++'s compiler itself, and not the driver.
    let gcc = format!(
        "g++ -E '{source}' -o source.ii && compiler=$(g++ -print-prog-name=cc1plus) &&
         ln -sf $compiler app && heaptrack -o unfinished $compiler -quiet -O2 source.ii -o source.s"
    );
    measure("cc1plus", &recording("cc1plus", &gcc));
    let clang = format!(
        "ln -sf $(command -v clang-22) app && heaptrack -o unfinished clang-22 -O2 -c '{source}'"
    );
    measure("clang", &recording("clang", &clang));
}

fn measure(title: &str, folder: &Path) {
    let bench = Bench::new();
    bench.link(&folder.join("run.zst"), "run.zst");
    bench.link(&folder.join("app"), "app");
    let round = |_| {
        bench.remove(&["memprof.db"]);
        (
            bench.run("$OURS ingest run.zst --binary app"),
            bench.run("heaptrack_print run.zst >printed"),
        )
    };
    let (ours, peer) = (0..3).map(round).unzip();
    let totals = &bench.sql("SELECT allocs, contexts FROM heap_totals")[0];
    let work = format!(
        "heaptrack, {title}: {} allocations, {} stacks",
        totals["allocs"], totals["contexts"]
    );
    compare(&work, Cost::median(ours), "heaptrack_print", Cost::median(peer));
    println!(
        "  then `top --measure peak` takes {:.2} s",
        bench.run("$OURS top --measure peak").seconds
    );
    let printed = String::from_utf8(bench.read("printed")).unwrap();
    assert!(printed.contains(&format!("calls to allocation functions: {} ", totals["allocs"])));
}
