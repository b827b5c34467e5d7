//! The two listings of `hints`, with a row per hint or per context, and the names in all its tables.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rusqlite::Connection;

use super::HintInput;
use super::calls::HintGroup;
use crate::error::Result;
use crate::model::costs;
use crate::model::heap::frame::Frame;
use crate::model::heap::mib::Field;
use crate::model::heap::records::HeapRecords;
use crate::model::ids::{ContextId, Guid};
use crate::pgo::hints::classes::Class;
use crate::query::rows::{Table, Value};
use crate::warehouse::dictionary::naming;

const HINT_COLUMNS: [&str; 11] = [
    "function",
    "line_offset",
    "column_number",
    "attribute",
    "hint",
    "contexts",
    "bytes",
    "cold_bytes",
    "callers",
    "stack_ids",
    "owner",
];

const CONTEXT_COLUMNS: [&str; 6] = ["context_id", "class", "bytes", "allocs", "function", "owner"];

/// A row for each of the first `limit` groups.
pub fn hints(
    mut functions: FrameNames<'_>,
    profile: &HeapRecords,
    groups: &[HintGroup],
    limit: usize,
) -> Result<Table> {
    let rows = groups.iter().take(limit).map(|group| hint_row(group, profile, &mut functions));
    Ok(Table::new(&HINT_COLUMNS, rows.collect::<Result<_>>()?))
}

fn hint_row(
    group: &HintGroup,
    profile: &HeapRecords,
    functions: &mut FrameNames<'_>,
) -> Result<Vec<Value>> {
    let leaf = &group.frames[0];
    // The ids are signed, as LLVM IR shows them.
    let ids = group.frames.iter().map(|frame| (frame.location_id() as i64).to_string());
    let if_recorded = |bytes| if group.has_bytes { Value::count(bytes) } else { Value::Null };
    // The call is usually in an allocator's template, so its largest context says whose it is.
    let bytes = |context: &&usize| profile.mibs.get(**context).or_zero(Field::TotalSize);
    let largest = group.contexts.iter().max_by_key(bytes);
    let owner = largest
        .map(|context| functions.owner(&Vec::from_iter(profile.frames_of_context(*context))));
    Ok(vec![
        Value::Text(functions.name(leaf)?),
        Value::Integer(leaf.line_offset.into()),
        Value::Integer(leaf.column.into()),
        group.attribute.clone().map_or(Value::Null, Value::Text),
        Value::Text(group.outcome.to_string()),
        Value::count(group.contexts.len() as u64),
        if_recorded(group.bytes),
        if_recorded(group.cold_bytes),
        functions.callers(&group.frames)?,
        Value::Text(Vec::from_iter(ids).join(" ")),
        owner.transpose()?.map_or(Value::Null, Value::Text),
    ])
}

/// A row for each of at most `limit` contexts: the cold ones first, and then by their bytes.
pub fn contexts(
    mut functions: FrameNames<'_>,
    profile: &HeapRecords,
    classes: &[Class],
    limit: usize,
) -> Result<Table> {
    let mut order: Vec<usize> = (0..classes.len()).collect();
    order.sort_by_cached_key(|&context| {
        let bytes = profile.mibs.get(context).or_zero(Field::TotalSize);
        (classes[context] != Class::Cold, Reverse(bytes))
    });
    let mut rows = Vec::new();
    for context in order.into_iter().take(limit) {
        let frames = Vec::from_iter(profile.frames_of_context(context));
        let mib = profile.mibs.get(context);
        rows.push(vec![
            Value::Text(ContextId::of_frames(&frames).to_string()),
            Value::Text(classes[context].to_string()),
            mib.get(Field::TotalSize).map_or(Value::Null, Value::count),
            mib.get(Field::AllocCount).map_or(Value::Null, Value::count),
            Value::Text(functions.name(&frames[0])?),
            Value::Text(functions.owner(&frames)?),
        ]);
    }
    Ok(Table::new(&CONTEXT_COLUMNS, rows))
}

struct FrameName {
    name: String,
    is_wrapper: bool,
}

/// Looks each function up in the warehouse once.
pub struct FrameNames<'db> {
    db: &'db Connection,
    known: BTreeMap<Guid, FrameName>,
    /// The warehouse knows a function that an undrift has renamed only as it was.
    old_names: BTreeMap<Guid, Guid>,
}

impl<'db> FrameNames<'db> {
    pub(super) fn new(summed: &HintInput<'db>) -> Self {
        let old_names = summed.loaded.tally.renamed.iter().map(|(old, new)| (*new, *old));
        Self { db: summed.db, known: BTreeMap::new(), old_names: old_names.collect() }
    }

    fn of(&mut self, frame: &Frame) -> Result<&FrameName> {
        match self.known.entry(frame.function) {
            Entry::Occupied(known) => Ok(known.into_mut()),
            Entry::Vacant(unknown) => {
                let function = self.old_names.get(&frame.function).unwrap_or(&frame.function);
                let (name, is_wrapper) = naming::describe(self.db, *function)?;
                Ok(unknown.insert(FrameName { name, is_wrapper }))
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

    /// The name of the owner of some frames, of which there is at least one.
    pub fn owner(&mut self, frames: &[Frame]) -> Result<String> {
        let named = frames.iter().map(|frame| Ok((frame, self.of(frame)?.is_wrapper)));
        let named: Vec<(&Frame, bool)> = named.collect::<Result<_>>()?;
        let owner = costs::owner(named.into_iter(), |(_, is_wrapper)| *is_wrapper);
        self.name(owner.map_or(&frames[0], |(frame, _)| frame))
    }
}
