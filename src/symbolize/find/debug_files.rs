//! Finds the debug info that was stripped from a binary, where debuggers would.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object::Object;

use super::debuginfod::Debuginfod;
use crate::error::{Error, Result};
use crate::model::ids::BuildId;
use crate::symbolize::elf::ElfFile;
use crate::symbolize::module::{Miss, OpenModule};

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

pub struct DebugFiles {
    user_folders: Vec<PathBuf>,
    /// Every file below the user's folders, read only if none is in a conventional place.
    user_files: OnceCell<Vec<Arc<ElfFile>>>,
    servers: Option<Debuginfod>,
}

impl DebugFiles {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        for folder in folders {
            folder.read_dir().map_err(|error| Error::read(folder, error))?;
        }
        let servers = Debuginfod::from_environment()?;
        Ok(Self { user_folders: folders.to_vec(), user_files: OnceCell::new(), servers })
    }

    fn folders(&self) -> impl Iterator<Item = &Path> {
        self.user_folders.iter().map(PathBuf::as_path).chain([Path::new(SYSTEM_FOLDER)])
    }

    /// Gives the module whatever can be found of its debug info.
    pub fn add_to(&mut self, id: &BuildId, module: &mut OpenModule) {
        if !module.has_debug_info()
            && let Some(binary) = module.files.first().cloned()
        {
            module.files.extend(self.linked_from(&binary, &mut module.misses).map(Arc::new));
        }
        if module.files.is_empty() {
            let binary = self.among_user_files(id, |file| file.has_code);
            module.name = binary.as_ref().and_then(|file| file.file_name());
            module.files.extend(binary);
        }
        let has_build_id = module.files.first().is_none_or(|file| file.build_id.is_some());
        if !module.has_debug_info() && has_build_id {
            module.files.extend(self.by_build_id(id, &mut module.misses));
        }
        add_embedded_symbols(module);
        if let Some(file) = module.debug_file().cloned() {
            module.supplement = self.supplement_of(&file, &mut module.misses);
            module.split_folders = module.files.iter().map(|file| file.folder()).collect();
            module.split_folders.extend(self.user_folders.iter().cloned());
        }
    }

    fn by_build_id(&mut self, id: &BuildId, misses: &mut Vec<Miss>) -> Option<Arc<ElfFile>> {
        let hex = id.to_string();
        let (first, rest) = hex.split_at(2);
        let paths =
            self.folders().map(|folder| folder.join(format!(".build-id/{first}/{rest}.debug")));
        first_match(paths, |file| file.is(id), misses)
            .map(Arc::new)
            .or_else(|| self.among_user_files(id, |file| file.has_debug_info))
            .or_else(|| self.servers.as_mut()?.fetch(id, misses).map(Arc::new))
    }

    fn among_user_files(&self, id: &BuildId, suits: fn(&ElfFile) -> bool) -> Option<Arc<ElfFile>> {
        let list = || {
            let files = self.user_folders.iter().flat_map(|dir| ElfFile::all_in(dir, usize::MAX));
            files.map(Arc::new).collect()
        };
        self.user_files.get_or_init(list).iter().find(|file| file.is(id) && suits(file)).cloned()
    }

    /// Follows `.gnu_debuglink`.
    fn linked_from(&self, binary: &ElfFile, misses: &mut Vec<Miss>) -> Option<ElfFile> {
        let (name, checksum) = binary.parse().ok()?.gnu_debuglink().ok()??;
        let home = binary.folder();
        let mirrored = home.strip_prefix("/").unwrap_or(&home);
        let elsewhere =
            self.folders().flat_map(|folder| [folder.join(mirrored), folder.to_owned()]);
        let folders = [home.clone(), home.join(".debug")].into_iter().chain(elsewhere);
        // The link may give the binary's own name, for a file in another folder.
        let paths = folders
            .map(|folder| folder.join(OsStr::from_bytes(name)))
            .filter(|path| path.canonicalize().ok() != binary.path.canonicalize().ok());
        let belongs = |file: &ElfFile| match &binary.build_id {
            Some(id) => file.is(id),
            None => file.checksum() == checksum,
        };
        first_match(paths, belongs, misses)
    }

    /// The file into which `dwz` moved the debug info that several binaries share.
    fn supplement_of(&mut self, file: &ElfFile, misses: &mut Vec<Miss>) -> Option<Arc<ElfFile>> {
        let (name, id) = file.supplement()?;
        let name = Path::new(OsStr::from_bytes(name));
        let relative = name.strip_prefix(SYSTEM_FOLDER).unwrap_or(name);
        let paths =
            self.folders().map(|folder| folder.join(relative)).chain([file.folder().join(name)]);
        // The file may have been copied from another machine, without its folders.
        let homes = self.user_folders.iter().cloned().chain([file.folder()]);
        let paths = paths.chain(homes.filter_map(|home| Some(home.join(name.file_name()?))));
        let found = first_match(paths, |file| file.is(&id), misses).map(Arc::new);
        let found = found.or_else(|| self.by_build_id(&id, misses));
        if found.is_none() {
            misses
                .push(Miss::Fault(format!("its shared debug file {} is missing", name.display())));
        }
        found
    }
}

/// Falls back on MiniDebugInfo, which names the functions of a stripped binary.
fn add_embedded_symbols(module: &mut OpenModule) {
    let has_symbols =
        |file: &Arc<ElfFile>| file.parse().is_ok_and(|file| file.symbols().next().is_some());
    if module.files.iter().any(has_symbols) {
        return;
    }
    match module.files.first().map(|binary| binary.embedded()) {
        Some(Ok(file)) => module.files.extend(file.map(Arc::new)),
        Some(Err(error)) => module.misses.push(Miss::Fault(error.to_string())),
        None => {}
    }
}

/// Opens the first of `paths` that `belongs` accepts. Each file that exists but is wrong is a miss.
fn first_match(
    paths: impl Iterator<Item = PathBuf>,
    belongs: impl Fn(&ElfFile) -> bool,
    misses: &mut Vec<Miss>,
) -> Option<ElfFile> {
    for path in paths.filter(|path| path.exists()) {
        let miss = Miss::Fault(match ElfFile::open(&path) {
            Ok(file) if belongs(&file) => return Some(file),
            Ok(file) => format!("{}, so it is the debug file of another build", file.describe()),
            Err(error) => error.to_string(),
        });
        if !misses.contains(&miss) {
            misses.push(miss);
        }
    }
    None
}
