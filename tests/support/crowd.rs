//! Eight writers, a labeller, a pruner, a compactor and a reader on one folder at once, with kills.
//!
//! Each run has the label `size`, which is also its only allocation. The seeds fix what each of them
//! does and when it is killed, but not how their work overlaps.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::Value;

use super::{PROGRAM, Sandbox, finish, heap_yaml};

const WRITERS: u64 = 8;
const KILLED_ONE_IN: u32 = 3;
/// Each of the others goes on until the writers have ended, and it has finished this many commands.
const LEAST_TURNS: usize = 3;

type Labels = BTreeMap<String, String>;

/// The number and the labels of each run, by its size.
type History = BTreeMap<u64, (u64, Labels)>;

/// What commands that were not killed have reported. Runs go by their sizes.
#[derive(Clone, Default)]
struct Ledger {
    exported: BTreeSet<u64>,
    /// The labeller's last turn on each run.
    turns: BTreeMap<u64, u64>,
    pruned: BTreeSet<u64>,
    /// Those too that a killed prune may have removed.
    doomed: BTreeSet<u64>,
    numbers: BTreeMap<u64, u64>,
    kills: usize,
}

pub struct Crowd<'a> {
    sandbox: Sandbox,
    folder: &'a str,
    /// The server, for a folder in a bucket.
    endpoint: Option<&'a str>,
    ledger: Mutex<Ledger>,
    writers_are_done: AtomicBool,
}

/// One of those who work on the folder.
struct Member<'a> {
    crowd: &'a Crowd<'a>,
    name: String,
    random: Rng,
    /// How long its last whole command took.
    usual_time: Duration,
}

impl<'a> Crowd<'a> {
    pub fn new(folder: &'a str, endpoint: Option<&'a str>) -> Self {
        let (ledger, writers_are_done) = Default::default();
        Self { sandbox: Sandbox::new(), folder, endpoint, ledger, writers_are_done }
    }

    pub fn work_and_check(&self, runs_per_writer: u64) {
        std::thread::scope(|scope| {
            let member = |name: &str, seed| Member {
                crowd: self,
                name: name.to_owned(),
                random: Rng::with_seed(seed),
                usual_time: Duration::from_millis(300),
            };
            let writers = Vec::from_iter((0..WRITERS).map(|seed| {
                let mut writer = member(&format!("writer-{seed}"), seed);
                let sizes = (1..=runs_per_writer).map(move |run| 100 * run + seed);
                scope.spawn(move || sizes.for_each(|size| writer.write(size)))
            }));
            scope.spawn(move || member("labeller", 101).repeat(Member::label));
            scope.spawn(move || member("pruner", 102).repeat(Member::prune));
            scope.spawn(move || member("compactor", 103).repeat(Member::compact));
            scope.spawn(move || member("reader", 104).repeat(Member::read));
            // The others must end even if a writer has failed.
            let outcomes = Vec::from_iter(writers.into_iter().map(|writer| writer.join()));
            self.writers_are_done.store(true, Ordering::Relaxed);
            assert!(outcomes.iter().all(Result::is_ok));
        });
        self.check_the_end();
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// As on a machine of its own, which has its own cache.
    fn command(&self, machine: &str, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(PROGRAM);
        command.args(args).env("MEMPROF_CACHE", self.sandbox.path(machine));
        command.envs(self.endpoint.map(|endpoint| ("AWS_ENDPOINT_URL", endpoint)));
        command
    }

    fn output(&self, machine: &str, args: &[&str]) -> String {
        finish(&mut self.command(machine, args), b"").ok().stdout
    }

    /// Holds a history against what was reported `before` it was read.
    fn check(&self, history: &History, before: &Ledger) {
        let mut now = self.ledger();
        for size in before.exported.difference(&now.doomed) {
            assert!(history.contains_key(size), "run {size} is lost: {history:?}");
        }
        for (size, (number, labels)) in history {
            assert!(!before.pruned.contains(size), "run {size} came back");
            assert_eq!(now.numbers.entry(*size).or_insert(*number), number, "run {size}");
            let turn = labels.get("turn").map(|turn| turn.parse().unwrap());
            assert!(turn >= before.turns.get(size).copied(), "run {size} lost a label: {labels:?}");
        }
        let distinct = BTreeSet::from_iter(now.numbers.values());
        assert_eq!(distinct.len(), now.numbers.len(), "a number was reused: {:?}", now.numbers);
    }

    fn check_the_end(&self) {
        let ledger = self.ledger().clone();
        let read = |machine, db| {
            history(&self.output(machine, &["sql", HISTORY_SQL, "--format=json", "--db", db]))
        };
        let last = read("newcomer", self.folder);
        self.check(&last, &ledger);
        assert_eq!(read("reader", self.folder), last);
        self.output("compactor", &["compact", "--grace=0s", "--db", self.folder]);
        assert_eq!(read("latecomer", self.folder), last);

        // A warehouse has numbers of its own.
        self.output("central", &["ingest", self.folder, "--db", "central.db"]);
        let labels = |runs: History| Vec::from_iter(runs.into_values().map(|(_, labels)| labels));
        assert_eq!(labels(read("central", "central.db")), labels(last));
        let Ledger { exported, turns, pruned, kills, .. } = ledger;
        let [exported, labelled, pruned] = [exported.len(), turns.len(), pruned.len()];
        println!("{exported} runs exported, {labelled} labelled, {pruned} pruned; {kills} kills");
        assert!(labelled > 0 && pruned > 0 && kills > 0);
    }
}

impl Member<'_> {
    /// Runs a command, which may be killed at any moment. If it is not, it must succeed.
    fn attempt(&mut self, args: &[&str]) -> Option<String> {
        let is_doomed = self.random.u32(..KILLED_ONE_IN) == 0;
        let lifetime = self.usual_time.mul_f64(self.random.f64());
        let mut command = self.crowd.command(&self.name, args);
        let began = Instant::now();
        if !is_doomed {
            let ran = finish(&mut command, b"");
            self.usual_time = began.elapsed();
            return succeeded(args, ran.status, &ran.stderr).then_some(ran.stdout);
        }
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        std::thread::sleep(lifetime);
        child.kill().unwrap();
        let mut said = String::new();
        child.stderr.take().unwrap().read_to_string(&mut said).unwrap();
        let status = child.wait().unwrap().code();
        self.crowd.ledger().kills += usize::from(status.is_none());
        // Its answer was not kept, but a change that it has reported counts.
        (status.is_some() && succeeded(args, status, &said) && args[0] != "sql").then(String::new)
    }

