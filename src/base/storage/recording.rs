//! Notes the files that are read from a storage, for a caller that keeps copies of them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Backend, Listed, Storage};
use crate::error::Result;

#[derive(Debug)]
struct Recording {
    backend: Arc<dyn Backend>,
    files: Mutex<BTreeMap<String, Vec<u8>>>,
}

impl Storage {
    /// Also returns the files that `work` has read, by name.
    pub fn recording<T>(&self, work: impl FnOnce(Self) -> T) -> (T, BTreeMap<String, Vec<u8>>) {
        let backend = Arc::clone(&self.backend);
        let recording = Arc::new(Recording { backend, files: Mutex::default() });
        let result = work(Self { backend: recording.clone(), ..self.clone() });
        let mut files = recording.files.lock().unwrap_or_else(PoisonError::into_inner);
        (result, std::mem::take(&mut files))
    }
}

impl Backend for Recording {
    fn read_all(&self, names: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        let read = self.backend.read_all(names)?;
        let found = names
            .iter()
            .zip(&read)
            .filter_map(|(name, bytes)| Some((name.clone(), bytes.clone()?)));
        self.files.lock().unwrap_or_else(PoisonError::into_inner).extend(found);
        Ok(read)
    }

    fn write_all(&self, files: Vec<(String, Vec<u8>)>) -> Result<()> {
        self.backend.write_all(files)
    }

    fn create(&self, name: &str, bytes: Vec<u8>) -> Result<bool> {
        self.backend.create(name, bytes)
    }

    fn list(&self, folder: &str, after: Option<&str>) -> Result<Vec<Listed>> {
        self.backend.list(folder, after)
    }

    fn delete_all(&self, names: &[String]) -> Result<()> {
        self.backend.delete_all(names)
    }
}
