//! What is reported is on the disk. strace shows the order of the system calls.

use crate::support::{Sandbox, heap_yaml};

/// The calls of a command, as in `fsync(3</full/path>) = 0`, in the order in which they ended.
struct Calls(Vec<String>);

impl Calls {
    /// The sandbox's own path is shortened to `.`.
    fn of(sandbox: &Sandbox, arguments: &str) -> Self {
        sandbox.sh(&format!(
            "strace -f -y -s 200 --successful-only -o calls \
             -e trace=fsync,fdatasync,write,pwrite64,/^rename,/^unlink,/^mkdir $MEMPROF {arguments}"
        ));
        let folder = sandbox.path(".").canonicalize().unwrap();
        let text = sandbox.text("calls").replace(folder.to_str().unwrap(), ".");
        Self(text.lines().map(str::to_owned).collect())
    }

    fn all(&self, words: &[&str]) -> Vec<usize> {
        let has_words = |call: &usize| words.iter().all(|word| self.0[*call].contains(word));
        (0..self.0.len()).filter(has_words).collect()
    }

    #[track_caller]
    fn first(&self, words: &[&str]) -> usize {
        *self.all(words).first().unwrap_or_else(|| panic!("no {words:?} in {:#?}", self.0))
    }

    #[track_caller]
    fn last_before(&self, words: &[&str], end: usize) -> usize {
        let found = self.all(words).into_iter().rfind(|call| *call < end);
        found.unwrap_or_else(|| panic!("no {words:?} in {:#?}", &self.0[..end]))
    }

    #[track_caller]
    fn assert_synced(&self, path: &str, after: usize, before: usize) {
        let sync = self.last_before(&["sync(", &format!("<{path}>")], before);
        assert!(sync > after, "{path} is not synced in {:#?}", &self.0[after..=before]);
    }

    /// The first two arguments of a call that are in quotes.
    fn paths(&self, call: usize) -> (&str, &str) {
        let parts = Vec::from_iter(self.0[call].split('"'));
        (parts[1], parts[3])
    }
}

const LOG: &str = "./memprof.db-wal";
const LOG_WRITE: &[&str] = &["pwrite64(", "<./memprof.db-wal>"];

fn with_profiles(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    for number in 1..=count {
        let statistics = format!("AllocCount: 1, TotalSize: {number}");
        sandbox.write(&format!("runs/{number}"), heap_yaml(&[("main>work", &statistics)]));
    }
    sandbox
}

#[test]
#[ignore = "needs strace"]
fn a_change_is_synced_before_it_is_reported() {
    let sandbox = with_profiles(3);
    sandbox.run("ingest runs").ok();
    for command in
        ["label add k=v --runs 1", "label remove k --runs 1", "wrappers add work", "prune --runs 2"]
    {
        // With another connection open, closing ours would sync nothing by the way.
        let other = memprof_db::Warehouse::open(sandbox.path("memprof.db")).unwrap();
        let calls = Calls::of(&sandbox, command);
        drop(other);
        let report = calls.first(&["write(2<"]);
        calls.assert_synced(LOG, calls.last_before(LOG_WRITE, report), report);
    }
}

#[test]
#[ignore = "needs strace"]
fn a_run_and_the_name_of_a_new_warehouse_are_synced_before_the_report() {
    let sandbox = with_profiles(1);
    sandbox.sh("mkfifo slow");
    // The second input comes only once the first has been reported.
    sandbox.sh(
        "(until grep -qs 'run 1: ' said; do sleep 0.05; done; echo 'f:1:1' >slow) &>/dev/null &",
    );
    let calls = Calls::of(&sandbox, "ingest runs/1 slow 2>said");
    let report = calls.first(&["write(2<"]);
    calls.assert_synced(LOG, calls.last_before(LOG_WRITE, report), report);
    calls.assert_synced(".", calls.first(LOG_WRITE), report);
}

