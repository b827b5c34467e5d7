//! Why a profile's addresses cannot be turned into frames at all.

use std::path::PathBuf;

use crate::model::ids::BuildId;

#[derive(Debug, thiserror::Error)]
pub enum SymbolizeError {
    #[error("{} is not a 64-bit little-endian ELF file", .0.display())]
    NotElf(PathBuf),

    #[error("{} is cut short or damaged: {problem}", path.display())]
    Damaged { path: PathBuf, problem: String },

    #[error("the profile was taken from a program with build id {0}, and no binary was given")]
    Missing(BuildId),

    #[error("the profile was taken from a program with build id {expected}, but {found}")]
    Wrong { expected: BuildId, found: String },

    #[error("the profile gives no build id for its program")]
    NoBuildId,

    #[error("{} (build id {build_id}) has no debug info", path.display())]
    Stripped { path: PathBuf, build_id: BuildId },
}

impl SymbolizeError {
    pub fn hint(&self) -> &'static str {
        match self {
            Self::NotElf(_) => {
                "--binary takes the profiled executable or library itself, not a script or an archive"
            }
            Self::Damaged { .. } => "copy or build the file again",
            Self::Missing(_) => "name the profiled executable with --binary",
            Self::Wrong { .. } => {
                "pass the very build that was profiled with --binary, or profile the current one"
            }
            Self::NoBuildId => "link with -Wl,--build-id and record again",
            Self::Stripped { .. } => {
                "pass the unstripped file with --binary, or build with -gmlt -fdebug-info-for-profiling"
            }
        }
    }
}
