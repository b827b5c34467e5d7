//! One executable or library, which resolves each of its addresses once.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use object::{Object, ObjectSymbol};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::SymbolizeError;
use super::code::Code;
use super::dwarf::sections::DwarfSections;
use super::dwarf::shares::DebugInfoShares;
use super::dwarf::{DebugInfo, SourceFrame};
use super::elf::ElfFile;
use super::symbols::{FunctionSymbol, SymbolTable};
use crate::model::code::calls::CallLists;
use crate::model::ids::BuildId;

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
    pub(super) was_debug_info_sought: bool,
    /// Read when it is first needed, as is `debug_info`: most libraries are in no stack.
    pub(super) symbols: OnceLock<SymbolTable>,
    pub(super) debug_info: Option<DebugInfoShares>,
    is_debug_info_unreadable: bool,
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

    /// Each compiler that contributed to a file leaves its name in the `.comment` section.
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

    /// `None` for a debug file alone, and for another architecture than x86-64.
    pub(super) fn code(&self) -> Option<Code<'_>> {
        Code::new(&self.code_file()?.parse().ok()?, self.symbols())
    }

    /// The error for its lack of debug info. `tried` adds to the places where that was sought.
    pub(super) fn stripped(
        &self,
        build_id: &BuildId,
        tried: impl IntoIterator<Item = String>,
    ) -> SymbolizeError {
        SymbolizeError::Stripped {
            path: self.files.first().map(|file| file.path.clone()).unwrap_or_default(),
            build_id: build_id.clone(),
            tried: self.misses.iter().map(Miss::to_string).chain(tried).collect(),
        }
    }

    /// Whether it was compiled to count its loads and stores.
    pub fn is_instrumented(&self) -> bool {
        self.symbols().is_instrumented
            || self.files.iter().any(|file| has_global_instrumentation_mark(file))
    }

    pub(super) fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| SymbolTable::of(&self.files))
    }

    /// Afterwards `debug_info` is `None` only if the module has none that can be read.
    /// `addresses` are those that will be looked up first, in ascending order.
    pub(super) fn load_debug_info(&mut self, addresses: &[u64]) -> Result<(), SymbolizeError> {
        if self.debug_info.is_some() || self.is_debug_info_unreadable {
            return Ok(());
        }
        // Each share would inflate compressed sections again.
        let is_mapped = self.debug_file().is_some_and(|file| file.mapped_debug_bytes() > 0);
        let starts = if is_mapped { DebugInfoShares::starts_for(addresses) } else { vec![0] };
        let shares = starts.into_iter().map(|start| Some((start, self.sections()?)));
        self.debug_info = shares.collect::<Option<_>>().map(DebugInfoShares::load).transpose()?;
        Ok(())
    }

    pub(super) fn sections(&self) -> Option<DwarfSections> {
        let real_names = self.files.iter().filter_map(|file| {
            Some(file.path.canonicalize().ok()?.file_name()?.to_string_lossy().into_owned())
        });
        let names = self.name.iter().cloned().chain(real_names);
        let packages = names.map(|name| format!("{}.dwp", name.trim_end_matches(".debug")));
        let file = self.debug_file()?.clone();
        Some(DwarfSections::new(
            file,
            self.supplement.clone(),
            packages.collect(),
            self.split_folders.clone(),
        ))
    }

    pub(super) fn resolve(&mut self, addresses: &[u64]) -> Result<(), SymbolizeError> {
        let new = self.unresolved(addresses);
        self.load_debug_info(&new)?;
        let Some(shares) = &mut self.debug_info else {
            let reason = if self.is_found() { "no debug info" } else { "binary not found" };
            let unresolved = |address| (address, Resolution::Unresolved { reason });
            self.resolutions.extend(new.into_iter().map(unresolved));
            return Ok(());
        };
        let symbols = self.symbols.get_or_init(|| SymbolTable::of(&self.files));
        let resolved =
            shares.map(&new, |address| *address, |info, some| resolve_all(info, some, symbols))?;
        self.resolutions.extend(resolved.into_iter().flatten());
        Ok(())
    }

    /// Those of `addresses` that have no resolution yet. They ascend, since neighbours are mostly in
    /// the same unit.
    fn unresolved(&self, addresses: &[u64]) -> Vec<u64> {
        let mut new = addresses.to_vec();
        new.retain(|address| !self.resolutions.contains_key(address));
        new.sort_unstable();
        new
    }

    /// Like [`Self::resolve`], but holds only a part of the debug info at a time, and keeps none.
    /// Full debug info of C++, once parsed, takes far more memory than any profile.
    pub(super) fn resolve_in_parts(&mut self, addresses: &[u64]) -> Result<(), SymbolizeError> {
        const PART_BYTES: usize = 2 << 20;
        // Each part begins by reading the header of every unit.
        const MAX_PARTS: usize = 24;
        const PARTS_AT_ONCE: usize = 2;

        let usable = self.debug_file().filter(|_| !self.is_debug_info_unreadable);
        let Some(file) = usable.cloned() else { return self.resolve(addresses) };
        let new = self.unresolved(addresses);
        let part_count = (file.mapped_debug_bytes() / PART_BYTES).clamp(1, MAX_PARTS);

        self.debug_info = None;
        let symbols = self.symbols();
        let parts = self.parts(&new, part_count).with_min_len(part_count / PARTS_AT_ONCE);
        let resolved = parts.map(|(part, info)| {
            let resolved = resolve_all(&info?, part, symbols);
            file.release_pages();
            resolved
        });
        let resolved = resolved.collect::<Result<Vec<_>, _>>()?;
        self.resolutions.extend(resolved.into_iter().flatten());
        Ok(())
    }

    /// Splits `items` into `count` parts. `DebugInfo` parses lazily and cannot be shared between
    /// threads, so each part gets its own, which parses only the units of that part.
    pub(super) fn parts<'a, T: Sync>(
        &self,
        items: &'a [T],
        count: usize,
    ) -> impl IndexedParallelIterator<Item = (&'a [T], Result<DebugInfo, SymbolizeError>)> {
        let parts = items.chunks(items.len().div_ceil(count).max(1));
        let parts = Vec::from_iter(parts.filter_map(|part| Some((part, self.sections()?))));
        parts.into_par_iter().map(|(part, sections)| (part, DebugInfo::load(sections)))
    }

    /// Goes on with symbols alone, after the debug info has proved unreadable.
    pub(super) fn give_up_debug_info(&mut self, error: &SymbolizeError) {
        self.misses.push(Miss::Fault(error.to_string()));
        self.debug_info = None;
        self.is_debug_info_unreadable = true;
    }

    /// `None` unless the address was given to [`super::Symbolizer::resolve`].
    pub fn resolution(&self, address: u64) -> Option<&Resolution> {
        self.resolutions.get(&address)
    }

    pub fn symbol(&self, address: u64) -> Option<&FunctionSymbol> {
        self.symbols().at(address)
    }
}

fn resolve_all(
    info: &DebugInfo,
    addresses: &[u64],
    symbols: &SymbolTable,
) -> Result<Vec<(u64, Resolution)>, SymbolizeError> {
    addresses.iter().map(|&address| Ok((address, info.resolve(address, symbols)?))).collect()
}

/// Looks for the global symbols of `-fmemory-profile`, which stay when local ones are stripped.
fn has_global_instrumentation_mark(file: &ElfFile) -> bool {
    let Ok(parsed) = file.parse() else { return false };
    parsed.dynamic_symbols().chain(parsed.symbols()).any(|symbol| match symbol.name_bytes() {
        // The compiler defines a file name; the runtime's own default is the empty string.
        Ok(b"__memprof_profile_filename") => symbol.size() > 1,
        Ok(b"__memprof_init") => symbol.is_undefined(),
        _ => false,
    })
}
