//! Turns the addresses of one profiled process into a run's modules, functions and callsites.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;

use super::diagnosis::{Caller, Diagnosis};
use crate::base::ragged::Ragged;
use crate::format::addresses::StackTotal;
use crate::model::debug_info::{FunctionInfo, RunModule, SourceLine, UnresolvedAddress};
use crate::model::heap::frame::Frame;
use crate::model::heap::run::HeapRunBuilder;
use crate::model::ids::BuildId;
use crate::symbolize::{OpenModule, Resolution, SourceFrame, Symbolizer};

/// The library that the runtime's own frames are credited to, though it is linked statically.
const RUNTIME_LIBRARY: &str = "libclang_rt.memprof";
/// LLVM leaves out frames from these files, in a runtime that has debug info.
const RUNTIME_FILES: [&str; 3] =
    ["memprof_malloc_linux.cpp", "memprof_interceptors.cpp", "memprof_new_delete.cpp"];

/// A module, and a link-time address in it.
#[derive(Clone, Copy, Debug)]
pub struct LinkedAddress<'a> {
    /// `None` outside every module that could be identified.
    pub build_id: Option<&'a BuildId>,
    pub address: u64,
    pub is_code: bool,
}

impl LinkedAddress<'_> {
    /// Replaces garbage from code without frame pointers, and addresses in unloaded libraries. Such
    /// values differ in every run, so keeping them would make equal stacks differ.
    pub const NOWHERE: Self = Self { build_id: None, address: 0, is_code: false };
}

/// Adds the symbolized addresses of one process to a run.
pub struct CallsiteResolver<'a> {
    pub symbolizer: &'a Symbolizer,
    /// `None` if the executable is not at hand.
    pub main: Option<&'a BuildId>,
    pub builder: &'a mut HeapRunBuilder,
    pub diagnosis: &'a mut Diagnosis,
}

