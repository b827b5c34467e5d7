//! Writes call paths as a gzipped profile.

use std::io::{self, Write};

use flate2::write::GzEncoder;
use indexmap::IndexSet;
use prost::Message;
use rayon::prelude::*;

use super::messages::{Function, Line, Location, Mapping, Profile, Sample, ValueType};
use crate::model::paths::{self, Paths};

const SAMPLES_PER_MESSAGE: usize = 4096;
/// All locations are in one made-up mapping, which tells pprof that they need no symbolizing.
const MAPPING_ID: u64 = 1;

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
    profile.mappings.push(Mapping {
        id: MAPPING_ID,
        has_functions: true,
        has_inline_frames: true,
        ..Mapping::default()
    });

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
        profile.locations.push(Location { id, mapping: MAPPING_ID, address: 0, lines });
    }
    for (id, FunctionStrings { name, symbol, file }) in (1..).zip(functions) {
        profile.functions.push(Function { id, name, symbol, file, start_line: 0 });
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
