//! What one batch of runs has already looked up or stored in the shared tables.
//!
//! Runs of one build have mostly the same functions, frames and lines. With this, each of those
//! costs a statement only in the first runs that have it.

use std::collections::hash_map::Entry;

use rusqlite::Connection;
use rustc_hash::{FxHashMap, FxHashSet};

use super::summaries::Summaries;
use crate::error::Result;
use crate::model::code::calls::CallList;
use crate::model::debug_info::FunctionInfo;
use crate::model::heap::frame::Frame;
use crate::model::ids::{BuildId, Guid};
use crate::model::sample::SampleFrame;

/// It is valid until a transaction fails, or another connection writes.
#[derive(Debug, Default)]
pub struct DictionaryCache {
    /// The key of each function, and what is stored about it.
    pub(super) functions: FxHashMap<Guid, (i64, FunctionInfo)>,
    pub(super) frames: FxHashMap<Frame, i64>,
    pub(super) sample_frames: FxHashMap<SampleFrame, i64>,
    pub(super) callsites: FxHashMap<Vec<Frame>, i64>,
    pub(super) builds: FxHashMap<BuildId, i64>,
    /// By table and text.
    pub(super) texts: FxHashMap<(&'static str, String), i64>,
    /// The frames whose line is stored, each with the key of the build.
    pub(super) source_lines: FxHashSet<(i64, Frame)>,
    /// The list that was last stored, by the key of the build and the function.
    pub call_lists: FxHashMap<(i64, Guid), CallList>,
    pub summaries: Summaries,
    named: FxHashMap<Guid, NamedFunction>,
    name_numbers: FxHashMap<String, u32>,
}

/// What decides how costs are attributed to a function.
#[derive(Clone, Copy, Debug)]
pub struct NamedFunction {
    pub key: i64,
    pub is_wrapper: bool,
    /// The same for functions of the same name, and for no others.
    pub name_number: u32,
}

impl DictionaryCache {
    /// About how many rows it remembers.
    pub fn size(&self) -> usize {
        self.functions.len()
            + self.frames.len()
            + self.sample_frames.len()
            + self.source_lines.len()
            + self.call_lists.len()
    }

    /// The function must be stored.
    pub fn named_function(&mut self, db: &Connection, guid: Guid) -> Result<NamedFunction> {
        let slot = match self.named.entry(guid) {
            Entry::Occupied(known) => return Ok(*known.get()),
            Entry::Vacant(slot) => slot,
        };
        let sql = "SELECT function_key, is_wrapper, name FROM function WHERE guid = ?";
        let (key, is_wrapper, name) =
            db.prepare_cached(sql)?.query_row([guid.0.cast_signed()], |row| row.try_into())?;
        let next_number = self.name_numbers.len() as u32;
        let name_number = *self.name_numbers.entry(name).or_insert(next_number);
        Ok(*slot.insert(NamedFunction { key, is_wrapper, name_number }))
    }

    /// The function's key, if `info` adds nothing to what is stored about it.
    pub(super) fn function_knowing(&self, guid: Guid, info: &FunctionInfo) -> Option<i64> {
        let (key, known) = self.functions.get(&guid)?;
        (known == info || known.clone().or(info) == *known).then_some(*key)
    }

    pub(super) fn forget_function(&mut self, guid: Guid) {
        self.functions.remove(&guid);
        self.named.remove(&guid);
    }

    pub(super) fn forget_names(&mut self) {
        self.named.clear();
        self.name_numbers.clear();
        self.summaries = Summaries::default();
    }
}
