//! Runs commands, and reports them beside their peer.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

pub const OURS: &str = env!("CARGO_BIN_EXE_memprof-db");

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: f64,
}

impl Cost {
    /// Of one command after the other.
    pub fn then(self, next: Self) -> Self {
        Self {
            seconds: self.seconds + next.seconds,
            cpu_seconds: self.cpu_seconds + next.cpu_seconds,
            peak_bytes: self.peak_bytes.max(next.peak_bytes),
        }
    }

    pub fn median(mut costs: Vec<Self>) -> Self {
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        costs[costs.len() / 2]
    }

    /// Other work on the machine can only add to a command's CPU time.
    pub fn least_cpu(costs: Vec<Self>) -> Self {
        costs.into_iter().min_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds)).unwrap()
    }
}

/// A scratch folder in which commands run.
pub struct Bench(tempfile::TempDir);

impl Bench {
    pub fn new() -> Self {
        Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn link(&self, target: &Path, name: &str) {
        std::os::unix::fs::symlink(target.canonicalize().unwrap(), self.path(name)).unwrap();
    }

    pub fn remove(&self, names: &[&str]) {
        for path in names.iter().map(|name| self.path(name)).filter(|path| path.exists()) {
            std::fs::remove_file(path).unwrap();
        }
    }

    pub fn size(&self, name: &str) -> f64 {
        self.path(name).metadata().unwrap().len() as f64
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// The rows of a query on the warehouse.
    pub fn sql(&self, query: &str) -> Vec<serde_json::Map<String, serde_json::Value>> {
        let output = Command::new(OURS)
            .args(["sql", "--format=json", "--db"])
            .arg(self.path("memprof.db"))
            .arg(query)
            .output()
            .unwrap();
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Wall time, CPU time and peak resident memory of a shell command, in which `$OURS` is this project.
    pub fn run(&self, line: &str) -> Cost {
        // Writes left over from the previous command should not be charged to this one.
        assert!(Command::new("sync").status().unwrap().success());
        let mut command = Command::new("bash");
        command.args(["-c", &format!("/usr/bin/time -q -f '%U %S %M' -o usage {line}")]);
        command.current_dir(self.0.path()).env("OURS", OURS).env_remove("MEMPROF_DB");
        let start = Instant::now();
        let output = command.output().unwrap();
        let seconds = start.elapsed().as_secs_f64();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        let usage = String::from_utf8(self.read("usage")).unwrap();
        let mut figures = usage.split_whitespace().map(|word| word.parse::<f64>().unwrap());
        let [user, system, kibibytes] = std::array::from_fn(|_| figures.next().unwrap());
        Cost { seconds, cpu_seconds: user + system, peak_bytes: kibibytes * 1024.0 }
    }
}

pub fn megabytes(bytes: f64) -> String {
    format!("{:.1} MB", bytes / 1e6)
}

pub fn compare(work: &str, ours: Cost, peer_name: &str, peer: Cost) {
    println!("\n{work}");
    for (name, cost) in [("memprof-db", ours), (peer_name, peer)] {
        println!("  {name:<22} {:>8.2} s {:>12}", cost.seconds, megabytes(cost.peak_bytes));
    }
    println!(
        "  {:.1} times as fast, in {:.0}% of the memory",
        peer.seconds / ours.seconds,
        100.0 * ours.peak_bytes / peer.peak_bytes
    );
}
