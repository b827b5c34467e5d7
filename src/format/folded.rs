//! Folded stacks, which flame graph tools read: `root;caller;leaf AMOUNT`.

use std::io::{self, Write};

use rayon::prelude::*;

use crate::model::paths::FunctionPaths;

/// Writes each distinct path once, in order, and returns how many those are.
pub fn write(out: &mut impl Write, paths: &FunctionPaths, amounts: &[u64]) -> io::Result<usize> {
    // The format has no escapes, so a name must lose whatever would end a frame or a line.
    let inert = |name: &String| name.replace(';', ",").replace(char::is_control, " ");
    let names: Vec<String> = paths.names.iter().map(inert).collect();
    let mut sorted: Vec<(&[u32], u64)> = (0..amounts.len())
        .map(|index| (&paths.paths[index], amounts[index]))
        .filter(|(_, amount)| *amount > 0)
        .collect();
    sorted.par_sort_unstable();
    let mut lines = 0;
    for same_path in sorted.chunk_by(|(a, _), (b, _)| a == b) {
        let (path, _) = same_path[0];
        for (depth, &function) in path.iter().enumerate() {
            if depth > 0 {
                out.write_all(b";")?;
            }
            out.write_all(names[function as usize].as_bytes())?;
        }
        let sum = same_path.iter().map(|(_, amount)| *amount).fold(0, u64::saturating_add);
        writeln!(out, " {sum}")?;
        lines += 1;
    }
    Ok(lines)
}
