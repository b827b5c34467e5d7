//! Follows the files that the processes of a recording make, and turns each into a profile.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use zerocopy::IntoBytes;

use super::{RecorderOptions, file_name};
use crate::base::guard::Guard;
use crate::format::recorder::layout::{Header, SUFFIX, state};
use crate::format::recorder::program_name;
use crate::format::recorder::records::{Record, RecorderFile, read_header};
use crate::format::snapshot::parse_path;
use crate::record::child::{ChildExit, is_running, max_rss};
use crate::record::folder::OutputFolder;
use crate::record::profiler::{Ended, ProfileFile};

/// A program that a process of the recording tried to start.
pub struct Child {
    pub pid: u64,
    /// The lowest number that its file can have.
    pub first_file: u64,
    pub name: String,
}

#[derive(Default)]
pub struct ProcessFiles {
    /// How many numbers have been looked at.
    known: u64,
    /// The files that are not yet stored for good, by number, each with its count of dumps.
    open: BTreeMap<u64, u64>,
    /// For each process, the number of its last file.
    pub last_of_process: BTreeMap<u64, u64>,
    pub children: Vec<Child>,
    /// The name of each executable that has run, and whether it was picked.
    pub programs: BTreeMap<PathBuf, (String, bool)>,
}

/// A file, and what `record` needs to know of it.
struct ProcessFile {
    path: PathBuf,
    number: u64,
    content: RecorderFile,
    name: String,
    is_picked: bool,
    has_allocated: bool,
}

impl ProcessFiles {
    /// The profiles of the programs that have ended, and a dump of each that is running.
    pub fn take_while_running(
        &mut self,
        folder: &OutputFolder,
        count: u64,
        options: &RecorderOptions,
    ) -> io::Result<Vec<ProfileFile>> {
        let mut profiles = Vec::new();
        for (number, header) in self.headers(folder, count) {
            let has_ended = self.has_ended(number, &header);
            // The command's own end is yet to be learnt from the kernel.
            let is_commands = header.parent_pid == u64::from(std::process::id());
            if has_ended && is_commands && self.is_last(number, &header) {
                continue;
            }
            let Some(file) = self.read(folder, number, has_ended, options)? else { continue };
            if has_ended {
                let is_kept = file.has_allocated;
                profiles.extend(self.close(file, is_kept, mark_as_gone)?);
            } else if header.state == state::RUNNING && file.is_picked && file.has_allocated {
                profiles.push(self.copy(file)?);
            }
        }
        Ok(profiles)
    }

    /// The profiles of all the rest, once the command has ended.
    pub fn take_at_end(
        &mut self,
        Ended { folder, exit, .. }: Ended,
        count: u64,
        options: &RecorderOptions,
    ) -> io::Result<Vec<ProfileFile>> {
        let mut profiles = Vec::new();
        for (number, header) in self.headers(folder, count) {
            let has_ended = self.has_ended(number, &header);
            let is_commands = header.pid == u64::from(exit.pid) && self.is_last(number, &header);
            let Some(file) = self.read(folder, number, true, options)? else { continue };
            // The command's own run says how it ended, even if it never allocated.
            let is_kept = file.has_allocated || is_commands && header.state != state::REPLACED;
            profiles.extend(self.close(file, is_kept, |header| match is_commands {
                true => add_exit(header, exit),
                false if has_ended => mark_as_gone(header),
                false => {}
            })?);
        }
        Ok(profiles)
    }

    /// The headers of the open files. A file may be missing or empty, as while it is being made.
    fn headers(&mut self, folder: &OutputFolder, count: u64) -> Vec<(u64, Header)> {
        // The count is in memory that the recorded programs can write. Each file takes a page.
        const MAX_NEW_FILES: u64 = 1 << 24;
        let count = count.clamp(self.known, self.known + MAX_NEW_FILES);
        self.open.extend((self.known..count).map(|number| (number, 0)));
        self.known = count;
        let mut headers = Vec::new();
        for &number in self.open.keys() {
            let Ok(mut file) = Guard::open(path_of(folder, number)) else { continue };
            let Ok(header) = read_header(&mut file) else { continue };
            let last = self.last_of_process.entry(header.pid).or_default();
            *last = number.max(*last);
            headers.push((number, header));
        }
        headers
    }

    fn is_last(&self, number: u64, header: &Header) -> bool {
        self.last_of_process.get(&header.pid) == Some(&number)
    }

    fn has_ended(&self, number: u64, header: &Header) -> bool {
        !self.is_last(number, header) || !is_running(header.pid)
    }

