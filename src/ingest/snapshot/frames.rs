//! Turns each location of a profile into frames: from its binary if that was found, and else from
//! the names in the file.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::binaries::{self, Binaries};
use crate::format::allocators::{self, AllocatorRole, is_allocator_library};
use crate::format::snapshot::{Module, NamedFrame, Snapshot, SnapshotLocation};
use crate::ingest::raw::process::{CallsiteResolver, LinkedAddress};
use crate::model::debug_info::{FunctionInfo, RunModule, SourceLine, UnresolvedAddress};
use crate::model::heap::frame::Frame;
use crate::model::heap::suppression::Suppression;
use crate::model::ids::{BuildId, Guid};
use crate::model::printed_name::without_minor_version;
use crate::names::demangle::demangle;
use crate::names::recorded_name::normalize;
use crate::names::start_up::is_start_up;
use crate::names::wrappers::NAMELESS_PROGRAM;
use crate::symbolize::{Resolution, SourceFrame, Symbolizer};

/// The best available information on a location.
#[derive(Clone, Copy)]
pub enum LocationInfo<'a> {
    /// Frames from the debug info of this module.
    Source(&'a BuildId, &'a [SourceFrame]),
    /// Frames from the profile itself.
    Names(&'a [NamedFrame]),
    /// An address in a binary without debug info for it, and its symbol if it has one.
    Place(LinkedAddress<'a>, Option<&'a str>),
    Nothing,
}

pub struct Described<'a> {
    location: &'a SnapshotLocation,
    pub module: Option<&'a Module>,
    pub known: LocationInfo<'a>,
    /// How many of its frames, from the innermost, are cut. That is never all of them.
    pub cut_frames: usize,
    /// Whether all of its frames are the allocator's.
    pub is_in_allocator: bool,
    /// The outermost role in the allocator that one of its frames has.
    pub allocator_role: Option<AllocatorRole>,
    /// Whether the profile's own filter drops one of its frames.
    pub has_dropped_frame: bool,
    /// Whether the filter drops all of its frames.
    pub is_dropped: bool,
    /// The symbol of `malloc` or the like, if that is among its frames.
    pub entry_point: Option<String>,
}

/// What a function's name says. That takes demangling, and most functions have several locations.
struct SymbolFacts {
    allocator_role: Option<AllocatorRole>,
    /// Whether the profile's own filter drops it.
    is_dropped: bool,
    /// Its symbol, if it is `malloc` or the like.
    entry_point: Option<String>,
}

impl SymbolFacts {
    fn of(symbol: &str, snapshot: &Snapshot) -> Self {
        let symbol = normalize(symbol);
        let (name, _) = demangle(&symbol);
        Self {
            allocator_role: allocators::role(&name, snapshot)
                .filter(|_| snapshot.measured.is_none()),
            is_dropped: snapshot.frame_filter.as_ref().is_some_and(|filter| filter.drops(&name)),
            entry_point: allocators::is_entry_point(&name).then_some(symbol),
        }
    }
}

/// For each of the snapshot's locations.
pub fn describe<'a>(
    snapshot: &'a Snapshot,
    binaries: &'a Binaries,
    symbolizer: &'a Symbolizer,
) -> Vec<Described<'a>> {
    let mut symbol_cache = FxHashMap::default();
    let locations = snapshot.locations.iter().zip(&binaries.places);
    locations
        .map(|(location, place)| {
            Described::new(snapshot, location, place.as_ref(), symbolizer, &mut symbol_cache)
        })
        .collect()
}

