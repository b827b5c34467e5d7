//! How a run was recorded, and of which process.

use crate::model::profilers::{DHAT, MEMPROF};
use crate::model::time::Time;

/// Given to a run that was cut short. Commands distrust the run until the user removes it.
pub const CUT_SHORT_LABEL: &str = "cut_short";
/// Given to a dump that `record` took while the process ran.
pub const RUNNING_LABEL: &str = "running";
/// The key by which selectors ask for a run's event.
pub const EVENT_LABEL: &str = "perf_event";
/// How often a coarse run was sampled, if its recording says.
pub const RATE_LABEL: &str = "perf_rate";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recording {
    /// The same for all runs of one recording. `None` for a run that is a recording by itself.
    pub key: Option<String>,
    /// `None` for LLVM's own formats, whose profiler follows from the format.
    pub profiler: Option<String>,
    /// The mean number of bytes between samples, if the amounts are estimates.
    pub sample_period: Option<u64>,
    pub dump: Option<ProcessDump>,
    /// Whether it is made of CPU samples without branch records.
    pub is_coarse: bool,
    /// When the profile was taken, if it or the user says.
    pub time: Option<Time>,
    pub process: Process,
    /// What perf sampled.
    pub event: Option<String>,
    /// `fp`, `dwarf`, `lbr` or `none`.
    pub unwinder: Option<String>,
    /// The leak suppressions that the user chose, as the `runs` view shows them.
    pub suppressions: Option<String>,
    pub is_cut_short: Option<bool>,
}

/// The process that a profile is of. What is unknown is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Process {
    /// Its command line.
    pub command: Option<String>,
    /// Its id.
    pub pid: Option<u32>,
    /// The id of its parent.
    pub parent_pid: Option<u32>,
    /// As a shell gives it: 128 plus the signal's number, if one ended the process.
    pub exit_status: Option<i32>,
    /// How long it ran.
    pub duration_ms: Option<u64>,
    /// The most bytes that were resident.
    pub max_rss: Option<u64>,
}

impl Process {
    /// Fills the unknown fields from `other`.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            command: self.command.or(other.command),
            pid: self.pid.or(other.pid),
            parent_pid: self.parent_pid.or(other.parent_pid),
            exit_status: self.exit_status.or(other.exit_status),
            duration_ms: self.duration_ms.or(other.duration_ms),
            max_rss: self.max_rss.or(other.max_rss),
        }
    }
}

impl Recording {
    /// Whether its profiler can record what clang needs: lifetimes and accesses.
    pub fn may_suit_compiler(&self) -> bool {
        [MEMPROF, DHAT].contains(&self.heap_profiler())
    }

    /// The profiler's name, given that the run is a heap run.
    pub fn heap_profiler(&self) -> &str {
        self.profiler.as_deref().unwrap_or(MEMPROF)
    }
}

/// One of the dumps that a process may have written. Each holds all that the earlier ones do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessDump {
    /// The same in every dump of the process: 16 hex digits.
    pub process: String,
    /// Larger in a later dump. Of two that are equal, the run with the higher id counts as later.
    pub order: u64,
    /// How to check the dump against the stored dumps of its process. `None` for a run that has
    /// been stored, and so checked, before.
    pub series: Option<DumpSeries>,
}

/// How a profiler writes a series of dumps. This decides how to tell that two dumps with the same
/// `process` are really of different processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DumpSeries {
    /// Whether `order` is a number that the process gives to one dump only.
    pub is_numbered: bool,
    pub on_falling_totals: FallingTotals,
}

/// What it means if a later dump has allocated less than an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FallingTotals {
    /// The process has reset its counts.
    Reset,
    /// It is another process that looks alike.
    OtherProcess,
    /// Each profile of the process has only what is new since the one before.
    Deltas,
}

/// The name by which a program was started, as far as its command line tells.
pub fn started_as<'a>(command: Option<&'a str>, executable: Option<&'a str>) -> Option<&'a str> {
    let Some(command) = command else { return executable };
    // Profilers join the arguments without quotes, so if the program's path has a space, the first
    // word is only part of it.
    let names_it = |name: &&str| format!("/{command} ").contains(&format!("/{name} "));
    let first_word = command.split(' ').next().and_then(|word| word.rsplit('/').next());
    executable.filter(names_it).or(first_word.filter(|name| !name.is_empty())).or(executable)
}

/// Cargo ends the names of tests and benchmarks with a hash, which changes with their settings.
pub fn without_cargo_hash(name: &str) -> &str {
    let is_hash = |text: &str| text.len() == 16 && text.bytes().all(|it| it.is_ascii_hexdigit());
    match name.rsplit_once('-') {
        Some((stem, hash)) if !stem.is_empty() && is_hash(hash) => stem,
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_has_the_name_by_which_it_was_started() {
        for (command, executable, name) in [
            (Some("/usr/bin/python3 job.py"), Some("python3.11"), "python3"),
            (Some("/my files/app -v"), Some("app"), "app"),
            (Some("./my app"), Some("my app"), "my app"),
            (Some("./app"), None, "app"),
            (Some(""), Some("app"), "app"),
            (None, Some("app"), "app"),
        ] {
            assert_eq!(started_as(command, executable), Some(name));
        }
        assert_eq!(without_cargo_hash("my-tests-0123456789abcdef"), "my-tests");
        assert_eq!(without_cargo_hash("clang-22"), "clang-22");
    }
}
