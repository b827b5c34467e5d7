//! MemProf, whose runtime clang links into the program.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::NamedTempFile;

use super::failed;
use super::folder::OutputFolder;
use super::profiler::{Ended, ProfileFile, Profiler, join_settings, user_setting};
use super::workload::{ExecutableFacts, Workload};
use crate::base::guard::Guard;
use crate::base::notice::Notice;
use crate::base::shell::find_executable;
use crate::error::Error;

/// The deepest stacks that the runtime keeps, by frame pointers. Its other unwinder slows the
/// program so much that busy blocks look cold.
const DEFAULTS: &str = "malloc_context_size=255:fast_unwind_on_malloc=1";
/// The runtime names each file `memprof.PROGRAM.PID`.
const PREFIX: &str = "memprof.";
const MAGIC: &[u8] = b"\x81rforpm\xff";

/// It has no caveats, since a program without the runtime may still start one that has it.
pub struct MemProf;

impl Profiler for MemProf {
    fn unwinder(&self) -> &'static str {
        let options = user_setting("MEMPROF_OPTIONS").to_string_lossy().into_owned();
        let mut options = options.rsplit([':', ',', ' ', '\t', '\n']);
        let is_fast = options.find_map(|option| option.strip_prefix("fast_unwind_on_malloc="));
        if matches!(is_fast, Some("0" | "no" | "false")) { "dwarf" } else { "fp" }
    }

    fn command(&mut self, workload: &Workload, folder: &OutputFolder) -> io::Result<Command> {
        let mut command = workload.command();
        redirect(&mut command, folder);
        Ok(command)
    }

    fn explain_missing_profile(&self, ended: Ended) -> Error {
        let Ended { workload, exit, .. } = ended;
        if workload.executable.has_memprof {
            return failed(
                format!("MemProf left no profile of {}, which {exit}", workload.name()),
                "the program must end by `exit` or by returning from `main`",
            );
        }
        failed(
            format!("{} does not have MemProf's runtime, and left no profile", workload.name()),
            "build it with clang's -fmemory-profile, or record it --with heaptrack",
        )
    }
}

/// A script may start a program with MemProf under any profiler. A user who names a place for its
/// profile wants it there.
pub(super) fn redirect_unless_set(command: &mut Command, folder: &OutputFolder) {
    if !user_setting("MEMPROF_OPTIONS").to_string_lossy().contains("log_path=") {
        redirect(command, folder);
    }
}

fn redirect(command: &mut Command, folder: &OutputFolder) {
    let output = format!(
        "log_path={}/memprof:log_exe_name=1:log_suffix='':print_text=0",
        folder.path().display()
    );
    // Of two values for an option, the later one counts.
    let options = [DEFAULTS.as_ref(), &*user_setting("MEMPROF_OPTIONS"), output.as_ref()];
    command.env("MEMPROF_OPTIONS", join_settings(&options, ":"));
}

/// Gives one file for each process.
pub(super) fn collect(ended: Ended, notices: &mut Vec<Notice>) -> io::Result<Vec<ProfileFile>> {
    let Ended { workload, folder, .. } = ended;
    let mut files = Vec::new();
    for file in folder.list(|name| name.strip_prefix(PREFIX)?.rsplit('.').next())? {
        if separate_messages(&file.path, notices)? {
            files.push(file);
        }
    }
    let names = files.iter().filter_map(|file| program_name(&file.path)).collect();
    // All get the same binaries, which makes them one batch. Ingest finds forks only within one.
    let binaries = find_binaries(workload, &names);
    let profiles = files.into_iter().map(|file| {
        let name = program_name(&file.path).map(|name| name.to_string_lossy().into_owned());
        let mut profile = ProfileFile::new(file.path, file.pid);
        profile.binaries = binaries.clone();
        profile.facts.program = name;
        profile
    });
    Ok(profiles.collect())
}

/// The runtime writes its messages, such as a fatal error, into the file of the profile.
/// This moves them from the file to `notices`, and returns whether a profile is left.
fn separate_messages(path: &Path, notices: &mut Vec<Notice>) -> io::Result<bool> {
    let mut file = Guard::open(path)?;
    let length = file.metadata()?.len();
    let mut end = 0;
    // A dump begins with the magic, its version and its size.
    let mut header = [[0; 8]; 3];
    while file.read_exact(header.as_flattened_mut()).is_ok() && header[0] == MAGIC {
        let size = u64::from_le_bytes(header[2]);
        if size == 0 || size > length - end {
            // It is for ingest to describe the damage.
            return Ok(true);
        }
        end = file.seek(SeekFrom::Start(end + size))?;
    }
    let mut rest = Vec::new();
    file.seek(SeekFrom::Start(end))?;
    file.read_to_end(&mut rest)?;
    if rest.is_empty() {
        return Ok(true);
    }
    let next_dump = memchr::memmem::find(&rest, MAGIC).unwrap_or(rest.len());
    notices.extend(String::from_utf8_lossy(&rest[..next_dump]).lines().map(Notice::verbatim));
    if end == 0 && next_dump == rest.len() {
        return Ok(false);
    }
    let mut without_messages = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.rewind()?;
    io::copy(&mut file.take(end), &mut without_messages)?;
    without_messages.write_all(&rest[next_dump..])?;
    without_messages.persist(path)?;
    separate_messages(path, notices)
}

fn program_name(profile: &Path) -> Option<OsString> {
    let name = profile.file_stem()?.as_bytes().strip_prefix(PREFIX.as_bytes())?;
    Some(OsStr::from_bytes(name).to_owned())
}

/// A profile has its program's name and build id, but no path. So this lists the programs that it
/// could be, and ingest picks by build id.
fn find_binaries(workload: &Workload, names: &BTreeSet<OsString>) -> Vec<PathBuf> {
    let on_path = names.iter().filter_map(find_executable);
    let near = workload.named_files().chain(on_path);
    let mut found = Vec::from_iter(near.filter(|path| ExecutableFacts::of(path).has_memprof));

    let mut missing = names.clone();
    for path in &found {
        missing.remove(path.file_name().unwrap_or_default());
    }
    if !missing.is_empty() {
        let namesakes = workload.files_nearby().filter(|entry| missing.contains(entry.file_name()));
        let paths = namesakes.map(|entry| entry.into_path());
        found.extend(paths.filter(|path| ExecutableFacts::of(path).is_elf));
    }
    let real_paths = found.iter().filter_map(|path| path.canonicalize().ok());
    Vec::from_iter(BTreeSet::from_iter(real_paths))
}
