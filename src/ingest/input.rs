//! Lists the inputs of a batch: files, standard input, URLs, and what lies in folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::IngestOptions;
use super::content::Content;
use super::fetch::{Fetch, as_url};
use super::other_warehouse::{self, WarehouseRun};
use crate::base::credentials::url_without_credentials;
use crate::base::guard::resolve;
use crate::base::storage::Storage;
use crate::error::{Error, Result};
use crate::format::Format;
use crate::model::runs::shared::SharedState;
use crate::parquet::folder::ParquetFolder;
use crate::parquet::{self, FolderRun};
use crate::warehouse::source::is_database;

pub struct InputFile {
    /// `-` is standard input. A URL stands here without its secrets.
    pub path: PathBuf,
    /// Set if the input is a URL.
    pub fetch: Option<Fetch>,
    /// The index of the caller's path that it is, or lies below.
    pub argument: usize,
    /// Whether it was found in a folder. Such a file is skipped if it is not a profile.
    pub is_in_folder: bool,
    /// An error from listing the folder. It is reported as this input's outcome.
    pub problem: Option<Error>,
    /// Set if the input is a run in a Parquet folder.
    pub parquet_run: Option<FolderRun>,
    /// Set if the input is a run in another warehouse.
    pub warehouse_run: Option<WarehouseRun>,
    /// The format that the user gave, if any.
    pub format: Option<Format>,
}

/// How an input is named in its outcome and its run.
#[derive(Clone)]
pub struct InputName {
    pub argument: usize,
    pub path: String,
}

/// Replaces each folder by the files below it, sorted by name, without hidden ones and caches, and
/// each warehouse by its runs. Also returns the labels, removals and patterns that come with those.
pub fn expand(paths: &[PathBuf], options: &IngestOptions) -> (Vec<InputFile>, SharedState) {
    let mut inputs = Vec::new();
    let mut changes = SharedState::default();
    let mut warehouses = BTreeSet::new();
    for (argument, path) in paths.iter().enumerate() {
        let named = InputFile {
            argument,
            path: path.clone(),
            is_in_folder: false,
            problem: None,
            parquet_run: None,
            warehouse_run: None,
            format: options.input_format,
            fetch: None,
        };
        if let Some(url) = as_url(path) {
            let fetch = Some(Fetch { url: url.to_owned(), limits: options.fetch });
            inputs.push(InputFile { path: url_without_credentials(url).into(), fetch, ..named });
        } else if Storage::is_url(path) {
            inputs.extend(named.list_parquet(path, &mut changes));
        } else if path != Path::new("-") && path.is_dir() {
            inputs.extend(named.list_folder(&mut changes));
        } else if warehouses.contains(&resolve(path)) {
            // It is open already, and so cannot be looked into again.
        } else if options.input_format.is_none() && is_database(path) {
            warehouses.insert(resolve(path));
            inputs.extend(named.list_warehouse(&mut changes));
        } else {
            inputs.push(named);
        }
    }
    (inputs, changes)
}

impl InputFile {
    pub fn name(&self) -> InputName {
        InputName { argument: self.argument, path: self.path.to_string_lossy().into_owned() }
    }

    pub fn open(&self) -> Result<Content> {
        match &self.fetch {
            Some(fetch) => Content::of_bytes(&self.path, fetch.bytes()?),
            None => Content::open(&self.path),
        }
    }

    /// The input for a path below this folder.
    fn child(&self, path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            is_in_folder: true,
            problem: None,
            parquet_run: None,
            warehouse_run: None,
            fetch: None,
            ..*self
        }
    }

    fn failed_child(&self, path: &Path, problem: Error) -> Self {
        Self { problem: Some(problem), ..self.child(path) }
    }

    fn list_folder(&self, changes: &mut SharedState) -> Vec<Self> {
        if let Err(problem) = parquet::check_is_no_cache(&self.path) {
            return vec![self.failed_child(&self.path, problem)];
        }
        let mut inputs = Vec::new();
        let mut has_parquet = false;
        let walk = WalkDir::new(&self.path).follow_links(true).sort_by_file_name();
        let mut walk = walk.into_iter().filter_entry(|entry| {
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            let is_cache = entry.file_type().is_dir() && parquet::is_cache(entry.path());
            entry.depth() == 0 || !(is_hidden || is_cache)
        });
        while let Some(entry) = walk.next() {
            match entry {
                Ok(entry) if entry.file_type().is_dir() && parquet::has_marker(entry.path()) => {
                    walk.skip_current_dir();
                    has_parquet = true;
                    inputs.extend(self.list_parquet(entry.path(), changes));
                }
                Ok(entry) if entry.file_type().is_file() => inputs.push(self.child(entry.path())),
                Ok(_) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(&self.path).to_owned();
                    inputs.push(self.failed_child(&path, Error::read(&path, error.into())));
                }
            }
        }
        // A Parquet folder without runs may still have removals to tell.
        if inputs.is_empty() && !has_parquet {
            let problem =
                Error::argument("the folder has no files", "name a folder that holds profiles");
            inputs.push(self.failed_child(&self.path, problem));
        }
        inputs
    }

    fn list_warehouse(&self, changes: &mut SharedState) -> Vec<Self> {
        match other_warehouse::list(&self.path) {
            Ok((runs, theirs)) => {
                changes.merge(&theirs);
                let input = |run: WarehouseRun| {
                    let child = self.child(&run.path());
                    Self { warehouse_run: Some(run), ..child }
                };
                runs.into_iter().map(input).collect()
            }
            Err(problem) => vec![self.failed_child(&self.path, problem)],
        }
    }

    fn list_parquet(&self, path: &Path, changes: &mut SharedState) -> Vec<Self> {
        match ParquetFolder::new(path).and_then(|folder| Ok((folder.state()?, folder))) {
            Ok((state, folder)) => {
                changes.merge(&state.shared);
                let runs = folder.present_runs(&state).into_iter();
                runs.map(|run| Self::of_run(run, self.argument)).collect()
            }
            Err(problem) => {
                let shown = url_without_credentials(&path.to_string_lossy());
                vec![self.failed_child(Path::new(&shown), problem)]
            }
        }
    }

    pub fn of_run(run: FolderRun, argument: usize) -> Self {
        let path = run.path();
        Self {
            path,
            argument,
            is_in_folder: true,
            problem: None,
            parquet_run: Some(run),
            warehouse_run: None,
            format: None,
            fetch: None,
        }
    }
}

/// When an input was last changed. `None` for standard input and pipes.
pub fn modified(path: &Path) -> Option<SystemTime> {
    let file = path.metadata().ok().filter(|file| file.is_file() && path != Path::new("-"))?;
    file.modified().ok()
}
