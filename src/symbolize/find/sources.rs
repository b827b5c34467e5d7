//! Finds the source file that a build was compiled from.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use md5::{Digest, Md5};

use super::debuginfod::Debuginfod;
use crate::base::guard::Guard;
use crate::error::{Error, Result, Warning};
use crate::format::text::decoder;
use crate::model::paths::{SourceFile, normalized};
use crate::model::time::Time;

const MOST_BYTES: u64 = 16 << 20;
const OTHER_FOLDER: &str = "name the folder with the sources of that build in --source-dir";

pub struct Sources {
    /// Without links.
    folders: Vec<PathBuf>,
    /// Whether nothing outside those folders is read.
    is_confined: bool,
}

/// A file, and what else it must agree with if the debug info has no checksum of it.
#[derive(Clone)]
pub struct ProfiledFile {
    pub file: SourceFile,
    /// The lines and columns that have code. 0 is unknown.
    pub positions: BTreeSet<(u32, u32)>,
    /// That of the latest run.
    pub time: Time,
}

#[derive(Debug, serde::Serialize)]
pub struct Source {
    /// Empty if the file was not found.
    pub lines: Vec<String>,
    pub warning: Option<Warning>,
}

struct Candidate {
    origin: String,
    content: Vec<u8>,
    modified: Option<Time>,
}

impl Sources {
    /// Looks in `folders`, then at the recorded path, and then asks debuginfod.
    pub fn anywhere(folders: &[PathBuf]) -> Result<Self> {
        Ok(Self { is_confined: false, ..Self::only_in(folders)? })
    }

    /// A profile can name any path, so a page that others see gets only the files in `folders`.
    pub fn only_in(folders: &[PathBuf]) -> Result<Self> {
        let resolve = |folder: &PathBuf| {
            let resolved = folder.read_dir().and_then(|_| folder.canonicalize());
            resolved.map_err(|error| Error::read(folder, error))
        };
        Ok(Self { folders: folders.iter().map(resolve).collect::<Result<_>>()?, is_confined: true })
    }

    pub fn find(&self, profiled: &ProfiledFile) -> Result<Source> {
        let file = &profiled.file;
        let mut doubtful = None;
        for candidate in self.paths(&file.recorded).iter().filter_map(|path| self.read(path)) {
            let source = candidate.into_source(profiled);
            if source.warning.is_none() {
                return Ok(source);
            }
            doubtful.get_or_insert(source);
        }
        let fetched = self.fetch(file)?.map(|fetched| fetched.into_source(profiled));
        Ok(fetched.or(doubtful).unwrap_or_else(|| {
            let problem = format!("the source {} was not found", file.path());
            Source { lines: Vec::new(), warning: Some(Warning::new(problem, OTHER_FOLDER)) }
        }))
    }

    /// In each folder, the recorded path with ever fewer of its leading folders.
    fn paths(&self, recorded: &str) -> Vec<PathBuf> {
        let clean = PathBuf::from(normalized(recorded));
        let names =
            Vec::from_iter(clean.components().filter(|part| matches!(part, Component::Normal(_))));
        let endings = (0..names.len()).map(|start| PathBuf::from_iter(&names[start..]));
        let in_folders =
            endings.flat_map(|ending| self.folders.iter().map(move |folder| folder.join(&ending)));
        in_folders.chain([PathBuf::from(recorded), clean.clone()]).collect()
    }

    fn read(&self, path: &Path) -> Option<Candidate> {
        let path = path.canonicalize().ok()?;
        if self.is_confined && !self.folders.iter().any(|folder| path.starts_with(folder)) {
            return None;
        }
        let metadata = path.metadata().ok().filter(|it| it.is_file() && it.len() <= MOST_BYTES)?;
        let modified =
            metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Some(Candidate {
            origin: path.display().to_string(),
            content: Guard::read(&path).ok()?,
            modified: modified.map(|since| Time(since.as_secs() as i64)),
        })
    }

    fn fetch(&self, file: &SourceFile) -> Result<Option<Candidate>> {
        let path = file.path();
        if self.is_confined || !path.starts_with('/') {
            return Ok(None);
        }
        let servers = Debuginfod::from_environment()?;
        let content = servers.and_then(|it| it.fetch_source(&file.build_id, &path, MOST_BYTES));
        Ok(content.map(|content| Candidate { origin: path, content, modified: None }))
    }
}

impl Candidate {
    fn into_source(self, profiled: &ProfiledFile) -> Source {
        let mut text = Vec::new();
        // Reading from memory does not fail.
        let _ = decoder(&self.content[..]).read_to_end(&mut text);
        let lines = Vec::from_iter(String::from_utf8_lossy(&text).lines().map(str::to_owned));
        let doubt = self.doubt(&lines, profiled);
        let warning =
            doubt.map(|doubt| Warning::new(format!("{} {doubt}", self.origin), OTHER_FOLDER));
        Source { lines, warning }
    }

    /// Why this cannot be, or may not be, the file that was compiled.
    fn doubt(&self, lines: &[String], profiled: &ProfiledFile) -> Option<String> {
        if let Some(md5) = &profiled.file.md5 {
            let differs = *md5 != hex::encode(Md5::digest(&self.content));
            return differs.then(|| "does not match the build: its checksum differs".to_owned());
        }
        let positions = profiled.positions.iter().filter(|(line, _)| *line > 0);
        if let Some((line, _)) =
            positions.clone().find(|(line, column)| !has_code(lines, *line, *column))
        {
            return Some(format!(
                "does not match the build: line {line} lacks the code that was there"
            ));
        }
        // A fresh checkout is newer than any run, so the time counts only for want of columns.
        let has_columns = positions.clone().any(|(_, column)| *column > 0);
        let is_newer = self.modified.is_some_and(|modified| modified > profiled.time);
        (is_newer && !has_columns)
            .then(|| "is newer than the run, and may not match the build".to_owned())
    }
}

/// Some compilers count columns in bytes, and others in characters, so only ASCII is checked.
fn has_code(lines: &[String], line: u32, column: u32) -> bool {
    let Some(text) = lines.get(line as usize - 1) else { return false };
    let Some(index) = (column as usize).checked_sub(1).filter(|_| text.is_ascii()) else {
        return true;
    };
    text.as_bytes().get(index).is_some_and(|byte| !byte.is_ascii_whitespace())
}
