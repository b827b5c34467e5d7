//! `memprof-db flags`

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use crate::cli::compiler::clang::{self, Clang};
use crate::cli::compiler::{Build, Flag, Step, rustc};
use crate::cli::flags::thresholds::{self, Thresholds};
use crate::cli::messages::{Failure, say};
use crate::{Guard, Kind};

/// How the container begins in which clang takes a heap profile.
const INDEXED_MAGIC: &[u8] = b"\xfflprofi\x81";
/// A shell splits the output of `$(…)` at spaces, expands patterns in it, and ignores quotes.
const SPECIAL_IN_SHELL: &str = " \t\n*?[";
const SPECIAL_IN_CMAKE: &str = ";\n$[]";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Which step of the work the flags are for
    #[arg(value_enum)]
    step: Step,

    /// The exported profile, which `use` needs
    #[arg(long, value_name = "FILE", required_if_eq("step", "use"))]
    profile: Option<PathBuf>,

    /// The kind of profile [default: that of --profile, else heap]
    #[arg(long, value_enum)]
    kind: Option<KindName>,

    /// The profiler that will record the program; perf means --kind sample
    #[arg(long, value_enum, value_name = "PROFILER", default_value_t = Profiler::Memprof)]
    with: Profiler,

    /// Build with ThinLTO, which can also hint calls that are cold for only some callers
    #[arg(long)]
    lto: bool,

    /// Print a CMake list, for target_compile_options and target_link_options
    #[arg(long)]
    cmake: bool,

    /// Print flags for RUSTFLAGS
    #[arg(long, conflicts_with_all = ["cmake", "for_llvm"])]
    rust: bool,

    /// The compiler [default: $CXX if that is clang, else clang++, else the newest clang++-N]
    #[arg(long, value_name = "COMMAND")]
    clang: Option<PathBuf>,

    /// Print the flags of this release of clang, and run no compiler
    #[arg(long, value_name = "N", conflicts_with = "clang")]
    for_llvm: Option<u32>,

    #[command(flatten)]
    thresholds: Thresholds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum KindName {
    Heap,
    Sample,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Profiler {
    Memprof,
    Dhat,
    Perf,
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        let build = self.build()?;
        let flags = if self.rust {
            rustc::flags(&build, || Clang::find(self.clang.as_deref()))?
        } else {
            self.clang_flags(&build)?
        };
        let line = if self.cmake { cmake_list(&flags) } else { flags.concat().join(" ") };
        Ok(writeln!(std::io::stdout(), "{line}")?)
    }

    fn build(&self) -> Result<Build, Failure> {
        let is_sampled = self.kind == Some(KindName::Sample) || self.with == Profiler::Perf;
        let mut kind = if is_sampled { Kind::Sample } else { Kind::Heap };
        let mut profile = None;
        if let Some(path) = self.profile.as_deref().filter(|_| self.step != Step::Record) {
            kind = self.kind_of(path)?;
            profile = Some(self.printable_path(path)?);
        }
        let is_for_dhat = kind == Kind::Heap && self.with == Profiler::Dhat;
        Ok(Build { step: self.step, kind, profile, has_lto: self.lto, is_for_dhat })
    }

    fn kind_of(&self, profile: &Path) -> Result<Kind, Failure> {
        let (problem, format) = match (is_indexed(profile)?, self.kind) {
            (true, None | Some(KindName::Heap)) => return Ok(Kind::Heap),
            (false, None | Some(KindName::Sample)) => return Ok(Kind::Sample),
            (false, Some(KindName::Heap)) => ("is no indexed heap profile", "indexed"),
            (true, Some(KindName::Sample)) => ("is no sample profile", "extbinary"),
        };
        let hint = format!("write one with `memprof-db export --{format}`");
        Err(Failure::new(format!("{} {problem}", profile.display()), hint))
    }

    fn clang_flags(&self, build: &Build) -> Result<Vec<Flag>, Failure> {
        let flags_of = |release| {
            let rules = self.thresholds.rules(release);
            let given = thresholds::options(&self.thresholds.rules(u32::MAX));
            let known =
                if build.kind == Kind::Heap { thresholds::options(&rules) } else { Vec::new() };
            for option in given.iter().filter(|option| !known.contains(option)) {
                let kind = build.kind;
                say(format_args!(
                    "note: --{option} is left out: clang {release} has no such option for {kind} profiles"
                ));
            }
            clang::flags(build, &rules)
        };
        if let Some(release) = self.for_llvm {
            return flags_of(release);
        }
        let clang = Clang::find(self.clang.as_deref())?;
        let flags = flags_of(clang.release)?;
        clang.try_flags(build, &flags)?;
        Ok(flags)
    }

    /// Builds run in other folders, so the path is absolute unless only the given one can be printed.
    fn printable_path(&self, path: &Path) -> Result<PathBuf, Failure> {
        let special = if self.cmake { SPECIAL_IN_CMAKE } else { SPECIAL_IN_SHELL };
        let is_plain = |path: &PathBuf| {
            path.to_str().is_some_and(|text| !text.contains(|c| special.contains(c)))
        };
        let given = (!self.cmake).then(|| path.to_owned());
        std::path::absolute(path).ok().into_iter().chain(given).find(is_plain).ok_or_else(|| {
            Failure::new(
                format!("the path {} would not survive as one flag", path.display()),
                format!("copy or link the profile to a path in UTF-8 without any of {special:?}"),
            )
        })
    }
}

fn is_indexed(profile: &Path) -> Result<bool, Failure> {
    let mut start = Vec::new();
    let length = INDEXED_MAGIC.len() as u64;
    Guard::open(profile).and_then(|file| file.take(length).read_to_end(&mut start)).map_err(
        |error| {
            let hint = "write it first, with `memprof-db export --indexed` or `--extbinary`";
            Failure::new(format!("cannot read {}: {error}", profile.display()), hint)
        },
    )?;
    Ok(start == INDEXED_MAGIC)
}

/// CMake drops an option that repeats, such as `-mllvm`, unless `SHELL:` ties it to its value.
fn cmake_list(flags: &[Flag]) -> String {
    let item = |flag: &Flag| match &flag[..] {
        [word] => word.clone(),
        words => format!("SHELL:{}", words.join(" ")),
    };
    Vec::from_iter(flags.iter().map(item)).join(";")
}
