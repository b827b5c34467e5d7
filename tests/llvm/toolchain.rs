//! Builds and profiles the programs in `programs/`.

use crate::support::heap::{Heap, Writer};
use crate::support::{Sandbox, project_file};

pub const DEBUG: &str = "-O2 -gmlt -fdebug-info-for-profiling";
pub const PROFILE: &str = "-fmemory-profile -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer \
                           -fno-optimize-sibling-calls -Wl,--build-id";

/// A sandbox with the sources in it.
pub fn workshop() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("cp '{}'/* .", project_file("tests/llvm/programs").display()));
    sandbox
}

/// The shell block of the README that has `text`.
pub fn recipe(text: &str) -> String {
    let readme = std::fs::read_to_string(project_file("README.md")).unwrap();
    let mut blocks = readme.split("```sh\n").map(|rest| rest.split("```").next().unwrap());
    blocks.find(|block| block.contains(text)).unwrap().to_owned()
}

/// Builds `app`, and records `app.raw`.
pub fn record(sandbox: &Sandbox, llvm: u32, sources_and_flags: &str) {
    sandbox.sh(&format!(
        "clang++-{llvm} {DEBUG} {PROFILE} {sources_and_flags} -o app
         MEMPROF_OPTIONS=log_path=stdout ./app >app.raw"
    ));
}

pub fn build_id(sandbox: &Sandbox, binary: &str) -> String {
    sandbox
        .sh(&format!("readelf -n {binary} | sed -n 's/.*Build ID: //p'"))
        .stdout
        .trim()
        .to_owned()
}

/// As LLVM 22 reads it.
pub fn show(sandbox: &Sandbox, file: &str, writer: Writer) -> Heap {
    Heap::from_yaml(&sandbox.sh(&format!("llvm-profdata-22 show --memory {file}")).stdout, writer)
}

/// What LLVM 22 makes of a raw profile of `app`, left in `llvm.out`.
pub fn indexed_by_llvm(sandbox: &Sandbox, raw: &str, options: &str) -> Heap {
    sandbox
        .sh(&format!("llvm-profdata-22 merge {raw} --profiled-binary app {options} -o llvm.out"));
    show(sandbox, "llvm.out", Writer::Llvm)
}

pub fn indexed_by_us(sandbox: &Sandbox, options: &str) -> Heap {
    sandbox.run(&format!("export --indexed -o our.out {options}")).ok();
    show(sandbox, "our.out", Writer::Us)
}

/// The attribute that the compiled `hints.cpp` has on its allocation of `size` bytes.
pub fn hint(ir: &str, size: u32) -> &str {
    let call = ir
        .lines()
        .find(|line| line.contains("@_Znam(") && line.contains(&format!(" {size})")))
        .unwrap();
    let group = call.split(" #").nth(1).unwrap().split([',', ' ']).next().unwrap();
    let attributes =
        ir.lines().find(|line| line.starts_with(&format!("attributes #{group} "))).unwrap();
    attributes.split("\"memprof\"=\"").nth(1).map_or("none", |rest| rest.split('"').next().unwrap())
}

/// Leaves the unoptimized IR of a source file in `NAME.ll`.
pub fn emit_ir(sandbox: &Sandbox, llvm: u32, name: &str) {
    sandbox.sh(&format!(
        "clang++-{llvm} {DEBUG} -Xclang -disable-llvm-passes -S -emit-llvm {name}.cpp -o {name}.ll"
    ));
}

/// The IR of `NAME.ll` with the hints of `our.out`.
pub fn apply_hints(sandbox: &Sandbox, llvm: u32, name: &str, options: &str) -> String {
    sandbox
        .sh(&format!(
            "opt-{llvm} -passes='memprof-use<profile-filename=our.out>' {options} -S {name}.ll"
        ))
        .stdout
}
