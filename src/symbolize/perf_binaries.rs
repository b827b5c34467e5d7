//! Finds the binary of a file that perf recorded, and tells whether samples can be of it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol};
use rustc_hash::FxHashMap;

use super::code::CodeSection;
use super::elf::PAGE;
use super::find::search::perf_cache_folder;
use super::symbols::FunctionSymbol;
use super::{Binary, Symbolizer};
use crate::model::ids::BuildId;
use crate::model::sample::trace::{MappedFile, PrintedSymbol};
use crate::names::recorded_name;

/// Why a recorded file is not at hand.
#[derive(Debug)]
pub enum Absence {
    Missing,
    /// What is at its path instead.
    OtherBuild(String),
}

impl Symbolizer {
    /// Looks at the file's path, and by its build id in perf's cache and the debug folders.
    pub fn find_recorded(&mut self, file: &MappedFile) -> Result<BuildId, Absence> {
        let path = Path::new(&file.path);
        let at_path = if path.is_absolute() { self.locator.open_recorded(path) } else { None };
        let id = file.build_id.as_ref().or(at_path.as_ref().map(|found| found.identity()));
        let id = id.ok_or(Absence::Missing)?.clone();
        if let Some(folder) = perf_cache_folder(&id) {
            self.locator.open_recorded(&folder.join("elf"));
        }
        self.open(&id);
        match self.modules.get_mut(&id).filter(|module| module.code_file().is_some()) {
            Some(module) if !module.is_named => module.name = Some(file.name().to_owned()),
            Some(_) => {}
            None => {
                return Err(
                    at_path.map_or(Absence::Missing, |it| Absence::OtherBuild(it.describe()))
                );
            }
        }
        Ok(id)
    }
}

impl Binary<'_> {
    /// How many of these addresses lie in a function, and how many of those start an instruction.
    pub fn count_instruction_starts(&self, addresses: &[u64]) -> Option<(usize, usize)> {
        let symbols = self.module.symbols();
        let code = self.module.code()?;
        let starts_instruction = |address: &u64| {
            let function = symbols.at(*address)?;
            let mut instructions = code.instructions(function.start, function.size);
            let reached = instructions.find(|instruction| instruction.ip() >= *address);
            Some(reached.is_some_and(|instruction| instruction.ip() == *address))
        };
        let answers = Vec::from_iter(addresses.iter().filter_map(starts_instruction));
        Some((answers.len(), answers.iter().filter(|is_start| **is_start).count()))
    }

    /// For each name that a script gives to an address, whether the binary has that name there.
    /// Names at which it has no symbol are left out.
    pub fn compare_names(&self, printed: &[(u64, &str)]) -> Vec<bool> {
        let symbols = self.module.symbols();
        let functions =
            printed.iter().filter_map(|&(address, name)| Some((name, symbols.at(address)?.start)));
        let functions = BTreeSet::from_iter(functions);

        // The table has one name for each function, and perf may have picked another.
        let mut aliases =
            FxHashMap::from_iter(functions.iter().map(|(_, start)| (*start, Vec::new())));
        for file in self.module.files.iter().filter_map(|file| file.parse().ok()) {
            for symbol in file.symbols().chain(file.dynamic_symbols()) {
                if let Some(names) = aliases.get_mut(&symbol.address()) {
                    names.extend(symbol.name());
                }
            }
        }
        let agrees = |(name, start): (&str, u64)| {
            aliases[&start].iter().any(|alias| recorded_name::agrees(alias, name))
        };
        functions.into_iter().map(agrees).collect()
    }

    /// The symbols of code that have no size, as in assembly. Each reaches to the next symbol.
    pub fn labels(&self) -> Vec<(Range<u64>, String)> {
        let mut labels = Vec::new();
        // Exported symbols alone would not show where the next function starts.
        for file in self.module.files.iter().filter_map(|file| file.parse().ok()) {
            let starts = BTreeSet::from_iter(file.symbols().map(|symbol| symbol.address()));
            let label = |symbol: object::read::elf::ElfSymbol64<'_, '_, _>| {
                let section = file.section_by_index(symbol.section_index()?).ok()?;
                let start = symbol.address();
                let end = section.address().checked_add(section.size())?;
                let next =
                    starts.range(start.checked_add(1)?..).next().map_or(end, |next| end.min(*next));
                // ARM marks where code and data begin with names such as `$x`.
                let name =
                    symbol.name().ok().filter(|name| !name.is_empty() && !name.starts_with('$'))?;
                self.has_code_at(start).then(|| (start..next, name.to_owned()))
            };
            labels.extend(file.symbols().filter(|symbol| symbol.size() == 0).filter_map(label));
        }
        labels
    }

    /// The sections of the linker's stubs, which have no symbols.
    pub fn stubs(&self) -> Vec<Range<u64>> {
        let sections = self.module.code().into_iter().flat_map(|code| code.sections);
        sections.filter(CodeSection::holds_stubs).map(|section| section.addresses()).collect()
    }

    /// For each address that a script gives with its symbol, the address as it was linked.
    pub fn place_by_symbols(&self, printed: &[(u64, Option<&PrintedSymbol>)]) -> Vec<Option<u64>> {
        let symbols = self.module.symbols();
        // Loading a file moves its symbols by whole pages.
        let mut by_place_in_page = FxHashMap::<u64, Vec<&FunctionSymbol>>::default();
        for symbol in symbols.all() {
            by_place_in_page.entry(symbol.start % PAGE).or_default().push(symbol);
        }
        let place = |&(address, printed): &(u64, Option<&PrintedSymbol>)| {
            let (name, offset) = (&printed?.name, printed?.offset?);
            let candidates = by_place_in_page.get(&(address.wrapping_sub(offset) % PAGE))?;
            let symbol = candidates.iter().find(|it| recorded_name::agrees(&it.name, name))?;
            symbol.start.checked_add(offset)
        };
        printed.iter().map(place).collect()
    }
}
