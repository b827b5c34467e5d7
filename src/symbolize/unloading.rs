//! Spots the addresses that may be of a library which the process had unloaded.
//!
//! A dump lists only the modules that were loaded when it was written. What an unloaded library
//! allocated keeps its addresses, and the next library is often loaded at the very same place.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use iced_x86::Instruction;
use object::read::elf::ElfSymbol64;
use object::{Object, ObjectSection, ObjectSymbol};

use super::code::Code;
use super::elf::{Linkage, ParsedElf};
use super::symbols::SymbolTable;
use super::{OpenModule, Symbolizer};
use crate::model::code::segment::Segment;
use crate::model::ids::BuildId;

impl Symbolizer {
    /// The libraries that a process loaded with `dlopen`. Another may have been at their address
    /// before.
    pub fn plugins<'s>(&self, segments: &'s [Segment]) -> BTreeSet<&'s BuildId> {
        let ids: Vec<&BuildId> = segments.iter().flat_map(|segment| &segment.build_id).collect();
        // Modules are listed in the order of loading, so each comes after one that needs it.
        let mut needed = BTreeSet::new();
        let mut loaded_at_start = 1;
        for (position, id) in ids.iter().enumerate() {
            let Some(module) = self.module(id) else { continue };
            let linkage = module.linkage();
            if position == 0 || linkage.names.iter().any(|name| needed.contains(name)) {
                needed.extend(linkage.needed);
                loaded_at_start = position + 1;
            }
        }
        let (first, later) = ids.split_at(loaded_at_start.min(ids.len()));
        // If it is unknown what the program needs, take only the libraries that the user named.
        // That leaves at least the system's libraries out.
        let is_candidate =
            |id| !needed.is_empty() || self.module(id).is_some_and(|module| module.is_named);
        later.iter().copied().filter(|id| !first.contains(id) && is_candidate(id)).collect()
    }

    /// A program and the libraries that it needs, directly or not. Those are never unloaded.
    pub fn linked_closure(&self, program: &BuildId) -> BTreeSet<BuildId> {
        let mut closure = BTreeSet::from([program.clone()]);
        let mut needed = self.module(program).map(OpenModule::linkage).unwrap_or_default().needed;
        let files = self.locator.named.iter().chain(&self.locator.linked);
        let libraries = Vec::from_iter(files.filter_map(|file| Some((file, file.linkage()?))));
        while let Some(name) = needed.pop() {
            for (file, linkage) in &libraries {
                let is_meant = linkage.names.contains(&name)
                    || file.path.file_name() == Path::new(name).file_name();
                if is_meant && closure.insert(file.identity().clone()) {
                    needed.extend(&linkage.needed);
                }
            }
        }
        closure
    }
}

impl OpenModule {
    /// The dynamic sections of all its files together. Its file name counts as one of its names.
    fn linkage(&self) -> Linkage<'_> {
        let mut all = Linkage::default();
        all.names.extend(self.name.as_deref().map(OsStr::new));
        for linkage in self.files.iter().filter_map(|file| file.linkage()) {
            all.names.extend(linkage.names);
            all.needed.extend(linkage.needed);
        }
        all
    }

    /// Those of `addresses` at which no call ends, so that no stack of this module can hold them.
    /// The list is empty if the module's code is not at hand.
    pub fn foreign_addresses(&self, addresses: &[u64]) -> Vec<u64> {
        let Some(code) = self.code() else { return Vec::new() };
        let is_foreign = |address: &u64| !code.is_last_byte_of_call(*address);
        addresses.iter().copied().filter(is_foreign).collect()
    }

    /// Whether it needs a function of this name from another module.
    pub fn imports(&self, name: &str) -> bool {
        let is_import =
            |symbol: ElfSymbol64<'_, '_, _>| symbol.is_undefined() && symbol.name() == Ok(name);
        let parsed = self.code_file().and_then(|file| file.parse().ok());
        parsed.is_some_and(|parsed| parsed.dynamic_symbols().any(is_import))
    }

    /// Whether it may call `dlclose`, directly or through a pointer.
    pub fn uses_dlclose(&self) -> bool {
        let search = || {
            if self.imports("dlclose") {
                return Some(true);
            }
            let parsed = self.code_file()?.parse().ok()?;
            // The MemProf runtime defines `dlclose` in every program, so look for a reference to
            // it.
            let defined = parsed.symbols().chain(parsed.dynamic_symbols());
            let address = defined.filter(|symbol| symbol.name() == Ok("dlclose")).last()?.address();
            Some(is_in_code(&self.code()?, self.symbols(), address) || is_in_data(&parsed, address))
        };
        *self.uses_dlclose.get_or_init(|| search().unwrap_or(false))
    }
}

/// Whether a function outside the runtime calls this address, or loads it.
fn is_in_code(code: &Code<'_>, symbols: &SymbolTable, address: u64) -> bool {
    let refers = |instruction: Instruction| {
        instruction.near_branch_target() == address
            || instruction.memory_displacement64() == address
            || (0..instruction.op_count())
                .any(|operand| instruction.try_immediate(operand).ok() == Some(address))
    };
    let mut functions = symbols.all().iter().filter(|function| !function.is_runtime());
    functions.any(|function| code.instructions(function.start, function.size).any(refers))
}

/// Whether a variable is initialized to this address, directly or by a relocation.
fn is_in_data(file: &ParsedElf<'_>, address: u64) -> bool {
    let sections = [".data", ".data.rel.ro", ".rodata", ".got", ".rela.dyn"];
    let contents = sections.into_iter().filter_map(|name| file.section_by_name(name)?.data().ok());
    contents.into_iter().any(|bytes| bytes.as_chunks().0.contains(&address.to_le_bytes()))
}