impl<'a> Described<'a> {
    fn new(
        snapshot: &'a Snapshot,
        location: &'a SnapshotLocation,
        place: Option<&'a (BuildId, u64)>,
        symbolizer: &'a Symbolizer,
        symbol_cache: &mut FxHashMap<&'a str, SymbolFacts>,
    ) -> Self {
        let module = location.module.and_then(|index| snapshot.modules.get(index as usize));
        let known = LocationInfo::of(location, place, symbolizer);
        let symbols = known.symbols();
        let is_in_library = snapshot.measured.is_none()
            && module.is_some_and(|module| is_allocator_library(&module.path));
        let mut allocator_role = is_in_library.then_some(AllocatorRole::Outer);
        let mut allocator_frames = 0;
        let mut dropped_frames = 0;
        let mut entry_point = None;
        for (position, symbol) in symbols.iter().enumerate() {
            let facts =
                symbol_cache.entry(symbol).or_insert_with(|| SymbolFacts::of(symbol, snapshot));
            if facts.allocator_role.is_some() {
                allocator_role = allocator_role.max(facts.allocator_role);
                allocator_frames = position + 1;
            }
            if facts.is_dropped {
                dropped_frames = position + 1;
            }
            entry_point = facts.entry_point.clone().or(entry_point);
        }
        let is_all = |frames: usize| frames > 0 && frames == symbols.len();
        let is_in_allocator = is_in_library || is_all(allocator_frames);
        let is_dropped = is_all(dropped_frames);
        // A location that is entirely the allocator's, or dropped, is removed from stacks as a
        // whole. Where it stays, as above a handler for exhausted memory, it keeps all its frames.
        let cut_frames =
            if is_in_allocator || is_dropped { 0 } else { allocator_frames.max(dropped_frames) };
        Self {
            location,
            module,
            known,
            cut_frames,
            is_in_allocator,
            allocator_role,
            has_dropped_frame: dropped_frames > 0,
            is_dropped,
            entry_point,
        }
    }

    /// Whether it is in `main`, or in the code that starts a program or a thread.
    pub fn starts_up(&self) -> bool {
        let symbols = self.known.symbols();
        symbols.last().is_some_and(|symbol| *symbol == "main" || is_start_up(symbol))
    }

    /// Innermost first.
    pub fn symbols(&self) -> Vec<&'a str> {
        self.known.symbols()
    }

    /// Whether the file name of its module begins so.
    pub fn is_in_library(&self, start: &str) -> bool {
        let name = self.module.and_then(|module| module.path.file_name());
        name.is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
    }

    /// Whether it has no name, for another reason than a missing binary.
    fn is_nameless(&self) -> bool {
        match self.known {
            LocationInfo::Place(_, symbol) => symbol.is_none(),
            LocationInfo::Nothing => self.module.is_some_and(|module| module.mapping.is_none()),
            LocationInfo::Source(..) | LocationInfo::Names(_) => false,
        }
    }

    /// `is_program` has an answer for each module of the profile.
    pub fn is_in_program(&self, is_program: &[bool]) -> bool {
        self.location.module.and_then(|index| is_program.get(index as usize)) == Some(&true)
    }

    /// Whether a suppression matches it. The profile's own names are used if it has any, so that
    /// the result agrees with the profiler's tools.
    pub fn is_suppressed(&self, suppressions: &[Suppression]) -> bool {
        let matches = |name: &str| suppressions.iter().any(|pattern| pattern.matches(name));
        let matches_frame = |symbol: &str, file: Option<&str>| {
            matches(&demangle(symbol).0) || file.is_some_and(matches)
        };
        if self.module.is_some_and(|module| matches(&module.path.to_string_lossy())) {
            return true;
        }
        let recorded = &self.location.frames;
        match self.known {
            LocationInfo::Source(_, chain) if recorded.is_empty() => {
                chain.iter().any(|frame| matches_frame(&frame.function, frame.file.as_deref()))
            }
            LocationInfo::Place(_, Some(symbol)) if recorded.is_empty() => {
                matches_frame(symbol, None)
            }
            _ => recorded.iter().any(|frame| matches_frame(&frame.function, frame.file.as_deref())),
        }
    }
}

