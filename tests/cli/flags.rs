//! `flags` and `shim`, as far as they need no compiler.

use crate::support::{Sandbox, heap_yaml};

fn with_profile(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("yaml", heap_yaml(&[("f", "AllocCount: 1, TotalSize: 8")]));
    sandbox.run_args(&["merge", "yaml", "-o", name], b"").ok();
    sandbox
}

#[test]
fn thresholds_pass_under_their_names_to_the_releases_that_know_them() {
    let sandbox = with_profile("p");
    let flags = |more: &str| {
        let given = "--memprof-ave-lifetime-cold-threshold 7 --memprof-use-hot-hints";
        sandbox.run(&format!("flags use --profile p {given} {more}")).ok().stdout
    };
    let plain = flags("--for-llvm 22");
    assert_eq!(plain.lines().count(), 1);
    for wanted in [
        &format!(" -fmemory-profile-use={} ", sandbox.path("p").display()),
        " -mllvm -memprof-ave-lifetime-cold-threshold=7 ",
        " -mllvm -memprof-use-hot-hints ",
        " -mllvm -optimize-hot-cold-new ",
    ] {
        assert!(plain.contains(wanted), "{wanted} in {plain}");
    }
    assert!(!flags("--for-llvm 19").contains("hot-hints"));
    sandbox
        .run("flags use --profile p --for-llvm 19 --memprof-use-hot-hints")
        .ok()
        .says(&["hot-hints is left out"]);
    assert!(!flags("--for-llvm 22 --lto").contains(" -mllvm -optimize-hot-cold-new"));
    assert!(flags("--for-llvm 22 --cmake").contains(";SHELL:-mllvm -optimize-hot-cold-new;"));
}

#[test]
fn what_cannot_work_is_refused_with_nothing_printed() {
    let sandbox = with_profile("my profile");
    let spaced = ["flags", "use", "--for-llvm=22", "--profile", "my profile"];
    assert_eq!(sandbox.run_args(&spaced, b"").fails(&["would not survive"]).stdout, "");
    assert!(
        sandbox
            .run_args(&[&spaced[..], &["--cmake"]].concat(), b"")
            .ok()
            .stdout
            .contains("/my profile;")
    );
    sandbox.run("flags use --for-llvm 22").fails(&["--profile"]);
    sandbox.run("flags use --for-llvm 22 --profile gone").fails(&["cannot read gone", "export"]);
    sandbox.run("flags use --for-llvm 22 --profile gone --kind heap").fails(&["cannot read gone"]);
    sandbox.write("counts", ":ir\nf\n1\n1\n7\n");
    sandbox
        .run("flags use --for-llvm 22 --profile counts")
        .fails(&["counter profile in text", "ingest"]);
    sandbox.run("flags use --for-llvm 22 --profile yaml").fails(&["a compiler cannot read"]);
    sandbox.write("samples", "main:9:1\n 1: 9\n");
    sandbox
        .run("flags use --for-llvm 22 --profile samples --kind heap")
        .fails(&["no indexed heap profile"]);
    sandbox.run("flags link --rust").fails(&["operator new"]);
    sandbox.sh("! PATH= CXX= $MEMPROF flags record").says(&["no clang++", "--for-llvm"]);
}

#[test]
fn rustc_is_asked_for_its_option() {
    let sandbox = Sandbox::new();
    sandbox.write("samples", "_RNvC3app4work:9:1\n 1: 9\n");
    // The stand-in lists the option in one group, and is a stable rustc unless that is -Z.
    sandbox.write(
        "rustc",
        "#!/bin/sh\n[ $1 = $GROUP ] && echo profile-sample-use=val || [ $1 = -C ]\n",
    );
    let command = "RUSTC=./rustc $MEMPROF flags use --rust --profile samples";
    for group in ["-C", "-Z"] {
        let flags = sandbox
            .sh(&format!("chmod +x rustc; GROUP={group} {command}"))
            .without_warning()
            .stdout;
        assert!(flags.contains(&format!(" {group}profile-sample-use=")), "{flags}");
        assert!(flags.contains("-Csymbol-mangling-version=v0"), "{flags}");
    }
    sandbox.sh(&format!("GROUP=none {command}")).says(&["--with counters"]);
}

#[test]
fn counters_under_whole_paths_keep_them_and_warn_in_another_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("app.c", "");
    let flags = |file: &str| {
        sandbox.write("counts", format!(":ir\n{file};f\n1\n1\n7\n"));
        sandbox.sh("rm -f p; $MEMPROF merge counts -o p");
        sandbox.run("flags use --for-llvm 22 --profile p").ok()
    };
    assert!(flags("app.c").without_warning().stdout.contains("module-prefix=false"));
    let here = flags(&sandbox.path("app.c").display().to_string());
    assert!(!here.without_warning().stdout.contains("module-prefix"));
    flags("/runner/app.c").says(&["/runner/app.c", "--undrift-to"]);
}

#[test]
fn a_profile_that_names_a_function_in_two_ways_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("p", "_ZL1fv:9:1\n 1: 9\n_ZL1fv.__uniq.1:9:1\n 1: 9\n");
    sandbox.run("flags use --for-llvm 22 --profile p").ok().says(&["takes only one of"]);
}

#[test]
fn a_shim_is_never_written_over_the_warehouse() {
    let sandbox = with_profile("p");
    sandbox.run("ingest p").ok();
    sandbox.run("shim --allocator jemalloc -o memprof.db").fails(&["warehouse"]);
    sandbox.run("shim --allocator mimalloc -o shim.cpp").ok().says(&["-lmimalloc"]);
    assert_eq!(sandbox.text("shim.cpp"), sandbox.run("shim --allocator mimalloc").ok().stdout);
    assert!(!sandbox.text("shim.cpp").contains('@'));
}

#[test]
fn a_shim_replaces_only_a_shim() {
    let sandbox = Sandbox::new();
    sandbox.write("app.cpp", "int main() {}");
    sandbox.run("shim --allocator jemalloc -o app.cpp").fails(&["app.cpp exists, and is no shim"]);
    assert_eq!(sandbox.text("app.cpp"), "int main() {}");
    for allocator in ["jemalloc", "mimalloc"] {
        sandbox.run(&format!("shim --allocator {allocator} -o shim.cpp")).ok();
        assert!(sandbox.text("shim.cpp").contains(&format!("link with -l{allocator}")));
    }
}
