//! Writes a stack table as a gzipped profile.

use std::collections::BTreeMap;
use std::io::{self, Write};

use flate2::write::GzEncoder;
use indexmap::IndexSet;
use prost::Message;
use rayon::prelude::*;

use super::messages::{
    FunctionMessage, LabelMessage, LineMessage, LocationMessage, MappingMessage, ProfileMessage,
    SampleMessage, ValueType,
};
use crate::model::stacks::{FramePosition, NEW, StackTable};

const SAMPLES_PER_MESSAGE: usize = 4096;
/// All locations are in one made-up mapping, which tells pprof that they need no symbolizing.
const MAPPING_ID: u64 = 1;

/// A function's three entries in the table of strings, and its first line.
#[derive(PartialEq, Eq, Hash)]
struct WrittenFunction {
    start_line: u32,
    name: u64,
    symbol: u64,
    file: u64,
}

/// A frame with all that the file says about it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct WrittenFrame<'a> {
    name: &'a str,
    symbol: &'a str,
    position: &'a FramePosition,
}

/// The frames of each callsite.
fn written_frames(table: &StackTable) -> Vec<Vec<WrittenFrame<'_>>> {
    let callsites = table.callsites.iter().zip(table.positions.iter());
    let written = callsites.map(|(frames, positions)| {
        let frames = frames.iter().zip(positions).map(|(frame, position)| {
            let function = table.function(*frame);
            WrittenFrame { name: &function.name, symbol: &function.symbol, position }
        });
        frames.collect()
    });
    written.collect()
}

/// Everything but the samples, and the labels of each of the table's sets of tags. The ids of
/// locations count `chains` from 1.
fn header(
    table: &StackTable,
    chains: &[&Vec<WrittenFrame<'_>>],
) -> (ProfileMessage, Vec<Vec<LabelMessage>>) {
    // The format wants the empty string first.
    let mut strings = IndexSet::from([""]);
    let mut string = |text| strings.insert_full(text).0 as u64;
    let mut profile = ProfileMessage::default();
    for column in &table.columns {
        let name = string(column.measure.pprof_name());
        profile.sample_types.push(ValueType { name, unit: string(column.measure.unit().name()) });
    }
    profile.default_sample_type = profile.sample_types.first().map_or(0, |first| first.name);
    profile.mappings.push(MappingMessage {
        id: MAPPING_ID,
        has_functions: true,
        has_inline_frames: true,
        ..MappingMessage::default()
    });

    let mut functions = IndexSet::new();
    for (id, &chain) in (1..).zip(chains) {
        let mut lines = Vec::new();
        for WrittenFrame { name, symbol, position } in chain {
            let (index, _) = functions.insert_full(WrittenFunction {
                start_line: position.function_line,
                name: string(name),
                symbol: string(symbol),
                file: string(&position.file),
            });
            lines.push(LineMessage {
                function: index as u64 + 1,
                line: position.line,
                column: position.column,
            });
        }
        profile.locations.push(LocationMessage { id, mapping: MAPPING_ID, address: 0, lines });
    }
    for (id, WrittenFunction { start_line, name, symbol, file }) in (1..).zip(functions) {
        profile.functions.push(FunctionMessage { id, name, symbol, file, start_line });
    }
    let mut labels = vec![Vec::new(); table.tag_sets.len()];
    let sorted_sets = BTreeMap::from_iter(table.tag_sets.iter().zip(&mut labels));
    for (tags, labels) in sorted_sets {
        for (key, value) in tags {
            labels.push(LabelMessage { key: string(key), text: string(value), number: 0, unit: 0 });
        }
    }
    profile.strings = strings.into_iter().map(str::to_owned).collect();
    (profile, labels)
}

pub fn write(out: &mut impl Write, table: &StackTable) -> io::Result<()> {
    // Locations and samples are sorted by content, so that the warehouse's keys leave no trace.
    let callsites = written_frames(table);
    let mut chains = Vec::from_iter(&callsites);
    chains.sort_unstable();
    chains.dedup();
    let id_of = |chain| 1 + chains.partition_point(|other| *other < chain) as u64;
    let ids: Vec<u64> = callsites.iter().map(id_of).collect();
    let locations = |stack: usize| table.stacks[stack].iter().map(|&it| ids[it as usize]);
    let amounts = |stack: usize| table.columns.iter().map(move |column| column.sums[stack][NEW]);
    let (header, label_sets) = header(table, &chains);
    let labels =
        |stack: usize| table.tags.get(stack).map_or(&[][..], |set| &label_sets[*set as usize]);
    let mut order: Vec<usize> = (0..table.stacks.len()).collect();
    order.par_sort_unstable_by(|&a, &b| {
        locations(a)
            .cmp(locations(b))
            .then_with(|| amounts(a).cmp(amounts(b)))
            .then_with(|| labels(a).cmp(labels(b)))
    });

    let mut compressed = GzEncoder::new(out, flate2::Compression::fast());
    compressed.write_all(&header.encode_to_vec())?;
    let sample = |stack| SampleMessage {
        locations: locations(stack).collect(),
        // pprof reads them as signed.
        values: amounts(stack).map(|amount| amount.min(i64::MAX as u64)).collect(),
        labels: labels(stack).to_vec(),
    };
    // Messages that follow each other are read as one, so the samples need not all be in memory.
    for batch in order.chunks(SAMPLES_PER_MESSAGE) {
        let samples = batch.iter().copied().map(sample).collect();
        compressed
            .write_all(&ProfileMessage { samples, ..ProfileMessage::default() }.encode_to_vec())?;
    }
    compressed.try_finish()
}
