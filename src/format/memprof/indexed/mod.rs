//! The indexed profile that clang reads: a container, with a MemProf section inside.
//!
//! Container and section have independent version numbers. All offsets count from the
//! start of the file, so a section has to be laid out for the place where it will stand.

mod container;
mod data_access;
mod hash_table;
mod radix;
mod read;
mod schema;
mod section;
mod write;

use crate::error::Warning;
use crate::format::definition::{FormatDefinition, Parsed, PrefixState, ReadMethod, Recognition};
use crate::format::error::FormatError;

pub use container::{Container, MAGIC};
pub use write::{write, write_into};

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "indexed",
    description: "An indexed heap profile",
    title: "an indexed profile",
    recognition: Recognition::Magic(&MAGIC),
    reader: ReadMethod::Whole { read: parse, check_start },
};

fn check_start(start: &[u8]) -> Result<PrefixState, FormatError> {
    let section = Container::read(start)?.section.ok_or(FormatError::Instrumentation)?;
    read::read(start, section).map(|_| PrefixState::Complete)
}

fn parse(file: Vec<u8>) -> Result<Parsed, FormatError> {
    let container = Container::read(&file)?;
    let section = container.section.ok_or(FormatError::Instrumentation)?;
    let (run, version) = read::read(&file, section)?;
    let format = format!("indexed v{version} in container {}", container.version);
    let mut parsed = super::symbolized(format, run);
    let functions = container.counted_functions;
    if functions > 0 {
        let problem = format!(
            "only the heap profile was taken, not the instrumentation counters of {functions} \
             functions"
        );
        let hint = "to keep them in the output, also pass this file with \
            `ExportOptions::with_instr` to export \
            or merge";
        parsed.warnings.push(Warning::new(problem, hint));
    }
    Ok(parsed)
}

/// A frame is a GUID, a line offset, a column and an inline flag.
const FRAME_SIZE: usize = 8 + 4 + 4 + 1;

/// The two version numbers of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Versions {
    pub container: u32,
    pub section: u32,
}

fn put_words(
    out: &mut impl std::io::Write,
    words: impl IntoIterator<Item = u64>,
) -> std::io::Result<()> {
    for word in words {
        out.write_all(&word.to_le_bytes())?;
    }
    Ok(())
}
