//! Writes the text form.

use std::io::{self, Write};

use super::order::{NamedValue, Ordered};
use crate::model::sample::{Location, Names, Record, SampleProfile, at};

/// With `marks_flat`, a function without inlinees says so.
pub fn write_text(
    out: &mut impl Write,
    profile: &SampleProfile,
    marks_flat: bool,
) -> io::Result<()> {
    let ordered = Ordered::new(profile);
    let (open, close) = if profile.flags.is_context_sensitive { ("[", "]") } else { ("", "") };
    for &index in &ordered.by_total {
        let (context, record) = ordered.by_key[index];
        writeln!(
            out,
            "{open}{}{close}:{}:{}",
            profile.names.display_context(context),
            record.total,
            record.head
        )?;
        write_contents(out, &ordered, record, " ")?;
        if marks_flat && record.inlinees.is_empty() {
            writeln!(out, " !Flat")?;
        }
    }
    Ok(())
}

fn write_contents<W: Write>(
    out: &mut W,
    ordered: &Ordered<'_>,
    record: &Record,
    indent: &str,
) -> io::Result<()> {
    let names = &ordered.profile.names;
    let vtables = ordered.sorted(&record.vtables);
    for (&line, count) in &record.lines {
        write!(out, "{indent}{line}: {count}")?;
        for (target, count) in ordered.targets(record, line) {
            write!(out, " {}:{count}", names.display(target))?;
        }
        writeln!(out)?;
        write_vtables(out, names, &vtables, line, indent)?;
    }
    // LLVM prints vtables after a line and again after inlinees, and so twice or not at all.
    // We print them once. These are the ones at a location that has neither.
    for group in vtables.chunk_by(|a, b| a.location == b.location) {
        let line = group[0].location;
        if !record.lines.contains_key(&line) && at(&record.inlinees, line).next().is_none() {
            write_vtables(out, names, &vtables, line, indent)?;
        }
    }
    for group in ordered.sorted(&record.inlinees).chunk_by(|a, b| a.location == b.location) {
        let line = group[0].location;
        for NamedValue { name, value: inlinee, .. } in group {
            writeln!(out, "{indent}{line}: {}:{}", names.display(*name), inlinee.total)?;
            write_contents(out, ordered, inlinee, &format!("{indent} "))?;
        }
        if !record.lines.contains_key(&line) {
            write_vtables(out, names, &vtables, line, indent)?;
        }
    }

    if ordered.profile.flags.is_probe_based {
        writeln!(out, "{indent}!CFGChecksum: {}", record.checksum)?;
    }
    if record.attributes != 0 {
        writeln!(out, "{indent}!Attributes: {}", record.attributes)?;
    }
    Ok(())
}

/// Writes those of the sorted `vtables` that are at `line`, if there are any.
fn write_vtables(
    out: &mut impl Write,
    names: &Names,
    vtables: &[NamedValue<'_, u64>],
    line: Location,
    indent: &str,
) -> io::Result<()> {
    let start = vtables.partition_point(|vtable| vtable.location < line);
    let end = vtables.partition_point(|vtable| vtable.location <= line);
    if start == end {
        return Ok(());
    }
    write!(out, "{indent}{line}: vtables ")?;
    for vtable in &vtables[start..end] {
        write!(out, "{}:{} ", names.display(vtable.name), vtable.value)?;
    }
    writeln!(out)
}
