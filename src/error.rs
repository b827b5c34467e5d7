//! Errors and warnings. Each says what went wrong, and has a hint on what to do next.

use std::fmt;
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use serde::ser::SerializeStruct;

/// The result of everything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why an operation failed. It displays as the cause; [`Error::hint`] gives the next step.
///
/// Its `source()` is the error of the system, of SQLite or of a reader, if there was one. The message
/// already holds what that says.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Cause>);

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// What an [`Error`] is about, for callers that act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io,
    /// Whoever was reading the output has closed it.
    BrokenPipe,
    /// An input is not a valid profile.
    Profile,
    /// The binary that a profile needs is missing or unusable.
    Binary,
    /// The warehouse is missing, foreign, too new or read-only, or SQLite failed on it.
    Warehouse,
    /// The warehouse is damaged.
    Damage,
    /// The caller's SQL was refused.
    Sql,
    /// The selected runs are none, or do not go together.
    Selection,
    /// An option has a value that makes no sense.
    Argument,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("cannot read {}: {error}", path.display())]
    Read {
        path: PathBuf,
        #[source]
        error: io::Error,
    },

    #[error("cannot decompress it: {0}")]
    Decompress(#[source] io::Error),

    #[error("cannot write {}: {error}", path.display())]
    Write {
        path: PathBuf,
        #[source]
        error: io::Error,
    },

    #[error("cannot write the output: {0}")]
    Output(#[source] io::Error),

    /// An error from a profile's reader or from the symbolizer. Those have error types of their
    /// own.
    #[error("{error}")]
    Input {
        kind: ErrorKind,
        #[source]
        error: BoxedError,
        hint: &'static str,
    },

    #[error("there is no warehouse at {}", .0.display())]
    NoWarehouse(PathBuf),

    #[error("{} is not a memprof-db warehouse", .0.display())]
    NotAWarehouse(PathBuf),

    #[error("{} has schema version {found}, but this program knows only versions up to {known}", path.display())]
    NewerWarehouse { path: PathBuf, found: usize, known: usize },

    #[error("cannot open the warehouse {}: {error}", path.display())]
    Open {
        path: PathBuf,
        #[source]
        error: rusqlite::Error,
    },

    #[error("the warehouse is damaged: {0}")]
    DamagedWarehouse(String),

    #[error("SQLite failed on the warehouse: {0}")]
    Database(#[source] rusqlite::Error),

    /// Any other error. The code that found it supplies the message and the hint.
    #[error("{problem}")]
    Refused {
        kind: ErrorKind,
        problem: String,
        hint: String,
        source: Option<BoxedError>,
        excerpt: Option<String>,
    },
}

impl Error {
    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        match &*self.0 {
            Cause::Output(error) | Cause::Write { error, .. }
                if error.kind() == io::ErrorKind::BrokenPipe =>
            {
                ErrorKind::BrokenPipe
            }
            _ if self.names_the_warehouse() => ErrorKind::Argument,
            Cause::Read { .. } | Cause::Write { .. } | Cause::Output(_) => ErrorKind::Io,
            Cause::Decompress(_) => ErrorKind::Profile,
            Cause::DamagedWarehouse(_) => ErrorKind::Damage,
            Cause::Database(_)
                if self.sqlite_code() == Some(rusqlite::ErrorCode::DatabaseCorrupt) =>
            {
                ErrorKind::Damage
            }
            Cause::NoWarehouse(_)
            | Cause::NotAWarehouse(_)
            | Cause::NewerWarehouse { .. }
            | Cause::Open { .. }
            | Cause::Database(_) => ErrorKind::Warehouse,
            Cause::Input { kind, .. } | Cause::Refused { kind, .. } => *kind,
        }
    }

    /// What the user can do about it.
    pub fn hint(&self) -> String {
        reworded(self.library_hint())
    }

    fn library_hint(&self) -> &str {
        match &*self.0 {
            _ if self.names_the_warehouse() => "name another file; the warehouse was left as it is",
            Cause::Read { error, .. } if error.kind() == io::ErrorKind::OutOfMemory => {
                "a binary profile is read whole, so it needs that much free memory"
            }
            Cause::Read { .. } => "check the path and its permissions",
            Cause::Decompress(_) => "the compressed file is cut short or damaged; copy it again",
            Cause::Write { .. } | Cause::Output(_) => {
                "check that the folder exists, is writable and has room"
            }
            Cause::Input { hint, .. } => hint,
            Cause::NoWarehouse(_) => {
                "create one with `memprof-db ingest`, or name another with `Warehouse::open`"
            }
            Cause::NotAWarehouse(path) if path.is_dir() => {
                "name a warehouse's file; of the folder that `Warehouse::copy_to_parquet` wrote, \
                 which holds memprof-db-layout.json, `ingest` makes one, and `runs`, `top`, \
                 `diff`, `trend`, `export` and `Session::duckdb` read it as it is"
            }
            Cause::NotAWarehouse(_) => {
                "name another file with `Warehouse::open`; this one was \
                left as it is"
            }
            Cause::NewerWarehouse { .. } => "upgrade memprof-db; the file was left as it is",
            Cause::Database(_) if self.kind() == ErrorKind::Damage => RESTORE,
            Cause::Database(_) if self.sqlite_code() == Some(rusqlite::ErrorCode::DatabaseBusy) => {
                "another process has been writing for half an hour; end it, or try again later"
            }
            Cause::DamagedWarehouse(_) => RESTORE,
            Cause::Open { .. } | Cause::Database(_) => {
                "check that the warehouse's folder exists, is writable and has room; what was stored before is safe"
            }
            Cause::Refused { hint, .. } => hint,
        }
    }

    /// For wrong SQL, two lines: the part of it that is wrong, and a `^` below the place.
    pub fn excerpt(&self) -> Option<&str> {
        match &*self.0 {
            Cause::Refused { excerpt, .. } => excerpt.as_deref(),
            _ => None,
        }
    }

    /// Attaches the excerpt of `text` around the byte `offset`. Only an error from
    /// [`Self::refused`] can hold one.
    pub(crate) fn marking(mut self, text: &str, offset: usize) -> Self {
        /// How many characters are shown on each side of the offset.
        const CONTEXT_CHARS: usize = 60;
        let (before, after) = text.split_at(text.floor_char_boundary(offset));
        let before = &before[before.rfind('\n').map_or(0, |end| end + 1)..];
        let cut = before.chars().count().saturating_sub(CONTEXT_CHARS);
        let before = before.chars().skip(cut);
        let after = after.lines().next().unwrap_or_default().chars().take(CONTEXT_CHARS);
        // A tab would push the text out of line with the `^`.
        let line = String::from_iter(before.clone().chain(after)).replace(char::is_control, " ");
        if let Cause::Refused { excerpt, .. } = &mut *self.0 {
            *excerpt = Some(format!("{line}\n{}^", " ".repeat(before.count())));
        }
        self
    }

    /// Gives a refusal the lines that another program printed about it.
    #[cfg(feature = "cli")]
    pub(crate) fn with_excerpt(mut self, lines: String) -> Self {
        if let Cause::Refused { excerpt, .. } = &mut *self.0 {
            *excerpt = Some(lines);
        }
        self
    }

    /// Whether an input or output was refused because it is the warehouse's own file.
    pub(crate) fn names_the_warehouse(&self) -> bool {
        match &*self.0 {
            Cause::Read { error, .. } | Cause::Write { error, .. } => IsWarehouse::caused(error),
            _ => false,
        }
    }

    pub(crate) fn sqlite_code(&self) -> Option<rusqlite::ErrorCode> {
        match &*self.0 {
            Cause::Database(error) => error.sqlite_error_code(),
            _ => None,
        }
    }

    pub(crate) fn refused(
        kind: ErrorKind,
        problem: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Cause::Refused {
            kind,
            problem: problem.into(),
            hint: hint.into(),
            source: None,
            excerpt: None,
        }
        .into()
    }

    /// Sets the `source()` of an error from [`Self::refused`].
    pub(crate) fn caused_by(mut self, cause: impl Into<BoxedError>) -> Self {
        if let Cause::Refused { source, .. } = &mut *self.0 {
            *source = Some(cause.into());
        }
        self
    }

    pub(crate) fn argument(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::refused(ErrorKind::Argument, problem, hint)
    }

    pub(crate) fn read(path: impl Into<PathBuf>, error: io::Error) -> Self {
        Cause::Read { path: path.into(), error }.into()
    }

    pub(crate) fn output(error: io::Error) -> Self {
        Cause::Output(error).into()
    }
}

/// An error serializes as its `kind`, `message` and `hint`.
impl serde::Serialize for Error {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Error", 3)?;
        fields.serialize_field("kind", &self.kind())?;
        fields.serialize_field("message", &self.to_string())?;
        fields.serialize_field("hint", &self.hint())?;
        fields.end()
    }
}

/// The payload of the `io::Error` for an attempt to use the warehouse's file as an input or output.
#[derive(Debug, thiserror::Error)]
#[error("it is the warehouse itself, or a file that SQLite keeps beside it")]
pub(crate) struct IsWarehouse;

impl IsWarehouse {
    pub fn caused(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

const RESTORE: &str = "restore it from a backup, or ingest the profiles into a new one";

#[doc(hidden)]
impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self(Box::new(cause))
    }
}

#[doc(hidden)]
impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Cause::Database(error).into()
    }
}

/// Hints name an option by its Rust name, in backticks. The command sets this to put its flags in
/// their place, which then holds wherever a hint is shown, in the report and the explorer too.
pub(crate) static REWORD_HINTS: OnceLock<fn(&str) -> String> = OnceLock::new();

fn reworded(hint: &str) -> String {
    REWORD_HINTS.get().map_or_else(|| hint.to_owned(), |reword| reword(hint))
}

/// Something the user should know about a result that was produced all the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Warning {
    message: String,
    hint: String,
}

impl Warning {
    pub(crate) fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: reworded(&hint.into()) }
    }

    /// What the user can do about it.
    pub fn hint(&self) -> &str {
        &self.hint
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
