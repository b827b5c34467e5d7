//! Why a profile's addresses cannot be turned into frames at all.

use std::path::PathBuf;

use crate::error::{Cause, Error, ErrorKind};
use crate::model::ids::BuildId;

#[derive(Debug, thiserror::Error)]
pub enum SymbolizeError {
    #[error("{} is not a 64-bit little-endian ELF file", .0.display())]
    NotElf(PathBuf),

    #[error("the folder {} holds no executable or shared library", .0.display())]
    EmptyFolder(PathBuf),

    #[error("{} is cut short or damaged: {problem}", path.display())]
    Damaged { path: PathBuf, problem: String },

    #[error(
        "the profile was taken from a program with build id {expected}, but {}",
        found.join(", and ")
    )]
    NotFound { expected: BuildId, found: Vec<String> },

    #[error(
        "the profile gives no build id, and no executable has its {size} bytes of code: {}",
        found.join(", and ")
    )]
    NoFit { size: u64, found: Vec<String> },

    #[error(
        "the profile gives no build id, and its code fits both {} and {}",
        .0.display(),
        .1.display()
    )]
    SeveralFit(PathBuf, PathBuf),

    #[error(
        "{} is not the build of {} that was profiled: its calls, names or lines differ",
        given.display(),
        recorded.display()
    )]
    Misfit { given: PathBuf, recorded: PathBuf },

    #[error("{} holds debug info but no code", .0.display())]
    NoCode(PathBuf),

    #[error("{} is for {found}, and only x86-64 code can be read", path.display())]
    Architecture { path: PathBuf, found: String },

    #[error("the profile lists no code segment")]
    NoSegments,

    #[error("{} (build id {build_id}) has no debug info{}", path.display(), clauses(tried))]
    Stripped { path: PathBuf, build_id: BuildId, tried: Vec<String> },
}

/// Puts a semicolon before each text.
fn clauses(texts: &[String]) -> String {
    texts.iter().map(|text| format!("; {text}")).collect()
}

impl SymbolizeError {
    pub(super) fn architecture(path: &std::path::Path, file: &super::elf::ParsedElf<'_>) -> Self {
        Self::Architecture {
            path: path.to_owned(),
            found: format!("{:?}", object::Object::architecture(file)),
        }
    }

    pub fn hint(&self) -> &'static str {
        match self {
            Self::NotElf(_) | Self::EmptyFolder(_) => {
                "`IngestOptions::binaries` takes the profiled executable or library itself, or a \
                 folder of them"
            }
            Self::Damaged { .. } => "copy or build the file again",
            Self::NotFound { .. } | Self::NoFit { .. } => {
                "name the very build that was profiled with `IngestOptions::binaries`, or profile \
                 the current one"
            }
            Self::Misfit { .. } => {
                "name the very build that was profiled with `IngestOptions::binaries`, or leave \
                 it out to use what \
                 the file says"
            }
            Self::SeveralFit(..) => "name just the profiled one with `IngestOptions::binaries`",
            Self::NoCode(_) => "name the binary itself as well",
            Self::Architecture { .. } => {
                "undrift to LLVM IR instead; for a trace, use llvm-profgen"
            }
            Self::NoSegments => "the file is damaged; record it again",
            Self::Stripped { .. } => {
                "name the unstripped file instead, or its debug file's folder with \
                 `IngestOptions::debug_dirs`; \
                 or build with -gmlt -fdebug-info-for-profiling"
            }
        }
    }
}

#[doc(hidden)]
impl From<SymbolizeError> for Error {
    fn from(error: SymbolizeError) -> Self {
        Cause::Input { kind: ErrorKind::Binary, hint: error.hint(), error: Box::new(error) }.into()
    }
}
