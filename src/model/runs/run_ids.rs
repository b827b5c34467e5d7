//! Run numbers in messages.

/// Writes ascending ids as ranges, such as `1..3, 7`.
pub fn id_ranges(ids: impl IntoIterator<Item = i64>) -> String {
    let ids: Vec<i64> = ids.into_iter().collect();
    let ranges = ids.chunk_by(|a, b| a + 1 == *b).map(|range| match range {
        [first, .., last] => format!("{first}..{last}"),
        _ => range[0].to_string(),
    });
    ranges.collect::<Vec<_>>().join(", ")
}

/// `run 7`, or `runs 1..3, 7`.
pub fn name_runs(ids: impl IntoIterator<Item = i64>) -> String {
    let ids = Vec::from_iter(ids);
    let noun = if ids.len() == 1 { "run" } else { "runs" };
    format!("{noun} {}", id_ranges(ids))
}
