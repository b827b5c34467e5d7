//! Folded stacks, which flame graph tools read: `root;caller;leaf AMOUNT`.

use std::io::{self, Write};

use rayon::prelude::*;

use crate::model::paths::FunctionPaths;

/// Writes each distinct path once, in order, and returns how many those are.
pub fn write(out: &mut impl Write, paths: &FunctionPaths, amounts: &[u64]) -> io::Result<usize> {
    // The format has no escapes.
    let inert = |name: &String| name.replace(';', ",").replace(char::is_control, " ");
    let names: Vec<String> = paths.names.iter().map(inert).collect();
    let mut sorted: Vec<(&[u32], u64)> = (0..amounts.len())
        .map(|index| (&paths.paths[index], amounts[index]))
        .filter(|(_, amount)| *amount > 0)
        .collect();
    sorted.par_sort_unstable();
    let mut lines = 0;
    for equal in sorted.chunk_by(|a, b| a.0 == b.0) {
        for (depth, &function) in equal[0].0.iter().enumerate() {
            out.write_all(if depth == 0 { b"" } else { b";" })?;
            out.write_all(names[function as usize].as_bytes())?;
        }
        writeln!(
            out,
            " {}",
            equal.iter().fold(0u64, |sum, (_, amount)| sum.saturating_add(*amount))
        )?;
        lines += 1;
    }
    Ok(lines)
}
