//! Why some bytes are not a profile.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("the file is empty")]
    Empty,

    #[error("the file is in no profile format that this program reads")]
    Unrecognized,

    #[error("this is a program, not a profile")]
    Executable,

    #[error("this is the runtime's text dump, which lacks the totals and lines of a profile")]
    TextDump,

    #[error("this is a raw instrumentation profile (-fprofile-generate), not a heap profile")]
    InstrumentationRaw,

    #[error("{what} version {found} is not supported; versions {supported} are")]
    Version { what: &'static str, found: u64, supported: &'static str },

    #[error("{what} at byte {offset} needs {needed} bytes, but only {available} remain")]
    Truncated { what: &'static str, offset: usize, needed: u128, available: usize },

    #[error("at byte {offset}, {problem}")]
    Damaged { offset: usize, problem: String },

    #[error("{what} is {found}, past the limit of {limit}")]
    Limit { what: &'static str, found: u64, limit: u64 },
}

impl FormatError {
    pub fn damaged(offset: usize, problem: impl Into<String>) -> Self {
        Self::Damaged { offset, problem: problem.into() }
    }

    pub fn hint(&self) -> &'static str {
        match self {
            Self::Empty => "a program writes its profile when it exits; let it end normally",
            Self::Unrecognized => {
                "pass a profile, such as the memprof.profraw.<pid> file of a program built with -fmemory-profile"
            }
            Self::Executable => "pass programs with --binary, and their profiles as arguments",
            Self::TextDump => "record again without print_text=1 in MEMPROF_OPTIONS",
            Self::InstrumentationRaw => {
                "give it to llvm-profdata; for a heap profile, build with -fmemory-profile"
            }
            Self::Version { .. } => {
                "a newer memprof-db may read it; otherwise record with clang 22 or older"
            }
            Self::Truncated { .. } => "the file is cut short or damaged; copy or record it again",
            Self::Damaged { .. } => "the file is damaged; copy or record it again",
            Self::Limit { .. } => {
                "real profiles stay far below this limit; check how the file was made"
            }
        }
    }
}
