//! `overlap` and `undrift` on the counters of a program that is edited and moved.

use serde_json::json;

use crate::support::Sandbox;

const SOURCE: &str = "volatile int sink;
__attribute__((noinline)) static void helper(int n) { if (n % 3) sink++; }
__attribute__((noinline)) void other(int n) { sink += n; /* EDIT */ }
void (*volatile calls[])(int) = {helper, other};
void idle(void) { sink--; }
int main(int count, char **words) { for (int n = 0; n < 100 * count; n++) calls[n % 4 < count](n); }
";

/// The folder `b` has a branch more in `other`, and a longer run.
fn two_builds(clang: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir a b");
    sandbox.write("a/app.c", SOURCE);
    sandbox.write("b/app.c", SOURCE.replace("/* EDIT */", "if (n == 7) sink = 0;"));
    sandbox.sh(&format!(
        "for it in a b; do {clang} -O1 -fprofile-generate $PWD/$it/app.c -o $it/app; done
         LLVM_PROFILE_FILE=a.raw a/app; LLVM_PROFILE_FILE=again.raw a/app 1
         LLVM_PROFILE_FILE=b.raw b/app 1 2"
    ));
    sandbox
}

/// LLVM lists functions in the order of the file.
fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_unstable();
    lines
}

#[test]
#[ignore = "needs LLVM"]
fn overlap_prints_what_llvm_prints() {
    let sandbox = two_builds("clang-22");
    let late = 1u64 << 60;
    sandbox.write("c", format!(":csir\nf\n1\n2\n10\n30\n\nf\n{late}\n2\n5\n1\n"));
    sandbox.write("d", format!(":csir\nf\n1\n2\n10\n10\n\nf\n{late}\n2\n5\n5\n"));
    for flags in [
        "a.raw again.raw",
        "a.raw b.raw",
        "-function=main a.raw again.raw",
        "--instr --value-cutoff 60 b.raw again.raw",
        "c d",
        "--cs c d",
    ] {
        let expected = sandbox.sh(&format!("llvm-profdata-22 overlap {flags}")).stdout;
        let found = sandbox.run(&format!("overlap {flags}")).ok().stdout;
        assert_eq!(sorted_lines(&found), sorted_lines(&expected), "{flags}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn a_binary_is_as_good_a_target_as_its_profile() {
    for clang in ["clang-16", "clang-22"] {
        let sandbox = two_builds(clang);
        sandbox.sh("strip b/app");
        let rows = sandbox.rows("undrift --runs a.raw --to b/app");
        assert_eq!(rows, sandbox.rows("undrift --runs a.raw --to b.raw"));
        // A quarter of the 100 calls go to `other`, which has one counter.
        assert_eq!(rows[4].as_array().unwrap()[..3], [json!("changed"), json!("other"), json!(25)]);
        assert!(rows[1][2].as_u64().unwrap() >= 75, "{rows}");
        assert_eq!(rows[3][2], 0);
    }
}
