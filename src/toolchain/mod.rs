//! The flags with which a compiler makes a program for profiling or applies a profile, and the
//! shim that hands clang's hints to an allocator.

pub mod clang;
pub mod rustc;
pub mod shim;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::guard::Guard;
use crate::error::{Error, ErrorKind, Result};
use crate::format::container::{Header, MAGIC};
use crate::model::kind::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum BuildStep {
    /// Compile and link a program to be profiled.
    Record,
    /// Compile, or compile and link, with a profile.
    Use,
    /// Link what was compiled with a profile.
    Link,
}

/// What the flags are for.
#[derive(Debug)]
pub struct BuildPlan {
    pub step: BuildStep,
    /// The kinds of profile, each with its file if one is given. A file may hold two kinds.
    pub profiles: BTreeMap<Kind, Option<PathBuf>>,
    pub has_lto: bool,
    /// Whether DHAT, and not MemProf, will record the heap.
    pub is_for_dhat: bool,
}

/// An option, with its value if that is a word of its own.
pub type CompilerFlag = Vec<String>;

/// One flag for each of these words.
fn plain_flags(words: &[&str]) -> Vec<CompilerFlag> {
    words.iter().map(|word| vec![(*word).to_owned()]).collect()
}

impl BuildPlan {
    pub fn has(&self, kind: Kind) -> bool {
        self.profiles.contains_key(&kind)
    }

    /// `option` with the profile of this kind as its value, if there is one.
    fn profile_flag(&self, kind: Kind, option: &str) -> Option<CompilerFlag> {
        Some(vec![format!("{option}={}", self.profiles.get(&kind)?.as_ref()?.display())])
    }
}

/// What an exported profile holds. Whatever is not an indexed profile is taken for samples.
pub fn kinds_of_profile(path: &Path) -> Result<Vec<Kind>> {
    let unreadable = |error: &dyn std::fmt::Display| {
        let problem = format!("cannot read {}: {error}", path.display());
        let hint = "write it first, with `memprof-db export --indexed` or `--extbinary`";
        Error::refused(ErrorKind::Io, problem, hint)
    };
    let file = Guard::read(path).map_err(|error| unreadable(&error))?;
    if !file.starts_with(&MAGIC) {
        return Ok(vec![Kind::Sample]);
    }
    let header = Header::read(&file).map_err(|error| unreadable(&error))?;
    Ok(match (header.memprof != 0, header.has_counters()) {
        (true, true) => vec![Kind::Heap, Kind::Counter],
        (true, false) => vec![Kind::Heap],
        (false, _) => vec![Kind::Counter],
    })
}

/// CMake drops an option that repeats, such as `-mllvm`, unless `SHELL:` ties it to its value.
pub fn cmake_list(flags: &[CompilerFlag]) -> String {
    let item = |flag: &CompilerFlag| match &flag[..] {
        [word] => word.clone(),
        words => format!("SHELL:{}", words.join(" ")),
    };
    Vec::from_iter(flags.iter().map(item)).join(";")
}
