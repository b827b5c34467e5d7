//! Finds the binaries whose tables unwind a recording's stacks, while that is still being read.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::find::search::perf_cache_folder;
use super::unwind_tables::FileTables;
use super::{Binary, ElfFile, Symbolizer};
use crate::base::guard::Guard;
use crate::model::sample::trace::MappedFile;

const VDSO: &str = "[vdso]";

/// It has a symbolizer of its own, since another thread may be at work on the previous input.
pub struct TableFinder {
    binaries: Vec<PathBuf>,
    debug_folders: Vec<PathBuf>,
    /// Made for the first recording that needs it.
    symbolizer: Option<Symbolizer>,
}

impl TableFinder {
    pub fn new(binaries: &[PathBuf], debug_folders: &[PathBuf]) -> Self {
        Self {
            binaries: binaries.to_vec(),
            debug_folders: debug_folders.to_vec(),
            symbolizer: None,
        }
    }

    pub fn tables(&mut self, file: &MappedFile) -> Option<FileTables> {
        FileTables::new(self.binary(file)?)
    }

    /// Without a build id this is the likeliest file, which the caller has to check later.
    pub fn binary(&mut self, file: &MappedFile) -> Option<Arc<ElfFile>> {
        if file.path == VDSO {
            return vdso(file).map(Arc::new);
        }
        if !file.is_binary() {
            return None;
        }
        if self.symbolizer.is_none() {
            // The batch's own symbolizer has reported what is wrong with these.
            self.symbolizer = Symbolizer::new(&self.binaries, &self.debug_folders).ok();
        }
        let symbolizer = self.symbolizer.as_mut()?;
        let named = symbolizer.named_binaries().ok().filter(|_| file.build_id.is_none());
        let named = named.unwrap_or_default();
        let named_one = |symbolizer: &Symbolizer, test: &dyn Fn(&Binary<'_>) -> bool| {
            named
                .iter()
                .find(|id| symbolizer.binary(id, false).is_some_and(|it| test(&it)))
                .cloned()
        };
        let id = named_one(symbolizer, &|binary| binary.is_called(file.name()))
            .or_else(|| symbolizer.find_recorded(file).ok())
            // The user's copy of the program may have another name.
            .or_else(|| {
                named_one(symbolizer, &|it| it.file.is_executable && file.is_named_like_program())
            })?;
        symbolizer.module(&id)?.code_file().cloned()
    }
}

/// The library that the kernel maps into every process: perf's copy, or else our own.
fn vdso(file: &MappedFile) -> Option<ElfFile> {
    let cached = || ElfFile::open(&perf_cache_folder(file.build_id.as_ref()?)?.join("vdso")).ok();
    let own = || ElfFile::in_memory(Path::new(VDSO), own_vdso()?);
    cached().or_else(own).filter(|found| file.build_id.as_ref().is_none_or(|id| found.is(id)))
}

fn own_vdso() -> Option<Vec<u8>> {
    let maps = Guard::open("/proc/self/maps").and_then(io::read_to_string).ok()?;
    let line = maps.lines().find(|line| line.ends_with(VDSO))?;
    let (start, end) = line.split(' ').next()?.split_once('-')?;
    let [start, end] = [start, end].map(|digits| u64::from_str_radix(digits, 16).ok());
    let mut bytes = vec![0; end?.checked_sub(start?)? as usize];
    Guard::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, start?).ok()?;
    Some(bytes)
}
