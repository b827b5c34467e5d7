//! The two listings of `hints`: a row per hint, or a row per context.

use std::cmp::Reverse;

use super::calls::Group;
use super::functions::Functions;
use crate::error::Result;
use crate::model::heap::mib::Field;
use crate::model::heap::records::HeapRecords;
use crate::model::ids::ContextId;
use crate::pgo::hints::classes::Class;
use crate::query::rows::{Table, Value};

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
    mut functions: Functions<'_>,
    profile: &HeapRecords,
    groups: &[Group],
    limit: usize,
) -> Result<Table> {
    let rows = groups.iter().take(limit).map(|group| hint_row(group, profile, &mut functions));
    Ok(Table::new(&HINT_COLUMNS, rows.collect::<Result<_>>()?))
}

fn hint_row(
    group: &Group,
    profile: &HeapRecords,
    functions: &mut Functions<'_>,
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
    mut functions: Functions<'_>,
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
