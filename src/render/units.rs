//! Numbers as people read them. A column's name says what its unit is.

use crate::query::rows::Value;

/// `None` for a value that is best shown as it is.
pub fn readable(column: &str, value: &Value) -> Option<String> {
    let is_change = column.starts_with("change_") || column == "growth";
    let (is_negative, text) = match (value, column.rsplit('_').next()?) {
        (_, "id" | "line" | "step" | "column" | "offset") => return None,
        (Value::Real(percent), "share" | "growth") => {
            (*percent < 0.0, format!("{:.1}%", percent.abs()))
        }
        (Value::Integer(bytes), "bytes") => {
            (*bytes < 0, bytesize::ByteSize(bytes.unsigned_abs()).display().iec().to_string())
        }
        (Value::Integer(milliseconds), "lifetime") => {
            (*milliseconds < 0, duration(milliseconds.unsigned_abs()))
        }
        (Value::Integer(count), _) => {
            (*count < 0, indicatif::HumanCount(count.unsigned_abs()).to_string())
        }
        _ => return None,
    };
    let sign = if is_negative {
        "-"
    } else if is_change && *value != Value::Integer(0) && *value != Value::Real(0.0) {
        "+"
    } else {
        ""
    };
    Some(format!("{sign}{text}"))
}

fn duration(milliseconds: u64) -> String {
    let units = [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000)];
    match units.into_iter().find(|(_, size)| milliseconds >= *size) {
        Some((unit, size)) => format!("{:.1} {unit}", milliseconds as f64 / size as f64),
        None => format!("{milliseconds} ms"),
    }
}
