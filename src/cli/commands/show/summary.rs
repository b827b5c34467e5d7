//! The lines of a summary, which counters and samples share.

use std::io::{self, Write};

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.2}%", part as f64 * 100.0 / whole.max(1) as f64)
}

pub struct Totals {
    pub functions: u64,
    pub max_entry: u64,
    pub max_internal: u64,
    pub blocks: u64,
    pub total: u64,
}

impl Totals {
    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "Total functions: {}", self.functions)?;
        writeln!(out, "Maximum function count: {}", self.max_entry)?;
        writeln!(out, "Maximum internal block count: {}", self.max_internal)?;
        writeln!(out, "Total number of blocks: {}", self.blocks)?;
        writeln!(out, "Total count: {}", self.total)
    }
}

/// Each cutoff is in millionths, and has the lowest count and the number of blocks that reach it.
pub fn print_cutoffs(
    out: &mut dyn Write,
    cutoffs: impl Iterator<Item = (u64, (u64, u64))>,
    all_blocks: u64,
) -> io::Result<()> {
    writeln!(out, "Detailed summary:")?;
    for (cutoff, (lowest, blocks)) in cutoffs {
        // In 32 bits, so that it rounds as LLVM's does.
        let share = 100.0 * blocks as f32 / all_blocks.max(1) as f32;
        writeln!(
            out,
            "{blocks} blocks ({share:.2}%) with count >= {lowest} account for {}% of the total \
             counts.",
            cutoff as f64 / 10_000.0
        )?;
    }
    Ok(())
}
