//! Everything that goes to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitStatus;

use crate::base::notice::{Level, Notice};
use crate::render::text::printable;
use crate::{Error, ErrorKind, Warning};

/// Why a command did not finish.
#[derive(Debug)]
pub enum Failure {
    Error {
        task: Option<String>,
        cause: String,
        excerpt: Option<String>,
        hint: String,
    },
    /// The details have been printed already.
    Reported,
    /// The command worked, and what it checks does not hold.
    CheckFailed,
    /// The command that was recorded failed, and this process is to end in the same way.
    CommandFailed(ExitStatus),
    /// The reader of the output has seen enough, as `head` does.
    OutputClosed,
}

impl Failure {
    pub fn new(cause: impl Display, hint: impl Display) -> Self {
        Self::Error { task: None, cause: cause.to_string(), excerpt: None, hint: hint.to_string() }
    }

    /// How a check ends that does not hold, given how printing its answer went.
    pub fn of_failed_check(printed: Result<(), Self>) -> Self {
        match printed {
            // A reader that has gone must not turn a failure into a pass.
            Ok(()) | Err(Self::OutputClosed) => Self::CheckFailed,
            Err(failure) => failure,
        }
    }

    /// Adds what was being attempted.
    pub fn during(mut self, attempt: impl Display) -> Self {
        if let Self::Error { task, .. } = &mut self {
            *task = Some(attempt.to_string());
        }
        self
    }

    pub fn print(&self) {
        let Self::Error { task, cause, excerpt, hint } = self else { return };
        match task {
            Some(task) => {
                say(format_args!("error: {task}"));
                say(format_args!("  cause: {cause}"));
            }
            None => say(format_args!("error: {cause}")),
        }
        for line in excerpt.iter().flat_map(|excerpt| excerpt.lines()) {
            say(format_args!("    {line}"));
        }
        say(format_args!("  hint: {hint}"));
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::BrokenPipe => Self::OutputClosed,
            _ => Self::Error {
                task: None,
                cause: error.to_string(),
                excerpt: error.excerpt().map(str::to_owned),
                hint: error.hint(),
            },
        }
    }
}

/// A bare I/O error in a command always comes from writing to standard output.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::OutputClosed,
            _ => Self::new(
                format!("cannot write the output: {error}"),
                "check where standard output goes",
            ),
        }
    }
}

/// Prints one line. File names and labels end up in it, so it is made safe for a terminal.
pub fn say(line: impl Display) {
    // If standard error is closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{}", printable(&line.to_string()));
}

pub fn announce_wait() {
    say("note: waiting for another process to finish writing the warehouse");
}

pub fn say_notice(notice: &Notice) {
    let Notice { level, text, hint } = notice;
    match level {
        Level::Warning => say(format_args!("warning: {text}")),
        Level::Note => say(format_args!("note: {text}")),
        Level::Verbatim => say(text),
    }
    if let Some(hint) = hint {
        say(format_args!("  hint: {hint}"));
    }
}

pub fn say_notices(notices: &[Notice]) {
    notices.iter().for_each(say_notice);
}

pub fn warn(warnings: &[Warning]) {
    for warning in warnings {
        say_notice(&warning.into());
    }
}

/// A number with its noun, such as `1 run` or `1,234 runs`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}
