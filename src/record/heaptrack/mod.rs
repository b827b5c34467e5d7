//! heaptrack. Its own shell script is not used, since that prints on standard output, does not pass
//! signals on, and may open a window.
//!
//! Its library is preloaded, and writes raw events to `raw.PID`. For the command's own process that
//! is a pipe, so the events are interpreted and compressed as they come. The library takes itself
//! out of the environment, so there are usually no other files. But bash keeps its own copy of the
//! environment, and the programs that it starts are recorded too.

mod interpret;

use std::ffi::{CStr, CString};
use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::JoinHandle;

use nix::fcntl::{AT_FDCWD, renameat};
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use super::failed;
use super::folder::OutputFolder;
use super::profiler::{
    Ended, ProfileFile, Profiler, malloc_caveats, missing_profile, not_installed, preload,
};
use super::workload::Workload;
use crate::base::guard::Guard;
use crate::base::notice::Notice;
use crate::base::shell::find_executable;
use crate::error::{Error, Result};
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
const CHILDREN_HINT: &str = "record --with builtin, which follows all processes";

pub struct Heaptrack {
    library: PathBuf,
    interpreter: PathBuf,
    stream: Option<EventStream>,
}

/// The events of the command's own process.
struct EventStream {
    pipe: File,
    reader: JoinHandle<io::Result<Vec<Interpreted>>>,
}

impl Heaptrack {
    pub fn find() -> Result<Self> {
        let missing = |what| not_installed(what, "heaptrack");
        let script = find_executable("heaptrack");
        let script = script.and_then(|path| path.canonicalize().ok());
        let script = script.ok_or_else(|| missing("heaptrack"))?;
        let prefix = script.ancestors().nth(2).unwrap_or(Path::new("/"));
        let part = |name| {
            let mut paths = PLACES.iter().map(|place| prefix.join(place).join(name));
            paths.find(|path| path.is_file()).ok_or_else(|| missing(name))
        };
        Ok(Self { library: part(LIBRARY)?, interpreter: part(INTERPRETER)?, stream: None })
    }

    /// A profile for each program that the command's process ran: `exec` starts another.
    fn finish_stream(&mut self) -> io::Result<Vec<Interpreted>> {
        let Some(EventStream { mut pipe, reader }) = self.stream.take() else {
            return Ok(Vec::new());
        };
        // The pipe may never close, since a daemon that the command forked still has it.
        pipe.write_all(END_OF_EVENTS)?;
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn collect_children(
        &self,
        folder: &OutputFolder,
        notices: &mut Vec<Notice>,
    ) -> io::Result<Vec<ProfileFile>> {
        let mut profiles = Vec::new();
        let mut unfinished = 0;
        for file in folder.list(|name| name.strip_prefix("raw."))? {
            let mut events = BufReader::new(Guard::open(&file.path)?);
            // After `exec`, a process writes over the start of its own file. So one that does not
            // end properly may be a mix of two programs.
            match interpret(&self.interpreter, &mut events, &file.path) {
                Ok(parts) if matches!(&parts[..], [part] if part.is_finished) => {
                    profiles.push(parts[0].rename_for(file.pid)?);
                }
                _ => unfinished += 1,
            }
            std::fs::remove_file(&file.path)?;
        }
        if unfinished > 0 {
            let noun = if unfinished == 1 { "profile" } else { "profiles" };
            let problem = format!("left out {unfinished} unfinished {noun} of child processes");
            notices.push(Notice::warning(problem, CHILDREN_HINT));
        }
        Ok(profiles)
    }
}

impl Profiler for Heaptrack {
    fn caveats(&self, workload: &Workload) -> Vec<Notice> {
        malloc_caveats("heaptrack", workload)
    }

    fn command(&mut self, workload: &Workload, folder: &OutputFolder) -> io::Result<Command> {
        let mut command = workload.command();
        preload(&mut command, &self.library, folder)?;
        command.env("DUMP_HEAPTRACK_OUTPUT", folder.path().join("raw.$$"));

        let path = folder.path().join("raw");
        let pipe = make_pipe(&path, &mut command)?;
        let mut events = BufReader::with_capacity(1 << 16, pipe.try_clone()?);
        let interpreter = self.interpreter.clone();
        let read = move || interpret(&interpreter, &mut events, &path);
        self.stream = Some(EventStream { pipe, reader: std::thread::Builder::new().spawn(read)? });
        Ok(command)
    }

    fn collect(&mut self, ended: Ended, notices: &mut Vec<Notice>) -> io::Result<Vec<ProfileFile>> {
        let Ended { folder, exit, .. } = ended;
        let own = self.finish_stream()?;
        let mut profiles = self.collect_children(folder, notices)?;
        // Like the other profilers, keep only the last program of a process that called `exec`.
        let Some(last) = own.last() else { return Ok(profiles) };
        let name = &last.program;
        if !last.is_finished && exit.status.code().is_some() {
            let problem = format!("heaptrack lost sight of {name}, which called `exec` or `_exit`");
            notices.push(Notice::warning(problem, CHILDREN_HINT));
        } else if exit.had_children && profiles.is_empty() {
            let text = format!("heaptrack did not follow the processes that {name} started");
            notices.push(Notice::note(text).with_hint(CHILDREN_HINT));
        }
        profiles.push(last.rename_for(exit.pid)?);
        Ok(profiles)
    }

    fn explain_missing_profile(&self, ended: Ended) -> Error {
        let Ended { workload, exit, .. } = ended;
        if exit.status.code().is_none() || workload.executable.blind_spot().is_some() {
            return missing_profile("heaptrack", workload, exit);
        }
        let name = workload.name();
        let cause = format!(
            "heaptrack left no profile of {name}, which never allocated, or soon called `exec` or \
             `_exit`, as a wrapper script does"
        );
        failed(cause, CHILDREN_HINT)
    }
}

/// Makes a pipe at `path`, which becomes `PATH.PID` as soon as the command has a process id.
fn make_pipe(path: &Path, command: &mut Command) -> io::Result<File> {
    mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR)?;
    // Opened for writing too, it does not wait for a library that may never be loaded.
    let pipe = OpenOptions::new().read(true).write(true).open(path)?;

    // Nothing may be allocated between `fork` and `exec`, so the room for the names is made here.
    let name = CString::new(path.as_os_str().as_bytes())?;
    let mut new_name = Vec::with_capacity(name.count_bytes() + ".4294967295\0".len());
    new_name.extend(name.as_bytes());
    let rename = move || {
        write!(new_name, ".{}\0", std::process::id())?;
        let new_name = CStr::from_bytes_with_nul(&new_name).or(Err(io::ErrorKind::InvalidInput))?;
        Ok(renameat(AT_FDCWD, name.as_c_str(), AT_FDCWD, new_name)?)
    };
    // SAFETY: `rename` neither allocates nor locks.
    unsafe { command.pre_exec(rename) };
    Ok(pipe)
}
