//! The names that the tables of `hints` show for frames.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rusqlite::Connection;

use super::Summed;
use crate::error::Result;
use crate::model::heap::frame::Frame;
use crate::model::ids::Guid;
use crate::query::rows::Value;
use crate::warehouse::dictionary::naming;

struct Function {
    name: String,
    is_wrapper: bool,
}

/// Looks each function up in the warehouse once.
pub struct Functions<'db> {
    db: &'db Connection,
    known: BTreeMap<Guid, Function>,
    /// The warehouse knows a function that an undrift has renamed only as it was.
    old_names: BTreeMap<Guid, Guid>,
}

impl<'db> Functions<'db> {
    pub(super) fn new(summed: &Summed<'db>) -> Self {
        let old_names = summed.loaded.tally.renamed.iter().map(|(old, new)| (*new, *old));
        Self { db: summed.db, known: BTreeMap::new(), old_names: old_names.collect() }
    }

    fn of(&mut self, frame: &Frame) -> Result<&Function> {
        match self.known.entry(frame.function) {
            Entry::Occupied(known) => Ok(known.into_mut()),
            Entry::Vacant(unknown) => {
                let function = self.old_names.get(&frame.function).unwrap_or(&frame.function);
                let (name, is_wrapper) = naming::describe(self.db, *function)?;
                Ok(unknown.insert(Function { name, is_wrapper }))
            }
        }
    }

    pub fn name(&mut self, frame: &Frame) -> Result<String> {
        Ok(self.of(frame)?.name.clone())
    }

    /// The frames after the leaf, each as `FUNCTION:LINE_OFFSET:COLUMN`. NULL if there are none.
    pub fn callers(&mut self, frames: &[Frame]) -> Result<Value> {
        let mut callers = Vec::new();
        for frame in frames.iter().skip(1) {
            callers.push(format!(
                "{}:{}:{}",
                self.of(frame)?.name,
                frame.line_offset,
                frame.column
            ));
        }
        Ok(if callers.is_empty() { Value::Null } else { Value::Text(callers.join(" < ")) })
    }

    /// The name of the first function from the leaf that is no wrapper, or else of the leaf.
    pub fn owner(&mut self, frames: &[Frame]) -> Result<String> {
        for frame in frames {
            let function = self.of(frame)?;
            if !function.is_wrapper {
                return Ok(function.name.clone());
            }
        }
        Ok(self.of(&frames[0])?.name.clone())
    }
}
