//! Finds the source file that a build was compiled from.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::UNIX_EPOCH;

use md5::{Digest, Md5};

use super::debuginfod::Debuginfod;
use super::git::Commit;
use crate::base::guard::Guard;
use crate::error::{Error, Result, Warning};
use crate::format::text::decoder;
use crate::model::debug_info::SourceFile;
use crate::model::time::Time;

const MOST_BYTES: u64 = 16 << 20;
pub const OTHER_FOLDER: &str = "name the folder with the sources of that build in \
    `Report::source_folders`";

pub struct Sources {
    /// Without links.
    folders: Vec<PathBuf>,
    /// Whether nothing outside those folders is read.
    is_confined: bool,
    /// What git has answered, by the folder that it was asked in and the commit's id.
    commits: Mutex<BTreeMap<(PathBuf, String), KnownCommit>>,
}

type KnownCommit = Option<Arc<Commit>>;

/// A source file of a build, with the facts that can confirm a copy of it where there is no
/// checksum.
#[derive(Clone)]
pub struct ProfiledFile {
    pub file: SourceFile,
    /// The lines and columns that have code. 0 is unknown.
    pub positions: BTreeSet<(u32, u32)>,
    /// The first line and the bare name of each function that will be shown.
    pub functions: Vec<(u32, String)>,
    /// The latest run of the build. The next three fields are of that run.
    pub run_id: i64,
    pub time: Time,
    /// Its label `commit`.
    pub commit: Option<String>,
    /// Whether its checkout had changes that were not committed.
    pub is_dirty: bool,
    /// Whether a later build of the program has the file too, so that it may well have changed.
    pub is_superseded: bool,
}

#[derive(Debug, serde::Serialize)]
pub struct SourceText {
    /// Empty if the file was not found, or has other code where the functions were.
    pub lines: Vec<String>,
    pub warning: Option<Warning>,
}

struct SourceCandidate {
    origin: String,
    content: Vec<u8>,
    modified: Option<Time>,
    is_from_git: bool,
}

/// Why a candidate may not be the file that was compiled. The mildest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mismatch {
    Newer,
    Uncommitted,
    Checksum,
    NoCode { line: u32 },
    NoFunction { line: u32 },
}

impl Sources {
    /// Looks in the run's commit, in `folders` and at the recorded path, and then asks debuginfod.
    pub fn anywhere(folders: &[PathBuf]) -> Result<Self> {
        Ok(Self { is_confined: false, ..Self::only_in(folders)? })
    }

    /// A profile can name any path, so a page that others see gets only the files in `folders`.
    pub fn only_in(folders: &[PathBuf]) -> Result<Self> {
        let resolve = |folder: &PathBuf| {
            let resolved = folder.read_dir().and_then(|_| folder.canonicalize());
            resolved.map_err(|error| Error::read(folder, error))
        };
        let folders = folders.iter().map(resolve).collect::<Result<_>>()?;
        Ok(Self { folders, is_confined: true, commits: Mutex::default() })
    }

    /// The first candidate that matches the build, or else the one with the mildest mismatch.
    pub fn find(&self, profiled: &ProfiledFile) -> Result<SourceText> {
        let file = &profiled.file;
        let mut paths = under(&self.folders, file);
        paths.extend([&file.recorded, &file.path()].map(PathBuf::from));
        let on_disk = paths.iter().filter_map(|path| self.read(path));
        // Without a checksum, an edit of the file on disk may go unnoticed, so the commit is tried
        // first.
        let is_git_first = file.md5.is_none() && !profiled.is_dirty && !self.is_foreign(profiled);
        let committed = |is_due: bool| {
            std::iter::once_with(move || is_due.then(|| self.committed(profiled))?).flatten()
        };
        let mut mismatched = Vec::new();
        for candidate in committed(is_git_first).chain(on_disk).chain(committed(!is_git_first)) {
            match candidate.into_source(profiled) {
                (None, source) => return Ok(source),
                judged => mismatched.push(judged),
            }
        }
        let fetched = self.fetch(file)?.map(|fetched| fetched.into_source(profiled));
        let best = fetched.into_iter().chain(mismatched).min_by_key(|(mismatch, _)| *mismatch);
        Ok(best.map(|(_, source)| source).unwrap_or_else(|| {
            let problem = format!("the source {} was not found", file.path());
            SourceText { lines: Vec::new(), warning: Some(Warning::new(problem, OTHER_FOLDER)) }
        }))
    }

