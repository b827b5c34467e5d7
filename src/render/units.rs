//! Numbers as people read them. A column's name says what its unit is.

use std::cmp::Ordering;

use crate::model::measure::{Measure, Unit};
use crate::query::rows::Value;

/// A column whose name ends in one of these holds numbers that identify, and do not count.
const IDENTIFYING_WORDS: [&str; 7] = ["id", "line", "step", "column", "offset", "hash", "checksum"];

/// `None` for a value that is best shown as it is. `measure` is that of the table, if it has one.
pub fn readable(column: &str, value: &Value, measure: Option<Measure>) -> Option<String> {
    let name = column.trim_end_matches("_per_hour");
    let last_word = name.rsplit('_').next()?;
    let is_named = |it: &Measure| {
        name.strip_suffix(it.name()).is_some_and(|rest| rest.is_empty() || rest.ends_with('_'))
    };
    let measure = measure.into_iter().chain(Measure::all()).find(is_named).or(match last_word {
        "amount" => measure,
        "size" => Some(Measure::Bytes),
        _ => None,
    });
    if measure.is_none() && IDENTIFYING_WORDS.contains(&last_word) {
        return None;
    }
    let (ordering, magnitude) = match value {
        Value::Real(percent) if ["share", "growth"].contains(&last_word) => {
            (percent.partial_cmp(&0.0), format!("{:.1}%", percent.abs()))
        }
        Value::Integer(number) => {
            let unit = measure.map_or(Unit::Count, Measure::unit);
            (number.partial_cmp(&0), in_unit(number.unsigned_abs(), unit))
        }
        _ => return None,
    };
    let is_change = column.starts_with("change_") || column == "growth";
    let sign = match ordering {
        Some(Ordering::Less) => "-",
        Some(Ordering::Greater) if is_change => "+",
        _ => "",
    };
    Some(format!("{sign}{magnitude}"))
}

pub fn in_unit(amount: u64, unit: Unit) -> String {
    match unit {
        Unit::Bytes => bytesize::ByteSize(amount).display().iec().to_string(),
        Unit::Count => indicatif::HumanCount(amount).to_string(),
        Unit::Milliseconds => duration(amount),
        Unit::Nanoseconds => precise_duration(amount),
    }
}

fn precise_duration(nanoseconds: u64) -> String {
    match nanoseconds {
        0..1000 => format!("{nanoseconds} ns"),
        1000..1_000_000 => format!("{:.1} µs", nanoseconds as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} ms", nanoseconds as f64 / 1e6),
        1_000_000_000..60_000_000_000 => format!("{:.2} s", nanoseconds as f64 / 1e9),
        _ => duration(nanoseconds / 1_000_000),
    }
}

fn duration(milliseconds: u64) -> String {
    let units = [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000)];
    match units.into_iter().find(|(_, size)| milliseconds >= *size) {
        Some((unit, size)) => format!("{:.1} {unit}", milliseconds as f64 / size as f64),
        None => format!("{milliseconds} ms"),
    }
}
