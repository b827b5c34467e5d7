//! `memprof-db flags`

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::Kind;
use crate::cli::flags::thresholds::{Thresholds, say_if_fitted};
use crate::cli::messages::{Failure, say_notices};
use crate::pgo::hints::fit::fit;
use crate::toolchain::clang::{self, Clang};
use crate::toolchain::profiles::{self, Profile};
use crate::toolchain::{BuildPlan, BuildStep, CompilerFlag, cmake_list, rustc};

/// A shell splits the output of `$(…)` at spaces, expands patterns in it, and ignores quotes.
const SPECIAL_IN_SHELL: &str = " \t\n*?[";
const SPECIAL_IN_CMAKE: &str = ";\n$[]";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Which step of the work the flags are for
    #[arg(value_enum)]
    step: BuildStep,

    /// The exported profile, which `use` needs; repeat it for heap hints with counters or samples
    #[arg(long, value_name = "FILE", required_if_eq("step", "use"))]
    profile: Vec<PathBuf>,

    /// The kind of profile [default: that of --profile, else heap]
    #[arg(long, value_parser = kinds())]
    kind: Option<Kind>,

    /// The profiler that will record the program; perf means --kind sample, and counters --kind counter
    #[arg(long, value_enum, value_name = "PROFILER", default_value_t = FlagsProfilerName::Memprof)]
    with: FlagsProfilerName,

    /// Build with ThinLTO, which can also hint calls that are cold for only some callers
    #[arg(long)]
    lto: bool,

    /// Print a CMake list, for target_compile_options and target_link_options
    #[arg(long)]
    cmake: bool,

    /// Print flags for RUSTFLAGS
    #[arg(long, conflicts_with_all = ["cmake", "for_llvm"])]
    rust: bool,

    /// The compiler [default: $CXX, else clang++, else the newest clang++-N]
    #[arg(long, value_name = "COMMAND")]
    clang: Option<PathBuf>,

    /// Print the flags of this release of clang, and run no compiler
    #[arg(long, value_name = "N", conflicts_with = "clang")]
    for_llvm: Option<u32>,

    #[command(flatten)]
    thresholds: Thresholds,
}

fn kinds() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(["heap", "sample", "counter"])
        .try_map(|name| Kind::named(&name).ok_or(name))
}

/// The profilers for which a program must be built in a certain way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum FlagsProfilerName {
    Memprof,
    Dhat,
    Perf,
    Counters,
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        let given = self.read_profiles()?;
        let build = self.build(&given)?;
        let flags = if self.rust {
            let (flags, notices) = rustc::flags(&build, || Clang::find(self.clang.as_deref()))?;
            say_notices(&notices);
            flags
        } else {
            self.clang_flags(&build, &given)?
        };
        let line = if self.cmake { cmake_list(&flags) } else { flags.concat().join(" ") };
        Ok(writeln!(std::io::stdout(), "{line}")?)
    }

    fn build(&self, given: &[Profile]) -> Result<BuildPlan, Failure> {
        let step = self.step;
        let kind = match self.with {
            FlagsProfilerName::Perf => Kind::Sample,
            FlagsProfilerName::Counters => Kind::Counter,
            _ => self.kind.unwrap_or(Kind::Heap),
        };
        let (naming, warnings) = profiles::naming(given)?;
        if step == BuildStep::Use {
            say_notices(&warnings);
        }
        let mut profiles = BTreeMap::new();
        for profile in given {
            profiles.insert(profile.kind, Some(self.printable_path(&profile.path)?));
        }
        if profiles.is_empty() {
            profiles.insert(kind, None);
        }
        let is_for_dhat = kind == Kind::Heap && self.with == FlagsProfilerName::Dhat;
        Ok(BuildPlan { step, profiles, naming, has_lto: self.lto, is_for_dhat })
    }

    fn read_profiles(&self) -> Result<Vec<Profile>, Failure> {
        let mut given = Vec::new();
        for path in self.profile.iter().filter(|_| self.step != BuildStep::Record) {
            given.extend(self.profiles_in(path)?);
        }
        profiles::check_kinds(&given)?;
        Ok(given)
    }

    /// All that the file holds, unless `--kind` picks one.
    fn profiles_in(&self, profile: &Path) -> Result<Vec<Profile>, Failure> {
        let mut held = Profile::read(profile)?;
        held.retain(|it| self.kind.is_none_or(|kind| it.kind == kind));
        let (problem, format) = match self.kind.filter(|_| held.is_empty()) {
            None => return Ok(held),
            Some(Kind::Heap) => ("is no indexed heap profile", "indexed"),
            Some(Kind::Sample) => ("is no sample profile", "extbinary"),
            Some(Kind::Counter) => ("is no indexed counter profile", "indexed"),
        };
        let hint = format!("write one with `memprof-db export --{format}`");
        Err(Failure::new(format!("{} {problem}", profile.display()), hint))
    }

    fn clang_flags(
        &self,
        build: &BuildPlan,
        given: &[Profile],
    ) -> Result<Vec<CompilerFlag>, Failure> {
        let heap = given.iter().find(|it| it.kind == Kind::Heap && build.step == BuildStep::Use);
        let flags_of = |release| {
            let mut rules = self.thresholds.rules(release);
            say_notices(&clang::ignored_options(build, &rules));
            if let Some(heap) = heap {
                let fitted = fit(&rules, &heap.mibs);
                say_if_fitted(&rules, &fitted);
                rules = fitted;
            }
            clang::flags(build, &rules)
        };
        if let Some(release) = self.for_llvm {
            return Ok(flags_of(release)?);
        }
        let clang = Clang::of_build(self.clang.as_deref())?;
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
