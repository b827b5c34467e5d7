//! Joins the tables of a profile into a snapshot.
//!
//! Go and TCMalloc have scaled the amounts, and have moved each address into its call instruction.

use std::io::Read;
use std::time::{Duration, UNIX_EPOCH};

use regex_lite::Regex;
use rustc_hash::FxHashMap;

use super::kind::ProfileKind;
use super::messages::{self, LineMessage};
use super::tables::ProfileTables;
use super::values;
use crate::error::Warning;
use crate::format::definition::{Parsed, Shape};
use crate::format::error::FormatError;
use crate::format::snapshot::{
    self, DumpMark, FrameFilter, Mapping, Module, NamedFrame, Snapshot, SnapshotLocation,
};
use crate::format::text::StreamError;
use crate::model::code::segment::SegmentBase;
use crate::model::heap::allocations::AllocationList;
use crate::model::runs::recording::Process;
use crate::model::sample::event::DELAY;
use crate::names::recorded_name::is_mangled;

/// The second is the name that the dynamic linker has for it.
const VDSO_NAMES: [&str; 2] = ["[vdso]", "linux-vdso.so.1"];

type Result<T> = std::result::Result<T, FormatError>;

pub fn read(source: &mut dyn Read) -> std::result::Result<Parsed, StreamError> {
    join(ProfileTables::read(source)?).map_err(StreamError::Format)
}

fn join(tables: ProfileTables) -> Result<Parsed> {
    let kind = ProfileKind::of(&tables)?;
    let mut warnings = Vec::new();
    if let Some(place) = &tables.cut_at {
        if tables.stacks.len() == 0 {
            return Err(FormatError::NothingWhole {
                place: place.clone(),
                missing: "its first whole stack",
            });
        }
        warnings
            .push(snapshot::cut_short_warning(place, "the stacks and names up to there are kept"));
    }
    let modules = ModuleTable::of(&tables, kind.is_some())?;
    let mark = DumpMark { vdso: modules.vdso, parse_name: None };
    let own_part = match &kind {
        Some(kind) => Snapshot {
            profiler: kind.profiler,
            sample_period: kind.sample_period,
            dump: kind.is_cumulative.then_some(mark),
            keeps_own_names: kind.profiler == "go",
            allocations: allocations(&tables, kind)?,
            ..Snapshot::default()
        },
        None => Snapshot {
            profiler: if tables.has_go_source() { "go" } else { "pprof" },
            dump: has_all_waits(&tables).then_some(mark),
            process: Process {
                duration_ms: (tables.duration.cast_signed() > 0)
                    .then(|| Duration::from_nanos(tables.duration).as_millis() as u64),
                ..Process::default()
            },
            measured: Some(values::read(&tables)?),
            ..Snapshot::default()
        },
    };
    let mut snapshot = Snapshot {
        taken: (tables.time.cast_signed() > 0)
            .then(|| UNIX_EPOCH + Duration::from_nanos(tables.time)),
        is_cut_short: tables.cut_at.is_some(),
        frame_filter: frame_filter(&tables, &mut warnings),
        program: snapshot::program_among(&modules.files),
        locations: locations(&tables, &modules, kind.is_some())?,
        modules: modules.files,
        stacks: tables.stacks,
        ..own_part
    };
    if kind.is_none() {
        // As in pprof, only what the file does not name is looked up in a binary.
        let named = snapshot.locations.iter_mut().filter(|location| !location.frames.is_empty());
        named.for_each(|location| location.address = None);
    }
    Ok(Parsed { warnings, ..Parsed::new("pprof", Shape::Snapshot(Box::new(snapshot))) })
}

/// Go's mutex and block profiles count from the start of the process, unless they have a duration.
fn has_all_waits(tables: &ProfileTables) -> bool {
    let has_delay = tables.sample_types.iter().any(|(_, found)| tables.text(found.name) == DELAY);
    has_delay && tables.duration == 0 && tables.has_go_source()
}

fn allocations(tables: &ProfileTables, kind: &ProfileKind) -> Result<AllocationList> {
    let mut list = AllocationList::default();
    for sample in 0..tables.stacks.len() {
        let values = kind.columns.iter().zip(tables.values_of(sample)?);
        let kept = values.filter_map(|(field, value)| Some(((*field)?, *value)));
        kept.clone().try_for_each(|(_, value)| tables.check_sign(sample, value))?;
        list.push(&snapshot::allocations(kept.map(|(field, value)| (field, Some(value)))));
    }
    Ok(list)
}

fn locations(
    tables: &ProfileTables,
    modules: &ModuleTable,
    is_heap: bool,
) -> Result<Vec<SnapshotLocation>> {
    let mut locations = Vec::new();
    // Locations are numbered in the order in which the samples first name them.
    for (sample, offset) in tables.sample_offsets.iter().enumerate() {
        for index in &tables.stacks[sample] {
            if *index as usize == locations.len() {
                let id = tables.used_locations[*index as usize];
                locations.push(
                    match tables.require(tables.locations.get(&id), *offset, "location", id)? {
                        Some((offset, found)) => {
                            location(tables, modules, *offset, found, is_heap)?
                        }
                        None => SnapshotLocation::default(),
                    },
                );
            }
        }
    }
    Ok(locations)
}

