//! Finds the source file that a build was compiled from.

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

/// What a file must agree with, if the debug info has no checksum of it.
#[derive(Clone, Copy)]
pub struct Profiled {
    pub last_line: u32,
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

    pub fn find(&self, file: &SourceFile, profiled: Profiled) -> Result<Source> {
        let fits = |candidate: &Candidate| {
            file.md5.as_ref().is_none_or(|md5| *md5 == hex::encode(Md5::digest(&candidate.content)))
        };
        let mut misfit = None;
        for candidate in self.paths(&file.recorded).iter().filter_map(|path| self.read(path)) {
            if fits(&candidate) {
                return Ok(candidate.into_source(file.md5.is_none().then_some(profiled)));
            }
            misfit.get_or_insert(candidate);
        }
        if let Some(fetched) = self.fetch(file)?.filter(fits) {
            return Ok(fetched.into_source(None));
        }
        let Some(misfit) = misfit else {
            let warning =
                Warning::new(format!("the source {} was not found", file.path()), OTHER_FOLDER);
            return Ok(Source { lines: Vec::new(), warning: Some(warning) });
        };
        let problem = format!("{} does not match the build, so lines may be off", misfit.origin);
        Ok(Source {
            warning: Some(Warning::new(problem, OTHER_FOLDER)),
            ..misfit.into_source(None)
        })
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
    /// With `profiled`, this warns if the file cannot be, or may not be, the one that was compiled.
    fn into_source(self, profiled: Option<Profiled>) -> Source {
        let mut text = Vec::new();
        // Reading from memory does not fail.
        let _ = decoder(&self.content[..]).read_to_end(&mut text);
        let lines = Vec::from_iter(String::from_utf8_lossy(&text).lines().map(str::to_owned));
        let doubt = profiled.and_then(|Profiled { last_line, time }| {
            if last_line as usize > lines.len() {
                return Some(format!("does not match the build: it has no line {last_line}"));
            }
            let is_newer = self.modified.is_some_and(|modified| modified > time);
            is_newer.then(|| "is newer than the run, and may not match the build".to_owned())
        });
        let warning =
            doubt.map(|doubt| Warning::new(format!("{} {doubt}", self.origin), OTHER_FOLDER));
        Source { lines, warning }
    }
}
