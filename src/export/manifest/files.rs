//! The files that an export reads besides the warehouse, and their checksums.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::base::guard::Guard;
use crate::error::{Error, Result};
use crate::export::ExportOptions;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InputFile {
    pub path: PathBuf,
    /// For a folder, that of the checksums of its binaries and IR files.
    pub sha256: String,
}

impl InputFile {
    pub fn all_of(options: &ExportOptions) -> Result<Vec<Self>> {
        let targets = options.undrift.iter().flat_map(|undrift| &undrift.targets);
        let binary = options.sample.preinline.as_ref().map(|preinline| &preinline.binary);
        let read = |path: &PathBuf| {
            let sha256 = of_path(path).map_err(|error| Error::read(path, error))?;
            Ok(Self { path: path.clone(), sha256 })
        };
        options.with_instr.iter().chain(targets).chain(binary).map(read).collect()
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn of_path(path: &Path) -> io::Result<String> {
    let metadata = path.metadata()?;
    if metadata.is_file() {
        return of_file(path);
    }
    if !metadata.is_dir() {
        return Err(io::Error::other(
            "a manifest can name files and folders, but no pipe or device",
        ));
    }
    let mut checksums = String::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().flatten() {
        if entry.path().is_file() && is_code(entry.path()) {
            checksums += &of_file(entry.path())?;
        }
    }
    Ok(sha256(checksums.as_bytes()))
}

fn is_code(path: &Path) -> bool {
    let mut magic = [0; 4];
    Guard::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && (magic == *b"\x7fELF" || path.extension().is_some_and(|end| end == "ll"))
}

fn of_file(path: &Path) -> io::Result<String> {
    let mut file = Guard::open(path)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            length => hasher.update(&buffer[..length]),
        }
    }
}
