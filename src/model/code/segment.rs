//! Where a profiled process had its code.

use crate::model::ids::BuildId;

/// An executable range of the process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: u64,
    /// Exclusive.
    pub end: u64,
    pub origin: Origin,
    pub build_id: Option<BuildId>,
}

/// How a segment's addresses relate to its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// What the loader added to the module's link-time addresses.
    LoadBias(u64),
    /// The segment is whole pages of the file, from this byte on.
    FileOffset(u64),
}

impl Segment {
    /// Gives the link-time address, or the offset in the file if the segment's origin is an offset.
    pub fn locate(&self, address: u64) -> u64 {
        match self.origin {
            Origin::LoadBias(bias) => address.wrapping_sub(bias),
            Origin::FileOffset(offset) => address.wrapping_sub(self.start).wrapping_add(offset),
        }
    }
}
