//! Writes the text form.

use std::io::{self, Write};

use super::order::Ordered;
use crate::model::sample::{Location, Record, SampleProfile, at};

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
    let write_vtables = |out: &mut W, line: Location| {
        let here = &vtables[vtables.partition_point(|(other, ..)| *other < line)..];
        let here = &here[..here.partition_point(|(other, ..)| *other == line)];
        if here.is_empty() {
            return Ok(());
        }
        write!(out, "{indent}{line}: vtables ")?;
        here.iter()
            .try_for_each(|(_, name, count)| write!(out, "{}:{count} ", names.display(*name)))?;
        writeln!(out)
    };

    for (&line, count) in &record.lines {
        write!(out, "{indent}{line}: {count}")?;
        for (target, count) in ordered.targets(record, line) {
            write!(out, " {}:{count}", names.display(target))?;
        }
        writeln!(out)?;
        write_vtables(out, line)?;
    }
    // LLVM prints vtables after a line and again after inlinees, and so twice or not at all.
    for group in vtables.chunk_by(|a, b| a.0 == b.0) {
        if !record.lines.contains_key(&group[0].0)
            && at(&record.inlinees, group[0].0).next().is_none()
        {
            write_vtables(out, group[0].0)?;
        }
    }
    for group in ordered.sorted(&record.inlinees).chunk_by(|a, b| a.0 == b.0) {
        for (call, name, inlinee) in group {
            writeln!(out, "{indent}{call}: {}:{}", names.display(*name), inlinee.total)?;
            write_contents(out, ordered, inlinee, &format!("{indent} "))?;
        }
        if !record.lines.contains_key(&group[0].0) {
            write_vtables(out, group[0].0)?;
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