    /// The run's commit, from the first checkout that has it, and the folder that led there.
    fn commit(&self, profiled: &ProfiledFile) -> Option<(Arc<Commit>, PathBuf)> {
        let id = profiled.commit.as_ref()?;
        let mut folders = self.folders.clone();
        if !self.is_confined {
            let recorded = Path::new(&profiled.file.recorded).ancestors().find(|it| it.is_dir());
            folders
                .extend([Path::new(".")].into_iter().chain(recorded).flat_map(Path::canonicalize));
        }
        let mut known = self.commits.lock().unwrap_or_else(PoisonError::into_inner);
        folders.into_iter().find_map(|folder| {
            let commit = known.entry((folder.clone(), id.clone()));
            let commit = commit.or_insert_with(|| Commit::find(&folder, id).map(Arc::new));
            Some((commit.clone()?, folder))
        })
    }

    /// Whether the file exists outside the checkout, as a system's header does. A file of the same
    /// name in the commit is then likely another one.
    fn is_foreign(&self, profiled: &ProfiledFile) -> bool {
        let Ok(path) = Path::new(&profiled.file.recorded).canonicalize() else { return false };
        self.commit(profiled).is_some_and(|(commit, _)| !path.starts_with(&commit.top))
    }

    /// The checkout may have moved since the build, so the longest end of the path that fits counts.
    fn committed(&self, profiled: &ProfiledFile) -> Option<SourceCandidate> {
        let (commit, folder) = self.commit(profiled)?;
        let folders = [&self.folders[..], &[folder, commit.top.clone()]].concat();
        let mut paths =
            under(&folders, &profiled.file).into_iter().filter(|path| self.allows(path));
        paths.find_map(|path| {
            Some(SourceCandidate {
                content: commit.read(&path, MOST_BYTES)?,
                origin: format!("{} of commit {:.12}", path.display(), profiled.commit.as_ref()?),
                modified: None,
                is_from_git: true,
            })
        })
    }

    fn allows(&self, path: &Path) -> bool {
        !self.is_confined || self.folders.iter().any(|folder| path.starts_with(folder))
    }

    fn read(&self, path: &Path) -> Option<SourceCandidate> {
        let path = path.canonicalize().ok().filter(|path| self.allows(path))?;
        let metadata = path.metadata().ok().filter(|it| it.is_file() && it.len() <= MOST_BYTES)?;
        let modified =
            metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Some(SourceCandidate {
            origin: path.display().to_string(),
            content: Guard::read(&path).ok()?,
            modified: modified.map(|since| Time(since.as_secs() as i64)),
            is_from_git: false,
        })
    }

    fn fetch(&self, file: &SourceFile) -> Result<Option<SourceCandidate>> {
        let path = file.path();
        if self.is_confined || !path.starts_with('/') {
            return Ok(None);
        }
        let servers = Debuginfod::from_environment()?;
        let content = servers.and_then(|it| it.fetch_source(&file.build_id, &path, MOST_BYTES));
        Ok(content.map(|content| SourceCandidate {
            origin: path,
            content,
            modified: None,
            is_from_git: false,
        }))
    }
}

/// In each folder, the recorded path with ever fewer of its leading folders.
fn under(folders: &[PathBuf], file: &SourceFile) -> Vec<PathBuf> {
    let clean = PathBuf::from(file.path());
    let names = Vec::from_iter(clean.components().filter(|it| matches!(it, Component::Normal(_))));
    let endings = (0..names.len()).map(|start| PathBuf::from_iter(&names[start..]));
    endings.flat_map(|ending| folders.iter().map(move |folder| folder.join(&ending))).collect()
}

