//! Storage in a folder. The umask decides who may use what is made there.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use walkdir::{DirEntry, WalkDir};

use super::{Backend, Listed};
use crate::base::durable;
use crate::base::guard::Guard;
use crate::base::output::{self, Output, unwritable};
use crate::error::{Error, Result};

/// A temporary file of this age was left by a writer that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug)]
pub struct Disk(pub PathBuf);

impl Disk {
    fn make_folders<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<()> {
        for folder in folders_of(names) {
            let folder = self.0.join(folder);
            std::fs::create_dir_all(&folder)
                .and_then(|()| durable::sync_path_to(&folder))
                .map_err(|error| unwritable(&folder, error))?;
        }
        Ok(())
    }

    fn listed(
        &self,
        entry: std::result::Result<DirEntry, walkdir::Error>,
    ) -> io::Result<Option<Listed>> {
        let entry = entry?;
        let name = entry.path().strip_prefix(&self.0).ok().and_then(Path::to_str);
        let is_finished_file = entry.file_type().is_file() && !output::is_temporary(entry.path());
        let Some(name) = name.filter(|_| is_finished_file) else { return Ok(None) };
        let metadata = entry.path().metadata()?;
        Ok(Some(Listed { name: name.into(), size: metadata.len(), modified: metadata.modified()? }))
    }
}

impl Backend for Disk {
    fn read_all(&self, names: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        let read = |path| if_found(Guard::read(&path)).map_err(|error| Error::read(path, error));
        names.iter().map(|name| read(self.0.join(name))).collect()
    }

    fn write_all(&self, files: Vec<(String, Vec<u8>)>) -> Result<()> {
        self.make_folders(files.iter().map(|(name, _)| name.as_str()))?;
        for (name, bytes) in files {
            Output::File(&self.0.join(name)).write_bytes(&bytes)?;
        }
        Ok(())
    }

    fn create(&self, name: &str, bytes: Vec<u8>) -> Result<bool> {
        self.make_folders([name].into_iter())?;
        let path = self.0.join(name);
        output::create_new(&path, &bytes).map_err(|error| unwritable(&path, error))
    }

    fn list(&self, folder: &str, _after: Option<&str>) -> Result<Vec<Listed>> {
        let folder = self.0.join(folder);
        let mut files = Vec::new();
        for entry in WalkDir::new(&folder).min_depth(1).follow_links(true) {
            // Others may delete files meanwhile.
            let file = if_found(self.listed(entry)).map_err(|error| Error::read(&folder, error))?;
            files.extend(file.flatten());
        }
        Ok(files)
    }

    fn delete_all(&self, names: &[String]) -> Result<()> {
        for path in names.iter().map(|name| self.0.join(name)) {
            let removed = Guard::check(&path).and_then(|()| std::fs::remove_file(&path));
            if_found(removed).map_err(|error| unwritable(&path, error))?;
        }
        for folder in folders_of(names.iter().map(String::as_str)) {
            remove_abandoned_files(&self.0.join(folder));
            // The folders at the root stay, since a writer may be about to use them. Removing any
            // other fails unless it is empty.
            if folder.contains('/') {
                let _ = std::fs::remove_dir(self.0.join(folder));
            }
        }
        Ok(())
    }
}

fn folders_of<'a>(names: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
    names.map(|name| name.rsplit_once('/').map_or("", |(folder, _)| folder)).collect()
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// No listing shows these, so one that cannot be removed does no harm.
fn remove_abandoned_files(folder: &Path) {
    for file in folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
        if output::is_temporary(&file) && age() > Some(ABANDONED_AFTER) {
            let _ = std::fs::remove_file(file);
        }
    }
}
