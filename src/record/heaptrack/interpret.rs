//! Feeds raw events to `heaptrack_interpret`, and compresses the profile that it makes of them.

use std::io::{self, BufRead, BufWriter, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::thread::JoinHandle;

use crate::record::profiler::ProfileFile;

/// Ends the events in a pipe. The library never writes a zero byte.
pub const END_OF_EVENTS: &[u8] = b"\0\n";

/// The profile of one program.
pub struct Interpreted {
    path: PathBuf,
    /// The file name of the executable.
    pub program: String,
    /// Whether the events end as they do at `exit`, with the resident size.
    pub is_finished: bool,
}

impl Interpreted {
    /// Gives the file the name that heaptrack itself would, which the user sees in the run's source.
    pub fn rename_for(&self, pid: u32) -> io::Result<ProfileFile> {
        let name = format!("heaptrack.{:.50}.{pid}.zst", self.program);
        let path = self.path.with_file_name(name);
        std::fs::rename(&self.path, &path)?;
        Ok(ProfileFile::new(path, pid))
    }
}

/// Makes a profile of each program in `events`, in a file beside `origin`.
///
/// It reads to the end even after a failure, so that the command is never left waiting.
pub fn interpret(
    interpreter: &Path,
    events: &mut impl BufRead,
    origin: &Path,
) -> io::Result<Vec<Interpreted>> {
    let mut lines = EventLines { events, line: Vec::new(), has_ended: false };
    let interpreted = interpret_each(interpreter, &mut lines, origin);
    while lines.advance()? {}
    interpreted
}

fn interpret_each(
    interpreter: &Path,
    lines: &mut EventLines<'_, impl BufRead>,
    origin: &Path,
) -> io::Result<Vec<Interpreted>> {
    let mut profiles = Vec::new();
    lines.advance()?;
    while !lines.has_ended {
        let name = origin.file_name().unwrap_or_default().display();
        let path = origin.with_file_name(format!("part{}.{name}", profiles.len()));
        let mut running = Interpreter::start(interpreter, &path)?;
        let fed = feed(lines, &mut running.input, path);
        running.finish()?;
        profiles.push(fed?);
    }
    Ok(profiles)
}

/// Copies the lines of one program, from its version line up to that of the next.
fn feed(
    lines: &mut EventLines<'_, impl BufRead>,
    input: &mut impl Write,
    path: PathBuf,
) -> io::Result<Interpreted> {
    let mut profile = Interpreted { path, program: String::new(), is_finished: false };
    loop {
        let kind = lines.line[0];
        profile.is_finished = kind == b'R';
        if kind == b'X' {
            input.write_all(&lines.take_command()?)?;
        } else {
            if kind == b'x' {
                let line = String::from_utf8_lossy(&lines.line);
                profile.program = line.trim_end().rsplit('/').next().unwrap_or_default().to_owned();
            }
            input.write_all(&lines.line)?;
            lines.advance()?;
        }
        if lines.has_ended || lines.line[0] == b'v' {
            input.flush()?;
            return Ok(profile);
        }
    }
}

struct EventLines<'a, R> {
    events: &'a mut R,
    /// With its line break.
    line: Vec<u8>,
    has_ended: bool,
}

impl<R: BufRead> EventLines<'_, R> {
    /// Returns whether there was another line.
    fn advance(&mut self) -> io::Result<bool> {
        if !self.has_ended {
            self.line.clear();
            self.events.read_until(b'\n', &mut self.line)?;
            self.has_ended = !self.line.ends_with(b"\n") || self.line.ends_with(END_OF_EVENTS);
        }
        Ok(!self.has_ended)
    }

    /// The command as one line. The library writes an argument's line breaks as they are, and what
    /// follows them would be taken for events. The real next line is the one with the page size.
    fn take_command(&mut self) -> io::Result<Vec<u8>> {
        let mut command = self.line.clone();
        while self.advance()? && !is_memory_line(&self.line) {
            command.pop();
            command.push(b' ');
            command.extend(&self.line);
        }
        Ok(command)
    }
}

fn is_memory_line(line: &[u8]) -> bool {
    let is_number = |word: &str| u64::from_str_radix(word, 16).is_ok();
    let line = String::from_utf8_lossy(line);
    let numbers = line.trim_end().strip_prefix("I ").and_then(|rest| rest.split_once(' '));
    numbers.is_some_and(|(page, pages)| is_number(page) && is_number(pages))
}

struct Interpreter {
    process: Child,
    input: BufWriter<ChildStdin>,
    compressor: JoinHandle<io::Result<()>>,
}

impl Interpreter {
    fn start(interpreter: &Path, profile: &Path) -> io::Result<Self> {
        let file = std::fs::File::create_new(profile)?;
        let mut process = Command::new(interpreter)
            // Out of reach of the Ctrl-C that ends the command.
            .process_group(0)
            .env_remove("LD_PRELOAD")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let compress = move || zstd::stream::copy_encode(output, file, 1);
        let compressor = std::thread::Builder::new().spawn(compress)?;
        Ok(Self { process, input: BufWriter::with_capacity(1 << 16, input), compressor })
    }

    fn finish(self) -> io::Result<()> {
        let Self { mut process, input, compressor } = self;
        drop(input);
        let status = process.wait()?;
        compressor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        if !status.success() {
            return Err(io::Error::other(format!("heaptrack_interpret failed ({status})")));
        }
        Ok(())
    }
}
