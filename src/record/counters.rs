//! The counters of instrumented programs, which LLVM's runtime writes when a process ends.
//!
//! They are kept under any profiler, since a script may start such a program.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use indexmap::IndexMap;

use super::failed;
use super::folder::OutputFolder;
use super::profiler::{Ended, ProfileFile, Profiler, user_setting};
use super::workload::{Workload, is_program_with_counters};
use crate::base::guard::Guard;
use crate::base::notice::Notice;
use crate::error::Error;

const VARIABLE: &str = "LLVM_PROFILE_FILE";
const PREFIX: &str = "counters.";
const ENDING_HINT: &str = "the program must end by `exit` or by returning from `main`; a server \
                           needs a handler for the signal that stops it";

/// Records counters alone.
pub struct Counters;

impl Profiler for Counters {
    fn command(&mut self, workload: &Workload, folder: &OutputFolder) -> io::Result<Command> {
        let mut command = workload.command();
        redirect(&mut command, folder);
        Ok(command)
    }

    fn explain_missing_profile(&self, Ended { workload, exit, .. }: Ended) -> Error {
        let name = workload.name();
        if workload.executable.has_counters {
            return failed(format!("{name} {exit}, and left no counters"), ENDING_HINT);
        }
        failed(
            format!("{name} has no counters, and no process that it started left any"),
            "build the program with $(memprof-db flags record --with counters)",
        )
    }
}

/// A user who names a place for the counters, as coverage tools do, wants them there.
pub(super) fn redirect_unless_set(command: &mut Command, folder: &OutputFolder) {
    if user_setting(VARIABLE).is_empty() {
        redirect(command, folder);
    }
}

/// A forked child writes to its parent's file. With `%m` it locks the file and adds its counts;
/// without, children that end together garble it. `%m` also gives each library a file.
fn redirect(command: &mut Command, folder: &OutputFolder) {
    command.env(VARIABLE, folder.path().join(format!("{PREFIX}%p.%m")));
}

/// Gives one file for each process.
pub(super) fn collect(ended: Ended, notices: &mut Vec<Notice>) -> io::Result<Vec<ProfileFile>> {
    let Ended { workload, folder, exit } = ended;
    let mut processes = IndexMap::<u32, Vec<PathBuf>>::new();
    for file in folder.list(|name| name.strip_prefix(PREFIX)?.split('.').next())? {
        processes.entry(file.pid).or_default().push(file.path);
    }
    if processes.is_empty() {
        return Ok(Vec::new());
    }
    let has_counters = workload.executable.has_counters;
    if has_counters && !processes.contains_key(&exit.pid) {
        let problem = format!("{} {exit}, and only its children left counters", workload.name());
        notices.push(Notice::warning(problem, ENDING_HINT));
    }
    let has_others = !has_counters || processes.keys().any(|pid| *pid != exit.pid);
    let binaries = find_programs(workload, has_others);

    let mut profiles = Vec::new();
    for (pid, mut modules) in processes {
        // The order of the modules must not depend on which one was written first.
        modules.sort();
        let path = folder.path().join(format!("{pid}.profraw"));
        let mut joined = Guard::create(&path)?;
        for module in modules {
            io::copy(&mut Guard::open(&module)?, &mut joined)?;
            joined.set_modified(module.metadata()?.modified()?)?;
            std::fs::remove_file(module)?;
        }
        profiles.push(ProfileFile { binaries: binaries.clone(), ..ProfileFile::new(path, pid) });
    }
    Ok(profiles)
}

/// A raw file has its program's build id, but no name. So this lists the programs that it could be.
fn find_programs(workload: &Workload, has_others: bool) -> Vec<PathBuf> {
    let mut candidates = Vec::from_iter(workload.named_files());
    if has_others {
        let files = workload.files_nearby().filter(|entry| {
            entry.path().metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0)
        });
        candidates.extend(files.map(|entry| entry.into_path()));
    }
    let paths = BTreeSet::from_iter(candidates.iter().filter_map(|path| path.canonicalize().ok()));
    paths.into_iter().filter(|path| is_program_with_counters(path)).collect()
}
