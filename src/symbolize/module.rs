//! One executable or library, which resolves each of its addresses once.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::SymbolizeError;
use super::dwarf::{DebugInfo, SourceFrame};
use super::elf::ElfFile;
use super::symbols::{Symbol, SymbolTable};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// Innermost first; never empty.
    Frames(Vec<SourceFrame>),
    Unresolved {
        reason: &'static str,
    },
}

pub struct Module {
    /// The binary, its debug file, or both. Empty if neither was found.
    files: Vec<Arc<ElfFile>>,
    is_named: bool,
    /// Parsed when the first address is asked for: most libraries are in no stack.
    tables: Option<(SymbolTable, Option<DebugInfo>)>,
    resolutions: FxHashMap<u64, Resolution>,
}

impl Module {
    pub(super) fn new(files: Vec<Arc<ElfFile>>, is_named: bool) -> Self {
        Self { files, is_named, tables: None, resolutions: FxHashMap::default() }
    }

    pub fn is_found(&self) -> bool {
        !self.files.is_empty()
    }

    /// Whether the user named it as part of the program.
    pub fn is_named(&self) -> bool {
        self.is_named
    }

    pub fn has_debug_info(&self) -> bool {
        self.files.iter().any(|file| file.has_debug_info)
    }

    pub fn path(&self) -> Option<&Path> {
        self.files.first().map(|file| file.path.as_path())
    }

    pub fn name(&self) -> Option<String> {
        Some(self.path()?.file_name()?.to_string_lossy().into_owned())
    }

    pub(super) fn resolve(&mut self, addresses: &[u64]) -> Result<(), SymbolizeError> {
        let (_, debug_info) = match &mut self.tables {
            Some(tables) => tables,
            unparsed => unparsed.insert(parse(&self.files)?),
        };
        for &address in addresses {
            if self.resolutions.contains_key(&address) {
                continue;
            }
            let resolution = match debug_info {
                Some(debug_info) => debug_info.resolve(address)?,
                None if self.files.is_empty() => {
                    Resolution::Unresolved { reason: "binary not found" }
                }
                None => Resolution::Unresolved { reason: "no debug info" },
            };
            self.resolutions.insert(address, resolution);
        }
        Ok(())
    }

    /// For an address that was given to [`super::Symbolizer::resolve`].
    pub fn resolution(&self, address: u64) -> Option<&Resolution> {
        self.resolutions.get(&address)
    }

    pub fn symbol(&self, address: u64) -> Option<&Symbol> {
        self.tables.as_ref()?.0.at(address)
    }
}

fn parse(files: &[Arc<ElfFile>]) -> Result<(SymbolTable, Option<DebugInfo>), SymbolizeError> {
    let mut symbols = SymbolTable::default();
    for file in files {
        symbols.add(&file.parse()?);
    }
    let debug_file = files.iter().find(|file| file.has_debug_info);
    Ok((symbols, debug_file.cloned().map(DebugInfo::load).transpose()?))
}
