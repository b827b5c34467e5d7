//! Reads the profiles that a build is to use, and finds the flags under which their names fit it.
//!
//! The compiler finds a function's profile by its name, and is silent if there is none. The name of
//! a static function depends on the flags of the build, and may depend on its folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::base::guard::Guard;
use crate::base::notice::Notice;
use crate::error::{Error, ErrorKind, Result};
use crate::format::definition::Shape;
use crate::format::{self, DETECTION_WINDOW};
use crate::model::heap::mib::FieldSet;
use crate::model::heap::mib_list::MibList;
use crate::model::ids::Guid;
use crate::model::kind::Kind;
use crate::names::symbol::{UNIQUE_MARK, c_identifier, canonical, in_any_build, split_file};

/// The formats that clang and rustc read.
const COMPILER_FORMATS: [&str; 4] = ["indexed", "text", "raw-binary", "extbinary"];

const EXPORT: &str = "write one with `memprof-db export`: --indexed for heap runs and counters, \
                      --extbinary for samples";
const UNDRIFT: &str =
    "export it with `--undrift-to`, naming a build with the flags of `memprof-db flags record`";

/// One kind of profile in a file.
pub struct Profile {
    pub path: PathBuf,
    pub kind: Kind,
    /// Empty for a heap profile and for samples under MD5 names, which have only `functions`.
    names: Vec<String>,
    functions: BTreeSet<Guid>,
    /// The statistics of a heap profile's contexts. Empty for other kinds.
    pub mibs: MibList,
}

/// How a build names its functions. The default is that of a build for recording.
#[derive(Clone, Copy, Debug, Default)]
pub struct Naming {
    /// The symbol of a static function ends in a hash of its file's path.
    pub is_unique: bool,
    /// The counters of a static function go by its file's whole path, and not just by its name.
    pub has_folders: bool,
    /// Rust's symbols are mangled in the old way, and not as v0.
    pub is_legacy_rust: bool,
}

impl Profile {
    /// All that a file holds. Fails if a compiler cannot read it.
    pub fn read(path: &Path) -> Result<Vec<Self>> {
        let shown = path.display();
        let bytes = Guard::read(path).map_err(|error| {
            Error::refused(ErrorKind::Io, format!("cannot read {shown}: {error}"), EXPORT)
        })?;
        let unreadable = |problem: String| {
            let problem = format!("{shown} is no profile that a compiler reads: {problem}");
            Error::refused(ErrorKind::Profile, problem, EXPORT)
        };
        let format = format::detect(&bytes[..bytes.len().min(DETECTION_WINDOW)])
            .map_err(|error| unreadable(error.to_string()))?;
        let is_for_compiler = COMPILER_FORMATS.contains(&format.name());
        let Some(parsed) = is_for_compiler.then(|| format.parse(bytes)).flatten() else {
            return Err(Error::refused(
                ErrorKind::Profile,
                format!("{shown} is {}, which a compiler cannot read", format.title()),
                format!("store it with `memprof-db ingest`, then {EXPORT}"),
            ));
        };
        let parsed = parsed.map_err(unreadable)?;
        let shapes = [parsed.shape].into_iter().chain(parsed.second.map(|second| second.shape));
        Ok(shapes.filter_map(|shape| Self::of(path, shape)).collect())
    }

    fn of(path: &Path, shape: Shape) -> Option<Self> {
        let mut functions = BTreeSet::new();
        let mut mibs = MibList::new(FieldSet::ESSENTIAL);
        let (kind, names) = match shape {
            Shape::Heap(run) => {
                functions.extend(run.functions());
                for entry in 0..run.entries.stacks.len() {
                    mibs.push(&run.entries.allocations.get(entry).mib);
                }
                (Kind::Heap, Vec::new())
            }
            Shape::Samples(profile) => {
                profile.walk(|path, _| functions.extend(path.iter().map(|frame| frame.function)));
                (Kind::Sample, Vec::from_iter(profile.names.0.into_values()))
            }
            Shape::Counters(profile) => {
                let name = |index| String::from_utf8_lossy(profile.layout.name(index)).into_owned();
                let names = Vec::from_iter((0..profile.layout.functions().len()).map(name));
                functions.extend(names.iter().map(|name| Guid::of_symbol(split_file(name).1)));
                (Kind::Counter, names)
            }
            _ => return None,
        };
        Some(Self { path: path.to_owned(), kind, names, functions, mibs })
    }

    fn symbols(&self) -> impl Iterator<Item = &str> {
        let is_counted = self.kind == Kind::Counter;
        self.names.iter().map(move |name| if is_counted { split_file(name).1 } else { name })
    }

    fn unique_symbols(&self) -> impl Iterator<Item = &str> {
        self.symbols().filter(|symbol| symbol.contains(UNIQUE_MARK))
    }

    /// The sources of the static functions that are counted under a path with folders.
    fn source_paths(&self) -> impl Iterator<Item = &str> {
        let counted = self.names.iter().filter(|_| self.kind == Kind::Counter);
        counted.map(|name| split_file(name).0).filter(|file| file.contains('/'))
    }

