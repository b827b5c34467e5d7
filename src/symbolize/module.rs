//! One executable or library, which resolves each of its addresses once.

use std::collections::hash_map::Entry;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use object::{Object, ObjectSymbol};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::SymbolizeError;
use super::dwarf::sections::Sections;
use super::dwarf::{DebugInfo, SourceFrame};
use super::elf::ElfFile;
use super::symbols::{Symbol, SymbolTable};
use crate::model::code::calls::CallLists;

const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// Innermost first; never empty.
    Frames(Vec<SourceFrame>),
    /// The debug info is in this `.dwo` file, which was not found.
    MissingSplitFile(String),
    Unresolved {
        reason: &'static str,
    },
}

/// A place where a module's debug info was sought in vain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Miss {
    /// It is not there, which is normal for other people's libraries.
    Absent(String),
    /// Something is there but cannot be used, or the search itself failed.
    Fault(String),
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Absent(text) | Self::Fault(text)) = self;
        f.write_str(text)
    }
}

/// What is parsed of a module's files to resolve its addresses.
pub(super) struct Tables {
    pub symbols: SymbolTable,
    pub debug_info: Option<DebugInfo>,
    /// Whether the debug info was dropped to save memory, and must be loaded again.
    is_unloaded: bool,
}

#[derive(Default)]
pub struct OpenModule {
    /// `None` if only a file that is named after the build id was found.
    pub name: Option<String>,
    /// Whether the user named it as part of the program.
    pub is_named: bool,
    pub misses: Vec<Miss>,
    /// The binary, its debug file, or both. Empty if neither was found.
    pub(super) files: Vec<Arc<ElfFile>>,
    /// The file into which `dwz` moved a part of its debug info.
    pub(super) supplement: Option<Arc<ElfFile>>,
    /// Where to look for its `.dwo` and `.dwp` files.
    pub(super) split_folders: Vec<PathBuf>,
    /// Whether its debug info was sought already, which is done once.
    pub(super) was_completed: bool,
    /// Parsed when the first address is asked for: most libraries are in no stack.
    pub(super) tables: Option<Tables>,
    pub(super) resolutions: FxHashMap<u64, Resolution>,
    /// The calls found so far, and the addresses of the functions that were read for them.
    pub(super) calls: CallLists,
    pub(super) scanned: FxHashSet<u64>,
    pub(super) uses_dlclose: OnceLock<bool>,
}

impl OpenModule {
    pub(super) fn new(files: Vec<Arc<ElfFile>>, is_named: bool) -> Self {
        let name = files.first().and_then(|file| file.file_name());
        Self { name, files, is_named, ..Self::default() }
    }

    pub fn is_found(&self) -> bool {
        !self.files.is_empty()
    }

    /// Its name, unless it is one of the system's libraries.
    pub fn private_name(&self) -> Option<&str> {
        let is_system =
            |file: &Arc<ElfFile>| SYSTEM_FOLDERS.iter().any(|folder| file.path.starts_with(folder));
        if self.files.iter().any(is_system) { None } else { self.name.as_deref() }
    }

    pub fn has_debug_info(&self) -> bool {
        self.debug_file().is_some()
    }

    /// Each compiler that had a part in a file signs its `.comment` section.
    pub fn has_debug_info_of_clang(&self) -> bool {
        let is_signed = |file: &Arc<ElfFile>| {
            let comment = file.parse().and_then(|parsed| file.section(&parsed, ".comment"));
            comment.is_ok_and(|text| memchr::memmem::find(&text, b"clang version").is_some())
        };
        self.has_debug_info() && self.files.iter().any(is_signed)
    }

    pub(super) fn debug_file(&self) -> Option<&Arc<ElfFile>> {
        self.files.iter().find(|file| file.has_debug_info)
    }

    pub(super) fn code_file(&self) -> Option<&Arc<ElfFile>> {
        self.files.iter().find(|file| file.has_code)
    }

    /// Whether it was compiled to count its loads and stores. Known once it has been parsed.
    pub fn is_instrumented(&self) -> bool {
        let has_constructor =
            self.tables.as_ref().is_some_and(|tables| tables.symbols.is_instrumented);
        has_constructor || self.files.iter().any(|file| has_global_instrumentation_mark(file))
    }

    pub(super) fn parse(&mut self) -> Result<&Tables, SymbolizeError> {
        if let Some(tables) = self.tables.take_if(|tables| !tables.is_unloaded) {
            return Ok(self.tables.insert(tables));
        }
        let symbols = self.take_symbols()?;
        let debug_info = self.sections().map(DebugInfo::load).transpose()?;
        Ok(self.tables.insert(Tables { symbols, debug_info, is_unloaded: false }))
    }

    /// Those of its tables, if it has any yet.
    fn take_symbols(&mut self) -> Result<SymbolTable, SymbolizeError> {
        self.tables.take().map_or_else(|| self.symbols(), |tables| Ok(tables.symbols))
    }

