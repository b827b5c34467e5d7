//! The MemProf section of an indexed profile.

mod data_access;
mod radix;
mod read;
mod schema;
mod section;
mod write;

pub use read::read;
pub use write::SectionPlan;

/// A frame is a GUID, a line offset, a column and an inline flag.
const FRAME_SIZE: usize = 8 + 4 + 4 + 1;
