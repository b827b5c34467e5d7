//! Our own recorder, the library in `recorder/`. The command carries it, and preloads it from the
//! recording's folder.

mod files;
mod report;

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use bytesize::ByteSize;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::statvfs::{FsFlags, statvfs};
use zerocopy::{FromBytes, IntoBytes};

use super::failed;
use super::folder::OutputFolder;
use super::profiler::{
    Ended, ProfileFile, Profiler, duration, join_settings, preload, user_setting,
};
use super::workload::Workload;
use crate::base::guard::Guard;
use crate::base::notice::Notice;
use crate::base::wildcard;
use crate::error::{Error, Result};
use crate::format::recorder::layout::{LIBRARY_NAME, SETTINGS_NAME, Settings};
use crate::model::runs::recording::without_cargo_hash;
use files::ProcessFiles;

/// Empty on a system for which it cannot be built.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so"));
/// A sample's weight must fit in 32 bits.
const LARGEST_PERIOD: ByteSize = ByteSize::gib(1);

#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
#[command(next_help_heading = "For the builtin recorder")]
pub struct RecorderOptions {
    /// Store a dump of each running process this often, such as 10s or 5m
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub every: Option<Duration>,

    /// Count one block for about this many bytes, such as 512KiB, and estimate the rest
    #[arg(long, value_name = "BYTES", value_parser = period)]
    pub sample: Option<u64>,

    /// Store only the programs with this name or path, in which * is any text; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub only: Vec<String>,
}

fn period(text: &str) -> std::result::Result<u64, &'static str> {
    let size = text.parse().ok().filter(|size| (ByteSize(1)..=LARGEST_PERIOD).contains(size));
    size.map(|size| size.0).ok_or("write a size from 1 byte to 1GiB, such as 512KiB")
}

impl RecorderOptions {
    /// Whether a program is to be stored, given its path and the names that it goes by.
    fn picks<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> bool {
        // `*test*` must not pick a program for its folder.
        let matches = |name: &str| {
            let alike = |pattern: &&String| pattern.contains('/') == name.contains('/');
            self.only.iter().filter(alike).any(|it| wildcard::matches(it, name))
        };
        let mut names = names.into_iter();
        self.only.is_empty() || names.any(|name| matches(name) || matches(without_cargo_hash(name)))
    }
}

pub struct Recorder {
    options: RecorderOptions,
    files: ProcessFiles,
    /// The library, if the folder may not hold code.
    in_memory: Option<File>,
}

impl Recorder {
    /// It relies on a function that came with glibc 2.35.
    pub fn is_available() -> bool {
        // SAFETY: the name ends with a NUL, and the result is not called.
        let function = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"_dl_find_object".as_ptr()) };
        !LIBRARY.is_empty() && !function.is_null()
    }

    /// Fails if it could not see the program. With `--only`, that may be just a launcher.
    pub fn new(options: RecorderOptions, workload: &Workload) -> Result<Self> {
        if !Self::is_available() {
            let problem = "the builtin recorder needs x86-64, and glibc 2.35 or later";
            return Err(failed(problem, "record --with heaptrack"));
        }
        if let Some(blind_spot) = workload.executable.blind_spot()
            && options.picks([&*workload.file_name()])
        {
            let name = workload.name();
            return Err(Error::argument(
                format!("{name} {}, so the recorder cannot see its allocations", blind_spot.reason),
                format!(
                    "{}; if it only starts the program that you want, name that with --only",
                    blind_spot.remedy
                ),
            ));
        }
        Ok(Self { options, files: ProcessFiles::default(), in_memory: None })
    }

    fn unpack(&mut self, path: &Path, folder: &OutputFolder) -> io::Result<()> {
        if !statvfs(folder.path())?.flags().contains(FsFlags::ST_NOEXEC) {
            return Guard::create(path)?.write_all(LIBRARY);
        }
        let mut file = File::from(memfd_create(LIBRARY_NAME, MFdFlags::MFD_CLOEXEC)?);
        file.write_all(LIBRARY)?;
        let target = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        self.in_memory = Some(file);
        std::os::unix::fs::symlink(target, path)
    }
}

impl Profiler for Recorder {
    fn describes_processes(&self) -> bool {
        true
    }

    fn outlives_record(&self) -> bool {
        true
    }

    fn command(&mut self, workload: &Workload, folder: &OutputFolder) -> io::Result<Command> {
        let library = folder.path().join(LIBRARY_NAME);
        self.unpack(&library, folder)?;
        let settings =
            Settings { sample_period: self.options.sample.unwrap_or(0), ..Settings::default() };
        Guard::create(folder.path().join(SETTINGS_NAME))?.write_all(settings.as_bytes())?;

        let mut command = workload.command();
        preload(&mut command, &library, folder)?;
        // Python would otherwise keep its small objects in arenas of its own.
        if user_setting("PYTHONMALLOC").is_empty() {
            command.env("PYTHONMALLOC", "malloc");
        }
        // A program with gcc's AddressSanitizer would otherwise refuse to run after any library.
        let options = ["verify_asan_link_order=0".as_ref(), &*user_setting("ASAN_OPTIONS")];
        command.env("ASAN_OPTIONS", join_settings(&options, ":"));
        Ok(command)
    }

    fn dump(&mut self, folder: &OutputFolder) -> io::Result<Vec<ProfileFile>> {
        self.files.take_while_running(folder, read_settings(folder)?.files, &self.options)
    }

    fn collect(&mut self, ended: Ended, notices: &mut Vec<Notice>) -> io::Result<Vec<ProfileFile>> {
        let settings = read_settings(ended.folder)?;
        let profiles = self.files.take_at_end(ended, settings.files, &self.options)?;
        notices.extend(report::blind_spots(&self.files, settings.lost_processes, &self.options));
        // Processes that outlive the command need not count any longer.
        let file = Guard::open_to_change(ended.folder.path().join(SETTINGS_NAME))?;
        file.write_all_at(1_u64.as_bytes(), std::mem::offset_of!(Settings, is_over) as u64)?;
        Ok(profiles)
    }

    fn explain_missing_profile(&self, ended: Ended) -> Error {
        report::no_profile(&self.files, ended, &self.options)
    }
}

fn read_settings(folder: &OutputFolder) -> io::Result<Settings> {
    Settings::read_from_io(Guard::open(folder.path().join(SETTINGS_NAME))?)
}

/// The last part of a path.
fn file_name(path: &[u8]) -> String {
    let path = Path::new(std::ffi::OsStr::from_bytes(path));
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
