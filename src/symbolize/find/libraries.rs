//! Guesses where a binary's shared libraries are, as the loader would.
//!
//! A profile names libraries by build id alone, and every guess is checked against that.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::symbolize::elf::ElfFile;

const SYSTEM_FOLDERS: [&str; 7] = [
    "/usr/local/lib",
    "/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/lib64",
    "/usr/lib64",
    "/lib",
    "/usr/lib",
];

/// Tried for every program, since a debug file does not say what it needs.
const USUAL_LIBRARIES: [&str; 4] =
    ["libc.so.6", "libstdc++.so.6", "libgcc_s.so.1", "ld-linux-x86-64.so.2"];

/// Whether it is where the loader looks by itself. Plugins have folders of their own.
pub fn is_system_library(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.parent() == Some(Path::new(folder)))
}

/// Every existing file that could be a library which `binary` needs.
pub fn candidates(binary: &ElfFile) -> Vec<PathBuf> {
    let needed = binary.linkage().unwrap_or_default().needed;
    let folders = [private_folders(binary), SYSTEM_FOLDERS.map(PathBuf::from).to_vec()].concat();
    let names = needed.into_iter().chain(USUAL_LIBRARIES.map(OsStr::new));
    let paths = names.flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    paths.filter(|path| path.is_file()).collect()
}

/// The libraries in the program's own folders, which it may have loaded with `dlopen`.
pub fn plugins(program: &ElfFile) -> Vec<PathBuf> {
    let entries = private_folders(program).into_iter().flat_map(std::fs::read_dir).flatten();
    let is_library = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.to_string_lossy().contains(".so"))
    };
    let mut paths: Vec<PathBuf> =
        entries.flatten().map(|entry| entry.path()).filter(is_library).collect();
    paths.sort();
    paths
}

fn private_folders(binary: &ElfFile) -> Vec<PathBuf> {
    let origin = binary.folder();
    let search_paths = binary.linkage().unwrap_or_default().search_paths;
    let mut folders = vec![origin.clone()];
    for folder in search_paths.iter().flat_map(std::env::split_paths) {
        let relative = folder.strip_prefix("$ORIGIN").or_else(|_| folder.strip_prefix("${ORIGIN}"));
        folders.push(relative.map_or(folder.clone(), |rest| origin.join(rest)));
    }
    if let Some(paths) = std::env::var_os("LD_LIBRARY_PATH") {
        folders.extend(std::env::split_paths(&paths));
    }
    folders
}
