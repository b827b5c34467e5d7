//! Joins the tables of a heap profile into a snapshot.
//!
//! Go and TCMalloc have scaled the amounts, and have moved each address into its call instruction.

use std::io::Read;
use std::time::{Duration, UNIX_EPOCH};

use super::filter::FrameFilter;
use super::kind::Kind;
use super::mappings::Modules;
use super::messages::{self, Line};
use super::tables::Tables;
use crate::format::collect;
use crate::format::error::FormatError;
use crate::format::snapshot::{DumpMark, Location, NamedFrame, Snapshot};
use crate::format::source::{Parsed, Shape};
use crate::format::text::StreamError;
use crate::model::heap::allocations::AllocationList;

type Result<T> = std::result::Result<T, FormatError>;

pub fn read(source: &mut dyn Read) -> std::result::Result<Parsed, StreamError> {
    join(Tables::read(source)?).map_err(StreamError::Format)
}

fn join(tables: Tables) -> Result<Parsed> {
    let kind = Kind::of(&tables)?;
    let mut warnings = Vec::new();
    if let Some(place) = &tables.cut_at {
        if tables.stacks.len() == 0 {
            return Err(FormatError::NothingWhole {
                place: place.clone(),
                missing: "its first whole stack",
            });
        }
        warnings.push(collect::cut_short(place, "the stacks and names up to there are kept"));
    }
    let modules = Modules::of(&tables)?;
    let snapshot = Snapshot {
        profiler: kind.profiler,
        sample_period: kind.sample_period,
        dump: kind.is_cumulative.then_some(DumpMark { vdso: modules.vdso }),
        taken: (tables.time.cast_signed() > 0)
            .then(|| UNIX_EPOCH + Duration::from_nanos(tables.time)),
        is_cut_short: tables.cut_at.is_some(),
        keeps_own_names: kind.profiler == "go",
        frame_filter: FrameFilter::of(&tables, &mut warnings),
        program: collect::program(&modules.files),
        allocations: allocations(&tables, &kind)?,
        locations: locations(&tables, &modules)?,
        modules: modules.files,
        stacks: tables.stacks,
        ..Snapshot::default()
    };
    Ok(Parsed { warnings, ..Parsed::new("pprof", Shape::Snapshot(Box::new(snapshot))) })
}

fn allocations(tables: &Tables, kind: &Kind) -> Result<AllocationList> {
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
        list.push(&collect::allocations(kept.map(|(field, value)| (field, Some(value)))));
    }
    Ok(list)
}

fn locations(tables: &Tables, modules: &Modules) -> Result<Vec<Location>> {
    let mut locations = Vec::new();
    // Locations are numbered in the order in which the samples first name them.
    for (sample, offset) in tables.sample_offsets.iter().enumerate() {
        for index in &tables.stacks[sample] {
            if *index as usize == locations.len() {
                let id = tables.used_locations[*index as usize];
                locations.push(
                    match tables.require(tables.locations.get(&id), *offset, "location", id)? {
                        Some((offset, found)) => location(tables, modules, *offset, found)?,
                        None => Location::default(),
                    },
                );
            }
        }
    }
    Ok(locations)
}

fn location(
    tables: &Tables,
    modules: &Modules,
    offset: usize,
    found: &messages::Location,
) -> Result<Location> {
    if found.mapping != 0 {
        tables.require(tables.mappings.get(&found.mapping), offset, "mapping", found.mapping)?;
    }
    let mut frames = Vec::new();
    for line in &found.lines {
        frames.extend(frame(tables, offset, line)?);
    }
    Ok(Location {
        address: Some(found.address).filter(|address| *address != 0),
        module: modules.index_by_id.get(&found.mapping).copied(),
        frames,
    })
}

fn frame(tables: &Tables, offset: usize, line: &Line) -> Result<Option<NamedFrame>> {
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
