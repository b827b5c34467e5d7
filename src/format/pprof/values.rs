//! The measures, values and labels of a profile that is not of the heap.

use super::kind::{self, SampleType};
use super::messages::LabelMessage;
use super::tables::ProfileTables;
use crate::format::error::FormatError;
use crate::format::snapshot::StackValues;
use crate::model::measure::{Measure, Unit};
use crate::model::sample::amounts::Tags;

type Result<T> = std::result::Result<T, FormatError>;

/// The names of a unit in the singular, the unit that we store, and how many of those it is.
const UNITS: [(&[&str], Unit, u64); 10] = [
    (&["nanosecond", "ns"], Unit::Nanoseconds, 1),
    (&["microsecond", "us", "µs"], Unit::Nanoseconds, 1000),
    (&["millisecond", "ms"], Unit::Nanoseconds, 1_000_000),
    (&["second", "sec", "s"], Unit::Nanoseconds, 1_000_000_000),
    (&["minute", "min"], Unit::Nanoseconds, 60_000_000_000),
    (&["hour", "hr"], Unit::Nanoseconds, 3_600_000_000_000),
    (&["byte", "b"], Unit::Bytes, 1),
    (&["kilobyte", "kbyte", "kb"], Unit::Bytes, 1 << 10),
    (&["megabyte", "mbyte", "mb"], Unit::Bytes, 1 << 20),
    (&["gigabyte", "gbyte", "gb"], Unit::Bytes, 1 << 30),
];

/// A sample type as it is stored.
struct Column {
    measure: Measure,
    /// Among the values of a sample.
    position: usize,
    factor: u64,
}

pub fn read(tables: &ProfileTables) -> Result<StackValues> {
    let columns = columns(tables)?;
    let mut read = StackValues::new(columns.iter().map(|column| column.measure).collect());
    for (sample, offset) in tables.sample_offsets.iter().enumerate() {
        let values = tables.values_of(sample)?;
        for column in &columns {
            tables.check_sign(sample, values[column.position])?;
            read.values.push(values[column.position].saturating_mul(column.factor));
        }
        // Sets are numbered in the order in which the samples first have them.
        let set = tables.sample_labels[sample];
        if set as usize == read.tag_sets.len() {
            read.tag_sets.push(tags(tables, *offset, &tables.label_sets[set])?);
        }
        read.tags.push(set);
    }
    Ok(read)
}

/// The default is first: CPU time, or else what pprof would show.
fn columns(tables: &ProfileTables) -> Result<Vec<Column>> {
    let types = kind::sample_types(tables)?;
    let mut columns = Vec::<Column>::new();
    for (position, SampleType { name, unit }) in types.iter().enumerate() {
        let (unit, factor) = stored_unit(unit);
        let mut measure = Measure::of_profile(name, unit);
        let mut number = 1;
        while columns.iter().any(|other| other.measure.name() == measure.name()) {
            number += 1;
            measure = Measure::of_profile(&format!("{name:.12}_{number}"), unit);
        }
        columns.push(Column { measure, position, factor });
    }
    let named = tables.text(tables.default_sample_type);
    let default = (columns.iter().position(|column| column.measure == Measure::Cpu))
        .or_else(|| types.iter().position(|found| *found.name == *named))
        .or(columns.len().checked_sub(1))
        .ok_or_else(|| FormatError::damaged(0, "the profile has no sample type"))?;
    columns[..=default].rotate_right(1);
    Ok(columns)
}

fn stored_unit(name: &str) -> (Unit, u64) {
    let name = name.to_lowercase();
    let singular = name.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(&name);
    let found =
        UNITS.iter().find(|(names, ..)| names.iter().any(|it| [singular, &name].contains(it)));
    found.map_or((Unit::Count, 1), |(_, unit, factor)| (*unit, *factor))
}

/// The values of a key that a sample has several times are joined by commas.
fn tags(tables: &ProfileTables, offset: usize, labels: &[LabelMessage]) -> Result<Tags> {
    let mut tags = Tags::new();
    for label in labels {
        let value = match *label {
            // An empty text and a plain 0 are written alike, and pprof takes both for no label.
            LabelMessage { text: 0, number: 0, unit: 0, .. } => continue,
            LabelMessage { text: 0, number, .. } => number.to_string(),
            LabelMessage { text, .. } => tables.string(offset, text)?.to_string(),
        };
        let key = tables.string(offset, label.key)?.to_string();
        tags.entry(key).and_modify(|earlier| *earlier += &format!(",{value}")).or_insert(value);
    }
    Ok(tags)
}
