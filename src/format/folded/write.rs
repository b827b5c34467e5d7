//! Writes a stack table as folded stacks.

use std::io::{self, Write};

use rayon::prelude::*;

use crate::base::ragged::Ragged;
use crate::model::stacks::{NEW, StackTable};

/// Writes each distinct path once, in order, with its amount in the table's first column. Returns
/// how many paths those are.
pub fn write(out: &mut impl Write, table: &StackTable) -> io::Result<usize> {
    let mut names = Vec::from_iter(table.functions.iter().map(|function| &function.name));
    names.sort_unstable();
    names.dedup();
    // A path is a list of indexes into the sorted names, so paths sort as their names do.
    let ranks = table.functions.iter().map(|it| names.partition_point(|name| **name < it.name));
    let ranks = Vec::from_iter(ranks.map(|rank| rank as u32));
    let mut paths = Ragged::default();
    let mut amounts = Vec::new();
    for (stack, sums) in table.iter().filter(|(_, sums)| sums[NEW] > 0) {
        paths.push(table.frames(stack).rev().map(|frame| ranks[frame.function as usize]));
        amounts.push(sums[NEW]);
    }
    let mut sorted = Vec::from_iter(paths.iter().zip(amounts));
    sorted.par_sort_unstable();

    // The format has no escapes, so a name must lose whatever would end a frame or a line.
    let inert = |name: &String| name.replace(';', ",").replace(char::is_control, " ");
    let names = Vec::from_iter(names.into_iter().map(inert));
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
