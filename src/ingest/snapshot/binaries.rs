//! Finds the binaries of a profile, and the place of each of its addresses in them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use crate::base::shell::find_executable;
use crate::error::{Result, Warning};
use crate::format::allocators::is_allocator_library;
use crate::format::snapshot::{Module, Snapshot, SnapshotLocation, is_shared_library};
use crate::model::ids::BuildId;
use crate::names::library_name::is_library;
use crate::symbolize::fit::{LoadedBinary, ModuleEvidence, ModuleFit, StackAddress};
use crate::symbolize::{ElfFile, Resolution, SymbolizeError, Symbolizer};

/// A binary with the same code but other line numbers is another build. Readers of debug info
/// differ a little, though, so one line in this many may differ.
const LINES_PER_MISMATCH: usize = 20;

/// The binaries that were found.
#[derive(Debug, Default)]
pub struct Binaries {
    /// For each location, its module and its link-time address.
    pub places: Vec<Option<(BuildId, u64)>>,
    pub main: Option<BuildId>,
    /// In the order in which they were found, so with the main program first.
    pub modules: Vec<BuildId>,
    pub warnings: Vec<Warning>,
}

impl Binaries {
    /// Fails if the user named a binary that does not fit. The addresses in the others are resolved.
    pub fn find(snapshot: &Snapshot, symbolizer: &mut Symbolizer) -> Result<Self> {
        let found = Self { places: vec![None; snapshot.locations.len()], ..Self::default() };
        if snapshot.keeps_own_names {
            return Ok(found);
        }
        let mut search = BinaryFinder { snapshot, symbolizer, found, sampled: sampled(snapshot) };
        let mut modules = Vec::from_iter(0..snapshot.modules.len());
        modules.sort_by_key(|&module| !is_program(snapshot, &snapshot.modules[module]));
        if !snapshot.modules.iter().any(|module| is_program(snapshot, module)) {
            search.unlisted_program()?;
        }
        for module in modules {
            search.listed_module(module)?;
        }
        search.unlisted_libraries()?;
        Ok(search.found)
    }
}

/// Whether a module is the process's executable.
pub fn is_program(snapshot: &Snapshot, module: &Module) -> bool {
    snapshot.program.as_ref().is_some_and(|program| {
        module.path.file_name() == program.file_name()
            || locate_command(program).is_some_and(|real| real == module.path)
    })
}

/// Some libraries can be run too, as the C library can.
fn may_be_program(file: &ElfFile) -> bool {
    file.is_executable && !is_shared_library(&file.path)
}

/// The real path of a command word, which is sought as a shell would if it has no slash.
fn locate_command(word: &Path) -> Option<PathBuf> {
    // A path need not be executable here: it may name a copy, or a file with only debug info.
    let path = if word.components().count() > 1 { word.to_owned() } else { find_executable(word)? };
    path.canonicalize().ok()
}

/// `libz.so` and `libz.so.1.3` are the same library.
fn is_same_library(a: &Path, b: &Path) -> bool {
    let stem = |path: &Path| {
        let name = path.file_name()?.to_str()?;
        let stem = name.rsplit_once(".so").filter(|_| is_library(name));
        Some(stem.map_or(name, |(stem, _)| stem).to_owned())
    };
    stem(a) == stem(b)
}

struct BinaryFinder<'a> {
    snapshot: &'a Snapshot,
    symbolizer: &'a mut Symbolizer,
    found: Binaries,
    sampled: FxHashSet<u32>,
}

/// The locations at which a timer may have interrupted the program.
fn sampled(snapshot: &Snapshot) -> FxHashSet<u32> {
    match snapshot.measured {
        Some(_) => snapshot.stacks.iter().filter_map(|stack| stack.first().copied()).collect(),
        None => FxHashSet::default(),
    }
}

/// A module that is sought.
struct WantedModule<'a> {
    /// An index into the profile's modules, or `None` if the profile does not list this one.
    index: Option<usize>,
    module: &'a Module,
    is_program: bool,
}

