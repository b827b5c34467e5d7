//! The table of names that opens a symbolized dump, as `jeprof --raw` and ClickHouse write it.
//!
//! ```text
//! --- symbol
//! binary=PATH
//! 0xADDRESS FUNCTION--FUNCTION INLINED INTO IT
//! ---
//! --- heap
//! ```

use std::path::PathBuf;

use rustc_hash::FxHashMap;

use super::DumpError;
use crate::format::error::FormatError;
use crate::format::limits;
use crate::format::snapshot::{self, NamedFrame, Snapshot};

const SEPARATOR: &str = "--";

#[derive(Default)]
pub struct NameTable {
    program: Option<PathBuf>,
    /// Innermost first.
    frames: FxHashMap<u64, Vec<NamedFrame>>,
    frame_count: usize,
    name_bytes: usize,
}

/// The name of the section that a line opens. A bare `---` ends one, and gives an empty name.
fn section(line: &str) -> Option<&str> {
    Some(line.strip_prefix("---")?.trim())
}

pub fn is_heading(line: &str) -> bool {
    section(line) == Some("symbol")
}

impl NameTable {
    /// Returns false for a line that is past the table, and so belongs to the dump.
    pub fn read_line(&mut self, line: &str) -> Result<bool, DumpError> {
        if let Some(name) = section(line) {
            check_section(name)?;
        } else if let Some(entry) = line.strip_prefix("0x") {
            self.add(entry)?;
        } else if let Some((variable, value)) = line.split_once('=') {
            if variable.trim() == "binary" {
                self.program = Some(snapshot::parse_path(value.trim().as_bytes())?);
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn add(&mut self, entry: &str) -> Result<(), DumpError> {
        let (digits, names) = entry.split_once(char::is_whitespace).unwrap_or((entry, ""));
        let address = u64::from_str_radix(digits, 16).map_err(|_| {
            DumpError::expected("an address of the form `0x1a2b`, and its function")
        })?;
        let mut names = split_inlined(names.trim());
        names.retain(|name| !name.is_empty() && *name != "??" && !name.starts_with("0x"));
        self.frame_count += names.len();
        self.name_bytes += entry.len();
        limits::INLINE_DEPTH.check(names.len())?;
        limits::NAMED_FRAMES.check(self.frame_count)?;
        limits::NAME_BYTES.check(self.name_bytes)?;
        let frame = |name: &str| NamedFrame {
            function: without_address(name).into(),
            ..NamedFrame::default()
        };
        self.frames.insert(address, names.into_iter().rev().map(frame).collect());
        Ok(limits::LOCATIONS.check(self.frames.len())?)
    }

    pub fn name(self, snapshot: &mut Snapshot) {
        for location in &mut snapshot.locations {
            let Some(address) = location.address else { continue };
            // The table has the first address of a stack as it is, and the others less one.
            let frames = self.frames.get(&address).or_else(|| self.frames.get(&(address + 1)));
            location.frames = frames.cloned().unwrap_or_default();
        }
        snapshot.program = snapshot.program.take().or(self.program);
    }
}

fn check_section(name: &str) -> Result<(), FormatError> {
    if ["symbol", "", "heap"].contains(&name) {
        return Ok(());
    }
    Err(FormatError::NotHeap {
        found: format!("a symbolized profile with the section `--- {name:.40}`"),
        hint: "take the heap profile, whose section is `--- heap`",
    })
}

/// `jeprof` ends a name from the symbol table in `<ADDRESS>`, which differs from build to build.
fn without_address(name: &str) -> &str {
    // Unlike a number that is a template's argument, the address is padded with zeros.
    let is_address = |digits: &str| {
        digits.len() >= 8 && digits.starts_with('0') && u64::from_str_radix(digits, 16).is_ok()
    };
    match name.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')) {
        Some((function, digits)) if is_address(digits) => function,
        _ => name,
    }
}

/// Outermost first. The separator is also the name of a C++ operator.
fn split_inlined(text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut start = 0;
    for (at, _) in text.match_indices(SEPARATOR) {
        let last_word = text[start..at].rsplit([':', ' ']).next();
        if last_word != Some("operator") {
            names.push(&text[start..at]);
            start = at + SEPARATOR.len();
        }
    }
    names.push(&text[start..]);
    names
}
