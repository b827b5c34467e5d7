//! Reads a folder's state with the help of copies of its index and its log.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::base::storage::Storage;
use crate::error::Result;
use crate::parquet::folder::ParquetFolder;
use crate::parquet::log::FolderState;
use crate::parquet::log_files::{self, INDEX, LOG, LogWriter};
use crate::parquet::unwritable;

/// More copies than this are joined into an index.
const MOST_COPIES: usize = 64;

/// Fetches only what the directory `copies` lacks, and adds that to it.
pub fn read(folder: &ParquetFolder, copies: &Path) -> Result<FolderState> {
    let copies = Storage::at(copies)?;
    let known = log_files::read(&copies, FolderState::default()).unwrap_or_default();
    let (state, mut files) =
        folder.storage.recording(|storage| ParquetFolder { storage }.state_after(known));
    files.retain(|name, _| [LOG, INDEX].iter().any(|it| Path::new(name).starts_with(it)));
    // Copies that are lost or damaged are fetched again.
    let _ = state.is_ok().then(|| keep(&copies, &files));
    state
}

fn keep(copies: &Storage, files: &BTreeMap<String, Vec<u8>>) -> Result<()> {
    let root = copies.place();
    let was_read_anew =
        files.keys().any(|name| name.starts_with(INDEX) || *name == log_files::name(LOG, 1));
    if was_read_anew && root.exists() {
        fs::remove_dir_all(root).map_err(unwritable(root))?;
    }
    for folder in [LOG, INDEX] {
        fs::create_dir_all(root.join(folder)).map_err(unwritable(root))?;
    }
    for (name, bytes) in files {
        fs::write(root.join(name), bytes).map_err(unwritable(root))?;
    }
    if copies.list(LOG, None)?.len() > MOST_COPIES {
        let mut writer = LogWriter::new(copies)?;
        writer.add_index()?;
        writer.delete_old_files(|_| true)?;
    }
    Ok(())
}