impl<'a> BinaryFinder<'a> {
    /// The addresses that the profile puts in `module`, or in no module for `None`, and that are
    /// not yet matched to a binary.
    fn stack_addresses(&self, module: Option<usize>) -> Vec<StackAddress<'a>> {
        let mut stack_addresses = Vec::new();
        for (index, location) in self.unplaced().filter(|(_, location)| is_in(location, module)) {
            let name = location.frames.last().map(|frame| &*frame.function);
            let is_call = !self.sampled.contains(&(index as u32));
            stack_addresses.extend(location.address.map(|address| StackAddress {
                address,
                name,
                is_call,
            }));
        }
        stack_addresses.sort_unstable_by_key(|seen| seen.address);
        stack_addresses
    }

    fn unplaced(&self) -> impl Iterator<Item = (usize, &'a SnapshotLocation)> {
        let locations = self.snapshot.locations.iter().enumerate();
        locations.filter(|(index, _)| self.found.places[*index].is_none())
    }

    fn listed_module(&mut self, index: usize) -> Result<()> {
        let module = &self.snapshot.modules[index];
        let is_program = is_program(self.snapshot, module);
        // The program's code may be in a mapping without a name, as after a move to huge pages.
        let may_hold_unlisted =
            is_program && module.mapping.is_some() && self.is_program_unlisted();
        if self.stack_addresses(Some(index)).is_empty() && !may_hold_unlisted {
            return Ok(());
        }
        self.seek(&WantedModule { index: Some(index), module, is_program })
    }

    /// Whether the profile has no address in the program, but some that are in no module.
    fn is_program_unlisted(&self) -> bool {
        let mut modules = self.snapshot.modules.iter().enumerate();
        let holds_addresses = |(index, module): (usize, &Module)| {
            is_program(self.snapshot, module)
                && self.snapshot.locations.iter().any(|location| is_in(location, Some(index)))
        };
        self.found.main.is_none()
            && !modules.any(holds_addresses)
            && !self.stack_addresses(None).is_empty()
    }

    /// DHAT names a module only for an address that has no line.
    fn unlisted_program(&mut self) -> Result<()> {
        if self.stack_addresses(None).iter().all(|seen| seen.name.is_none()) {
            return Ok(());
        }
        let word = self.snapshot.program.clone().unwrap_or_default();
        let module = Module { path: locate_command(&word).unwrap_or(word), ..Module::default() };
        self.seek(&WantedModule { index: None, module: &module, is_program: true })
    }

    fn unlisted_libraries(&mut self) -> Result<()> {
        let module = Module::default();
        let wanted = WantedModule { index: None, module: &module, is_program: false };
        let named = self.symbolizer.named_candidates();
        for candidate in named.iter().chain(&self.symbolizer.linked_candidates()) {
            if self.stack_addresses(None).iter().all(|seen| seen.name.is_none()) {
                break;
            }
            if !may_be_program(candidate) {
                self.try_candidate(candidate, &wanted)?;
            }
        }
        Ok(())
    }

    /// Tries the binaries that the user named for it, or else the one at its recorded path.
    fn seek(&mut self, wanted: &WantedModule<'_>) -> Result<()> {
        let path = &wanted.module.path;
        let mut named = self.symbolizer.named_candidates();
        named.retain(|file| {
            file.build_id.is_some() && file.build_id == wanted.module.build_id
                || is_same_library(&file.path, path)
                || wanted.is_program && may_be_program(file)
        });
        let mut misfits = Vec::new();
        for candidate in &named {
            match self.try_candidate(candidate, wanted)? {
                ModuleFit::Yes(_) => return Ok(()),
                ModuleFit::No => misfits.push(candidate.path.clone()),
                ModuleFit::Unsure => {}
            }
        }
        if misfits.len() == named.len()
            && let Some(given) = misfits.into_iter().next()
        {
            return Err(SymbolizeError::Misfit { given, recorded: path.clone() }.into());
        }

        let is_allocator = is_allocator_library(path);
        let problem = match self.symbolizer.recorded_candidate(path) {
            _ if is_allocator => return Ok(()),
            Some(candidate) => match self.try_candidate(&candidate, wanted)? {
                ModuleFit::No => "is not the build that was profiled",
                ModuleFit::Yes(_) | ModuleFit::Unsure => return Ok(()),
            },
            None if wanted.is_program || self.lacks_names(wanted) => "was not found",
            None => return Ok(()),
        };
        self.warn(wanted, problem);
        Ok(())
    }

    /// Whether the module is a file whose frames have no names in the profile. Mappings such as
    /// `[vdso]` are not files.
    fn lacks_names(&self, wanted: &WantedModule<'_>) -> bool {
        let mut stack_addresses = self.stack_addresses(wanted.index).into_iter();
        wanted.module.mapping.is_some()
            && wanted.module.path.is_absolute()
            && stack_addresses.all(|seen| seen.name.is_none())
    }

    fn warn(&mut self, wanted: &WantedModule<'_>, problem: &str) {
        let has_no_names = self.snapshot.locations.iter().all(|it| it.frames.is_empty());
        let outcome = if has_no_names || self.lacks_names(wanted) {
            "its frames have no names"
        } else {
            "its frames have the file's own names, which may not match those of other runs"
        };
        let path = wanted.module.path.to_string_lossy();
        let subject = if path.is_empty() { "the program" } else { &path };
        let warning = Warning::new(
            format!("{subject} {problem}, so {outcome}"),
            "name the very build that was profiled with `IngestOptions::binaries`, and ingest \
             with `IngestOptions::again`",
        );
        if !self.found.warnings.contains(&warning) {
            self.found.warnings.push(warning);
        }
    }

    /// Tests whether the binary fits, and if so records the link-time addresses of its locations.
    fn try_candidate(
        &mut self,
        candidate: &ElfFile,
        wanted: &WantedModule<'_>,
    ) -> Result<ModuleFit> {
        let certain =
            wanted.index.map(|index| self.stack_addresses(Some(index))).unwrap_or_default();
        let evidence = ModuleEvidence {
            build_id: wanted.module.build_id.as_ref(),
            mapping: wanted.module.mapping,
            certain: &certain,
            possible: &self.stack_addresses(None),
            is_library: !wanted.is_program,
        };
        let fit = self.symbolizer.fit_candidate(candidate, evidence);
        let ModuleFit::Yes(load) = &fit else { return Ok(fit) };

        let places = self.places_in(load, wanted.index);
        let addresses = places.values().flat_map(|address| self.addresses_of_line(*address));
        let addresses = BTreeMap::from([(load.build_id.clone(), addresses.collect())]);
        self.symbolizer.resolve_found(&addresses)?;
        let is_identified = evidence.build_id == Some(&load.build_id);
        if !is_identified && !self.do_lines_agree(&load.build_id, &places) {
            return Ok(ModuleFit::No);
        }
        for (location, address) in places {
            self.found.places[location] = Some((load.build_id.clone(), address));
        }
        if wanted.is_program {
            self.found.main.get_or_insert_with(|| load.build_id.clone());
        }
        self.found.modules.push(load.build_id.clone());
        Ok(fit)
    }

    /// The link-time address of each location that lies in the binary.
    fn places_in(&self, load: &LoadedBinary, module: Option<usize>) -> BTreeMap<usize, u64> {
        let mut places = BTreeMap::new();
        for (index, location) in self.unplaced() {
            if let Some(address) = location.address.filter(|address| load.code.contains(address))
                && (is_in(location, module) || is_in(location, None))
            {
                places.insert(index, address.wrapping_sub(load.bias));
            }
        }
        places
    }

    /// The addresses whose line the profile may give for a call that ends at this one.
    fn addresses_of_line(&self, address: u64) -> RangeInclusive<u64> {
        address..=address.saturating_add(self.snapshot.has_lines_of_return_addresses.into())
    }

    fn do_lines_agree(&self, build_id: &BuildId, places: &BTreeMap<usize, u64>) -> bool {
        let Some(module) = self.symbolizer.module(build_id) else { return false };
        let mut compared = 0;
        let mut mismatches = 0;
        for (&location, &address) in places {
            let Some(recorded) = self.snapshot.locations[location].frames.last() else { continue };
            let mut ours = Vec::new();
            for address in self.addresses_of_line(address) {
                if let Some(Resolution::Frames(chain)) = module.resolution(address) {
                    ours.extend(chain.iter().map(|frame| frame.line));
                }
            }
            // Profilers differ on what they make of code that has no line.
            if recorded.line != 0 && !ours.is_empty() && !ours.contains(&0) {
                compared += 1;
                mismatches += usize::from(!ours.contains(&recorded.line));
            }
        }
        mismatches * LINES_PER_MISMATCH <= compared
    }
}

fn is_in(location: &SnapshotLocation, module: Option<usize>) -> bool {
    location.module.map(|index| index as usize) == module
}
