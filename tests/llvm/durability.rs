//! What is reported is on the disk. strace shows the order of the system calls.

use crate::support::{Sandbox, heap_yaml};

/// The calls of a command, as in `fsync(3</full/path>) = 0`, in the order in which they ended.
struct Calls(Vec<String>);

impl Calls {
    /// The sandbox's own path is shortened to `.`.
    fn of(sandbox: &Sandbox, arguments: &str) -> Self {
        sandbox.sh(&format!(
            "strace -f -y -s 200 --successful-only -o calls \
             -e trace=fsync,fdatasync,write,pwrite64,/^rename,/^link,/^unlink,/^mkdir $MEMPROF {arguments}"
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
fn a_batch_is_synced_before_its_entry_and_an_entry_before_it_is_relied_on() {
    let sandbox = with_profiles(2);
    sandbox.run("ingest runs").ok();
    // Checks that the file which gets this name is on the disk before the call `end`.
    let check_file = |calls: &Calls, naming: usize, end: usize| {
        let (draft, file) = calls.paths(naming);
        calls.assert_synced(draft, calls.last_before(&["write(", draft], naming), naming);
        calls.assert_synced(file.rsplit_once('/').unwrap().0, naming, end);
    };
    let entry = |calls: &Calls, number: u32| {
        calls.first(&[".memprof-db", &format!("log/{number:012}.parquet\"")])
    };
    let check_batch = |calls: &Calls, entry: usize| {
        let files = calls.all(&["rename", "batches/batch="]);
        assert!(files.len() > 4);
        files.into_iter().for_each(|naming| check_file(calls, naming, entry));
        let made = calls.first(&["mkdir", "batches/batch="]);
        calls.assert_synced("./new/fleet/batches", made, entry);
    };

    let export = Calls::of(&sandbox, "export --parquet -o new/fleet");
    let report = export.first(&["write(2<"]);
    check_batch(&export, entry(&export, 2));
    check_file(&export, entry(&export, 2), report);
    check_file(&export, export.first(&[".memprof-db", "memprof-db-layout.json\""]), report);
    for folder in [".", "./new"] {
        export.assert_synced(folder, export.first(&["mkdir", "new/fleet"]), report);
    }

    let prune = Calls::of(&sandbox, "prune --runs 1 --db new/fleet");
    check_file(&prune, entry(&prune, 3), prune.first(&["write(2<"]));

    // Entry 4 moves the other run, and entry 5 gives up the old batch.
    let compact = Calls::of(&sandbox, "compact --grace 0 --db new/fleet");
    check_batch(&compact, entry(&compact, 4));
    check_file(&compact, entry(&compact, 5), compact.first(&["unlink", "batches/", ".parquet"]));
    let index = compact.first(&[".memprof-db", "index/", ".parquet\""]);
    check_file(&compact, index, compact.first(&["unlink", "log/0"]));
}