/// How many locations at the start of a stack are in the allocator.
///
/// No list has all of an allocator's inner functions, and some have no symbol. So a stack that
/// begins inside the allocator is cut at least up to the first outer function.
pub fn allocator_depth(stack: &[u32], described: &[Described<'_>], snapshot: &Snapshot) -> usize {
    let locations = stack.iter().map(|location| &described[*location as usize]);
    let begins_inside = snapshot.begins_in_allocator
        || locations.clone().next().is_some_and(|leaf| leaf.is_in_allocator);
    if !begins_inside {
        return 0;
    }
    let is_outer = |location: &Described<'_>| location.allocator_role == Some(AllocatorRole::Outer);
    let inner = locations.clone().position(is_outer).unwrap_or(0);
    inner + locations.skip(inner).take_while(|location| location.is_in_allocator).count()
}

/// How many locations at the start of a stack the profile's own filter drops. As in pprof, a frame
/// is dropped with all that it calls, provided that a frame which is kept calls it.
pub fn dropped_depth(stack: &[u32], described: &[Described<'_>]) -> usize {
    let locations = stack.iter().map(|location| &described[*location as usize]);
    let from_root = locations.enumerate().rev();
    let mut below_kept = from_root.skip_while(|(_, location)| location.has_dropped_frame);
    let outermost = below_kept.find(|(_, location)| location.has_dropped_frame);
    outermost.map_or(0, |(position, location)| position + usize::from(location.is_dropped))
}

impl<'a> LocationInfo<'a> {
    fn of(
        location: &'a SnapshotLocation,
        place: Option<&'a (BuildId, u64)>,
        symbolizer: &'a Symbolizer,
    ) -> Self {
        let names = &location.frames[..];
        if let Some((id, address)) = place
            && let Some(module) = symbolizer.module(id)
        {
            if let Some(Resolution::Frames(chain)) = module.resolution(*address) {
                return Self::Source(id, chain);
            }
            // The machine that recorded may have had debug info which this one lacks.
            let symbol = module.symbol(*address).map(|symbol| &*symbol.name);
            let says_more = names.len() > 1 || names.iter().any(|frame| frame.line != 0);
            if names.is_empty() || (symbol.is_some() && !says_more) {
                let place = LinkedAddress { build_id: Some(id), address: *address, is_code: true };
                return Self::Place(place, symbol);
            }
        }
        if names.is_empty() { Self::Nothing } else { Self::Names(names) }
    }

    /// Innermost first.
    fn symbols(self) -> Vec<&'a str> {
        match self {
            Self::Source(_, chain) => chain.iter().map(|frame| &*frame.function).collect(),
            Self::Names(frames) => frames.iter().map(|frame| &*frame.function).collect(),
            Self::Place(_, symbol) => Vec::from_iter(symbol),
            Self::Nothing => Vec::new(),
        }
    }
}

/// Adds locations to a run.
pub struct LocationResolver<'a> {
    process: CallsiteResolver<'a>,
    /// Whether each module of the profile is the executable.
    is_program: Vec<bool>,
    /// Whether none of the executable's locations has a name.
    pub is_program_nameless: bool,
    /// A made-up build id for the lines of binaries that were not found, since lines are stored by
    /// build.
    absent_build: BuildId,
}

