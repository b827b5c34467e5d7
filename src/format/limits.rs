//! The limits on a snapshot's size, which its reader checks.

use super::error::FormatError;
use crate::base::ragged::Ragged;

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
pub const LABELS: Limit = Limit { what: "the number of labels", most: 1 << 22 };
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