impl CallsiteResolver<'_> {
    fn is_own(&self, build_id: &BuildId) -> bool {
        Some(build_id) == self.main
            || self.symbolizer.module(build_id).is_some_and(|module| module.is_named)
    }

    pub fn add_modules<'b>(&mut self, build_ids: impl Iterator<Item = &'b BuildId>) {
        for build_id in build_ids {
            let name = self.symbolizer.module(build_id).and_then(|module| module.name.clone());
            let is_own = self.is_own(build_id);
            let modules = &mut self.builder.facts.modules;
            match modules.iter_mut().find(|known| known.build_id == *build_id) {
                Some(known) => known.is_own |= is_own,
                None => modules.push(RunModule { build_id: build_id.clone(), name, is_own }),
            }
        }
    }

    /// Passes each module that is in a stack to the diagnosis.
    pub fn observe_modules<'b>(
        &mut self,
        places: &[LinkedAddress<'_>],
        stacks: &Ragged<u32>,
        used: impl Iterator<Item = &'b BuildId>,
    ) {
        for (id, module) in used.filter_map(|id| Some((id, self.symbolizer.module(id)?))) {
            self.diagnosis.observe_module(id, module);
        }
        let leaves =
            BTreeSet::from_iter((0..stacks.len()).filter_map(|index| stacks[index].first()));
        for id in leaves.into_iter().filter_map(|&place| places[place as usize].build_id) {
            if !self.is_own(id)
                && let Some(name) = self.symbolizer.module(id).and_then(OpenModule::private_name)
            {
                self.diagnosis.unnamed_libraries.insert(format!("{name} (build id {id})"));
            }
        }
        let is_loaded =
            |id: &BuildId| self.builder.facts.modules.iter().any(|module| module.build_id == *id);
        self.diagnosis.unused_binaries = self.symbolizer.describe_libraries(is_loaded);
    }

    /// Passes each stack to the diagnosis. `plugins` are the modules that were loaded with
    /// `dlopen`.
    pub fn observe_stacks(
        &mut self,
        places: &[LinkedAddress<'_>],
        stacks: &Ragged<u32>,
        totals: &[StackTotal],
        plugins: &BTreeSet<&BuildId>,
    ) {
        let is_found = |id: &BuildId| self.symbolizer.module(id).is_some_and(OpenModule::is_found);
        let describe = |place: &LinkedAddress<'_>| match place.build_id {
            Some(id) if self.is_own(id) => Caller::Own,
            Some(id) if is_found(id) => Caller::Library,
            _ if place.is_code => Caller::MissingLibrary,
            _ => Caller::Garbage,
        };
        let callers: Vec<Caller> = places.iter().map(describe).collect();
        let may_have_unloaded = !plugins.is_empty() && self.uses_dlclose();
        let is_in_plugin: Vec<bool> = places
            .iter()
            .map(|place| place.build_id.is_some_and(|id| plugins.contains(id)))
            .collect();
        for (index, &total) in totals.iter().enumerate() {
            let stack = stacks[index].iter().map(|&place| place as usize);
            self.diagnosis.observe_stack(stack.clone().map(|place| callers[place]), total);
            if may_have_unloaded && stack.clone().any(|place| is_in_plugin[place]) {
                self.diagnosis.observe_doubtful_plugin(total);
            }
        }
    }

    /// Whether any module calls `dlclose`. A system library that loads plugins may do so for the
    /// program.
    fn uses_dlclose(&self) -> bool {
        let modules = self.builder.facts.modules.iter();
        modules
            .filter_map(|module| self.symbolizer.module(&module.build_id))
            .any(OpenModule::uses_dlclose)
    }

    /// Replaces each index into `places` by an index into the run's allocators.
    pub fn add_allocators(&mut self, allocators: &mut [Option<u32>], places: &[LinkedAddress<'_>]) {
        let mut added = vec![None; places.len()];
        for allocator in allocators {
            let Some(place) = allocator.map(|place| place as usize) else { continue };
            *allocator = *added[place].get_or_insert_with(|| self.add_allocator(places[place]));
        }
    }

    fn add_allocator(&mut self, place: LinkedAddress<'_>) -> Option<u32> {
        let symbol = self.symbolizer.module(place.build_id?)?.symbol(place.address)?;
        Some(self.builder.facts.allocators.insert_full(symbol.name.to_string()).0 as u32)
    }

    /// Replaces each index into `places` by one of the run's callsites.
    pub fn add_callsites(&mut self, stacks: &mut Ragged<u32>, places: &[LinkedAddress<'_>]) {
        let joined = rejoin_outlined(stacks, places, self.symbolizer);
        let mut callsites = vec![None; places.len() + joined.len()];
        for item in stacks.items_mut() {
            let index = *item as usize;
            *item = *callsites[index].get_or_insert_with(|| match places.get(index) {
                Some(place) => self.add_callsite(*place),
                None => {
                    let chain = &joined[index - places.len()];
                    self.add_chain(&chain.build_id, &chain.frames)
                }
            });
        }
    }

    pub fn add_callsite(&mut self, place: LinkedAddress<'_>) -> u32 {
        let module = place.build_id.and_then(|id| self.symbolizer.module(id));
        let resolution = module.and_then(|module| module.resolution(place.address));
        match (place.build_id, resolution) {
            (Some(build_id), Some(Resolution::Frames(chain))) => self.add_chain(build_id, chain),
            _ => self.add_stand_in(place, resolution),
        }
    }

    /// The library that a function in this module is credited to, unless it is the program's own.
    fn library(&self, build_id: Option<&BuildId>, is_runtime: bool) -> Option<String> {
        if is_runtime {
            return Some(RUNTIME_LIBRARY.to_owned());
        }
        let build_id = build_id?;
        if self.is_own(build_id) {
            return None;
        }
        self.symbolizer.module(build_id)?.name.clone()
    }

    /// Makes up a function for an address without debug info, and returns its callsite.
    fn add_stand_in(&mut self, place: LinkedAddress<'_>, resolution: Option<&Resolution>) -> u32 {
        let module = place.build_id.and_then(|id| self.symbolizer.module(id));
        let is_own = place.build_id.is_some_and(|id| self.is_own(id));
        let symbol = module.and_then(|module| module.symbol(place.address));
        let is_runtime = symbol.is_some_and(|symbol| symbol.is_runtime());
        // The entry point comes from the C library, whatever flags the program was built with.
        let is_entry_point = symbol.is_some_and(|symbol| &*symbol.name == "_start");
        let mut is_underdescribed = is_own
            && !is_runtime
            && !is_entry_point
            && module.is_some_and(OpenModule::has_debug_info);
        let reason = match resolution {
            Some(Resolution::Unresolved { reason }) => reason,
            Some(Resolution::MissingSplitFile(name)) => {
                self.diagnosis.missing_split_files.insert(name.clone());
                is_underdescribed = false;
                "split debug file not found"
            }
            _ if place.is_code => "binary not found",
            _ => "outside every module",
        };
        self.diagnosis.observe_unresolved(is_underdescribed);
        let address = UnresolvedAddress {
            build_id: place.build_id.cloned(),
            address: place.address,
            reason: reason.to_owned(),
        };
        let function = address.guid();
        let info = FunctionInfo {
            linkage_name: symbol.map(|symbol| symbol.function().to_owned()),
            is_own: is_own && !is_runtime,
            library: self.library(place.build_id, is_runtime),
            unresolved: Some(address),
        };
        self.builder.facts.functions.insert(function, info);
        let frame = Frame { function, line_offset: 0, column: 0, is_inline: false };
        self.builder.add_callsite(&[frame], false)
    }

    pub fn add_chain(&mut self, build_id: &BuildId, chain: &[SourceFrame]) -> u32 {
        let file_name =
            chain[0].file.as_deref().and_then(|file| Path::new(file).file_name()?.to_str());
        let is_runtime = file_name.is_some_and(|name| RUNTIME_FILES.contains(&name));
        let is_own = self.is_own(build_id) && !is_runtime;
        let library = self.library(Some(build_id), is_runtime);
        if is_own {
            self.diagnosis.observe_chain(chain);
        }
        let facts = &mut self.builder.facts;
        let mut frames = Vec::with_capacity(chain.len());
        for (position, source) in chain.iter().enumerate() {
            let frame = Frame {
                function: source.guid,
                line_offset: source.line.wrapping_sub(source.function_line),
                column: source.column,
                is_inline: position + 1 < chain.len(),
            };
            let info = facts.functions.entry(frame.function).or_insert_with(|| FunctionInfo {
                linkage_name: Some(source.profiled_name().to_owned()),
                library: library.clone(),
                ..FunctionInfo::default()
            });
            info.is_own |= is_own;
            if info.is_own {
                info.library = None;
            }
            if let Some(file) = &source.file {
                let line = || SourceLine {
                    file: file.clone(),
                    line: source.line,
                    file_md5: source.file_md5,
                };
                facts.source_lines.entry((build_id.clone(), frame)).or_insert_with(line);
            }
            frames.push(frame);
        }
        self.builder.add_callsite(&frames, is_own)
    }
}

struct RejoinedChain {
    build_id: BuildId,
    /// Innermost first.
    frames: Vec<SourceFrame>,
}

/// Puts code that the optimizer outlined, such as `NAME.cold.1`, back into its function.
///
/// The compiler reads the profile before it outlines, so it knows neither the outlined function nor
/// the call to it. The outlined part's debug info lacks the original function's first line, so that
/// is taken from its caller in the stack.
///
/// Each outlined address and its caller in `stacks` are replaced by one chain. The chains are
/// returned, and numbered after `places`.
fn rejoin_outlined(
    stacks: &mut Ragged<u32>,
    places: &[LinkedAddress<'_>],
    symbolizer: &Symbolizer,
) -> Vec<RejoinedChain> {
    let chain_at = |place: u32| {
        let place = places.get(place as usize)?;
        match symbolizer.module(place.build_id?)?.resolution(place.address)? {
            Resolution::Frames(chain) => Some((place.build_id?, &chain[..])),
            _ => None,
        }
    };
    let is_outlined: Vec<bool> = (0..places.len() as u32)
        .map(|place| chain_at(place).and_then(|(_, chain)| chain.last()).is_some_and(is_outlined))
        .collect();
    if !is_outlined.contains(&true) {
        return Vec::new();
    }

    let mut joined = IndexMap::<(u32, u32), RejoinedChain>::new();
    let mut join_pair = |part: u32, caller: u32| {
        if !joined.contains_key(&(part, caller)) {
            let (build_id, chain) = chain_at(part)?;
            let (_, callers) = chain_at(caller)?;
            let frames = rejoin(chain, callers)?;
            joined.insert((part, caller), RejoinedChain { build_id: build_id.clone(), frames });
        }
        Some((places.len() + joined.get_index_of(&(part, caller))?) as u32)
    };
    let mut rebuilt = Ragged::default();
    for stack in (0..stacks.len()).map(|index| &stacks[index]) {
        let mut rest = stack.iter().copied().peekable();
        rebuilt.push_with(|items| {
            while let Some(place) = rest.next() {
                if is_outlined[place as usize]
                    && let Some(&caller) = rest.peek()
                    && let Some(both) = join_pair(place, caller)
                {
                    items.push(both);
                    rest.next();
                } else {
                    items.push(place);
                }
            }
        });
    }
    *stacks = rebuilt;
    joined.into_values().collect()
}

fn is_outlined(frame: &SourceFrame) -> bool {
    frame.function_line == 0 && frame.function.contains('.')
}

/// The chain that `part` had while it was still in its function, which is one of `callers`.
fn rejoin(part: &[SourceFrame], callers: &[SourceFrame]) -> Option<Vec<SourceFrame>> {
    let (outlined, inlined) = part.split_last()?;
    let is_parent = |caller: &SourceFrame| {
        let suffix = outlined.function.strip_prefix(caller.profiled_name());
        caller.function_line != 0 && suffix.is_some_and(|suffix| suffix.starts_with('.'))
    };
    let (parent, outer) = callers[callers.iter().position(is_parent)?..].split_first()?;
    let restored = SourceFrame {
        function: parent.function.clone(),
        function_line: parent.function_line,
        guid: parent.guid,
        ..outlined.clone()
    };
    Some([inlined, &[restored], outer].concat())
}
