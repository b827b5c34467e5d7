//! The parts of an indexed profile that hold counters: a table with the records of each name, and
//! the lists of binary ids, vtable names and temporal traces.

mod read;
mod write;

pub use read::read;
pub use write::{encode_records, plan_table, write_binary_ids, write_traces, write_vtable_names};

use crate::format::container::hash_table::Key;
use crate::model::ids::Guid;

/// The table's key.
#[derive(Clone, Copy, Debug)]
pub struct Name<'a> {
    guid: Guid,
    text: &'a [u8],
}

impl<'a> Key<'a> for Name<'a> {
    fn from_bytes(text: &'a [u8]) -> Option<Self> {
        Some(Self { guid: Guid::of_name(text), text })
    }

    fn to_bytes(self) -> impl AsRef<[u8]> {
        self.text
    }

    fn hash(self) -> u64 {
        self.guid.0
    }
}
