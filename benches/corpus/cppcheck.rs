//! Builds of the corpus's cppcheck, and the inputs that they analyse.

use std::path::{Path, PathBuf};

use crate::measure::Bench;

/// Each build takes minutes, so they are kept. To build anew, delete this folder.
const BUILDS: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cppcheck-builds");
pub const OPTIONS: &str = "-q --enable=all --inconclusive --max-configs=1 --output-file=/dev/null";
const TRAINING: &str =
    "checkautovariables checkfunctions library programmemory tokenlist preprocessor";

/// With the source as `src`, and a script `train BINARY` that analyses the training inputs.
pub fn workplace() -> Bench {
    let corpus = std::env::var_os("MEMPROF_CORPUS").expect("MEMPROF_CORPUS names the corpus");
    let bench = Bench::new();
    bench.link(&Path::new(&corpus).join("src"), "src");
    let script = format!("cd src; for name in {TRAINING}; do \"$1\" {OPTIONS} lib/$name.cpp; done");
    std::fs::write(bench.path("train"), script).unwrap();
    bench
}

/// What `memprof-db flags` prints for these arguments.
pub fn flags(bench: &Bench, arguments: &str) -> String {
    bench.run(&format!("$OURS flags {arguments} --clang clang++-22 >flags"));
    String::from_utf8(bench.read("flags")).unwrap().trim().to_owned()
}

pub fn for_perf(bench: &Bench) -> PathBuf {
    build(bench, "recorded", &flags(bench, "record --with perf"))
}

pub fn build(bench: &Bench, name: &str, flags: &str) -> PathBuf {
    build_edited(bench, name, flags, |_| {})
}

/// `edit` gets the folder with a copy of the source.
pub fn build_edited(bench: &Bench, name: &str, flags: &str, edit: impl FnOnce(&Path)) -> PathBuf {
    let folder = Path::new(BUILDS).join(name);
    let binary = folder.join("cppcheck");
    if !binary.exists() {
        std::fs::create_dir_all(&folder).unwrap();
        bench.run(&format!("cp -r src/. '{}'", folder.display()));
        bench.run(&format!("rm -f '{}'", binary.display()));
        edit(&folder);
        bench.run(&format!(
            "make -sB -C '{}' -j$(nproc) cppcheck CXX=clang++-22 RDYNAMIC= CXXFLAGS='-O2 -DNDEBUG -w {flags}'",
            folder.display()
        ));
    }
    binary
}
