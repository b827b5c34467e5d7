//! `record`, with shell scripts that stand in for an instrumented program and for heaptrack.

mod signals;

use serde_json::json;

use crate::support::{PROGRAM, Ran, Sandbox, finish, project_file};

/// Leaves a profile where the MemProf runtime of the demo's program would.
const LEAVE_PROFILE: &str = r#"
options=${MEMPROF_OPTIONS##*log_path=}
profile=${options%%:*}.library.$$
cp "$OLDPWD/monday" "$profile"
"#;

/// With `./app`, a script that leaves a profile and then runs `rest`, and `tmp` for temporary files.
fn sandbox_with_app(rest: &str) -> Sandbox {
    let sandbox = Sandbox::with_library();
    sandbox.write("app", format!("#!/bin/bash\ncd /\n{LEAVE_PROFILE}cd \"$OLDPWD\"\n{rest}\n"));
    sandbox.sh("chmod +x app; mkdir tmp");
    sandbox
}

fn record(sandbox: &Sandbox, arguments: &[&str], stdin: &[u8]) -> Ran {
    let mut command = sandbox.command(PROGRAM);
    command.env("TMPDIR", sandbox.path("tmp")).arg("record").args(arguments);
    finish(&mut command, stdin)
}

fn record_app(sandbox: &Sandbox, flags: &[&str]) -> Ran {
    record(sandbox, &[flags, &["--with", "memprof", "--", "./app"]].concat(), b"")
}

fn files_left(sandbox: &Sandbox) -> usize {
    std::fs::read_dir(sandbox.path("tmp")).unwrap().count()
}

#[test]
fn streams_arguments_and_status_pass_through() {
    let sandbox = sandbox_with_app(r#"cat; printf '[%s]' "$@"; echo complaint >&2; exit 7"#);
    let words = ["a b", "$(touch x)", "*", "", "@monday", "--db", "other.db", "--", "--help"];
    let ran = record(&sandbox, &[&["--with=memprof", "--", "./app"], &words[..]].concat(), b"in");
    assert_eq!(ran.stdout, "in[a b][$(touch x)][*][][@monday][--db][other.db][--][--help]");
    assert_eq!(ran.status, Some(7));
    ran.says(&["complaint", "Ingested 1 run", "load_cover ", "256.0 KiB"]);
    assert_eq!(sandbox.owned_bytes("load_cover()"), json!(64 * 4096));
    assert_eq!(files_left(&sandbox), 0);
    assert!(!sandbox.path("other.db").exists());
}

#[test]
fn where_perf_is_not_permitted_the_setting_is_named_and_nothing_runs() {
    let sandbox = sandbox_with_app("touch ran");
    let refusal = "Access to performance monitoring is limited. See perf_event_paranoid";
    sandbox.write("bin/perf", format!("#!/bin/sh\necho '--call-graph {refusal}' >&2; exit 255\n"));
    sandbox.sh("chmod +x bin/perf");
    let with_path = |folder: &str| {
        let mut command = sandbox.command(PROGRAM);
        command.env("PATH", sandbox.path(folder)).args(["record", "--with", "perf", "./app"]);
        finish(&mut command, b"")
    };
    with_path("bin").fails(&["perf is not permitted", "kernel.perf_event_paranoid is "]);
    with_path("tmp").fails(&["perf is not installed", "linux-perf"]);
    assert!(!sandbox.path("ran").exists());
    record_app(&sandbox, &["-F", "99"]).fails(&["add --with perf"]);
}

#[test]
fn equal_recordings_are_two_runs() {
    let sandbox = sandbox_with_app("");
    record_app(&sandbox, &[]).ok();
    record_app(&sandbox, &[]).ok();
    assert_eq!(sandbox.value("SELECT count(*) FROM runs"), json!(2));
}

#[test]
fn the_commands_own_run_is_the_latest() {
    let sandbox = sandbox_with_app(r#"cp tuesday "${profile%.*}.$(($$ + 1))""#);
    record_app(&sandbox, &[]).ok().says(&["Ingested 2 runs"]);
    let per_search = 8 * (2 * 64 - 1);
    assert_eq!(sandbox.owned_bytes("search(char const*)"), json!(10 * per_search));
}

#[test]
fn the_runtimes_messages_are_shown_and_not_ingested() {
    let sandbox = sandbox_with_app(r#"(echo first words; cat monday; echo last words) >$profile"#);
    record_app(&sandbox, &[]).ok().says(&["first words\nlast words\n", "Ingested 1 run"]);
}

#[test]
fn git_gives_the_labels_that_it_has() {
    let sandbox = sandbox_with_app("");
    let labels = |flags: &[&str]| {
        record_app(&sandbox, flags).ok();
        sandbox.sql(
            "SELECT key, value FROM run_labels WHERE run_id = (SELECT max(run_id) FROM runs) \
             ORDER BY key",
        )
    };
    // An invalid `.git` file keeps git from finding a checkout further up.
    sandbox.write(".git", "");
    assert_eq!(labels(&[]), json!([]));
    sandbox.sh("rm .git; git init -q -b topic/a");
    assert_eq!(labels(&[]), json!([["branch", "topic/a"]]));
    let commit = sandbox
        .sh("git -c user.name=a -c user.email=a@example.org -c commit.gpgsign=false \
         commit -q --allow-empty -m first; git rev-parse HEAD");
    let commit = commit.stdout.trim();
    assert_eq!(labels(&[]), json!([["branch", "topic/a"], ["commit", commit]]));
    assert_eq!(labels(&["--label", "branch=b"]), json!([["branch", "b"], ["commit", commit]]));
    sandbox.sh("git checkout -q --detach");
    assert_eq!(labels(&[]), json!([["commit", commit]]));
    sandbox.sh("touch new.c; git add new.c");
    assert_eq!(labels(&[]), json!([["commit", commit], ["dirty", "yes"]]));
}

#[test]
fn a_failed_ingest_keeps_the_files_and_gives_the_command() {
    let sandbox = sandbox_with_app(r#"cp $profile whole; truncate -s 999 $profile"#);
    let ran = record_app(&sandbox, &["--label", "note=it's late"]).fails(&["are kept in"]);
    let retry = ran.stderr.lines().find_map(|line| line.strip_prefix("  memprof-db ")).unwrap();
    sandbox.sh(&format!("cp whole tmp/*/memprof.library.*; $MEMPROF {retry}"));
    assert_eq!(sandbox.value("SELECT value FROM run_labels WHERE key = 'note'"), "it's late");
}

#[test]
fn without_a_profile_success_becomes_an_error_and_failure_stays() {
    let sandbox = sandbox_with_app("");
    record(&sandbox, &["--with=memprof", "true"], b"").fails(&["-fmemory-profile"]);
    assert_eq!(record(&sandbox, &["--with=memprof", "sh", "-c", "exit 9"], b"").status, Some(9));
    assert_eq!(files_left(&sandbox), 0);
}

#[test]
fn nothing_runs_unless_it_could_be_stored() {
    let sandbox = sandbox_with_app("touch ran");
    record(&sandbox, &["--", "no-such-program"], b"").fails(&["no command `no-such-program`"]);
    record(&sandbox, &["--", "app"], b"").fails(&["write ./app"]);
    record(&sandbox, &["--", "./monday"], b"").fails(&["not an executable"]);
    assert!(!sandbox.path("memprof.db").exists());
    record_app(&sandbox, &["--db", "monday"]).fails(&["monday"]);
    record_app(&sandbox, &["--db", "no/such/folder.db"]).fails(&["folder.db"]);
    record_app(&sandbox, &["--label", "a=1", "--label", "a=2"]).fails(&["both"]);
    record_app(&sandbox, &["--suppressions", "missing"]).fails(&["missing"]);
    sandbox.run("ingest monday --binary library").ok();
    sandbox.sh("chmod a+w .; chmod a-w memprof.db");
    let arguments = ["record", "--with=memprof", "./app"];
    sandbox.run_unprivileged(&arguments).fails(&["read-only"]);
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_missing_profiler_gets_its_package() {
    let sandbox = sandbox_with_app("");
    for (flag, package) in [("--with=heaptrack", "heaptrack"), ("--with=dhat", "valgrind")] {
        let mut command = sandbox.command(PROGRAM);
        command.env("PATH", sandbox.path("tmp")).args(["record", flag, "./app"]);
        finish(&mut command, b"").fails(&[&format!("install the package {package}")]);
    }
}

#[test]
fn the_stored_command_leaves_options_unquoted_and_a_shell_reads_it_back() {
    let sandbox = sandbox_with_app("");
    let words = ["--n=3", "a,b", "a b", "", "it's", "$HOME", "*", "~", "{a,b}", "a!b"];
    let arguments = [&["--with", "memprof", "--", "./app"], &words[..]].concat();
    record(&sandbox, &arguments, b"").ok();
    let command = sandbox.value("SELECT command FROM runs");
    let command = command.as_str().unwrap();
    assert!(command.starts_with("./app --n=3 a,b 'a b' '' "), "{command}");
    let read_back = sandbox.sh(&format!("printf '[%s]' {command}")).stdout;
    assert_eq!(read_back, format!("[./app][{}]", words.join("][")));
}

#[test]
fn the_users_options_come_after_the_defaults() {
    let sandbox = sandbox_with_app("echo $MEMPROF_OPTIONS");
    let ran =
        sandbox.sh("MEMPROF_OPTIONS=malloc_context_size=9 $MEMPROF record --with memprof ./app");
    let expected =
        "malloc_context_size=255:fast_unwind_on_malloc=1:malloc_context_size=9:log_path=/";
    assert!(ran.stdout.starts_with(expected), "{}", ran.stdout);
}

#[test]
fn any_temporary_folder_will_do() {
    let sandbox = sandbox_with_app("");
    sandbox.sh(r#"for folder in 'a b' a:b a,b %p '$$' tmp; do
        mkdir -p "$folder"; TMPDIR=$folder $MEMPROF record --with memprof ./app; rmdir "$folder"
        done"#);
    assert_eq!(sandbox.value("SELECT count(*) FROM runs"), json!(6));
}

#[test]
fn heaptrack_is_found_in_each_layout() {
    let sandbox = Sandbox::new();
    let profile = project_file("tests/support/heaptrack/wednesday.heaptrack");
    sandbox.write("events", std::fs::read(profile).unwrap());
    // The stand-in for the library is no ELF file, so the loader complains and goes on.
    sandbox.write("app", "#!/bin/sh\ncat events >\"${DUMP_HEAPTRACK_OUTPUT%??}$$\"\n");
    sandbox.sh(r#"chmod +x app
        for layout in lib:lib/heaptrack/libexec lib64:lib64/heaptrack/libexec lib:libexec; do
            root="$PWD/a b"; library=$root/${layout%:*}/heaptrack; programs=$root/${layout#*:}
            mkdir -p "$root/bin" "$library" "$programs"
            touch "$library/libheaptrack_preload.so"
            printf '#!/bin/sh\nexit 1\n' >"$root/bin/heaptrack"
            printf '#!/bin/sh\nexec cat\n' >"$programs/heaptrack_interpret"
            chmod -R +x "$root"
            PATH=$root/bin:$PATH $MEMPROF record --with heaptrack ./app
            rm -r "$root"
        done"#);
    let leaks = sandbox.sql("SELECT sum(live_bytes) FROM alloc_sites WHERE owner = 'load_cover()'");
    assert_eq!(leaks, json!([[3 * 64 * 4096]]));
}

#[test]
#[cfg(all(target_arch = "x86_64", target_env = "gnu"))]
fn the_demo_shows_a_peak_and_a_leak() {
    let sandbox = Sandbox::new();
    let mut without_tools = sandbox.command(PROGRAM);
    let shown =
        finish(without_tools.env("PATH", "").arg("demo"), b"").ok().without_warning().stdout;
    let (_, rest) = shown.split_once("top --measure peak").unwrap();
    let (peak, live) = rest.split_once("top --measure live").unwrap();
    assert!(peak.contains("find_books ") && !live.contains("find_books "));
    assert!(live.contains("load_cover ") && live.contains("256.0 KiB"), "{live}");
    // At the peak a search has found all 64 books.
    let sql = "SELECT sum(peak_bytes) FROM alloc_sites WHERE owner = 'find_books'";
    assert_eq!(sandbox.value(sql), json!(8 * 64));
    let program = String::from_utf8_lossy(&sandbox.read("memprof-demo/lending")).into_owned();
    assert!(program.contains("lending.c") && !program.contains(env!("CARGO_MANIFEST_DIR")));
}
