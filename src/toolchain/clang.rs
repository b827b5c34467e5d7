//! Finds a clang, gives its flags, and tries them on it.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{BuildPlan, BuildStep, CompilerFlag, plain_flags};
use crate::base::notice::Notice;
use crate::base::thread_pool;
use crate::error::{Error, Result};
use crate::model::kind::Kind;
use crate::pgo::hints::classes::HintRules;

/// The releases that are sought as `clang++-N`, if there is no plain `clang++`.
const SOUGHT_RELEASES: std::ops::RangeInclusive<u32> = 14..=40;
const FIRST_RELEASE_WITH_HINTED_NEW: u32 = 17;
/// Release 16 ignores `-fprofile-update` for these counters, and 19 is the next one tested.
const FIRST_RELEASE_WITH_ATOMIC_UPDATES: u32 = 19;
/// Clang 19 has the option, but counts nothing with it, or other blocks' accesses.
const FIRST_RELEASE_WITH_HISTOGRAMS: u32 = 22;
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
/// These leave inlining to the linker, which gives hints first. Inlined where an exception would
/// need a cleanup, a call becomes an `invoke`: that loses its contexts, and takes no hint.
/// A static function with one caller is still inlined at once, since the linker may have to export it.
const LATE_INLINING: [&str; 2] = ["inline-threshold=-1000", "inlinehint-threshold=-1000"];
/// Counters of static functions go by their file's name, which is the same in every checkout.
const NO_FOLDERS: [&str; 2] = ["-mllvm", "-static-func-full-module-prefix=false"];

pub struct Clang {
    pub command: PathBuf,
    pub release: u32,
}

impl Clang {
    /// The one that is named, or else `$CXX`, `clang++`, or the newest `clang++-N`.
    pub fn find(named: Option<&Path>) -> Result<Self> {
        if let Some(command) = named {
            return Self::probe(command.as_os_str())?.ok_or_else(|| {
                let cause = format!("{} cannot be run, or is not clang", command.display());
                Error::argument(cause, "give --clang a command such as clang++-22")
            });
        }
        let chosen = commands_in("CXX").into_iter();
        let numbered = SOUGHT_RELEASES.rev().map(|release| format!("clang++-{release}"));
        for command in chosen.chain(["clang++".to_owned()]).chain(numbered) {
            if let Some(clang) = Self::probe(command.as_ref())? {
                return Ok(clang);
            }
        }
        let hint = "install it, name it with --clang, or give its release with --for-llvm";
        Err(Error::argument("there is no clang++ on PATH", hint))
    }

    /// As [`Self::find`], but fails if the user's build would run gcc, which takes none of the flags.
    pub fn of_build(named: Option<&Path>) -> Result<Self> {
        let chosen = ["CXX", "CC"].into_iter().find_map(|it| commands_in(it).pop());
        match named.map(Path::to_owned).or(chosen.map(PathBuf::from)) {
            Some(command) if is_gcc(&command) => Err(Error::argument(
                format!(
                    "{} is gcc, and the flags and exports are for clang and rustc",
                    command.display()
                ),
                "name a clang with --clang. A gcc build needs only -g for `memprof-db record`, \
                 `record --with perf` and `top`; to optimize it, use gcc's own -fprofile-generate and -fprofile-use",
            )),
            _ => Self::find(named),
        }
    }

    /// `None` if the command is missing, or is not clang.
    fn probe(command: &OsStr) -> Result<Option<Self>> {
        let output = match Command::new(command).arg("--version").output() {
            Ok(output) => output,
            Err(error) => return thread_pool::explain_limit(&error).map_or(Ok(None), Err),
        };
        let text = String::from_utf8_lossy(&output.stdout);
        let version = text.split_once("clang version ").map(|(_, version)| version);
        let release = version.and_then(|version| version.split('.').next()?.parse().ok());
        Ok(release.map(|release| Self { command: command.into(), release }))
    }

