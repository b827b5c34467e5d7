//! The two listings of `hints`: a row per hint, or a row per context.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rusqlite::Connection;

use super::calls::{Group, Outcome};
use crate::error::Result;
use crate::model::heap::frame::Frame;
use crate::model::heap::mib::Field;
use crate::model::heap::records::HeapRecords;
use crate::model::ids::{ContextId, Guid};
use crate::pgo::hints::classes::Class;
use crate::query::rows::{Table, Value};
use crate::warehouse::dictionary::naming;

const HINT_COLUMNS: [&str; 10] = [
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
];

const CONTEXT_COLUMNS: [&str; 6] = ["context_id", "class", "bytes", "allocs", "function", "owner"];

/// A row for each of the first `limit` groups.
pub fn hints(db: &Connection, groups: &[Group], limit: usize) -> Result<Table> {
    let mut functions = Functions::new(db);
    let rows = groups.iter().take(limit).map(|group| hint_row(group, &mut functions));
    Ok(Table::new(&HINT_COLUMNS, rows.collect::<Result<_>>()?))
}

fn hint_row(group: &Group, functions: &mut Functions<'_>) -> Result<Vec<Value>> {
    let leaf = &group.frames[0];
    let hint = match group.outcome {
        Outcome::Hinted(class) => class.to_string(),
        Outcome::Unhinted => "none".to_owned(),
        Outcome::Unhintable => "unhintable".to_owned(),
    };
    let mut callers = Vec::new();
    for frame in &group.frames[1..] {
        let name = &functions.of(frame)?.name;
        callers.push(format!("{name}:{}:{}", frame.line_offset, frame.column));
    }
    // The ids are signed, as LLVM IR shows them.
    let ids = group.frames.iter().map(|frame| (frame.location_id() as i64).to_string());
    let if_recorded = |bytes| if group.has_bytes { Value::count(bytes) } else { Value::Null };
    Ok(vec![
        Value::Text(functions.of(leaf)?.name.clone()),
        Value::Integer(leaf.line_offset.into()),
        Value::Integer(leaf.column.into()),
        group.attribute.clone().map_or(Value::Null, Value::Text),
        Value::Text(hint),
        Value::count(group.contexts),
        if_recorded(group.bytes),
        if_recorded(group.cold_bytes),
        if callers.is_empty() { Value::Null } else { Value::Text(callers.join(" < ")) },
        Value::Text(Vec::from_iter(ids).join(" ")),
    ])
}

/// A row for each of at most `limit` contexts: the cold ones first, and then by their bytes.
pub fn contexts(
    db: &Connection,
    profile: &HeapRecords,
    classes: &[Class],
    limit: usize,
) -> Result<Table> {
    let mut order: Vec<usize> = (0..classes.len()).collect();
    order.sort_by_cached_key(|&context| {
        let bytes = profile.mibs.get(context).or_zero(Field::TotalSize);
        (classes[context] != Class::Cold, Reverse(bytes))
    });
    let mut functions = Functions::new(db);
    let mut rows = Vec::new();
    for context in order.into_iter().take(limit) {
        let indices = profile.frames_of(profile.contexts[context]);
        let frames: Vec<Frame> = indices.map(|index| profile.frames[index]).collect();
        let mib = profile.mibs.get(context);
        rows.push(vec![
            Value::Text(ContextId::of_frames(&frames).to_string()),
            Value::Text(classes[context].to_string()),
            mib.get(Field::TotalSize).map_or(Value::Null, Value::count),
            mib.get(Field::AllocCount).map_or(Value::Null, Value::count),
            Value::Text(functions.of(&frames[0])?.name.clone()),
            Value::Text(functions.owner(&frames)?),
        ]);
    }
    Ok(Table::new(&CONTEXT_COLUMNS, rows))
}

struct Function {
    name: String,
    is_wrapper: bool,
}

/// Looks each function up in the warehouse once.
struct Functions<'db> {
    db: &'db Connection,
    known: BTreeMap<Guid, Function>,
}

impl<'db> Functions<'db> {
    fn new(db: &'db Connection) -> Self {
        Self { db, known: BTreeMap::new() }
    }

    fn of(&mut self, frame: &Frame) -> Result<&Function> {
        match self.known.entry(frame.function) {
            Entry::Occupied(known) => Ok(known.into_mut()),
            Entry::Vacant(unknown) => {
                let (name, is_wrapper) = naming::describe(self.db, frame.function)?;
                Ok(unknown.insert(Function { name, is_wrapper }))
            }
        }
    }

    /// The name of the first function from the leaf that is no wrapper, or else of the leaf.
    fn owner(&mut self, frames: &[Frame]) -> Result<String> {
        for frame in frames {
            let function = self.of(frame)?;
            if !function.is_wrapper {
                return Ok(function.name.clone());
            }
        }
        Ok(self.of(&frames[0])?.name.clone())
    }
}