    /// A CI job, with a warehouse of its own. After a kill it is mostly started again.
    fn write(&mut self, size: u64) {
        let (file, db) = (format!("{size}.yaml"), format!("{size}.db"));
        let site = format!("AllocCount: 1, TotalSize: {size}");
        self.crowd.sandbox.write(&file, heap_yaml(&[("main>work", &site)]));
        self.crowd.sandbox.run(&format!("ingest {file} --label size={size} --db {db}")).ok();
        while self.attempt(&["export", "--parquet", "-o", self.crowd.folder, "--db", &db]).is_none()
        {
            if self.random.u32(..4) == 0 {
                return;
            }
        }
        self.crowd.ledger().exported.insert(size);
    }

    /// `step` returns whether it has finished a command.
    fn repeat(&mut self, step: fn(&mut Self, u64) -> bool) {
        let (mut finished, mut turns_alone) = (0, 0);
        for turn in 0.. {
            let writers_are_done = self.crowd.writers_are_done.load(Ordering::Relaxed);
            turns_alone += usize::from(writers_are_done);
            if writers_are_done && (finished >= LEAST_TURNS || turns_alone > 5 * LEAST_TURNS) {
                return;
            }
            if !self.crowd.ledger().exported.is_empty() {
                finished += usize::from(step(self, turn));
            }
            std::thread::sleep(Duration::from_millis(self.random.u64(..200)));
        }
    }

    fn pick(&mut self, is_wanted: fn(u64) -> bool) -> Option<u64> {
        let ledger = self.crowd.ledger();
        let sizes = ledger.exported.difference(&ledger.doomed).copied();
        self.random.choice(Vec::from_iter(sizes.filter(|size| is_wanted(*size))))
    }

    fn label(&mut self, turn: u64) -> bool {
        let Some(size) = self.pick(|size| !may_be_pruned(size)) else { return false };
        let (label, runs) = (format!("turn={turn}"), format!("--runs=size={size}"));
        let done = self.attempt(&["label", "add", &label, &runs, "--db", self.crowd.folder]);
        self.crowd.ledger().turns.extend(done.is_some().then_some((size, turn)));
        done.is_some()
    }

    fn prune(&mut self, _turn: u64) -> bool {
        let Some(size) = self.pick(may_be_pruned) else {
            return !self.crowd.ledger().pruned.is_empty();
        };
        self.crowd.ledger().doomed.insert(size);
        let runs = format!("--runs=size={size}");
        if self.attempt(&["prune", &runs, "--db", self.crowd.folder]).is_none() {
            return false;
        }
        self.crowd.ledger().pruned.insert(size);
        // Its job still has the run, and must not bring it back.
        let db = format!("{size}.db");
        self.attempt(&["export", "--parquet", "-o", self.crowd.folder, "--db", &db]);
        true
    }

    /// Without any grace, it deletes files that others are about to use.
    fn compact(&mut self, _turn: u64) -> bool {
        self.attempt(&["compact", "--grace=0s", "--db", self.crowd.folder]).is_some()
    }

    fn read(&mut self, _turn: u64) -> bool {
        let before = self.crowd.ledger().clone();
        let rows = self.attempt(&["sql", HISTORY_SQL, "--format=json", "--db", self.crowd.folder]);
        rows.inspect(|rows| self.crowd.check(&history(rows), &before)).is_some()
    }
}

/// Only a reader may fail, and only because the compactor gives no grace to the runs that it chose.
fn succeeded(args: &[&str], status: Option<i32>, said: &str) -> bool {
    let was_overtaken = args[0] == "sql" && said.contains("was removed while it was being read");
    assert!(status == Some(0) || was_overtaken, "{args:?}: {said}");
    status == Some(0)
}

fn may_be_pruned(size: u64) -> bool {
    size.is_multiple_of(3)
}

const HISTORY_SQL: &str = "SELECT run_id, total_size, key, value \
    FROM runs LEFT JOIN alloc_sites USING (run_id) LEFT JOIN run_labels USING (run_id)";

fn history(json: &str) -> History {
    let mut history = History::new();
    for row in super::rows(json).as_array().unwrap() {
        let [number, size] = [0, 1].map(|column| row[column].as_u64().expect(json));
        let [key, value] = [2, 3].map(|column| Value::as_str(&row[column]).expect(json).to_owned());
        let run = history.entry(size).or_insert((number, Labels::new()));
        assert_eq!(run.0, number, "run {size} is there twice");
        run.1.insert(key, value);
    }
    for (size, (_, labels)) in &history {
        assert_eq!(labels["size"], size.to_string());
    }
    history
}
