//! The flags with which a compiler makes a program for profiling, or applies a profile.

pub mod clang;
pub mod rustc;

use std::path::PathBuf;

use crate::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Step {
    /// Compile and link a program to be profiled
    Record,
    /// Compile, or compile and link, with a profile
    Use,
    /// Link what was compiled with a profile
    Link,
}

/// What the flags are for.
#[derive(Debug)]
pub struct Build {
    pub step: Step,
    pub kind: Kind,
    pub profile: Option<PathBuf>,
    pub has_lto: bool,
    /// Whether DHAT, and not MemProf, will record the heap.
    pub is_for_dhat: bool,
}

/// An option, with its value if that is a word of its own.
pub type Flag = Vec<String>;

/// One flag for each of these, which are split at spaces.
fn fixed(flags: &[&str]) -> Vec<Flag> {
    flags.iter().map(|flag| flag.split(' ').map(str::to_owned).collect()).collect()
}

impl Build {
    /// `option` with the profile as its value, if there is one.
    fn profile_flag(&self, option: &str) -> Option<Flag> {
        Some(vec![format!("{option}={}", self.profile.as_ref()?.display())])
    }
}
