//! pprof's gzipped protocol buffer. Only the fields that are written are declared.

use std::io::{self, Write};

use flate2::write::GzEncoder;
use indexmap::IndexSet;
use prost::Message;
use rayon::prelude::*;

use crate::model::paths::{self, Paths};

const SAMPLES_PER_MESSAGE: usize = 4096;
/// All locations are in one made-up mapping, which tells pprof that they need no symbolizing.
const MAPPING_ID: u64 = 1;

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = 1)]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = 2)]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = 3)]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = 4)]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = 5)]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = 6)]
    strings: Vec<String>,
    #[prost(uint64, tag = 14)]
    default_sample_type: u64,
}

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = 1)]
    name: u64,
    #[prost(uint64, tag = 2)]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = 1)]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = 2)]
    values: Vec<u64>,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(bool, tag = 7)]
    has_functions: bool,
    #[prost(bool, tag = 10)]
    has_inline_frames: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(uint64, tag = 2)]
    mapping: u64,
    #[prost(message, repeated, tag = 4)]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = 1)]
    function: u64,
    #[prost(uint32, tag = 2)]
    line: u32,
    #[prost(uint32, tag = 3)]
    column: u32,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(uint64, tag = 2)]
    name: u64,
    #[prost(uint64, tag = 3)]
    symbol: u64,
    #[prost(uint64, tag = 4)]
    file: u64,
}

/// A function's three entries in the table of strings.
#[derive(PartialEq, Eq, Hash)]
struct FunctionStrings {
    name: u64,
    symbol: u64,
    file: u64,
}

/// Everything but the samples. The ids of locations count `chains` from 1.
fn header(paths: &Paths, chains: &[&Vec<paths::Line>]) -> Profile {
    // The format wants the empty string first.
    let mut strings = IndexSet::from([""]);
    let mut string = |text| strings.insert_full(text).0 as u64;
    let mut profile = Profile::default();
    for measure in paths.measures.iter().flatten() {
        let row = measure.definition();
        let name = string(row.pprof_name);
        profile.sample_types.push(ValueType { name, unit: string(row.unit.name()) });
    }
    profile.default_sample_type = profile.sample_types.first().map_or(0, |first| first.name);
    profile.mappings.push(Mapping { id: MAPPING_ID, has_functions: true, has_inline_frames: true });

    let mut functions = IndexSet::new();
    for (id, &chain) in (1..).zip(chains) {
        let mut lines = Vec::new();
        for line in chain {
            let (index, _) = functions.insert_full(FunctionStrings {
                name: string(&line.function),
                symbol: string(&line.symbol),
                file: string(&line.file),
            });
            lines.push(Line { function: index as u64 + 1, line: line.line, column: line.column });
        }
        profile.locations.push(Location { id, mapping: MAPPING_ID, lines });
    }
    for (id, FunctionStrings { name, symbol, file }) in (1..).zip(functions) {
        profile.functions.push(Function { id, name, symbol, file });
    }
    profile.strings = strings.into_iter().map(str::to_owned).collect();
    profile
}

/// One path's amounts of the measures that were recorded. pprof reads them as signed.
fn values(paths: &Paths, path: usize) -> Vec<u64> {
    let slots = paths.amounts[path].iter().zip(&paths.measures);
    let recorded = slots.filter(|(_, measure)| measure.is_some());
    recorded.map(|(amount, _)| (*amount).min(i64::MAX as u64)).collect()
}

pub fn write(out: &mut impl Write, paths: &Paths) -> io::Result<()> {
    // Locations and samples are sorted by content, so that the warehouse's keys leave no trace.
    let mut chains = Vec::from_iter(&paths.locations);
    chains.sort_unstable();
    chains.dedup();
    let id_of = |chain| 1 + chains.partition_point(|other| *other < chain) as u64;
    let ids: Vec<u64> = paths.locations.iter().map(id_of).collect();
    let locations = |path: usize| paths.paths[path].iter().map(|&location| ids[location as usize]);
    let mut order: Vec<usize> = (0..paths.amounts.len()).collect();
    order.par_sort_unstable_by(|&a, &b| {
        locations(a).cmp(locations(b)).then(paths.amounts[a].cmp(&paths.amounts[b]))
    });

    let mut compressed = GzEncoder::new(out, flate2::Compression::fast());
    compressed.write_all(&header(paths, &chains).encode_to_vec())?;
    // Messages that follow each other are read as one, so the samples need not all be in memory.
    let sample =
        |path| Sample { locations: locations(path).collect(), values: values(paths, path) };
    for batch in order.chunks(SAMPLES_PER_MESSAGE) {
        let samples = batch.iter().copied().map(sample).collect();
        compressed.write_all(&Profile { samples, ..Profile::default() }.encode_to_vec())?;
    }
    compressed.try_finish()
}
