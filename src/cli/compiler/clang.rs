//! Finds a clang, gives its flags, and tries them on it.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Build, Flag, Step, fixed};
use crate::cli::flags::thresholds;
use crate::cli::messages::Failure;
use crate::cli::threads;
use crate::{HintRules, Kind};

/// The releases that are sought as `clang++-N`, if there is no plain `clang++`.
const SOUGHT_RELEASES: std::ops::RangeInclusive<u32> = 14..=40;
const FIRST_RELEASE_WITH_HINTED_NEW: u32 = 17;
/// From this release on, clang can be told not to warn of a linker's flag while it only compiles.
const FIRST_RELEASE_WITH_QUIET_FLAGS: u32 = 14;

/// A profile names a place by its function, line and column.
const POSITIONS: [&str; 2] = ["-gline-tables-only", "-fdebug-info-for-profiling"];
const FRAME_POINTERS: [&str; 2] = ["-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"];
/// Without these, the calls whose hint depends on their callers are not cloned.
const CLONING: [&str; 3] = [
    "-Wl,-mllvm,-enable-memprof-context-disambiguation",
    "-Wl,-mllvm,-supports-hot-cold-new",
    "-Wl,-mllvm,-optimize-hot-cold-new",
];

pub struct Clang {
    pub command: PathBuf,
    pub release: u32,
}

impl Clang {
    /// The one that is named, or else `$CXX`, `clang++`, or the newest `clang++-N`.
    pub fn find(named: Option<&Path>) -> Result<Self, Failure> {
        if let Some(command) = named {
            return Self::ask(command.as_os_str())?.ok_or_else(|| {
                let cause = format!("{} cannot be run, or is not clang", command.display());
                Failure::new(cause, "give --clang a command such as clang++-22")
            });
        }
        // It may have a launcher or options too, as in `ccache clang++-19 -m64`.
        let chosen = std::env::var("CXX").unwrap_or_default();
        let chosen = chosen.split_whitespace().take_while(|word| !word.starts_with('-'));
        let numbered = SOUGHT_RELEASES.rev().map(|release| format!("clang++-{release}"));
        for command in chosen.chain(["clang++"]).map(str::to_owned).chain(numbered) {
            if let Some(clang) = Self::ask(command.as_ref())? {
                return Ok(clang);
            }
        }
        let hint = "install it, name it with --clang, or give its release with --for-llvm";
        Err(Failure::new("there is no clang++ on PATH", hint))
    }

    /// `None` if the command is missing, or is not clang.
    fn ask(command: &OsStr) -> Result<Option<Self>, Failure> {
        let output = match Command::new(command).arg("--version").output() {
            Ok(output) => output,
            Err(error) => return threads::explain_limit(&error).map_or(Ok(None), Err),
        };
        let text = String::from_utf8_lossy(&output.stdout);
        let version = text.split_once("clang version ").map(|(_, version)| version);
        let release = version.and_then(|version| version.split('.').next()?.parse().ok());
        Ok(release.map(|release| Self { command: command.into(), release }))
    }

    /// Builds an empty program. That finds a missing runtime or linker, and a profile that this
    /// release cannot read, before the user's own build does.
    pub fn try_flags(&self, build: &Build, flags: &[Flag]) -> Result<(), Failure> {
        let name = self.command.display();
        let cannot_run = |error| {
            threads::explain_limit(&error).unwrap_or_else(|| {
                Failure::new(format!("cannot run {name}: {error}"), "name another with --clang")
            })
        };
        let mut command = Command::new(&self.command);
        command.args(["-O1", "-x", "c++", "-", "-o", "/dev/null"]).args(flags.concat());
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(cannot_run)?;
        if let Some(mut source) = child.stdin.take() {
            // If clang has refused its flags already, its own message says more.
            let _ = source.write_all(b"int main() {}\n");
        }
        let output = child.wait_with_output().map_err(cannot_run)?;
        if output.status.success() {
            return Ok(());
        }
        let excerpt = String::from_utf8_lossy(&output.stderr).into_owned();
        let hint = self.remedy(build, &excerpt);
        let cause = format!("{name} cannot build with these flags");
        Err(Failure::Error { task: None, cause, excerpt: Some(excerpt), hint })
    }

