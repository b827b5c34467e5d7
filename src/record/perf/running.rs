//! Samples a process that is already running. perf only watches it, so it goes on unharmed.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::{DATA, Perf, attach, explain_from_log};
use crate::base::guard::Guard;
use crate::base::shell;
use crate::error::{Error, Result};
use crate::record::folder::OutputFolder;
use crate::record::profiler::ProfileFile;
use crate::record::workload::gives_process_name;
use crate::record::{add_recording, cannot_collect, child};

/// How often it is checked whether the recording is to end.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct RunningProcess {
    pid: u32,
    /// The file that it runs, as it named that.
    path: PathBuf,
    command_line: String,
    /// The name by which it was started, which may be that of a link.
    started_as: Option<String>,
}

impl RunningProcess {
    pub fn find(pid: u32) -> Result<Self> {
        let path = std::fs::read_link(executable_of(pid)).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::argument(
                format!("no program runs as process {pid}"),
                "`pgrep NAME` prints the id of a running program",
            ),
            _ => Error::argument(
                format!("cannot look into process {pid}: {error}"),
                "record it as the user that it runs as, or as root",
            ),
        })?;
        let path = path.to_string_lossy().trim_end_matches(" (deleted)").into();
        let words = Guard::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        let words = String::from_utf8_lossy(&words);
        // A server may have overwritten its first word, so the kernel's name must agree.
        let name = Guard::read(format!("/proc/{pid}/comm")).unwrap_or_default();
        let started_as = (words.split('\0').next().map(Path::new))
            .filter(|first| gives_process_name(first, name.trim_ascii_end()))
            .and_then(|first| Some(first.file_name()?.to_string_lossy().into_owned()));
        let words = Vec::from_iter(words.trim_end_matches('\0').split('\0').map(shell::quote));
        Ok(Self { pid, path, command_line: words.join(" "), started_as })
    }

    pub fn executable(&self) -> PathBuf {
        executable_of(self.pid)
    }

    pub fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Copies its program if the path no longer leads to that, as after an upgrade, or never did,
    /// as in a container.
    fn save_program(&self, folder: &OutputFolder) -> io::Result<Option<PathBuf>> {
        let identity = |path: &Path| path.metadata().map(|file| (file.dev(), file.ino()));
        if identity(&self.path).ok() == Some(identity(&self.executable())?) {
            return Ok(None);
        }
        let programs = folder.path().join("program");
        std::fs::create_dir(&programs)?;
        let copy = programs.join(self.file_name());
        io::copy(&mut Guard::open(self.executable())?, &mut Guard::create(&copy)?)?;
        Ok(Some(copy))
    }
}

fn executable_of(pid: u32) -> PathBuf {
    format!("/proc/{pid}/exe").into()
}

impl Perf {
    /// Samples until `--for` has passed, the process has ended, or `is_stopped` says so.
    pub fn sample_running(
        &self,
        process: &RunningProcess,
        folder: &OutputFolder,
        on_attached: impl FnOnce(),
        is_stopped: impl Fn() -> bool,
    ) -> Result<ProfileFile> {
        let failure = |error| cannot_collect(folder, &error);
        let mut profile = ProfileFile::new(folder.path().join(DATA), process.pid);
        profile.binaries = self.options.binaries.clone();
        if profile.binaries.is_empty() {
            profile.binaries.extend(process.save_program(folder).map_err(failure)?);
        }

        let mut perf = self.recorder(folder).map_err(failure)?;
        // By default perf gives up on the mappings of a large process after half a second.
        perf.arg("--proc-map-timeout=30000");
        let mut perf = attach(perf, process.pid).map_err(|error| {
            explain_from_log(&format!("cannot start to record: {error}"), folder)
        })?;
        on_attached();
        let start = Instant::now();
        while self.options.duration.is_none_or(|duration| start.elapsed() < duration)
            && child::is_running(process.pid.into())
            && !is_stopped()
            && perf.try_wait().map_err(failure)?.is_none()
        {
            std::thread::sleep(POLL_INTERVAL);
        }
        profile.facts.process.duration_ms = start.elapsed().as_millis().try_into().ok();
        // `wait` first closes the input of `cat`, which makes perf stop.
        perf.wait().map_err(failure)?;

        add_recording(&mut profile, self, folder);
        profile.facts.time = Some(SystemTime::now().into());
        profile.facts.program = process.started_as.clone();
        profile.facts.executable = Some(process.file_name());
        profile.facts.process.pid = Some(process.pid);
        profile.facts.process.command = Some(process.command_line.clone());
        Ok(profile)
    }
}
