//! Flags for `RUSTFLAGS`.

use super::clang::Clang;
use super::{BuildPlan, BuildStep, CompilerFlag, plain_flags};
use crate::base::notice::Notice;
use crate::error::{Error, Result};
use crate::model::kind::Kind;

/// `find_clang` is asked only if clang is needed, to link MemProf's runtime.
pub fn flags(
    build: &BuildPlan,
    find_clang: impl FnOnce() -> Result<Clang>,
) -> Result<Vec<CompilerFlag>> {
    let mut flags = Vec::new();
    match build.step {
        BuildStep::Record if build.has(Kind::Counter) => flags.extend(plain_flags(&[
            "-Cprofile-generate",
            // Without atomic updates, threads lose counts, and other ones in each run.
            "-Cllvm-args=-instrprof-atomic-counter-update-all",
        ])),
        BuildStep::Record => {
            flags.extend(plain_flags(&["-Cdebuginfo=1", "-Cforce-frame-pointers=yes"]));
            if build.has(Kind::Heap) && !build.is_for_dhat {
                flags.push(vec![format!("-Clinker={}", find_clang()?.command.display())]);
                flags.extend(plain_flags(&[
                    "-Clink-arg=-fmemory-profile",
                    "-Cdefault-linker-libraries=yes",
                ]));
            }
        }
        _ if build.profiles.keys().all(|kind| *kind == Kind::Heap) => {
            return Err(Error::argument(
                "rustc cannot use a heap profile: hints are for C++'s operator new",
                "`memprof-db top` shows what a Rust program allocates; counters or samples can speed it up",
            ));
        }
        BuildStep::Use => {
            flags.extend(build.profile_flag(Kind::Counter, "-Cprofile-use"));
            if build.has(Kind::Sample) {
                flags.extend(plain_flags(&["-Cdebuginfo=1"]));
                flags.extend(build.profile_flag(Kind::Sample, "-Zprofile-sample-use"));
            }
        }
        BuildStep::Link => {}
    }
    Ok(flags)
}

/// What the flags alone do not achieve.
pub fn notes(build: &BuildPlan) -> Vec<Notice> {
    let mut notes = Vec::new();
    if build.step == BuildStep::Use && build.has(Kind::Sample) {
        notes.push(Notice::note("only a nightly rustc takes a sample profile"));
    }
    if build.has_lto {
        notes.push(Notice::note(
            "for ThinLTO, set lto = \"thin\" in Cargo's profile; it does not work as a flag",
        ));
    }
    notes
}