#[test]
#[ignore = "needs strace"]
fn small_runs_share_a_sync() {
    const RUNS: usize = 300;
    let sandbox = with_profiles(RUNS);
    let calls = Calls::of(&sandbox, "ingest runs");
    let syncs = calls.all(&["sync("]).len();
    assert!(syncs < RUNS / 2, "{syncs} syncs");
    let summary = calls.first(&["write(2<", "Ingested"]);
    calls.assert_synced(LOG, calls.last_before(LOG_WRITE, summary), summary);
}

#[test]
#[ignore = "needs strace and jemalloc"]
fn a_recorded_profile_is_deleted_only_after_its_run_is_synced() {
    let sandbox = Sandbox::new();
    // With another connection open, closing ours would sync nothing by the way.
    let _other = memprof_db::Warehouse::create(sandbox.path("memprof.db")).unwrap();
    let calls = Calls::of(&sandbox, "record --with jemalloc -- ls");
    let removal = calls.first(&["unlink", ".heap"]);
    calls.assert_synced(LOG, calls.last_before(LOG_WRITE, removal), removal);
}

#[test]
#[ignore = "needs strace"]
fn an_output_is_synced_then_named_and_then_its_folder_is_synced() {
    let sandbox = with_profiles(1);
    sandbox.sh("$MEMPROF ingest runs; mkdir out");
    for command in ["shim --allocator jemalloc", "export --indexed", "merge runs", "report"] {
        let calls = Calls::of(&sandbox, &format!("{command} -o out/file"));
        let rename = calls.first(&["rename", "\"./out/file\""]);
        let (draft, _) = calls.paths(rename);
        calls.assert_synced(draft, calls.last_before(&["write(", draft], rename), rename);
        let report = calls.all(&["write(2<"]).into_iter().find(|call| *call > rename);
        calls.assert_synced("./out", rename, report.unwrap_or(calls.0.len() - 1));
    }
}

#[test]
#[ignore = "needs strace"]
fn a_batch_is_synced_before_it_is_named_reported_or_replaces_another() {
    let sandbox = with_profiles(2);
    sandbox.run("ingest runs").ok();
    let check_batch = |calls: &Calls, end: usize| {
        let rename = calls.first(&["rename", "unfinished", "batches/batch="]);
        let (draft, batch) = calls.paths(rename);
        let files = Vec::from_iter(sandbox.path(batch).read_dir().unwrap());
        assert!(files.len() > 10);
        for file in files {
            let path = format!("{draft}/{}", file.unwrap().file_name().display());
            let written = calls.last_before(&["write(", &path], rename);
            calls.assert_synced(&path, written, rename);
            calls.assert_synced(draft, written, rename);
        }
        calls.assert_synced("./new/fleet/batches", rename, end);
    };

    let export = Calls::of(&sandbox, "export --parquet -o new/fleet");
    let report = export.first(&["write(2<"]);
    check_batch(&export, report);
    let marker = export.first(&["rename", "memprof-db-layout.json"]);
    export.assert_synced("./new/fleet", marker, report);
    for folder in [".", "./new"] {
        export.assert_synced(folder, export.first(&["mkdir", "fleet\""]), report);
    }

    let label = Calls::of(&sandbox, "label add k=v --runs 1 --db new/fleet");
    let rename = label.first(&["rename", "labels.parquet"]);
    let (draft, labels) = label.paths(rename);
    label.assert_synced(draft, 0, rename);
    label.assert_synced(
        labels.trim_end_matches("/labels.parquet"),
        rename,
        label.first(&["write(2<"]),
    );

    let prune = Calls::of(&sandbox, "prune --runs 1 --db new/fleet");
    let removal = prune.first(&["rename", "batches/batch=", "/0\""]);
    check_batch(&prune, removal);
    prune.assert_synced("./new/fleet/batches", removal, prune.first(&["unlink", ".parquet"]));
}