impl<'a> LocationResolver<'a> {
    pub fn new(
        snapshot: &Snapshot,
        binaries: &Binaries,
        described: &[Described<'_>],
        mut process: CallsiteResolver<'a>,
    ) -> Self {
        process.add_modules(binaries.modules.iter());
        let is_program = |module| binaries::is_program(snapshot, module);
        let is_program = Vec::from_iter(snapshot.modules.iter().map(is_program));
        let mut in_program = described.iter().filter(|it| it.is_in_program(&is_program)).peekable();
        let is_program_nameless =
            in_program.peek().is_some() && in_program.all(Described::is_nameless);
        Self {
            process,
            is_program,
            is_program_nameless,
            absent_build: hash_of_lines(snapshot, binaries),
        }
    }

    /// Returns the index by which stacks refer to it.
    pub fn add(&mut self, described: &Described<'_>) -> u32 {
        let cut = described.cut_frames;
        let is_own = described.is_in_program(&self.is_program);
        let module_name = described.module.and_then(|module| file_name(&module.path));
        match described.known {
            LocationInfo::Source(build_id, chain) => {
                self.process.add_chain(build_id, &chain[cut..])
            }
            LocationInfo::Place(place, Some(_)) => self.process.add_callsite(place),
            LocationInfo::Place(place, None) => self.add_stripped(place, is_own),
            LocationInfo::Names(frames) => {
                let library = module_name.filter(|_| !is_own);
                let module = FunctionInfo { is_own, library, ..FunctionInfo::default() };
                self.add_named(&frames[cut..], &module)
            }
            LocationInfo::Nothing => self.add_nameless(described, module_name, is_own),
        }
    }

    /// In a stripped program too, an address without a symbol is called `FILE+OFFSET`.
    fn add_stripped(&mut self, place: LinkedAddress<'_>, is_own: bool) -> u32 {
        let callsite = self.process.add_callsite(place);
        let build_id = place.build_id.cloned();
        let module = build_id.as_ref().and_then(|id| self.process.symbolizer.module(id));
        let name = module.and_then(|module| module.name.clone());
        let address = UnresolvedAddress { build_id, address: place.address, reason: String::new() };
        if let Some(info) = self.process.builder.facts.functions.get_mut(&address.guid()) {
            if let Some(unresolved) = &mut info.unresolved
                && is_own
                && self.is_program_nameless
            {
                unresolved.reason = NAMELESS_PROGRAM.to_owned();
            }
            info.is_own = false;
            info.library = name;
        }
        callsite
    }

    /// Adds a callsite from the profile's own names. `module` has the fields that all of its
    /// functions share.
    fn add_named(&mut self, chain: &[NamedFrame], module: &FunctionInfo) -> u32 {
        let facts = &mut self.process.builder.facts;
        let mut frames = Vec::new();
        for (position, named) in chain.iter().enumerate() {
            let symbol = normalize(&named.function);
            let frame = Frame {
                function: Guid::of_symbol(&symbol),
                line_offset: named.line.wrapping_sub(named.function_line),
                column: named.column,
                is_inline: position + 1 < chain.len(),
            };
            let info = FunctionInfo { linkage_name: Some(symbol), ..module.clone() };
            let known = facts.functions.entry(frame.function).or_default();
            *known = std::mem::take(known).or(&info);
            if let Some(file) = &named.file {
                let build_id = self.absent_build.clone();
                if facts.modules.iter().all(|module| module.build_id != build_id) {
                    let build_id = build_id.clone();
                    facts.modules.push(RunModule { build_id, name: None, is_own: false });
                }
                let line = SourceLine { file: file.to_string(), line: named.line, file_md5: None };
                facts.source_lines.entry((build_id, frame)).or_insert(line);
            }
            frames.push(frame);
        }
        self.process.builder.add_callsite(&frames, false)
    }

    /// Makes up a function that is the same in every process: one for an offset in a file if the
    /// profile has a memory map, and else one for the whole module.
    fn add_nameless(
        &mut self,
        described: &Described<'_>,
        module_name: Option<String>,
        is_own: bool,
    ) -> u32 {
        let Some(name) = module_name else {
            return self.process.add_callsite(LinkedAddress::NOWHERE);
        };
        let name = without_minor_version(&name).to_owned();
        let mapping = described.module.and_then(|module| module.mapping);
        let offset = mapping
            .zip(described.location.address)
            .map_or(0, |(mapping, address)| mapping.origin.locate(mapping.start, address));
        let function = Guid::of_name(format!("{name}+{offset:#x}").as_bytes());
        let reason = match mapping {
            Some(_) => "binary not found",
            None if is_own && self.is_program_nameless => NAMELESS_PROGRAM,
            None => "load address unknown",
        };
        let unresolved =
            UnresolvedAddress { build_id: None, address: offset, reason: reason.to_owned() };
        let info = FunctionInfo {
            library: Some(name),
            unresolved: Some(unresolved),
            ..FunctionInfo::default()
        };
        self.process.diagnosis.observe_unresolved(false);
        self.process.builder.facts.functions.insert(function, info);
        let frame = Frame { function, line_offset: 0, column: 0, is_inline: false };
        self.process.builder.add_callsite(&[frame], false)
    }
}

pub fn file_name(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_string_lossy().into_owned())
}

/// A build id that is equal for profiles with the same source lines outside the binaries that were
/// found.
fn hash_of_lines(snapshot: &Snapshot, binaries: &Binaries) -> BuildId {
    let locations = snapshot.locations.iter().zip(&binaries.places);
    let frames = locations.filter(|(_, place)| place.is_none()).flat_map(|(at, _)| &at.frames);
    let mut lines =
        Vec::from_iter(frames.map(|frame| (&frame.file, frame.line, frame.function_line)));
    lines.sort_unstable();
    lines.dedup();
    BuildId::of_content(format!("{lines:?}").as_bytes())
}
