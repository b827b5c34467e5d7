//! The flags with which a compiler makes a program for profiling or applies a profile, and the
//! shim that hands clang's hints to an allocator.

pub mod clang;
pub mod rustc;
pub mod shim;

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::base::guard::Guard;
use crate::error::{Error, ErrorKind, Result};
use crate::model::kind::Kind;

/// How the container begins in which clang takes a heap profile.
const INDEXED_MAGIC: &[u8] = b"\xfflprofi\x81";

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
    pub kind: Kind,
    pub profile: Option<PathBuf>,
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
    /// `option` with the profile as its value, if there is one.
    fn profile_flag(&self, option: &str) -> Option<CompilerFlag> {
        Some(vec![format!("{option}={}", self.profile.as_ref()?.display())])
    }
}

/// The kind of an exported profile. Whatever is not an indexed profile is taken for samples.
pub fn kind_of_profile(path: &Path) -> Result<Kind> {
    let mut start = Vec::new();
    let length = INDEXED_MAGIC.len() as u64;
    let read = Guard::open(path).and_then(|file| file.take(length).read_to_end(&mut start));
    if let Err(error) = read {
        let problem = format!("cannot read {}: {error}", path.display());
        let hint = "write it first, with `memprof-db export --indexed` or `--extbinary`";
        return Err(Error::refused(ErrorKind::Io, problem, hint));
    }
    Ok(if start == INDEXED_MAGIC { Kind::Heap } else { Kind::Sample })
}

/// CMake drops an option that repeats, such as `-mllvm`, unless `SHELL:` ties it to its value.
pub fn cmake_list(flags: &[CompilerFlag]) -> String {
    let item = |flag: &CompilerFlag| match &flag[..] {
        [word] => word.clone(),
        words => format!("SHELL:{}", words.join(" ")),
    };
    Vec::from_iter(flags.iter().map(item)).join(";")
}
