//! The flags with which a compiler makes a program for profiling or applies a profile, and the
//! shim that hands clang's hints to an allocator.

pub mod clang;
pub mod profiles;
pub mod rustc;
pub mod shim;

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::model::kind::Kind;
use profiles::Naming;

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
    pub naming: Naming,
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

/// CMake drops an option that repeats, such as `-mllvm`, unless `SHELL:` ties it to its value.
pub fn cmake_list(flags: &[CompilerFlag]) -> String {
    let item = |flag: &CompilerFlag| match &flag[..] {
        [word] => word.clone(),
        words => format!("SHELL:{}", words.join(" ")),
    };
    Vec::from_iter(flags.iter().map(item)).join(";")
}
