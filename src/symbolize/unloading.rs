//! Spots the addresses that may be of a library which the process had unloaded.
//!
//! A dump lists only the modules that were loaded when it was written. What an unloaded library
//! allocated keeps its addresses, and the next library is often loaded at the very same place.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use iced_x86::{FlowControl, Instruction};
use object::LittleEndian;
use object::elf::{DT_NEEDED, DT_SONAME};
use object::read::elf::Dyn;

use super::code::{Callee, Code};
use super::{OpenModule, Symbolizer};
use crate::model::code::segment::Segment;
use crate::model::ids::BuildId;

/// The longest x86-64 call, in bytes, without idle prefixes.
const LONGEST_CALL: u64 = 8;

impl Symbolizer {
    /// The libraries of a process that came with `dlopen`, and so may have had a predecessor.
    pub fn plugins<'s>(&self, segments: &'s [Segment]) -> BTreeSet<&'s BuildId> {
        let ids: Vec<&BuildId> = segments.iter().flat_map(|segment| &segment.build_id).collect();
        // Modules are listed in the order of loading, so each comes after one that needs it.
        let mut needed = BTreeSet::new();
        let mut loaded_at_start = 1;
        for (position, id) in ids.iter().enumerate() {
            let Some(module) = self.module(id) else { continue };
            let (names, libraries) = module.linkage();
            if position == 0 || names.iter().any(|name| needed.contains(name)) {
                needed.extend(libraries);
                loaded_at_start = position + 1;
            }
        }
        let (first, later) = ids.split_at(loaded_at_start.min(ids.len()));
        // Without the program's own list, leave at least the system's libraries out.
        let is_candidate =
            |id| !needed.is_empty() || self.module(id).is_some_and(|module| module.is_named);
        later.iter().copied().filter(|id| !first.contains(id) && is_candidate(id)).collect()
    }
}

impl OpenModule {
    /// The names that it goes by, and those of the libraries that it needs.
    fn linkage(&self) -> (Vec<&OsStr>, Vec<&OsStr>) {
        let mut names = Vec::from_iter(self.name.as_deref().map(OsStr::new));
        let mut needed = Vec::new();
        for parsed in self.files.iter().filter_map(|file| file.parse().ok()) {
            let sections = parsed.elf_section_table();
            let Ok(Some((entries, link))) = sections.dynamic(LittleEndian, parsed.data()) else {
                continue;
            };
            let Ok(strings) = sections.strings(LittleEndian, parsed.data(), link) else { continue };
            for entry in entries {
                let list = match entry.d_tag(LittleEndian) {
                    DT_SONAME => &mut names,
                    DT_NEEDED => &mut needed,
                    _ => continue,
                };
                list.extend(entry.string(LittleEndian, strings).map(OsStr::from_bytes));
            }
        }
        (names, needed)
    }

    /// Those of `addresses` at which no call ends, so that no stack of this module can hold them.
    /// None if its code is not at hand.
    pub fn foreign_addresses(&self, addresses: &[u64]) -> Vec<u64> {
        let Some(file) = self.files.iter().find(|file| file.has_code) else { return Vec::new() };
        let (Ok(parsed), Some((symbols, _))) = (file.parse(), &self.tables) else {
            return Vec::new();
        };
        let Some(code) = Code::new(&parsed, symbols) else { return Vec::new() };
        let ends_call = |address: u64| {
            let end = address.wrapping_add(1);
            let is_the_call = |instruction: Instruction| {
                instruction.next_ip() == end
                    && matches!(
                        instruction.flow_control(),
                        FlowControl::Call | FlowControl::IndirectCall
                    )
            };
            match symbols.at(address) {
                Some(function) => code
                    .instructions(function.start, end.wrapping_sub(function.start))
                    .any(is_the_call),
                // Without a symbol, nothing says where instructions begin.
                None => (2..=LONGEST_CALL)
                    .flat_map(|size| code.instructions(end.wrapping_sub(size), size))
                    .any(is_the_call),
            }
        };
        addresses.iter().copied().filter(|address| !ends_call(*address)).collect()
    }

    /// Reads the code, since the runtime defines `dlclose` in every program.
    pub fn calls_dlclose(&self) -> bool {
        let search = || {
            let parsed = self.files.iter().find(|file| file.has_code)?.parse().ok()?;
            let symbols = self.symbols().ok()?;
            let code = Code::new(&parsed, &symbols)?;
            let functions = symbols.all().iter().filter(|function| !function.is_runtime());
            let mut calls = functions.flat_map(|function| code.calls(function));
            Some(calls.any(|(_, callee)| callee == Callee::Named("dlclose")))
        };
        *self.calls_dlclose.get_or_init(|| search().unwrap_or(false))
    }
}
