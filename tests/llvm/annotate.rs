//! `annotate` on a program that clang has just built.

use serde_json::json;

use crate::support::Sandbox;

const PROGRAM: &str = "#include <stdlib.h>
void *volatile sink;
int main(void) {
  sink = malloc(1234);
}
";

#[test]
#[ignore = "needs clang"]
fn a_checksum_finds_an_edit_and_debuginfod_has_the_original() {
    let sandbox = Sandbox::new();
    sandbox.write("app.c", PROGRAM);
    sandbox.sh("clang-22 -O2 $($MEMPROF flags record --clang clang-22) app.c -o app; $MEMPROF record -- ./app");
    let shown = sandbox.run("annotate main").ok().without_warning().stdout;
    assert!(
        shown.lines().any(|line| line.contains("1.2 KiB") && line.ends_with("malloc(1234);")),
        "{shown}"
    );

    sandbox.write("app.c", PROGRAM.replace("1234", "4321"));
    sandbox.run("annotate app.c").ok().says(&["its checksum differs"]);

    let build = sandbox.value("SELECT build_id FROM runs");
    let path = sandbox.path("app.c");
    sandbox.write(
        &format!("server/buildid/{}/source{}", build.as_str().unwrap(), path.display()),
        PROGRAM,
    );
    let fetched =
        sandbox.sh("DEBUGINFOD_URLS=file://$PWD/server $MEMPROF annotate main").without_warning();
    assert!(fetched.stdout.contains("malloc(1234)"));
}

#[test]
#[ignore = "needs clang, gcc and heaptrack"]
fn costs_follow_their_lines_into_a_later_build() {
    for compiler in ["clang-22 -O2 $($MEMPROF flags record --clang clang-22)", "gcc -O1 -g"] {
        let sandbox = Sandbox::new();
        for source in [PROGRAM, &PROGRAM.replace("  sink =", "  // A comment.\n  sink =")] {
            sandbox.write("app.c", source);
            sandbox.sh(&format!("{compiler} app.c -o app; $MEMPROF record -- ./app"));
        }
        sandbox.run("annotate main 1 2").ok().says(&["several builds"]);
        let rows = sandbox.rows("annotate main 1 2 --context 0");
        assert_eq!(
            rows[1].as_array().unwrap()[1..6],
            [5, 1234, 1234, 0, 0].map(|number| json!(number))
        );
    }
}