impl SourceCandidate {
    fn into_source(self, profiled: &ProfiledFile) -> (Option<Mismatch>, SourceText) {
        let mut text = Vec::new();
        // Reading from memory does not fail.
        let _ = decoder(&self.content[..]).read_to_end(&mut text);
        let mut lines = Vec::from_iter(String::from_utf8_lossy(&text).lines().map(str::to_owned));
        let mut mismatch = self.mismatch(&lines, profiled);
        let has_checksum = profiled.file.md5.is_some();
        let is_suspect =
            mismatch.is_some() || !has_checksum && !self.is_from_git && profiled.is_superseded;
        let functions = &profiled.functions;
        let has_lost_all = || functions.iter().all(|(_, name)| !may_have(&lines, name));
        // Looking for names is unreliable. So a file is hidden only if there is another sign of a
        // mismatch, or if it has none of the names.
        if (is_suspect || !has_checksum && has_lost_all())
            && let Some(&(line, _)) =
                functions.iter().find(|(line, name)| !may_define(&lines, *line, name))
        {
            mismatch = Some(Mismatch::NoFunction { line });
            lines.clear();
        }
        let warning =
            mismatch.map(|it| Warning::new(format!("{} {it}", self.origin), OTHER_FOLDER));
        (mismatch, SourceText { lines, warning })
    }

    fn mismatch(&self, lines: &[String], profiled: &ProfiledFile) -> Option<Mismatch> {
        if let Some(md5) = &profiled.file.md5 {
            return (*md5 != hex::encode(Md5::digest(&self.content))).then_some(Mismatch::Checksum);
        }
        let positions = profiled.positions.iter().filter(|(line, _)| *line > 0);
        if let Some(&(line, _)) =
            positions.clone().find(|(line, column)| !has_code(lines, *line, *column))
        {
            return Some(Mismatch::NoCode { line });
        }
        if self.is_from_git {
            return profiled.is_dirty.then_some(Mismatch::Uncommitted);
        }
        // A fresh checkout is newer than any run, so the time counts only if no columns can be
        // checked.
        let has_columns = positions.clone().any(|(_, column)| *column > 0);
        let is_newer = self.modified.is_some_and(|modified| modified > profiled.time);
        (is_newer && !has_columns).then_some(Mismatch::Newer)
    }
}

impl std::fmt::Display for Mismatch {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Newer => write!(out, "is newer than the run, and may not match the build"),
            Self::Uncommitted => {
                write!(out, "may not match the build, whose checkout had uncommitted changes")
            }
            Self::Checksum => write!(out, "does not match the build: its checksum differs"),
            Self::NoCode { line } => {
                write!(out, "does not match the build: line {line} lacks the code that was there")
            }
            Self::NoFunction { line } => write!(
                out,
                "does not match the build, and is not shown: line {line} lacks the function that began there"
            ),
        }
    }
}

/// Whether a function can begin on a line. One that a macro defines need not have its name there.
fn may_define(lines: &[String], line: u32, name: &str) -> bool {
    let is_capitals = |word: &str| word.len() > 1 && !word.contains(char::is_lowercase);
    let has_macro = |text: &String| {
        let called = text.split_once('(').and_then(|(before, _)| words(before).last());
        called.is_some_and(is_capitals) || text.contains('$') || text.contains("#[")
    };
    let first_line = lines.get(line as usize - 1..line as usize).unwrap_or_default();
    may_have(first_line, name) || first_line.iter().any(has_macro)
}

/// Whether a function's name occurs. True also for lambdas, operators and generated functions,
/// whose names are not in the source.
fn may_have(lines: &[String], name: &str) -> bool {
    let own_name = name.rsplit("::").next().unwrap_or(name);
    let is_plain = words(own_name).eq([own_name]) && !own_name.starts_with('_');
    !is_plain || lines.iter().any(|text| words(text).any(|word| word == own_name))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|it| !it.is_empty())
}

/// Some compilers count columns in bytes, and others in characters, so only ASCII is checked.
fn has_code(lines: &[String], line: u32, column: u32) -> bool {
    let Some(text) = lines.get(line as usize - 1) else { return false };
    let Some(index) = (column as usize).checked_sub(1).filter(|_| text.is_ascii()) else {
        return true;
    };
    text.as_bytes().get(index).is_some_and(|byte| !byte.is_ascii_whitespace())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_begins_where_its_name_or_a_macro_is() {
        for (text, name, expected) in [
            ("int Parser::parse(int depth) {", "Parser::parse", true),
            ("int Parser::parse_all() {", "Parser::parse", false),
            ("TEST(Parser, Nests) {", "Parser_Nests_Test::TestBody", true),
            ("#[derive(Clone)]", "<Tree as Clone>::clone", true),
            ("  each([&] {", "main::$_0::operator()", true),
        ] {
            assert_eq!(may_define(&[text.to_owned()], 1, name), expected, "{text}");
        }
        assert!(!may_define(&[], 1, "parse"));
    }
}
