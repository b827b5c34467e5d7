//! Joins the tables of a heap profile into a snapshot.
//!
//! Go and TCMalloc have scaled the amounts, and have moved each address into its call instruction.

use std::io::Read;
use std::time::{Duration, UNIX_EPOCH};

use regex_lite::Regex;
use rustc_hash::FxHashMap;

use super::kind::ProfileKind;
use super::messages::{self, LineMessage};
use super::tables::ProfileTables;
use crate::error::Warning;
use crate::format::definition::{Parsed, Shape};
use crate::format::error::FormatError;
use crate::format::snapshot::{
    self, DumpMark, FrameFilter, Mapping, Module, NamedFrame, Snapshot, SnapshotLocation,
};
use crate::format::text::StreamError;
use crate::model::code::segment::SegmentBase;
use crate::model::heap::allocations::AllocationList;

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
    let modules = ModuleTable::of(&tables)?;
    let snapshot = Snapshot {
        profiler: kind.profiler,
        sample_period: kind.sample_period,
        dump: kind.is_cumulative.then_some(DumpMark { vdso: modules.vdso, parse_name: None }),
        taken: (tables.time.cast_signed() > 0)
            .then(|| UNIX_EPOCH + Duration::from_nanos(tables.time)),
        is_cut_short: tables.cut_at.is_some(),
        keeps_own_names: kind.profiler == "go",
        frame_filter: frame_filter(&tables, &mut warnings),
        program: snapshot::program_among(&modules.files),
        allocations: allocations(&tables, &kind)?,
        locations: locations(&tables, &modules)?,
        modules: modules.files,
        stacks: tables.stacks,
        ..Snapshot::default()
    };
    Ok(Parsed { warnings, ..Parsed::new("pprof", Shape::Snapshot(Box::new(snapshot))) })
}

fn allocations(tables: &ProfileTables, kind: &ProfileKind) -> Result<AllocationList> {
    let mut list = AllocationList::default();
    for (sample, offset) in tables.sample_offsets.iter().enumerate() {
        let values = &tables.values[sample];
        if values.len() != kind.columns.len() {
            let problem = format!(
                "a sample has {} values, for {} sample types",
                values.len(),
                kind.columns.len()
            );
            return Err(FormatError::damaged(*offset, problem));
        }
        let kept =
            kind.columns.iter().zip(values).filter_map(|(field, value)| Some(((*field)?, *value)));
        if kept.clone().any(|(_, value)| value.cast_signed() < 0) {
            return Err(FormatError::Unsupported {
                found: format!("a difference of profiles, with a negative amount at byte {offset}"),
                hint: "ingest the two profiles themselves, and compare them with `diff`",
            });
        }
        list.push(&snapshot::allocations(kept.map(|(field, value)| (field, Some(value)))));
    }
    Ok(list)
}

fn locations(tables: &ProfileTables, modules: &ModuleTable) -> Result<Vec<SnapshotLocation>> {
    let mut locations = Vec::new();
    // Locations are numbered in the order in which the samples first name them.
    for (sample, offset) in tables.sample_offsets.iter().enumerate() {
        for index in &tables.stacks[sample] {
            if *index as usize == locations.len() {
                let id = tables.used_locations[*index as usize];
                locations.push(
                    match tables.require(tables.locations.get(&id), *offset, "location", id)? {
                        Some((offset, found)) => location(tables, modules, *offset, found)?,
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
) -> Result<SnapshotLocation> {
    if found.mapping != 0 {
        tables.require(tables.mappings.get(&found.mapping), offset, "mapping", found.mapping)?;
    }
    let mut frames = Vec::new();
    for line in &found.lines {
        frames.extend(frame(tables, offset, line)?);
    }
    Ok(SnapshotLocation {
        address: Some(found.address).filter(|address| *address != 0),
        module: modules.index_by_id.get(&found.mapping).copied(),
        frames,
    })
}

fn frame(tables: &ProfileTables, offset: usize, line: &LineMessage) -> Result<Option<NamedFrame>> {
    if line.function == 0 {
        return Ok(None);
    }
    let found =
        tables.require(tables.functions.get(&line.function), offset, "function", line.function)?;
    let Some((offset, function)) = found else { return Ok(None) };
    let name = tables.string(*offset, function.name)?;
    let symbol = tables.string(*offset, function.symbol)?;
    let file = tables.string(*offset, function.file)?;
    let frame = NamedFrame {
        function: if symbol.is_empty() { name } else { symbol },
        file: Some(file).filter(|file| !file.is_empty()),
        line: line.line,
        column: line.column,
        function_line: function.start_line,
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
    fn of(tables: &ProfileTables) -> Result<Self> {
        let mut modules = Self::default();
        // By convention the first mapping is the program, also if the file does not name it.
        let mut unnamed_program = Module { mapping: Some(Mapping::AS_LINKED), ..Module::default() };
        for (position, (offset, found)) in tables.mappings.values().enumerate() {
            let name = tables.string(*offset, found.file)?;
            let module = Module {
                path: snapshot::parse_path(name.as_bytes())?,
                build_id: snapshot::parse_build_id(&tables.string(*offset, found.build_id)?),
                mapping: mapping(found),
            };
            if VDSO_NAMES.contains(&&*name) {
                modules.vdso = modules.vdso.or(Some(found.start).filter(|start| *start > 0));
            } else if !snapshot::is_anonymous_memory(&module.path) {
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
