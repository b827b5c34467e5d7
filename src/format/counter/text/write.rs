//! Writes the text that `llvm-profdata merge --text` does.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::EXTERNAL;
use crate::format::counter::sites;
use crate::model::counter::layout::{Layout, ValueKind};
use crate::model::counter::profile::CounterProfile;
use crate::model::counter::style::Style;
use crate::model::ids::Guid;

/// The functions come in the order of the layout.
pub fn write(out: &mut impl Write, profile: &CounterProfile) -> io::Result<()> {
    let layout = &profile.layout;
    write_style(out, layout.style())?;
    if layout.style().is_temporal {
        write_traces(out, profile, &Names::of(layout))?;
    }
    write_functions(out, profile, 0..layout.functions().len())
}

/// Writes the functions with these indexes, and no header.
pub fn write_functions(
    out: &mut impl Write,
    profile: &CounterProfile,
    functions: impl IntoIterator<Item = usize>,
) -> io::Result<()> {
    let layout = &profile.layout;
    let names = Names::of(layout);
    for index in functions {
        let function = layout.functions()[index];
        out.write_all(layout.name(index))?;
        writeln!(out, "\n# Func Hash:\n{}", function.hash)?;
        writeln!(out, "# Num Counters:\n{}\n# Counter Values:", function.counters)?;
        for count in profile.counts_of(index) {
            writeln!(out, "{count}")?;
        }
        if function.bitmap_bytes > 0 {
            writeln!(
                out,
                "# Num Bitmap Bytes:\n${}\n# Bitmap Byte Values:",
                function.bitmap_bytes
            )?;
            for byte in profile.bitmap_of(index) {
                writeln!(out, "{byte:#x}")?;
            }
            writeln!(out)?;
        }
        write_values(out, profile, index, &names)?;
        writeln!(out)?;
    }
    Ok(())
}

/// Of functions and vtables.
struct Names<'a>(FxHashMap<Guid, &'a [u8]>);

impl<'a> Names<'a> {
    fn of(layout: &'a Layout) -> Self {
        let functions = layout.functions().iter().enumerate();
        let functions = functions.map(|(index, function)| (function.guid, layout.name(index)));
        let vtables = layout.vtable_names().iter().map(|name| (Guid::of_name(name), &name[..]));
        Self(functions.chain(vtables).collect())
    }

    fn get(&self, guid: Guid) -> Option<&'a [u8]> {
        self.0.get(&guid).copied()
    }
}

fn write_style(out: &mut impl Write, style: Style) -> io::Result<()> {
    let is_plain_ir = style.is_ir && !style.is_context_sensitive;
    for (is_set, comment, flag) in [
        (style.is_context_sensitive, "CSIR level Instrumentation Flag", "csir"),
        (is_plain_ir, "IR level Instrumentation Flag", "ir"),
        (style.has_entry_first, "Always instrument the function entry block", "entry_first"),
        (
            style.has_loop_entries,
            "Always instrument the loop entry blocks",
            "instrument_loop_entries",
        ),
        (style.is_single_byte, "Instrument block coverage", "single_byte_coverage"),
    ] {
        if is_set {
            writeln!(out, "# {comment}\n:{flag}")?;
        }
    }
    Ok(())
}

fn write_traces(
    out: &mut impl Write,
    profile: &CounterProfile,
    names: &Names<'_>,
) -> io::Result<()> {
    writeln!(out, ":temporal_prof_traces")?;
    writeln!(out, "# Num Temporal Profile Traces:\n{}", profile.traces.len())?;
    writeln!(out, "# Temporal Profile Trace Stream Size:\n{}", profile.traces_seen)?;
    for trace in &profile.traces {
        writeln!(out, "# Weight:\n{}", trace.weight)?;
        for function in &trace.functions {
            out.write_all(names.get(*function).unwrap_or_default())?;
            write!(out, ",")?;
        }
        writeln!(out)?;
    }
    writeln!(out)
}

fn write_values(
    out: &mut impl Write,
    profile: &CounterProfile,
    function: usize,
    names: &Names<'_>,
) -> io::Result<()> {
    let kinds = sites::of(profile, function);
    if !kinds.is_empty() {
        writeln!(out, "# Num Value Kinds:\n{}", kinds.len())?;
    }
    for (kind, sites) in kinds {
        let title = match kind {
            ValueKind::IndirectCall => "IndirectCallTarget",
            ValueKind::Size => "MemOPSize",
            ValueKind::Vtable => "VTableTarget",
        };
        writeln!(out, "# ValueKind = IPVK_{title}:\n{}", kind as u32)?;
        writeln!(out, "# NumValueSites:\n{}", sites.len())?;
        for values in sites {
            writeln!(out, "{}", values.len())?;
            for it in values {
                match kind {
                    ValueKind::Size => write!(out, "{}", it.value)?,
                    _ => out.write_all(names.get(Guid(it.value)).unwrap_or(EXTERNAL))?,
                }
                writeln!(out, ":{}", it.count)?;
            }
        }
    }
    Ok(())
}