    /// Builds an empty program. That finds a missing runtime or linker, and a profile that this
    /// release cannot read, before the user's own build does.
    pub fn try_flags(&self, build: &BuildPlan, flags: &[CompilerFlag]) -> Result<()> {
        let name = self.command.display();
        let cannot_run = |error| {
            thread_pool::explain_limit(&error).unwrap_or_else(|| {
                Error::argument(format!("cannot run {name}: {error}"), "name another with --clang")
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
        Err(Error::argument(cause, hint).with_excerpt(excerpt))
    }

    fn remedy(&self, build: &BuildPlan, message: &str) -> String {
        let release = self.release;
        if message.contains("libclang_rt") {
            format!("install its runtime, which in Debian is libclang-rt-{release}-dev")
        } else if message.contains("-fuse-ld") {
            format!("install its linker, which in Debian is lld-{release}")
        } else if build.step == BuildStep::Use && !build.has(Kind::Sample) {
            format!("write the profile with `memprof-db export --indexed --for-llvm {release}`")
        } else if build.step == BuildStep::Use {
            "write the profile with `memprof-db export`: --indexed for heap runs and counters, --extbinary for samples".to_owned()
        } else {
            "name another compiler with --clang".to_owned()
        }
    }
}

/// The words of a variable before its options: a launcher and a compiler in `ccache clang++-19 -m64`.
fn commands_in(variable: &str) -> Vec<String> {
    let value = std::env::var(variable).unwrap_or_default();
    value.split_whitespace().take_while(|word| !word.starts_with('-')).map(str::to_owned).collect()
}

fn is_gcc(command: &Path) -> bool {
    // Unlike `--version`, this names gcc also when it is called `cc`.
    let output = Command::new(command).arg("-v").env("LC_ALL", "C").output();
    output.is_ok_and(|output| String::from_utf8_lossy(&output.stderr).contains("\ngcc version "))
}

/// The flags for the release of clang that `rules` names.
pub fn flags(build: &BuildPlan, rules: &HintRules) -> Result<Vec<CompilerFlag>> {
    let applies_hints = build.has(Kind::Heap) && build.step != BuildStep::Record;
    if applies_hints && rules.release < FIRST_RELEASE_WITH_HINTED_NEW {
        return Err(Error::argument(
            format!("clang {} cannot pass hints to an allocator", rules.release),
            format!("name release {FIRST_RELEASE_WITH_HINTED_NEW} or later with --clang"),
        ));
    }
    let mut flags = match build.step {
        BuildStep::Record => for_recording(build, rules.release),
        BuildStep::Use => for_using(build, rules),
        BuildStep::Link => Vec::new(),
    };
    if build.has_lto {
        flags.extend(plain_flags(&["-flto=thin", "-fuse-ld=lld"]));
        if applies_hints {
            flags.extend(plain_flags(&CLONING));
        }
    }

    // One line serves for compiling and for linking, and neither should warn of the other's flags.
    if build.step != BuildStep::Link && rules.release >= FIRST_RELEASE_WITH_QUIET_FLAGS {
        flags.insert(0, vec!["--start-no-unused-arguments".to_owned()]);
        flags.push(vec!["--end-no-unused-arguments".to_owned()]);
    }
    Ok(flags)
}

fn for_recording(build: &BuildPlan, release: u32) -> Vec<CompilerFlag> {
    if build.has(Kind::Counter) {
        // Without atomic updates, threads lose counts, and other ones in each run.
        let mut flags =
            plain_flags(&["-fprofile-generate", "-fprofile-update=atomic", "-Wl,--build-id"]);
        if release < FIRST_RELEASE_WITH_ATOMIC_UPDATES {
            flags
                .push(["-mllvm", "-instrprof-atomic-counter-update-all"].map(str::to_owned).into());
        }
        flags.push(NO_FOLDERS.map(str::to_owned).into());
        return flags;
    }
    let mut flags = plain_flags(&POSITIONS);
    flags.extend(plain_flags(&["-Wl,--build-id"]));
    if build.is_for_dhat {
        // valgrind before 3.20 cannot read clang's DWARF 5.
        flags.extend(plain_flags(&["-fdebug-default-version=4"]));
    } else {
        flags.extend(plain_flags(&FRAME_POINTERS));
    }
    if build.has(Kind::Sample) {
        return flags;
    }
    // A tail call would take its caller out of the stack.
    flags.extend(plain_flags(&["-fno-optimize-sibling-calls"]));
    if !build.is_for_dhat {
        flags.extend(plain_flags(&["-fmemory-profile"]));
        // MemProf then counts per 8 bytes. Per 64, an idle block beside a busy one looks busy.
        if release >= FIRST_RELEASE_WITH_HISTOGRAMS {
            flags.push(vec!["-mllvm".to_owned(), "-memprof-histogram".to_owned()]);
        }
    }
    flags
}

fn for_using(build: &BuildPlan, rules: &HintRules) -> Vec<CompilerFlag> {
    let mut flags = Vec::from_iter(build.profile_flag(Kind::Counter, "-fprofile-use"));
    if build.has(Kind::Sample) || build.has(Kind::Heap) {
        flags.extend(plain_flags(&POSITIONS));
    }
    if build.has(Kind::Counter) && !build.naming.has_folders {
        flags.push(NO_FOLDERS.map(str::to_owned).into());
    }
    if build.naming.is_unique {
        flags.extend(plain_flags(&["-funique-internal-linkage-names"]));
    }
    flags.extend(build.profile_flag(Kind::Sample, "-fprofile-sample-use"));
    if !build.has(Kind::Heap) {
        return flags;
    }
    flags.extend(build.profile_flag(Kind::Heap, "-fmemory-profile-use"));
    let mut options = hint_options(rules);
    if build.has_lto {
        options.extend(LATE_INLINING.map(str::to_owned));
        // Counters were placed after that early inlining, and would not match without it.
        if !build.has(Kind::Counter) {
            options.push("disable-preinline".to_owned());
        }
    } else {
        // With ThinLTO the linker does this. Done now, it would settle calls before they are cloned.
        options.push("optimize-hot-cold-new".to_owned());
    }
    flags.extend(options.iter().map(|option| vec!["-mllvm".to_owned(), format!("-{option}")]));
    flags
}

/// A note for each of `rules` that [`flags`] leaves out, because it does not apply.
pub fn ignored_options(build: &BuildPlan, rules: &HintRules) -> Vec<Notice> {
    let given = hint_options(&HintRules { release: u32::MAX, ..rules.clone() });
    let (known, reason) = if build.has(Kind::Heap) {
        (hint_options(rules), format!("clang {} has no such option", rules.release))
    } else {
        (Vec::new(), "it is only for heap profiles".to_owned())
    };
    let note = |option| Notice::note(format!("--{option} is left out: {reason}"));
    given.into_iter().filter(|option| !known.contains(option)).map(note).collect()
}

/// The options, without their dashes, by which these rules differ from the defaults. One that the
/// release does not know is left out, as `hints` ignores it too.
pub fn hint_options(rules: &HintRules) -> Vec<String> {
    let usual = HintRules::default();
    let mut options = Vec::new();
    if rules.cold_lifetime != usual.cold_lifetime {
        options.push(format!("memprof-ave-lifetime-cold-threshold={}", rules.cold_lifetime));
    }
    if rules.cold_density != usual.cold_density {
        let name = "memprof-lifetime-access-density-cold-threshold";
        options.push(format!("{name}={}", rules.cold_density));
    }
    if rules.hot_density != usual.hot_density {
        let name = "memprof-min-ave-lifetime-access-density-hot-threshold";
        options.push(format!("{name}={}", rules.hot_density));
    }
    if rules.use_hot_hints && rules.release >= 20 {
        options.push("memprof-use-hot-hints".to_owned());
    }
    if rules.matching_cold_percent != usual.matching_cold_percent && rules.release >= 20 {
        options.push(format!("memprof-matching-cold-threshold={}", rules.matching_cold_percent));
    }
    if rules.keep_all_not_cold && rules.release >= 21 {
        options.push("memprof-keep-all-not-cold-contexts".to_owned());
    }
    options
}
