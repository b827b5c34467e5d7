//! Where a profiled process had its code.

use crate::model::ids::BuildId;

/// An executable range of the process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: u64,
    /// Exclusive.
    pub end: u64,
    pub origin: SegmentBase,
    pub build_id: Option<BuildId>,
}

/// How a segment's addresses relate to its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SegmentBase {
    /// What the loader added to the module's link-time addresses.
    LoadBias(u64),
    /// The segment is whole pages of the file, from this byte on.
    FileOffset(u64),
}

impl SegmentBase {
    /// Translates an address in a segment that begins at `start`. A load bias gives the link-time
    /// address, and a file offset gives the offset in the file.
    pub fn locate(self, start: u64, address: u64) -> u64 {
        match self {
            Self::LoadBias(bias) => address.wrapping_sub(bias),
            Self::FileOffset(offset) => address.wrapping_sub(start).wrapping_add(offset),
        }
    }
}

impl Segment {
    pub fn locate(&self, address: u64) -> u64 {
        self.origin.locate(self.start, address)
    }
}
