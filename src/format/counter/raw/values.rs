//! A dump's profiled values, with GUIDs in place of its addresses.

use rustc_hash::FxHashMap;

use super::dump::Dump;
use crate::format::bytes::Result;
use crate::format::counter::sites;
use crate::format::error::FormatError;
use crate::model::counter::layout::{Layout, ValueKind};
use crate::model::counter::profile::ProfiledValue;

/// `functions` has the index in the layout for each block of values.
pub fn read(dump: &Dump<'_>, layout: &Layout, functions: &[u32]) -> Result<Vec<ProfiledValue>> {
    let mut values = Vec::new();
    let mut blocks = dump.values;
    for &function in functions {
        let offset = blocks.offset();
        let found = sites::read(&mut blocks, function, &mut values)?;
        let expected = layout.functions()[function as usize].value_sites;
        if found.into_iter().zip(expected).any(|(found, expected)| found != 0 && found != expected)
        {
            return Err(FormatError::damaged(offset, "a function's values do not fit its sites"));
        }
    }
    name_callees(dump, &mut values);
    name_vtables(dump, &mut values);
    Ok(values)
}

/// There are far fewer callees than functions, so it is the callees that go into a table.
fn name_callees(dump: &Dump<'_>, values: &mut [ProfiledValue]) {
    let is_call = |it: &ProfiledValue| it.kind == ValueKind::IndirectCall;
    let mut guids: FxHashMap<u64, u64> =
        values.iter().filter(|it| is_call(it)).map(|it| (it.value, 0)).collect();
    // Of functions that the linker folded into one, the first gives the name.
    for record in dump.records.rest().chunks_exact(dump.format.size()).rev() {
        let address = dump.format.code_address(record);
        if address != 0
            && let Some(guid) = guids.get_mut(&address)
        {
            *guid = dump.format.guid(record).0;
        }
    }
    for call in values.iter_mut().filter(|it| is_call(it)) {
        call.value = guids[&call.value];
    }
}

/// An object points into its vtable, past the start.
fn name_vtables(dump: &Dump<'_>, values: &mut [ProfiledValue]) {
    let format = dump.format;
    let records = dump.vtables.chunks_exact(format.vtable_size());
    let mut vtables =
        Vec::from_iter(records.map(|it| (format.vtable_addresses(it), format.guid(it))));
    vtables.retain(|(addresses, _)| addresses.start != 0);
    vtables.sort_by_key(|(addresses, _)| addresses.start);
    for object in values.iter_mut().filter(|it| it.kind == ValueKind::Vtable) {
        let below = &vtables[..vtables.partition_point(|(it, _)| it.start <= object.value)];
        let vtable = below.last().filter(|(addresses, _)| addresses.contains(&object.value));
        object.value = vtable.map_or(0, |(_, guid)| guid.0);
    }
}
