//! Writes YAML in LLVM's layout. A statistic that a context lacks is left out.

use std::io::{self, Write};

use crate::model::heap::data_access::{DataAccessProfile, Datum};
use crate::model::heap::frame::Frame;
use crate::model::heap::records::{FunctionRecord, HeapRecords};

/// LLVM pads shorter keys, so that their values line up.
const KEY_WIDTH: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallSiteStyle {
    /// LLVM 20: a list of frames.
    Bare,
    /// From LLVM 21 on: `Frames` and `CalleeGuids`.
    Keyed,
}

pub fn write(out: &mut impl Write, profile: &HeapRecords, style: CallSiteStyle) -> io::Result<()> {
    let line_of = |&Frame { function, line_offset, column, is_inline }: &Frame| {
        let function = function.0;
        format!(
            "- {{ Function: {function:#x}, LineOffset: {line_offset}, Column: {column}, \
             IsInlineFrame: {is_inline} }}\n"
        )
    };
    let writer =
        YamlWriter { profile, style, frames: profile.frames.iter().map(line_of).collect() };
    // LLVM recognizes the format by these first bytes.
    writeln!(out, "---")?;
    list_key(out, "HeapProfileRecords", profile.records.is_empty())?;
    for (function, record) in &profile.records {
        writeln!(out, "  - GUID:            {:#x}", function.0)?;
        writer.alloc_sites(out, record)?;
        writer.call_sites(out, record)?;
    }
    if profile.data_accesses.len() > 0 {
        data_accesses(out, &profile.data_accesses)?;
    }
    writeln!(out, "...")
}

/// LLVM 20 and 21 want a list's key even if it is empty.
fn list_key(out: &mut impl Write, key: &str, is_empty: bool) -> io::Result<()> {
    writeln!(out, "{key}:{}", if is_empty { " []" } else { "" })
}

struct YamlWriter<'a> {
    profile: &'a HeapRecords,
    style: CallSiteStyle,
    /// The line of each frame, formatted once.
    frames: Vec<String>,
}

impl YamlWriter<'_> {
    /// `lead` stands before the first frame, and `indent` before each of the others.
    fn stack(
        &self,
        out: &mut impl Write,
        stack: u32,
        mut lead: &str,
        indent: &'static str,
    ) -> io::Result<()> {
        for frame in self.profile.frames_of(stack) {
            out.write_all(lead.as_bytes())?;
            out.write_all(self.frames[frame].as_bytes())?;
            lead = indent;
        }
        Ok(())
    }

    fn alloc_sites(&self, out: &mut impl Write, record: &FunctionRecord) -> io::Result<()> {
        list_key(out, "    AllocSites", record.alloc_sites.is_empty())?;
        for &context in &record.alloc_sites {
            let stack = self.profile.contexts[context as usize];
            self.stack(out, stack, "      - Callstack:\n          ", "          ")?;
            writeln!(out, "        MemInfoBlock:")?;
            let mib = self.profile.mibs.get(context as usize);
            for field in mib.fields().iter() {
                let padding = KEY_WIDTH.saturating_sub(field.name().len());
                writeln!(out, "          {}: {:padding$}{}", field.name(), "", mib.or_zero(field))?;
            }
        }
        Ok(())
    }

    fn call_sites(&self, out: &mut impl Write, record: &FunctionRecord) -> io::Result<()> {
        list_key(out, "    CallSites", record.call_sites.is_empty())?;
        for call in &record.call_sites {
            if self.style == CallSiteStyle::Bare {
                self.stack(out, call.stack, "      - ", "        ")?;
                continue;
            }
            self.stack(out, call.stack, "      - Frames:\n          ", "          ")?;
            let callees = call.callees.iter().map(|callee| format!("{:#x}", callee.0));
            flow_list(out, "        CalleeGuids", callees)?;
        }
        Ok(())
    }
}

/// Writes nothing for an empty list.
fn flow_list(
    out: &mut impl Write,
    key: &str,
    items: impl Iterator<Item = String>,
) -> io::Result<()> {
    let items: Vec<String> = items.collect();
    if items.is_empty() { Ok(()) } else { writeln!(out, "{key}:     [ {} ]", items.join(", ")) }
}

fn data_accesses(out: &mut impl Write, profile: &DataAccessProfile) -> io::Result<()> {
    // A JSON string is a YAML string, whatever it holds.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    writeln!(out, "DataAccessProfiles:")?;
    list_key(out, "  SampledRecords", profile.sampled.is_empty())?;
    for (datum, accesses) in &profile.sampled {
        match datum {
            Datum::Symbol(name) => writeln!(out, "    - Symbol:          {}", quoted(name))?,
            Datum::Literal(hash) => writeln!(out, "    - Hash:            {hash}")?,
        }
        writeln!(out, "      AccessCount:     {}", accesses.count)?;
        let locations = accesses.locations.iter();
        let locations =
            locations.map(|(file, line)| format!("{{ FileName: {}, Line: {line} }}", quoted(file)));
        flow_list(out, "      Locations", locations)?;
    }
    flow_list(out, "  KnownColdSymbols", profile.cold_symbols().map(quoted))?;
    flow_list(out, "  KnownColdStrHashes", profile.cold_literals().map(|hash| hash.to_string()))
}
