//! heaptrack, without its shell script, which prints on standard output, does not pass signals on,
//! and may open a window.
//!
//! Its library is preloaded, and writes raw events to `raw.PID`. For the command's own process that
//! is a pipe, so the events are interpreted and compressed as they come. The library takes itself
//! out of the environment, so there are usually no other files. But bash keeps its own copy of the
//! environment, and the programs that it starts are recorded too.

mod interpret;

use std::ffi::CString;
use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::JoinHandle;

use super::folder::Folder;
use super::program::{Program, find_executable};
use super::{Ended, Profile, Profiler, no_profile, not_installed, preload, warn_of_blind_spot};
use crate::Guard;
use crate::cli::messages::{Failure, counted, say};
use interpret::{END_OF_EVENTS, Interpreted, interpret};

const LIBRARY: &str = "libheaptrack_preload.so";
const INTERPRETER: &str = "heaptrack_interpret";
/// Where distributions put those two, below the folder that has `bin/heaptrack`.
const PLACES: [&str; 6] = [
    "lib/heaptrack",
    "lib64/heaptrack",
    "lib/heaptrack/libexec",
    "lib64/heaptrack/libexec",
    "libexec/heaptrack",
    "libexec",
];
const CHILDREN_HINT: &str = "record the program that does the work, not what starts it; or use \
                             --with dhat or --with jemalloc, which follow other processes";

pub struct Heaptrack {
    library: PathBuf,
    interpreter: PathBuf,
    stream: Option<Stream>,
}

/// The events of the command's own process.
struct Stream {
    pipe: File,
    reader: JoinHandle<io::Result<Vec<Interpreted>>>,
}

impl Heaptrack {
    pub fn find() -> Result<Self, Failure> {
        let missing = |what| not_installed(what, "heaptrack");
        let script = find_executable("heaptrack".as_ref());
        let script = script.and_then(|path| path.canonicalize().ok());
        let script = script.ok_or_else(|| missing("heaptrack"))?;
        let prefix = script.ancestors().nth(2).unwrap_or(Path::new("/"));
        let part = |name| {
            let mut paths = PLACES.iter().map(|place| prefix.join(place).join(name));
            paths.find(|path| path.is_file()).ok_or_else(|| missing(name))
        };
        Ok(Self { library: part(LIBRARY)?, interpreter: part(INTERPRETER)?, stream: None })
    }

    /// The programs that the command's process was, one after the other.
    fn finish_stream(&mut self) -> io::Result<Vec<Interpreted>> {
        let Some(Stream { mut pipe, reader }) = self.stream.take() else { return Ok(Vec::new()) };
        // The pipe may never close, since a daemon that the command forked still has it.
        pipe.write_all(END_OF_EVENTS)?;
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn collect_children(&self, folder: &Folder) -> io::Result<Vec<Profile>> {
        let mut profiles = Vec::new();
        let mut unfinished = 0;
        for file in folder.list(|name| name.strip_prefix("raw."))? {
            let mut events = BufReader::new(Guard::open(&file.path)?);
            // After `exec`, a process writes over the start of its own file. So one that does not
            // end properly may be a mix of two programs.
            match interpret(&self.interpreter, &mut events, &file.path) {
                Ok(parts) if matches!(&parts[..], [part] if part.is_finished) => {
                    profiles.push(parts[0].name_after(file.process)?);
                }
                _ => unfinished += 1,
            }
            std::fs::remove_file(&file.path)?;
        }
        if unfinished > 0 {
            let profiles = counted(unfinished, "unfinished profile");
            say(format_args!("warning: left out {profiles} of child processes"));
            say(format_args!("  hint: {CHILDREN_HINT}"));
        }
        Ok(profiles)
    }
}

impl Profiler for Heaptrack {
    fn warn(&self, program: &Program) {
        warn_of_blind_spot("heaptrack", program);
    }

    fn start(&mut self, program: &Program, folder: &Folder) -> io::Result<Command> {
        let mut command = program.command();
        preload(&mut command, &self.library, folder)?;
        command.env("DUMP_HEAPTRACK_OUTPUT", folder.path().join("raw.$$"));

        let path = folder.path().join("raw");
        let pipe = make_pipe(&path, &mut command)?;
        let mut events = BufReader::with_capacity(1 << 16, pipe.try_clone()?);
        let interpreter = self.interpreter.clone();
        let read = move || interpret(&interpreter, &mut events, &path);
        self.stream = Some(Stream { pipe, reader: std::thread::Builder::new().spawn(read)? });
        Ok(command)
    }

    fn collect(&mut self, _: &Program, folder: &Folder, ended: &Ended) -> io::Result<Vec<Profile>> {
        let own = self.finish_stream()?;
        let mut profiles = self.collect_children(folder)?;
        // Like the other profilers, keep only the last program of a process that called `exec`.
        let Some(last) = own.last() else { return Ok(profiles) };
        let name = &last.program;
        if !last.is_finished && ended.status.code().is_some() {
            say(format_args!(
                "warning: heaptrack lost sight of {name}, which called `exec` or `_exit`"
            ));
            say(format_args!("  hint: {CHILDREN_HINT}"));
        } else if ended.had_children && profiles.is_empty() {
            say(format_args!("note: heaptrack did not follow the processes that {name} started"));
            say(format_args!("  hint: {CHILDREN_HINT}"));
        }
        profiles.push(last.name_after(ended.process)?);
        Ok(profiles)
    }

    fn explain_absence(&self, program: &Program, _: &Folder, ended: &Ended) -> Failure {
        if ended.status.code().is_none() || program.traits.blind_spot().is_some() {
            return no_profile("heaptrack", program, ended);
        }
        let name = program.name();
        let cause = format!(
            "heaptrack left no profile of {name}, which never allocated, or soon called `exec` or \
             `_exit`, as a wrapper script does"
        );
        Failure::new(cause, CHILDREN_HINT)
    }
}

/// Makes a pipe at `path`, which becomes `PATH.PID` as soon as the command has a process id.
fn make_pipe(path: &Path, command: &mut Command) -> io::Result<File> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `name` ends in a zero byte, and outlives the call.
    if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } != 0 {
        return Err(io::Error::last_os_error());
    }
    // Opened for writing too, it does not wait for a library that may never be loaded.
    let pipe = OpenOptions::new().read(true).write(true).open(path)?;

    // Nothing may be allocated between `fork` and `exec`, so the room is made here.
    let mut new_name = Vec::with_capacity(name.count_bytes() + ".4294967295\0".len());
    new_name.extend(name.as_bytes());
    let rename = move || {
        write!(new_name, ".{}\0", std::process::id())?;
        // SAFETY: both names end in a zero byte.
        if unsafe { libc::rename(name.as_ptr(), new_name.as_ptr().cast()) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(())
    };
    // SAFETY: `rename` neither allocates nor locks.
    unsafe { command.pre_exec(rename) };
    Ok(pipe)
}
