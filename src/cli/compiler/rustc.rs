//! Flags for `RUSTFLAGS`.

use super::clang::Clang;
use super::{Build, Flag, Step, fixed};
use crate::Kind;
use crate::cli::messages::{Failure, say};

/// `find_clang` is asked only if clang is needed, to link MemProf's runtime.
pub fn flags(
    build: &Build,
    find_clang: impl FnOnce() -> Result<Clang, Failure>,
) -> Result<Vec<Flag>, Failure> {
    let mut flags = Vec::new();
    match (build.step, build.kind) {
        (Step::Record, kind) => {
            flags.extend(fixed(&["-Cdebuginfo=1", "-Cforce-frame-pointers=yes"]));
            if kind == Kind::Heap && !build.is_for_dhat {
                flags.push(vec![format!("-Clinker={}", find_clang()?.command.display())]);
                flags.extend(fixed(&[
                    "-Clink-arg=-fmemory-profile",
                    "-Cdefault-linker-libraries=yes",
                ]));
            }
        }
        (_, Kind::Heap) => {
            return Err(Failure::new(
                "rustc cannot use a heap profile: hints are for C++'s operator new",
                "`memprof-db top` shows what a Rust program allocates; a sample profile can speed it up",
            ));
        }
        (Step::Use, _) => {
            say("note: only a nightly rustc takes a sample profile");
            flags.extend(fixed(&["-Cdebuginfo=1"]));
            flags.extend(build.profile_flag("-Zprofile-sample-use"));
        }
        (Step::Link, _) => {}
    }
    if build.has_lto {
        say("note: for ThinLTO, set lto = \"thin\" in Cargo's profile; it does not work as a flag");
    }
    Ok(flags)
}
