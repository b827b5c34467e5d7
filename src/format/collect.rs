//! What the readers of DHAT, jemalloc, gperftools and pprof share: their limits, and how they
//! speak of a file that was cut short.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::error::FormatError;
use super::snapshot::Module;
use super::text::StreamError;
use crate::base::ragged::Ragged;
use crate::error::Warning;
use crate::model::heap::allocations::Allocations;
use crate::model::heap::mib::{Field, Mib};
use crate::model::ids::BuildId;
use crate::names::library_name::{is_library, is_made_up_for_memory};

/// A bound on something that takes memory. It is checked as the file is read, since a small
/// compressed file can hold any amount.
pub struct Limit {
    what: &'static str,
    most: u64,
}

pub const STACKS: Limit = Limit { what: "the number of stacks", most: 1 << 23 };
pub const DEPTH: Limit = Limit { what: "the depth of a stack", most: 1 << 16 };
pub const STACK_ITEMS: Limit = Limit { what: "the number of frames in all stacks", most: 1 << 28 };
pub const LOCATIONS: Limit = Limit { what: "the number of addresses", most: 1 << 22 };
pub const INLINE_DEPTH: Limit = Limit { what: "the number of frames at one address", most: 1024 };
pub const NAMED_FRAMES: Limit = Limit { what: "the number of named frames", most: 1 << 23 };
pub const NAMES: Limit = Limit { what: "the number of names", most: 1 << 22 };
pub const NAME_BYTES: Limit = Limit { what: "the size of all names in bytes", most: 1 << 29 };
pub const MODULES: Limit = Limit { what: "the number of mappings", most: 1 << 16 };
pub const RANGES: Limit = Limit { what: "the number of ranges in the memory map", most: 1 << 21 };
pub const PATH_BYTES: Limit = Limit { what: "the length of a path", most: 4096 };
pub const RECORD_BYTES: Limit = Limit { what: "the size of a record in bytes", most: 1 << 22 };

impl Limit {
    pub fn check(&self, found: usize) -> Result<(), FormatError> {
        FormatError::check_limit(self.what, found as u64, self.most)
    }
}

pub fn push_stack(stacks: &mut Ragged<u32>, stack: &[u32]) -> Result<(), FormatError> {
    STACKS.check(stacks.len() + 1)?;
    DEPTH.check(stack.len())?;
    STACK_ITEMS.check(stacks.items().len() + stack.len())?;
    stacks.push(stack.iter().copied());
    Ok(())
}

pub fn path(bytes: &[u8]) -> Result<PathBuf, FormatError> {
    PATH_BYTES.check(bytes.len())?;
    // The kernel adds this to a file that was removed or replaced while it was mapped.
    let name = bytes.strip_suffix(b" (deleted)").unwrap_or(bytes);
    Ok(OsStr::from_bytes(name).into())
}

/// Other kinds of id than GNU's are not hexadecimal, and are left out.
pub fn build_id(text: &str) -> Option<BuildId> {
    let digits = text.get(..text.len().min(2 * BuildId::MAX_LEN))?;
    BuildId::new(&hex::decode(digits).ok()?)
}

/// Whether a mapping has no name, or one that the kernel or a library for huge pages has made up.
pub fn is_anonymous_memory(path: &Path) -> bool {
    let name = path.to_string_lossy();
    name.is_empty() || name.starts_with('[') || is_made_up_for_memory(&name)
}

pub fn is_shared_library(path: &Path) -> bool {
    is_library(&path.file_name().unwrap_or_default().to_string_lossy())
}

/// The first module that is not named like a shared library.
pub fn program(modules: &[Module]) -> Option<PathBuf> {
    modules.iter().map(|module| &module.path).find(|path| !is_shared_library(path)).cloned()
}

/// The statistics that have a value. The others stay absent.
pub fn allocations(values: impl IntoIterator<Item = (Field, Option<u64>)>) -> Allocations {
    let mut mib = Mib::default();
    for (field, value) in values {
        mib.put(field, value);
    }
    Allocations { mib, ..Allocations::default() }
}

/// Whether a compressed stream ended early.
pub fn is_early_end(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::UnexpectedEof
}

pub fn cut_short(place: &str, loss: &str) -> Warning {
    Warning::new(
        format!("the file is cut short at {place}: {loss}"),
        "the process may have been killed while it wrote the file; record it again for a whole profile",
    )
}

pub fn refuse<T>(error: FormatError) -> Result<T, StreamError> {
    Err(StreamError::Format(error))
}