    fn remedy(&self, build: &Build, message: &str) -> String {
        let release = self.release;
        if message.contains("libclang_rt") {
            format!("install its runtime, which in Debian is libclang-rt-{release}-dev")
        } else if message.contains("-fuse-ld") {
            format!("install its linker, which in Debian is lld-{release}")
        } else if build.step == Step::Use && build.kind == Kind::Heap {
            format!("write the profile with `memprof-db export --indexed --for-llvm {release}`")
        } else if build.step == Step::Use {
            "write the profile with `memprof-db export`: --indexed for heap runs, --extbinary for samples".to_owned()
        } else {
            "name another compiler with --clang".to_owned()
        }
    }
}

/// `rules` has the release of clang.
pub fn flags(build: &Build, rules: &HintRules) -> Result<Vec<Flag>, Failure> {
    let applies_hints = build.kind == Kind::Heap && build.step != Step::Record;
    if applies_hints && rules.release < FIRST_RELEASE_WITH_HINTED_NEW {
        return Err(Failure::new(
            format!("clang {} cannot pass hints to an allocator", rules.release),
            format!("name release {FIRST_RELEASE_WITH_HINTED_NEW} or later with --clang"),
        ));
    }
    let mut flags = match build.step {
        Step::Record => for_recording(build),
        Step::Use => for_using(build, rules),
        Step::Link => Vec::new(),
    };
    if build.has_lto {
        flags.extend(fixed(&["-flto=thin", "-fuse-ld=lld"]));
        if applies_hints {
            flags.extend(fixed(&CLONING));
        }
    }

    // One line serves for compiling and for linking, and neither should warn of the other's flags.
    if build.step != Step::Link && rules.release >= FIRST_RELEASE_WITH_QUIET_FLAGS {
        flags.insert(0, vec!["--start-no-unused-arguments".to_owned()]);
        flags.push(vec!["--end-no-unused-arguments".to_owned()]);
    }
    Ok(flags)
}

fn for_recording(build: &Build) -> Vec<Flag> {
    let mut flags = fixed(&POSITIONS);
    flags.extend(fixed(&["-Wl,--build-id"]));
    if build.is_for_dhat {
        // valgrind before 3.20 cannot read clang's DWARF 5.
        flags.extend(fixed(&["-fdebug-default-version=4"]));
    } else {
        flags.extend(fixed(&FRAME_POINTERS));
    }
    if build.kind == Kind::Sample {
        flags.extend(fixed(&["-funique-internal-linkage-names"]));
        return flags;
    }
    // A tail call would take its caller out of the stack.
    flags.extend(fixed(&["-fno-optimize-sibling-calls"]));
    if !build.is_for_dhat {
        flags.extend(fixed(&["-fmemory-profile"]));
    }
    flags
}

fn for_using(build: &Build, rules: &HintRules) -> Vec<Flag> {
    let mut flags = fixed(&POSITIONS);
    if build.kind == Kind::Sample {
        flags.extend(fixed(&["-funique-internal-linkage-names"]));
        flags.extend(build.profile_flag("-fprofile-sample-use"));
        return flags;
    }
    flags.extend(build.profile_flag("-fmemory-profile-use"));
    let mut options = thresholds::options(rules);
    // With ThinLTO the linker does this. Done now, it would settle calls before they are cloned.
    if !build.has_lto {
        options.push("optimize-hot-cold-new".to_owned());
    }
    flags.extend(options.iter().map(|option| vec!["-mllvm".to_owned(), format!("-{option}")]));
    flags
}
