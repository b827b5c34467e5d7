//! Finds the binary of a module: by its build id, or failing that by its segments.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::libraries;
use crate::error::{Error, Result};
use crate::model::code::segment::{Segment, SegmentBase};
use crate::model::ids::BuildId;
use crate::symbolize::elf::{CodeSegment, ElfFile, PAGE};
use crate::symbolize::{SHOWN_FILES, SymbolizeError};

pub struct Locator {
    /// What the user named as the program's own.
    pub named: Vec<Arc<ElfFile>>,
    /// What the modules found so far link to, directly or not, and what profiles named.
    pub linked: Vec<Arc<ElfFile>>,
    /// The real paths of the libraries that were looked at, so that each is opened once.
    tried: BTreeSet<PathBuf>,
}

impl Locator {
    pub fn new(paths: &[PathBuf]) -> Result<Self> {
        let mut named = Vec::new();
        for path in paths {
            if !path.is_dir() {
                named.push(Arc::new(ElfFile::open(path)?));
                continue;
            }
            let before = named.len();
            named.extend(ElfFile::all_in(path, usize::MAX).map(Arc::new));
            if named.len() == before {
                return Err(Error::from(SymbolizeError::EmptyFolder(path.clone())));
            }
        }
        // A binary gives its module a better name than its debug file does.
        named.sort_by_key(|file| !file.has_code);
        Ok(Self { named, linked: Vec::new(), tried: BTreeSet::new() })
    }

    /// The module's files, and whether the user named one of them.
    pub fn find(&mut self, id: &BuildId) -> (Vec<Arc<ElfFile>>, bool) {
        let mut files: Vec<_> = self.named.iter().filter(|file| file.is(id)).cloned().collect();
        let is_named = !files.is_empty();
        files.extend(self.linked.iter().find(|file| file.is(id)).cloned());
        for file in &files {
            self.add_libraries_of(file);
        }
        (files, is_named)
    }

    /// The binary at a path that a profile gives. [`Self::find`] knows it from now on.
    pub fn open_recorded(&mut self, path: &Path) -> Option<Arc<ElfFile>> {
        if let Some(known) = self.linked.iter().find(|file| file.path == path) {
            return Some(Arc::clone(known));
        }
        let file = Arc::new(ElfFile::open(path).ok()?);
        self.linked.push(Arc::clone(&file));
        Some(file)
    }

    pub fn add_libraries_of(&mut self, binary: &ElfFile) {
        self.add_libraries(libraries::candidates(binary));
    }

    pub fn add_plugins_of(&mut self, program: &ElfFile) {
        self.add_libraries(libraries::plugins(program));
    }

    fn add_libraries(&mut self, paths: Vec<PathBuf>) {
        for path in paths {
            if self.tried.insert(path.canonicalize().unwrap_or_else(|_| path.clone()))
                && let Ok(library) = ElfFile::open(&path).map(Arc::new)
            {
                self.linked.push(Arc::clone(&library));
                self.add_libraries_of(&library);
            }
        }
    }

    /// The different files whose code could be this segment, each with its load bias.
    /// Libraries that we found ourselves count only if none of the named files fits.
    pub fn fitting(&self, segment: &Segment, is_main: bool) -> Vec<(Arc<ElfFile>, u64)> {
        let named = fitting_among(&self.named, segment, is_main);
        if named.is_empty() && !is_main {
            return fitting_among(&self.linked, segment, is_main);
        }
        named
    }

    /// Says what the user gave instead of the binary that was needed.
    pub fn describe_named(&self) -> Vec<String> {
        let mut found: Vec<String> =
            self.named.iter().take(SHOWN_FILES).map(|file| file.describe()).collect();
        match self.named.len() {
            0 => found.push("no binary was given".to_owned()),
            1..=SHOWN_FILES => {}
            count => found.push(format!("{} more files do not match either", count - SHOWN_FILES)),
        }
        found
    }
}

fn fitting_among(
    files: &[Arc<ElfFile>],
    segment: &Segment,
    is_main: bool,
) -> Vec<(Arc<ElfFile>, u64)> {
    let mut fitting: Vec<(Arc<ElfFile>, u64)> = Vec::new();
    for file in files.iter().filter(|file| file.is_executable || !is_main) {
        let Some(bias) = file.segments.iter().find_map(|code| load_bias(file, *code, segment))
        else {
            continue;
        };
        // A binary's debug file has the same segments, and is reached through its link.
        let is_new = fitting.iter().all(|(other, _)| {
            file.has_code == other.has_code && file.identity() != other.identity()
        });
        if is_new {
            fitting.push((file.clone(), bias));
        }
    }
    fitting
}

/// What the loader added to the addresses of `code`, if `segment` can be it.
fn load_bias(file: &ElfFile, code: CodeSegment, segment: &Segment) -> Option<u64> {
    let size = segment.end.checked_sub(segment.start)?;
    let (fits, bias) = match segment.origin {
        SegmentBase::LoadBias(recorded) => {
            let bias = segment.start.wrapping_sub(code.address);
            // This runtime would have recorded the build id of a file that has one.
            let fits = file.build_id.is_none() && bias == recorded && size == code.size;
            (fits, bias)
        }
        // Older runtimes record the mapping, which is made of whole pages.
        SegmentBase::FileOffset(offset) => {
            let first_page = code.address / PAGE * PAGE;
            let end = code.address.checked_add(code.size)?.checked_next_multiple_of(PAGE)?;
            let fits = offset == code.file_offset / PAGE * PAGE && size == end - first_page;
            (fits, segment.start.wrapping_sub(first_page))
        }
    };
    (fits && file.has_fixed_address == (bias == 0)).then_some(bias)
}

/// Where `perf record` keeps a copy of one build, and where `perf archive` unpacks it to. The folder
/// holds `elf` for a binary, or `kallsyms` for the kernel.
pub fn perf_cache_folder(id: &BuildId) -> Option<PathBuf> {
    let chosen = env::var_os("PERF_BUILDID_DIR").map(PathBuf::from);
    let cache = chosen.or_else(|| Some(env::home_dir()?.join(".debug")))?;
    let digits = id.to_string();
    let (first, rest) = digits.split_at_checked(2)?;
    Some(cache.join(".build-id").join(first).join(rest))
}