fn location(
    tables: &ProfileTables,
    modules: &ModuleTable,
    offset: usize,
    found: &messages::LocationMessage,
    is_heap: bool,
) -> Result<SnapshotLocation> {
    if found.mapping != 0 {
        tables.require(tables.mappings.get(&found.mapping), offset, "mapping", found.mapping)?;
    }
    let mut frames = Vec::new();
    for line in &found.lines {
        frames.extend(frame(tables, offset, line, is_heap)?);
    }
    Ok(SnapshotLocation {
        address: Some(found.address).filter(|address| *address != 0),
        module: modules.index_by_id.get(&found.mapping).copied(),
        frames,
    })
}

fn frame(
    tables: &ProfileTables,
    offset: usize,
    line: &LineMessage,
    is_heap: bool,
) -> Result<Option<NamedFrame>> {
    if line.function == 0 {
        return Ok(None);
    }
    let found =
        tables.require(tables.functions.get(&line.function), offset, "function", line.function)?;
    let Some((offset, function)) = found else { return Ok(None) };
    let name = tables.string(*offset, function.name)?;
    let symbol = tables.string(*offset, function.symbol)?;
    let file = tables.string(*offset, function.file)?;
    // A virtual machine's name for a method is harder to read than the one that pprof shows.
    let takes_symbol = name.is_empty() || is_mangled(&symbol) || (is_heap && !symbol.is_empty());
    // Java's profilers mark native code with a negative line.
    let known = |line: u32| if line.cast_signed() < 0 { 0 } else { line };
    let frame = NamedFrame {
        function: if takes_symbol { symbol } else { name },
        file: Some(file).filter(|file| !file.is_empty()),
        line: known(line.line),
        column: line.column,
        function_line: known(function.start_line),
    };
    Ok(Some(frame).filter(|frame| !frame.function.is_empty()))
}

/// The modules of a profile, from its table of mappings.
#[derive(Default)]
struct ModuleTable {
    files: Vec<Module>,
    index_by_id: FxHashMap<u64, u32>,
    vdso: Option<u64>,
}

impl ModuleTable {
    /// Time is spent in the kernel and the vDSO too, so only a heap profile has no such modules.
    fn of(tables: &ProfileTables, is_heap: bool) -> Result<Self> {
        let mut modules = Self::default();
        // By convention the first mapping is the program, also if the file does not name it.
        let mut unnamed_program = Module::unnamed_program();
        for (position, (offset, found)) in tables.mappings.values().enumerate() {
            let name = tables.string(*offset, found.file)?;
            let module = Module {
                path: snapshot::parse_path(name.as_bytes())?,
                build_id: snapshot::parse_build_id(&tables.string(*offset, found.build_id)?),
                mapping: mapping(found),
            };
            let is_kept =
                !snapshot::is_anonymous_memory(&module.path) || (!is_heap && name.starts_with('['));
            let is_vdso = VDSO_NAMES.contains(&&*name);
            if is_vdso {
                modules.vdso = modules.vdso.or(Some(found.start).filter(|start| *start > 0));
            }
            if is_kept && !(is_heap && is_vdso) {
                modules.index_by_id.insert(found.id, modules.files.len() as u32);
                modules.files.push(module);
            } else if position == 0 && name.is_empty() {
                unnamed_program = module;
            }
        }
        let has_addresses = tables.locations.values().any(|(_, location)| location.address != 0);
        if has_addresses && snapshot::program_among(&modules.files).is_none() {
            modules.files.push(unnamed_program);
        }
        Ok(modules)
    }
}

fn mapping(found: &messages::MappingMessage) -> Option<Mapping> {
    let origin = SegmentBase::FileOffset(found.file_offset);
    match (found.start, found.end) {
        // The writer has taken the load address off already, as `jemalloc_pprof` does.
        (0, 0 | u64::MAX) => Some(Mapping::AS_LINKED),
        (start, end) => (start < end).then_some(Mapping { start, end, origin }),
    }
}

/// `None` if the profile drops nothing, or if its patterns cannot be used.
fn frame_filter(tables: &ProfileTables, warnings: &mut Vec<Warning>) -> Option<FrameFilter> {
    let pattern = |index: u64| {
        let text = tables.strings.get(index as usize).filter(|text| !text.is_empty())?;
        Some(Regex::new(&format!("^(?:{text})$")))
    };
    match (pattern(tables.drop_frames)?, pattern(tables.keep_frames).transpose()) {
        (Ok(drop), Ok(keep)) => Some(FrameFilter { drop, keep }),
        (Err(error), _) | (_, Err(error)) => {
            warnings.push(Warning::new(
                format!("the file's pattern for frames to drop is not used: {error}"),
                "if an allocator's function owns the bytes, name it with `memprof-db wrappers add`",
            ));
            None
        }
    }
}
