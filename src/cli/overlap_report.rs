//! The answer of `overlap` in the lines that scripts expect of `llvm-profdata overlap`.

use std::io::{self, Write};

use crate::pgo::counter_overlap::{CounterComparison, CountsOverlap};
use crate::render::text::printable;

/// In the order of [`ByKind`](crate::pgo::counter_overlap::ByKind).
const KINDS: [&str; 4] = ["Edge", "IndirectCall", "MemOP", "VTable"];

/// `sides` name the two profiles.
pub fn write_counters(
    out: &mut dyn Write,
    sides: &[String; 2],
    found: &CounterComparison,
) -> io::Result<()> {
    for function in &found.functions {
        let name = String::from_utf8_lossy(&function.name);
        writeln!(out, "Function level:")?;
        writeln!(out, "  Function: {} (Hash={})", printable(&name), function.hash)?;
        writeln!(out, "  # of edge counters overlap: {}", function.figures.entries)?;
        write_kinds(out, &function.figures, None)?;
    }
    write_heading(out, sides)?;
    writeln!(out, "  # of functions overlap: {}", found.whole.entries)?;
    if found.mismatched.functions > 0 {
        writeln!(out, "  # of functions mismatch: {}", found.mismatched.functions)?;
    }
    if found.only_new.functions > 0 {
        writeln!(out, "  # of functions only in test_profile: {}", found.only_new.functions)?;
    }
    write_kinds(out, &found.whole, Some(found))
}

/// The figures are in percent.
pub fn write_samples(
    out: &mut dyn Write,
    sides: &[String; 2],
    similarity: f64,
    overlap: f64,
) -> io::Result<()> {
    write_heading(out, sides)?;
    writeln!(out, "  Whole program profile similarity: {similarity:.3}%")?;
    writeln!(out, "  Whole program sample overlap: {overlap:.3}%")
}

fn write_heading(out: &mut dyn Write, [base, test]: &[String; 2]) -> io::Result<()> {
    writeln!(out, "Profile overlap information for base_profile: {base} and test_profile: {test}")?;
    writeln!(out, "Program level:")
}

/// `program` is `None` for the figures of one function.
fn write_kinds(
    out: &mut dyn Write,
    figures: &CountsOverlap,
    program: Option<&CounterComparison>,
) -> io::Result<()> {
    for (index, kind) in KINDS.into_iter().enumerate() {
        let [base, test] = figures.sums.map(|sums| sums[index]);
        if base == 0.0 && test == 0.0 {
            continue;
        }
        writeln!(out, "  {kind} profile overlap: {:.3}%", 100.0 * figures.overlap[index])?;
        if let Some(mismatched) = program.map(|it| it.mismatched).filter(|it| it.functions > 0) {
            let share = 100.0 * mismatched.shares[index];
            writeln!(out, "  Mismatched count percentage ({kind}): {share:.3}%")?;
        }
        if let Some(only_new) = program.map(|it| it.only_new).filter(|it| it.functions > 0) {
            let share = 100.0 * only_new.shares[index];
            writeln!(out, "  Percentage of {kind} profile only in test_profile: {share:.3}%")?;
        }
        writeln!(out, "  {kind} profile base count sum: {base:.0}")?;
        writeln!(out, "  {kind} profile test count sum: {test:.0}")?;
    }
    Ok(())
}
