//! Flags for `RUSTFLAGS`.

use std::path::PathBuf;
use std::process::Command;

use super::clang::Clang;
use super::{BuildPlan, BuildStep, CompilerFlag, plain_flags};
use crate::base::notice::Notice;
use crate::error::{Error, Result};
use crate::model::kind::Kind;

/// The default mangling differs between releases, and between stable and nightly.
const V0_MANGLING: &str = "-Csymbol-mangling-version=v0";

/// The options that a rustc lists.
struct Rustc {
    command: PathBuf,
    stable_options: String,
    /// Also under `RUSTC_BOOTSTRAP`.
    is_nightly: bool,
}

impl Rustc {
    /// Asks `$RUSTC`, or else `rustc`.
    fn ask() -> Result<Self> {
        let named = std::env::var_os("RUSTC").filter(|command| !command.is_empty());
        let command = PathBuf::from(named.unwrap_or("rustc".into()));
        let help = |group| {
            let output = Command::new(&command).args([group, "help"]).output().ok()?;
            output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
        };
        let stable_options = help("-C").ok_or_else(|| {
            let cause = format!("{} cannot be run, or is not rustc", command.display());
            Error::argument(cause, "put rustc on PATH, or name it in $RUSTC")
        })?;
        let is_nightly = help("-Z").is_some();
        Ok(Self { command, stable_options, is_nightly })
    }

    fn has_stable_sample_option(&self) -> bool {
        self.stable_options.contains("profile-sample-use")
    }

    /// The build may yet run under `cargo +nightly`, so this is no error. A stable rustc will itself
    /// refuse the unstable option, where no flags at all would let it build without the profile.
    fn sample_warning(&self) -> Option<Notice> {
        (!self.has_stable_sample_option() && !self.is_nightly).then(|| {
            Notice::warning(
                format!("{} cannot use a sample profile, so these flags are for a nightly", self.command.display()),
                "use Rust 1.100 or a nightly, or record counters: `memprof-db flags record --rust --with counters`",
            )
        })
    }

    /// A stable rustc has the legacy mangling as its default, or not at all.
    fn legacy_mangling(&self, build: &BuildPlan) -> Result<Vec<CompilerFlag>> {
        if self.is_nightly || build.has(Kind::Sample) && !self.has_stable_sample_option() {
            Ok(plain_flags(&["-Zunstable-options", "-Csymbol-mangling-version=legacy"]))
        } else if self.stable_options.contains("'legacy' (default)") {
            Ok(Vec::new())
        } else {
            Err(Error::argument(
                format!(
                    "the profile has legacy symbol names, which {} does not give",
                    self.command.display()
                ),
                "record it again, with the flags of `memprof-db flags record --rust`",
            ))
        }
    }
}

/// `find_clang` is asked only if clang is needed, to link MemProf's runtime.
pub fn flags(
    build: &BuildPlan,
    find_clang: impl FnOnce() -> Result<Clang>,
) -> Result<(Vec<CompilerFlag>, Vec<Notice>)> {
    let mut notices = notes(build);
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
                let rustc = Rustc::ask()?;
                notices.extend(rustc.sample_warning());
                let group = if rustc.has_stable_sample_option() { "-C" } else { "-Z" };
                flags.extend(
                    build.profile_flag(Kind::Sample, &format!("{group}profile-sample-use")),
                );
            }
        }
        BuildStep::Link => return Ok((flags, notices)),
    }
    if build.naming.is_legacy_rust {
        flags.extend(Rustc::ask()?.legacy_mangling(build)?);
    } else {
        flags.extend(plain_flags(&[V0_MANGLING]));
    }
    Ok((flags, notices))
}

/// What the flags alone do not achieve.
fn notes(build: &BuildPlan) -> Vec<Notice> {
    let mut notes = Vec::new();
    if build.step == BuildStep::Use && build.has(Kind::Heap) {
        notes.push(Notice::note("the heap profile is left out: rustc cannot use one"));
    }
    if build.has_lto {
        notes.push(Notice::note(
            "for ThinLTO, set lto = \"thin\" in Cargo's profile; it does not work as a flag",
        ));
    }
    notes
}