    /// A function with a unique name here, which `other` has under its plain name.
    fn renamed_in(&self, other: &Self) -> Option<&str> {
        let has = |symbol: &str| other.functions.contains(&Guid::of_symbol(symbol));
        let unique = self.unique_symbols().filter(|symbol| !has(symbol));
        // A C function's plain name may be that of another function, which is not static.
        let is_plain_c = |name: &str| has(name) && !self.functions.contains(&Guid::of_symbol(name));
        unique.filter(|it| has(&in_any_build(it)) || c_identifier(it).is_some_and(is_plain_c)).min()
    }

    fn shares_unique_name_with(&self, other: &Self) -> bool {
        self.unique_symbols().any(|symbol| other.functions.contains(&Guid::of_symbol(symbol)))
    }

    /// Whatever a crate's mangling, the standard library may have the old one, and the compiler's
    /// own functions have v0.
    fn is_legacy_rust(&self) -> bool {
        let is_v0 = |symbol: &str| symbol.starts_with("_R") && !symbol.contains("___rustc");
        self.symbols().any(|symbol| symbol.starts_with("_ZN")) && !self.symbols().any(is_v0)
    }
}

/// Fails unless one build can take all of these.
pub fn check_kinds(profiles: &[Profile]) -> Result<()> {
    let mut paths = BTreeMap::new();
    for Profile { kind, path, .. } in profiles {
        if let Some(earlier) = paths.insert(*kind, path.display()) {
            let path = path.display();
            return Err(Error::argument(
                format!("{earlier} and {path} both hold a {kind} profile, and a build takes one"),
                "make one file of them with `memprof-db merge`, or export their runs together",
            ));
        }
    }
    if let (Some(counters), Some(samples)) = (paths.get(&Kind::Counter), paths.get(&Kind::Sample)) {
        return Err(Error::argument(
            format!(
                "a build cannot take both the counters of {counters} and the samples of {samples}"
            ),
            "leave one out; each goes with a heap profile, which `export --indexed --runs kind=heap` writes alone",
        ));
    }
    Ok(())
}

/// The naming that fits all profiles, with a warning for each that may still lose functions. Fails
/// if they name one function in two ways.
pub fn naming(profiles: &[Profile]) -> Result<(Naming, Vec<Notice>)> {
    let mut warnings = Vec::from_iter(profiles.iter().filter_map(foreign_source_warning));
    warnings.extend(profiles.iter().filter_map(mixed_names_warning));
    let unique = profiles.iter().find(|profile| profile.unique_symbols().next().is_some());
    if let Some(unique) = unique {
        let shown = unique.path.display();
        for other in profiles.iter().filter(|other| other.kind != unique.kind) {
            let other_shown = other.path.display();
            if let Some(symbol) = unique.renamed_in(other) {
                return Err(Error::argument(
                    format!(
                        "{shown} was recorded with -funique-internal-linkage-names and {other_shown} \
                         without, so no build fits both: one of them would lose {symbol}"
                    ),
                    format!("mend {shown}: {UNDRIFT}"),
                ));
            }
            if !unique.shares_unique_name_with(other) {
                warnings.push(Notice::warning(
                    format!(
                        "{other_shown} has none of the unique names in {shown}, so its static \
                         functions may get no profile"
                    ),
                    "export both with `--undrift-to`, naming builds with the flags of `memprof-db flags record`",
                ));
            }
        }
        warnings.push(Notice::warning(
            format!(
                "the names in {shown} have a hash of each source's path, so static functions get \
                 their profile only if the compiler is given the same paths"
            ),
            format!("for a build in another folder, {UNDRIFT}"),
        ));
    }
    let naming = Naming {
        is_unique: unique.is_some(),
        has_folders: profiles.iter().any(|profile| profile.source_paths().next().is_some()),
        is_legacy_rust: profiles.iter().any(Profile::is_legacy_rust),
    };
    Ok((naming, warnings))
}

/// Warns of a profile whose runs name one function in two ways, of which a build takes one.
fn mixed_names_warning(profile: &Profile) -> Option<Notice> {
    let names = BTreeSet::from_iter(profile.names.iter().map(String::as_str));
    let (name, plain) = names.iter().find_map(|&name| {
        // Of relative paths, `util.c` and `lib/util.c` may well be two files.
        let without_folder = name.rsplit('/').next().filter(|_| name.starts_with('/'));
        let plain = in_any_build(without_folder.unwrap_or(name));
        (plain != canonical(name) && names.contains(&*plain)).then_some((name, plain))
    })?;
    Some(Notice::warning(
        format!(
            "{} has runs of builds with different flags, and the compiler takes only one of {name} and {plain}",
            profile.path.display()
        ),
        UNDRIFT,
    ))
}

/// Warns of counters that go by the path of a source which is not in the current folder.
fn foreign_source_warning(profile: &Profile) -> Option<Notice> {
    let here = std::env::current_dir().ok()?;
    let is_here = |path: &Path| path.exists() && (path.is_relative() || path.starts_with(&here));
    let sources = BTreeSet::from_iter(profile.source_paths());
    let source = sources.into_iter().find(|source| !is_here(Path::new(source)))?;
    Some(Notice::warning(
        format!(
            "{} counts static functions under paths such as {source}, so they get their counts \
             only if the compiler is given the same paths",
            profile.path.display()
        ),
        format!("for a build in another folder, {UNDRIFT}"),
    ))
}
