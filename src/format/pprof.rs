//! pprof's gzipped protocol buffer. Only the fields that are written are declared.

use std::io::{self, Write};

use flate2::write::GzEncoder;
use indexmap::IndexSet;
use prost::Message;
use rayon::prelude::*;

use crate::model::paths::Paths;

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

pub fn write(out: &mut impl Write, paths: &Paths) -> io::Result<()> {
    // Sorted by content, so that the bytes do not depend on the warehouse's keys.
    let mut chains = Vec::from_iter(&paths.locations);
    chains.sort_unstable();
    chains.dedup();
    let ids: Vec<u64> = paths
        .locations
        .iter()
        .map(|chain| 1 + chains.partition_point(|other| *other < chain) as u64)
        .collect();
    let path = |index: usize| paths.paths[index].iter().map(|&location| ids[location as usize]);
    let mut order: Vec<usize> = (0..paths.amounts.len()).collect();
    order.par_sort_unstable_by(|&a, &b| {
        path(a).cmp(path(b)).then(paths.amounts[a].cmp(&paths.amounts[b]))
    });

    let (mut strings, mut functions) = (IndexSet::from([""]), IndexSet::new());
    let mut string = |text| strings.insert_full(text).0 as u64;
    let mut profile = Profile::default();
    for measure in paths.measures.iter().flatten() {
        let row = measure.definition();
        let name = string(row.pprof_name);
        profile.sample_types.push(ValueType { name, unit: string(row.unit.name()) });
    }
    profile.default_sample_type = profile.sample_types.first().map_or(0, |first| first.name);
    profile.mappings.push(Mapping { id: 1, has_functions: true, has_inline_frames: true });
    for (id, chain) in (1..).zip(chains) {
        let lines = chain.iter().map(|line| {
            let (index, _) = functions
                .insert_full([&line.function, &line.symbol, &line.file].map(|text| string(text)));
            Line { function: index as u64 + 1, line: line.line, column: line.column }
        });
        profile.locations.push(Location { id, mapping: 1, lines: lines.collect() });
    }
    profile.functions = (1..)
        .zip(functions)
        .map(|(id, [name, symbol, file])| Function { id, name, symbol, file })
        .collect();
    profile.strings = strings.into_iter().map(str::to_owned).collect();

    let mut compressed = GzEncoder::new(out, flate2::Compression::fast());
    compressed.write_all(&profile.encode_to_vec())?;
    // Messages that follow each other are read as one, so the samples need not all be in memory.
    for some in order.chunks(4096) {
        let sample = |&index: &usize| {
            let values = paths.amounts[index]
                .iter()
                .zip(&paths.measures)
                .filter(|(_, measure)| measure.is_some());
            Sample {
                locations: path(index).collect(),
                values: values.map(|(amount, _)| (*amount).min(i64::MAX as u64)).collect(),
            }
        };
        compressed.write_all(
            &Profile { samples: some.iter().map(sample).collect(), ..Profile::default() }
                .encode_to_vec(),
        )?;
    }
    compressed.try_finish()
}
