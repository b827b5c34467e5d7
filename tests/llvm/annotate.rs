//! `annotate` on a program that clang has just built.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::browser::Browser;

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

/// A program whose one function, `name`, is on the same lines whatever it is called.
fn calling(name: &str, size: u32) -> String {
    format!(
        "#include <stdlib.h>
void *volatile sink;
__attribute__((noinline)) void {name}(void) {{
  sink = malloc({size});
}}
int main(void) {{ {name}(); return 0; }}
"
    )
}

#[test]
#[ignore = "needs clang, gcc, heaptrack and Chromium"]
fn a_vanished_function_is_shown_on_the_text_of_its_commit() {
    for compiler in ["clang-22 -O1 -g", "gcc -O1 -g"] {
        let sandbox = Sandbox::new();
        for source in [calling("gone", 1111), calling("fresh", 2222)] {
            sandbox.write("first/src/app.c", source);
            sandbox.sh(&format!(
                "cd first; git init -q; git add src
                 git -c user.name=a -c user.email=a@example.org -c commit.gpgsign=false commit -qm next
                 {compiler} src/app.c -o app; $MEMPROF record --db ../memprof.db -- ./app"
            ));
        }
        let owning_lines = |arguments: &str| {
            let rows = sandbox.rows(&format!("annotate {arguments}"));
            let rows = rows.as_array().unwrap().iter().map(|row| row.as_array().unwrap());
            let owning = rows.filter(|row| row[2].as_u64() > Some(0));
            json!(Vec::from_iter(owning.map(|row| json!([row[1], row[2], row.last()]))))
        };
        let gone = json!([4, 1111, "  sink = malloc(1111);"]);
        let fresh = json!([4, 2222, "  sink = malloc(2222);"]);
        assert_eq!(owning_lines("gone --runs 1"), json!([gone]), "{compiler}");
        assert_eq!(owning_lines("gone --runs 1..2"), json!([gone]), "{compiler}");
        sandbox.sh("mv first second");
        assert_eq!(owning_lines("app.c --runs 1..2 --source-dir second"), json!([fresh, gone]));
        sandbox.run("report --runs 1..2 --source-dir second -o report.html").ok();
        let browser = Browser::start();
        let page = format!("file://{}", sandbox.path("report.html").display());
        browser.open(&format!("{page}#view=source&function=gone"));
        assert!(browser.text(".heaviest").contains("malloc(1111)"));
        sandbox.sh("rm -rf second/.git");
        assert_eq!(owning_lines("gone --runs 1 --source-dir second"), json!([[4, 1111, null]]));
        assert_eq!(
            owning_lines("app.c --runs 1..2 --source-dir second"),
            json!([fresh, [4, 1111, null]])
        );
    }
}
