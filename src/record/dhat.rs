//! Valgrind's DHAT, which runs the program on a simulated processor.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::failed;
use super::folder::OutputFolder;
use super::profiler::{
    Ended, ProfileFile, Profiler, fork_warning, malloc_caveats, missing_profile, not_installed,
};
use super::workload::Workload;
use crate::base::guard::Guard;
use crate::base::notice::Notice;
use crate::base::shell::find_executable;
use crate::error::{Error, Result};

const FLAGS: [&str; 7] = [
    "--tool=dhat",
    // The most that valgrind allows.
    "--num-callers=500",
    // Lets a plugin keep its names after `dlclose`, and its stacks apart from the next one's.
    "--keep-debuginfo=yes",
    "--trace-children=yes",
    // With this a forked process has no log unless it calls `exec`, which is how forks are found.
    "--child-silent-after-fork=yes",
    // Puts the program's path into the log. The profile has only the words of the command.
    "--verbose",
    // The debugger's pipes would outlast a process that is killed.
    "--vgdb=no",
];
/// How much of a failure's log is shown.
const SHOWN_LINES: usize = 12;
const DWARF_HINT: &str = "this valgrind cannot read clang's DWARF 5: compile with -gdwarf-4, \
                          install valgrind 3.20 or later, or record --with heaptrack";

pub struct Dhat {
    valgrind: PathBuf,
}

impl Dhat {
    pub fn find() -> Result<Self> {
        let valgrind = find_executable("valgrind");
        Ok(Self { valgrind: valgrind.ok_or_else(|| not_installed("valgrind", "valgrind"))? })
    }
}

impl Profiler for Dhat {
    fn caveats(&self, workload: &Workload) -> Vec<Notice> {
        malloc_caveats("DHAT", workload)
    }

    fn command(&mut self, workload: &Workload, folder: &OutputFolder) -> io::Result<Command> {
        let folder = folder.path().display();
        let mut command = Command::new(&self.valgrind);
        command.args(FLAGS);
        command.arg(format!("--dhat-out-file={folder}/dhat.%p"));
        command.arg(format!("--log-file={folder}/log.%p"));
        command.arg("--").args(&workload.words);
        Ok(command)
    }

    fn collect(&mut self, ended: Ended, notices: &mut Vec<Notice>) -> io::Result<Vec<ProfileFile>> {
        let Ended { workload, folder, exit } = ended;
        let mut logs = BTreeMap::new();
        for file in folder.list(|name| name.strip_prefix("log."))? {
            logs.insert(file.pid, ValgrindLog::read(&file.path)?);
        }
        let mut files = Vec::new();
        // A fork has its parent's command, and so its program.
        let mut executables = BTreeMap::new();
        for file in folder.list(|name| name.strip_prefix("dhat."))? {
            let head = ProfileHead::read(&file.path)?;
            if let Some(executable) = logs.get(&file.pid).and_then(ValgrindLog::executable) {
                executables.insert(head.command.clone(), executable);
            }
            // Of a static program, no allocations means that none were seen.
            let is_measured = file.pid == exit.pid && !workload.executable.is_static;
            if head.has_allocations || is_measured {
                files.push((file, head));
            }
        }

        let mut profiles = Vec::new();
        let mut forks = Vec::new();
        for (file, head) in files {
            let executable = match logs.get(&file.pid) {
                Some(log) => log.executable(),
                None => {
                    forks.push(file.pid);
                    executables.get(&head.command).cloned()
                }
            };
            // A build script may have removed a program that it made and ran.
            let binaries = Vec::from_iter(executable.filter(|path| path.is_file()));
            let mut profile = ProfileFile { binaries, ..ProfileFile::new(file.path, file.pid) };
            profile.facts.process.parent_pid =
                logs.get(&file.pid).and_then(ValgrindLog::parent_pid);
            profiles.push(profile);
        }
        notices.extend(fork_warning(&forks));
        if !profiles.is_empty() && logs.values().any(ValgrindLog::gave_up_on_dwarf) {
            let problem = "valgrind refused to run a program that the command started";
            notices.push(Notice::warning(problem, DWARF_HINT));
        }
        Ok(profiles)
    }

    fn explain_missing_profile(&self, ended: Ended) -> Error {
        let Ended { workload, folder, exit } = ended;
        let log = ValgrindLog::read(&folder.path().join(format!("log.{}", exit.pid)));
        let log = log.unwrap_or_default();
        if log.gave_up_on_dwarf() {
            return failed(format!("valgrind refused to run {}", workload.name()), DWARF_HINT);
        }
        if workload.executable.blind_spot().is_some() {
            return missing_profile("DHAT", workload, exit);
        }
        let problem = format!("DHAT left no profile of {}, which {exit}", workload.name());
        let hint =
            "it writes none after SIGKILL, or if valgrind itself fails; try --with heaptrack";
        failed(problem, hint).with_excerpt(log.last_lines())
    }
}

/// What valgrind said about one process.
#[derive(Default)]
struct ValgrindLog(Vec<u8>);

impl ValgrindLog {
    fn read(path: &Path) -> io::Result<Self> {
        Guard::read(path).map(Self)
    }

    /// The first file whose symbols were read. For a script, that is its interpreter.
    fn executable(&self) -> Option<PathBuf> {
        Some(OsStr::from_bytes(self.rest_of_line(b"-- Reading syms from ")?).into())
    }

    fn parent_pid(&self) -> Option<u32> {
        str::from_utf8(self.rest_of_line(b"== Parent PID: ")?).ok()?.parse().ok()
    }

    fn rest_of_line(&self, mark: &[u8]) -> Option<&[u8]> {
        let start = memchr::memmem::find(&self.0, mark)? + mark.len();
        self.0[start..].split(|byte| *byte == b'\n').next()
    }

    fn gave_up_on_dwarf(&self) -> bool {
        let has = |words: &str| memchr::memmem::find(&self.0, words.as_bytes()).is_some();
        has("debuginfo reader") && has("Giving up")
    }

    /// The end of the log, without the lines that `--verbose` adds.
    fn last_lines(&self) -> String {
        let text = String::from_utf8_lossy(&self.0);
        let lines = Vec::from_iter(text.lines().filter(|line| !line.starts_with("--")));
        lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
    }
}

/// The start of a profile, where valgrind puts each key on a line of its own.
#[derive(Default)]
struct ProfileHead {
    command: Vec<u8>,
    has_allocations: bool,
}

impl ProfileHead {
    fn read(path: &Path) -> io::Result<Self> {
        let mut head = Self::default();
        for line in BufReader::new(Guard::open(path)?).split(b'\n') {
            let line = line?;
            if line.starts_with(b",\"cmd\":") {
                head.command = line;
            } else if line.starts_with(b" [{\"tb\":") {
                head.has_allocations = true;
                break;
            }
        }
        Ok(head)
    }
}