    pub(super) fn symbols(&self) -> Result<SymbolTable, SymbolizeError> {
        let mut symbols = SymbolTable::default();
        for file in &self.files {
            symbols.add(&file.parse()?);
        }
        Ok(symbols)
    }

    pub(super) fn sections(&self) -> Option<Sections> {
        let real_names = self.files.iter().filter_map(|file| {
            Some(file.path.canonicalize().ok()?.file_name()?.to_string_lossy().into_owned())
        });
        let names = self.name.iter().cloned().chain(real_names);
        let packages = names.map(|name| format!("{}.dwp", name.trim_end_matches(".debug")));
        let file = self.debug_file()?.clone();
        Some(Sections::new(
            file,
            self.supplement.clone(),
            packages.collect(),
            self.split_folders.clone(),
        ))
    }

    pub(super) fn resolve(&mut self, addresses: &[u64]) -> Result<(), SymbolizeError> {
        let reason = if self.is_found() { "no debug info" } else { "binary not found" };
        self.parse()?;
        let Some(Tables { symbols, debug_info, .. }) = &self.tables else { return Ok(()) };
        for &address in addresses {
            if let Entry::Vacant(entry) = self.resolutions.entry(address) {
                let resolution =
                    debug_info.as_ref().map(|info| info.resolve(address, symbols)).transpose()?;
                entry.insert(resolution.unwrap_or(Resolution::Unresolved { reason }));
            }
        }
        Ok(())
    }

    /// Like [`Self::resolve`], but holds only a part of the debug info at a time, and keeps none.
    /// Full debug info of C++, once parsed, takes far more memory than any profile.
    pub(super) fn resolve_in_parts(&mut self, addresses: &[u64]) -> Result<(), SymbolizeError> {
        const PART_BYTES: usize = 2 << 20;
        // Each part begins by reading the header of every unit.
        const MAX_PARTS: usize = 24;
        const PARTS_AT_ONCE: usize = 2;

        let has_given_up = |tables: &Tables| tables.debug_info.is_none() && !tables.is_unloaded;
        let usable = self.debug_file().filter(|_| !self.tables.as_ref().is_some_and(has_given_up));
        let Some(file) = usable.cloned() else { return self.resolve(addresses) };
        let mut new = addresses.to_vec();
        new.retain(|address| !self.resolutions.contains_key(address));
        // Neighbours are mostly in the same unit.
        new.sort_unstable();
        let part_count = (file.mapped_debug_bytes() / PART_BYTES).clamp(1, MAX_PARTS);
        let parts = new.chunks(new.len().div_ceil(part_count).max(1));
        let parts = Vec::from_iter(parts.filter_map(|part| Some((part, self.sections()?))));

        let symbols = self.take_symbols()?;
        let resolve_part = |(part, sections): (&[u64], Sections)| {
            let info = DebugInfo::load(sections)?;
            let resolved =
                part.iter().map(|&address| Ok((address, info.resolve(address, &symbols)?)));
            let resolved = resolved.collect::<Result<Vec<_>, SymbolizeError>>();
            file.release_pages();
            resolved
        };
        let parts = parts.into_par_iter().with_min_len(part_count / PARTS_AT_ONCE);
        let resolved = parts.map(resolve_part).collect::<Result<Vec<_>, _>>()?;
        self.resolutions.extend(resolved.into_iter().flatten());
        self.tables = Some(Tables { symbols, debug_info: None, is_unloaded: true });
        Ok(())
    }

    /// Goes on with symbols alone, after the debug info has proved unreadable.
    pub(super) fn give_up_debug_info(&mut self, error: &SymbolizeError) {
        self.misses.push(Miss::Fault(error.to_string()));
        let symbols = self.symbols().unwrap_or_default();
        self.tables = Some(Tables { symbols, debug_info: None, is_unloaded: false });
    }

    /// `None` unless the address was given to [`super::Symbolizer::resolve`].
    pub fn resolution(&self, address: u64) -> Option<&Resolution> {
        self.resolutions.get(&address)
    }

    pub fn symbol(&self, address: u64) -> Option<&Symbol> {
        self.tables.as_ref()?.symbols.at(address)
    }
}

/// Looks for the marks of `-fmemory-profile` that outlast the local symbols.
fn has_global_instrumentation_mark(file: &ElfFile) -> bool {
    let Ok(parsed) = file.parse() else { return false };
    parsed.dynamic_symbols().chain(parsed.symbols()).any(|symbol| match symbol.name_bytes() {
        // The compiler defines a file name; the runtime's own default is the empty string.
        Ok(b"__memprof_profile_filename") => symbol.size() > 1,
        Ok(b"__memprof_init") => symbol.is_undefined(),
        _ => false,
    })
}
