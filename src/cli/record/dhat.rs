//! Valgrind's DHAT, which runs the program on a simulated processor.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::folder::Folder;
use super::program::{Program, find_executable};
use super::{
    Ended, Profile, Profiler, no_profile, not_installed, warn_of_blind_spot, warn_of_forks,
};
use crate::Guard;
use crate::cli::messages::{Failure, say};

const FLAGS: [&str; 7] = [
    "--tool=dhat",
    // The most that valgrind allows.
    "--num-callers=500",
    // Then a plugin keeps its names after `dlclose`, and its stacks stay apart from the next one's.
    "--keep-debuginfo=yes",
    "--trace-children=yes",
    // Then only a process that was started by `exec` has a log, which tells forks apart.
    "--child-silent-after-fork=yes",
    // Then a log has the path of its program. The profile has only the words of the command.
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
    pub fn find() -> Result<Self, Failure> {
        let valgrind = find_executable("valgrind".as_ref());
        Ok(Self { valgrind: valgrind.ok_or_else(|| not_installed("valgrind", "valgrind"))? })
    }
}

impl Profiler for Dhat {
    fn warn(&self, program: &Program) {
        warn_of_blind_spot("DHAT", program);
    }

    fn start(&mut self, program: &Program, folder: &Folder) -> io::Result<Command> {
        let folder = folder.path().display();
        let mut command = Command::new(&self.valgrind);
        command.args(FLAGS);
        command.arg(format!("--dhat-out-file={folder}/dhat.%p"));
        command.arg(format!("--log-file={folder}/log.%p"));
        command.arg("--").args(&program.words);
        Ok(command)
    }

    fn collect(
        &mut self,
        program: &Program,
        folder: &Folder,
        ended: &Ended,
    ) -> io::Result<Vec<Profile>> {
        let mut logs = BTreeMap::new();
        for file in folder.list(|name| name.strip_prefix("log."))? {
            logs.insert(file.process, Log::read(&file.path)?);
        }
        let mut files = Vec::new();
        // A fork has its parent's command, and so its program.
        let mut executables = BTreeMap::new();
        for file in folder.list(|name| name.strip_prefix("dhat."))? {
            let head = Head::read(&file.path)?;
            if let Some(executable) = logs.get(&file.process).and_then(Log::executable) {
                executables.insert(head.command.clone(), executable);
            }
            // Of a static program, no allocations means that none were seen.
            let is_measured = file.process == ended.process && !program.traits.is_static;
            if head.has_allocations || is_measured {
                files.push((file, head));
            }
        }

        let mut profiles = Vec::new();
        let mut forks = Vec::new();
        for (file, head) in files {
            let executable = match logs.get(&file.process) {
                Some(log) => log.executable(),
                None => {
                    forks.push(file.process);
                    executables.get(&head.command).cloned()
                }
            };
            // A build script may have removed a program that it made and ran.
            let binaries = Vec::from_iter(executable.filter(|path| path.is_file()));
            let mut profile = Profile { binaries, ..Profile::new(file.path, file.process) };
            profile.facts.process.parent_pid = logs.get(&file.process).and_then(Log::parent_pid);
            profiles.push(profile);
        }
        warn_of_forks(&forks);
        if !profiles.is_empty() && logs.values().any(Log::gave_up_on_dwarf) {
            say("warning: valgrind refused to run a program that the command started");
            say(format_args!("  hint: {DWARF_HINT}"));
        }
        Ok(profiles)
    }

    fn explain_absence(&self, program: &Program, folder: &Folder, ended: &Ended) -> Failure {
        let log = Log::read(&folder.path().join(format!("log.{}", ended.process)));
        let log = log.unwrap_or_default();
        if log.gave_up_on_dwarf() {
            return Failure::new(format!("valgrind refused to run {}", program.name()), DWARF_HINT);
        }
        if program.traits.blind_spot().is_some() {
            return no_profile("DHAT", program, ended);
        }
        Failure::Error {
            task: None,
            cause: format!("DHAT left no profile of {}, which {ended}", program.name()),
            excerpt: Some(log.last_lines()),
            hint: "it writes none after SIGKILL, or if valgrind itself fails; try --with heaptrack"
                .to_owned(),
        }
    }
}

/// What valgrind said about one process.
#[derive(Default)]
struct Log(Vec<u8>);

impl Log {
    fn read(path: &Path) -> io::Result<Self> {
        let mut bytes = Vec::new();
        Guard::open(path)?.read_to_end(&mut bytes)?;
        Ok(Self(bytes))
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

    /// Without those that only `--verbose` adds.
    fn last_lines(&self) -> String {
        let text = String::from_utf8_lossy(&self.0);
        let lines = Vec::from_iter(text.lines().filter(|line| !line.starts_with("--")));
        lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
    }
}

/// The start of a profile, where valgrind puts each key on a line of its own.
#[derive(Default)]
struct Head {
    command: Vec<u8>,
    has_allocations: bool,
}

impl Head {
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