    /// `None` for a file that is damaged so badly that it does not say what it is of.
    fn read(
        &mut self,
        folder: &OutputFolder,
        number: u64,
        is_final: bool,
        options: &RecorderOptions,
    ) -> io::Result<Option<ProcessFile>> {
        let path = path_of(folder, number);
        let Ok(content) = RecorderFile::read(&mut Guard::open(&path)?) else { return Ok(None) };
        let mut executable = None;
        let mut invocation = None;
        let mut has_allocated = false;
        let visited = content.visit(|_, record| {
            match record {
                Record::Module { path, .. } if executable.is_none() => {
                    executable = Some(parse_path(path)?);
                }
                Record::Command(command) => invocation = Some(command),
                Record::Site { .. } => has_allocated = true,
                Record::Child { pid, first_file, path } if pid != 0 && is_final => {
                    self.children.push(Child { pid, first_file, name: file_name(path) });
                }
                _ => {}
            }
            Ok(())
        });
        // Ingest says what is wrong with a damaged file.
        has_allocated |= visited.is_err();
        let name = program_name(invocation, executable.as_deref()).unwrap_or_default();
        let executable = executable.unwrap_or_default();
        let real_name = executable.file_name().unwrap_or_default().to_string_lossy();
        let is_picked = options.picks([&*name, &*real_name, &*executable.to_string_lossy()]);
        self.programs.insert(executable, (name.clone(), is_picked));
        Ok(Some(ProcessFile { path, number, content, name, is_picked, has_allocated }))
    }

    /// Makes a profile of the file itself, so that it takes no more room on a disk that may be full.
    fn close(
        &mut self,
        file: ProcessFile,
        is_kept: bool,
        add_end: impl FnOnce(&mut Header),
    ) -> io::Result<Option<ProfileFile>> {
        let dumps = self.open.remove(&file.number).unwrap_or(0);
        if !is_kept || !file.is_picked {
            return std::fs::remove_file(&file.path).map(|()| None);
        }
        let mut header = file.content.header.clone();
        add_end(&mut header);
        header.dump_number = if dumps == 0 { 0 } else { dumps + 1 };
        Guard::open_to_change(&file.path)?.write_all_at(header.as_bytes(), 0)?;
        let profile = file.profile(header.dump_number);
        std::fs::rename(&file.path, &profile.path)?;
        Ok(Some(profile))
    }

    fn copy(&mut self, file: ProcessFile) -> io::Result<ProfileFile> {
        let dumps = self.open.entry(file.number).or_default();
        *dumps += 1;
        let mut header = file.content.header.clone();
        header.state = state::DUMPED;
        header.dump_number = *dumps;
        header.clock_ms = clock_at(&header, SystemTime::now());
        header.max_rss = max_rss(header.pid).unwrap_or(0);
        let profile = ProfileFile { is_interim: true, ..file.profile(*dumps) };
        let mut copy = Guard::create(&profile.path)?;
        let written =
            copy.write_all(header.as_bytes()).and_then(|()| copy.write_all(&file.content.body));
        if written.is_err() {
            std::fs::remove_file(&profile.path)?;
        }
        written.map(|()| profile)
    }
}

impl ProcessFile {
    /// Its name shows in messages and in the column `source`.
    fn profile(&self, dump_number: u64) -> ProfileFile {
        const LONGEST_NAME: usize = 64;
        let name = &self.name[..self.name.floor_char_boundary(LONGEST_NAME)];
        let dump = if dump_number == 0 { String::new() } else { format!(".{dump_number}") };
        let name = format!("{}-{name}{dump}{SUFFIX}", self.number);
        ProfileFile::new(self.path.with_file_name(name), self.content.header.pid as u32)
    }
}

fn path_of(folder: &OutputFolder, number: u64) -> PathBuf {
    folder.path().join(format!("{number}{SUFFIX}"))
}

fn clock_at(header: &Header, moment: SystemTime) -> u64 {
    let started = UNIX_EPOCH + Duration::from_nanos(header.started_ns);
    let elapsed = moment.duration_since(started).unwrap_or_default();
    header.clock_ms.max(elapsed.as_millis() as u64)
}

fn mark_as_gone(header: &mut Header) {
    if header.state == state::RUNNING {
        header.state = state::GONE;
    }
}

/// A process that a signal has ended cannot note that itself.
fn add_exit(header: &mut Header, exit: &ChildExit) {
    if header.state == state::RUNNING {
        header.state = state::EXITED;
        header.clock_ms = clock_at(header, exit.ended);
        // The kernel's figure may be that of a child.
        header.max_rss = exit.max_rss.filter(|_| !exit.had_children).unwrap_or(0);
    }
    header.exit_status = exit.shell_status().unwrap_or_default() as u64;
}
