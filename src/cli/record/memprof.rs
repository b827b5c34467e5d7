//! MemProf, whose runtime clang links into the program.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Guard;
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use super::folder::Folder;
use super::program::{Program, Traits, find_executable};
use super::{Ended, Profile, Profiler, inherited, joined};
use crate::cli::messages::{Failure, say};

/// The deepest stacks that the runtime keeps, by the unwinder that needs no frame pointers.
const DEFAULTS: &str = "malloc_context_size=255:fast_unwind_on_malloc=0";
/// The runtime names each file `memprof.PROGRAM.PID`.
const PREFIX: &str = "memprof.";
const MAGIC: &[u8] = b"\x81rforpm\xff";
/// Bounds the search for a child's program below a folder.
const MOST_FILES_SEARCHED: usize = 200_000;

pub struct MemProf;

impl Profiler for MemProf {
    /// A program without the runtime may still start one that has it.
    fn warn(&self, _: &Program) {}

    fn unwinder(&self) -> &'static str {
        let options = inherited("MEMPROF_OPTIONS").to_string_lossy().into_owned();
        let mut options = options.rsplit([':', ',', ' ', '\t', '\n']);
        let is_fast = options.find_map(|option| option.strip_prefix("fast_unwind_on_malloc="));
        if matches!(is_fast, Some("1" | "yes" | "true")) { "fp" } else { "dwarf" }
    }

    fn start(&mut self, program: &Program, folder: &Folder) -> io::Result<Command> {
        let output = format!(
            "log_path={}/memprof:log_exe_name=1:log_suffix='':print_text=0",
            folder.path().display()
        );
        // Of two values for an option, the later one counts.
        let options = [DEFAULTS.as_ref(), &*inherited("MEMPROF_OPTIONS"), output.as_ref()];
        let mut command = program.command();
        command.env("MEMPROF_OPTIONS", joined(&options, ":"));
        Ok(command)
    }

    fn collect(
        &mut self,
        program: &Program,
        folder: &Folder,
        _: &Ended,
    ) -> io::Result<Vec<Profile>> {
        let mut files = Vec::new();
        for file in folder.list(|name| name.strip_prefix(PREFIX)?.rsplit('.').next())? {
            if separate_messages(&file.path)? {
                files.push(file);
            }
        }
        let names = files.iter().filter_map(|file| program_name(&file.path)).collect();
        // With the same binaries they are one batch, in which ingest recognizes forks.
        let binaries = find_binaries(program, &names);
        let profiles = files.into_iter().map(|file| {
            let name = program_name(&file.path).map(|name| name.to_string_lossy().into_owned());
            let mut profile = Profile::new(file.path, file.process);
            profile.binaries = binaries.clone();
            profile.facts.program = name;
            profile
        });
        Ok(profiles.collect())
    }

    fn explain_absence(&self, program: &Program, _: &Folder, ended: &Ended) -> Failure {
        if program.traits.has_memprof {
            return Failure::new(
                format!("MemProf left no profile of {}, which {ended}", program.name()),
                "the program must end by `exit` or by returning from `main`",
            );
        }
        Failure::new(
            format!("{} does not have MemProf's runtime, and left no profile", program.name()),
            "build it with clang's -fmemory-profile, or record it --with heaptrack",
        )
    }
}

/// The runtime writes its messages, such as a fatal error, into the file of the profile.
/// This prints them and cuts them off. It returns whether the file has a profile.
fn separate_messages(path: &Path) -> io::Result<bool> {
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
    String::from_utf8_lossy(&rest[..next_dump]).lines().for_each(say);
    if end == 0 && next_dump == rest.len() {
        return Ok(false);
    }
    let mut without_messages = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.rewind()?;
    io::copy(&mut file.take(end), &mut without_messages)?;
    without_messages.write_all(&rest[next_dump..])?;
    without_messages.persist(path)?;
    separate_messages(path)
}

fn program_name(profile: &Path) -> Option<OsString> {
    let name = profile.file_stem()?.as_bytes().strip_prefix(PREFIX.as_bytes())?;
    Some(OsStr::from_bytes(name).to_owned())
}

/// A profile has its program's name and build id, but no path. So this lists the programs that it
/// could be, and ingest picks by build id.
fn find_binaries(program: &Program, names: &BTreeSet<OsString>) -> Vec<PathBuf> {
    let on_path = names.iter().filter_map(|name| find_executable(name));
    let arguments = program.words[1..].iter().map(PathBuf::from);
    let near = [program.path.clone()].into_iter().chain(arguments).chain(on_path);
    let mut found = Vec::from_iter(near.filter(|path| Traits::of(path).has_memprof));

    let mut missing = names.clone();
    for path in &found {
        missing.remove(path.file_name().unwrap_or_default());
    }
    if !missing.is_empty() {
        for root in [Path::new(".")].into_iter().chain(program.path.parent()) {
            let entries = WalkDir::new(root).into_iter().flatten().take(MOST_FILES_SEARCHED);
            let namesakes = entries.filter(|entry| missing.contains(entry.file_name()));
            let paths = namesakes.map(|entry| entry.into_path());
            found.extend(paths.filter(|path| Traits::of(path).is_elf));
        }
    }
    let real_paths = found.iter().filter_map(|path| path.canonicalize().ok());
    Vec::from_iter(BTreeSet::from_iter(real_paths))
}
