//! The cache of downloads, laid out as elfutils has it. An empty file there records a miss.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use tempfile::NamedTempFile;

use crate::base::guard::Guard;
use crate::model::ids::BuildId;
use crate::symbolize::elf::ElfFile;

const DEFAULT_MISS_SECONDS: u64 = 600;

pub struct Cache(PathBuf);

impl Cache {
    pub fn from_environment() -> Self {
        let setting = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = env::home_dir().unwrap_or_else(env::temp_dir);
        let legacy = Some(home.join(".debuginfod_client_cache")).filter(|folder| folder.is_dir());
        let caches = setting("XDG_CACHE_HOME").unwrap_or_else(|| home.join(".cache"));
        let usual = caches.join("debuginfod_client");
        Self(setting("DEBUGINFOD_CACHE_PATH").or(legacy).unwrap_or(usual))
    }

    fn folder(&self, id: &BuildId) -> PathBuf {
        self.0.join(id.to_string())
    }

    pub fn path(&self, id: &BuildId) -> PathBuf {
        self.folder(id).join("debuginfo")
    }

    pub fn file(&self, id: &BuildId) -> Option<ElfFile> {
        ElfFile::open(&self.path(id)).ok().filter(|file| file.is(id) && file.is_whole())
    }

    pub fn remembers_miss(&self, id: &BuildId) -> bool {
        let note = self.path(id).metadata().ok().filter(|file| file.len() == 0);
        let age = note.and_then(|note| note.modified().ok()?.elapsed().ok());
        age.is_some_and(|age| age < self.miss_lifetime())
    }

    fn miss_lifetime(&self) -> Duration {
        let setting = Guard::read(self.0.join("cache_miss_s")).unwrap_or_default();
        let seconds = String::from_utf8_lossy(&setting).trim().parse();
        Duration::from_secs(seconds.unwrap_or(DEFAULT_MISS_SECONDS))
    }

    pub fn remember_miss(&self, id: &BuildId) -> io::Result<()> {
        // Another process may have got the file from other servers meanwhile.
        if self.file(id).is_some() {
            return Ok(());
        }
        self.keep(self.temporary()?, id)
    }

    pub fn temporary(&self) -> io::Result<NamedTempFile> {
        create_folder(&self.0)?;
        NamedTempFile::new_in(&self.0)
    }

    pub fn keep(&self, file: NamedTempFile, id: &BuildId) -> io::Result<()> {
        create_folder(&self.folder(id))?;
        Guard::check(self.path(id))?;
        // Or a power failure could leave a file of the right size and the wrong content.
        file.as_file().sync_all()?;
        file.persist(self.path(id))?;
        Ok(())
    }
}

fn create_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
        .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}
