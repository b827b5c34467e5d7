//! Converts between the three layouts: by context, nested, and flat.

use std::collections::BTreeMap;

use crate::model::ids::Guid;
use crate::model::sample::merge::Merger;
use crate::model::sample::{
    Context, DUPLICATED_INTO_BASE, Location, Names, Record, Records, SampleFrame, SampleProfile,
    add_to, leaf_of,
};

/// The context of a function's top-level record.
fn key(function: Guid) -> Context {
    [SampleFrame::leaf(function)].into()
}

/// Leaves one record per function, without inlinees.
pub fn flatten(profile: &mut SampleProfile, merger: &mut Merger) {
    let mut records = std::mem::take(&mut profile.records);
    records.sort_unstable_keys();
    for (context, record) in records {
        if profile.flags.is_context_sensitive {
            let record = merger.strip(record);
            merger.add(&mut profile.records, key(leaf_of(&context)), record, 1);
        } else {
            outline(&mut profile.records, &profile.names, leaf_of(&context), record, merger);
        }
    }
    profile.flags.is_context_sensitive = false;
}

/// Adds `record` to the function's flat record, with a call in place of each inlinee.
fn outline(flat: &mut Records, names: &Names, function: Guid, record: Record, merger: &mut Merger) {
    let entry = flat.entry(key(function));
    let index = entry.index();
    let sum = entry.or_insert_with(|| Record {
        checksum: record.checksum,
        attributes: record.attributes,
        ..Record::default()
    });
    if record.attributes & !sum.attributes != 0 {
        merger.lost_attributes += 1;
    }
    for (line, count) in record.lines {
        add_to(&mut sum.lines, line, count);
    }
    for (target, count) in record.targets {
        add_to(&mut sum.targets, target, count);
    }
    for (vtable, count) in record.vtables {
        add_to(&mut sum.vtables, vtable, count);
    }

    let mut total = record.total;
    // The total saturates at 0, so the order matters where inlinees add up to more than it.
    let mut inlinees = Vec::from_iter(record.inlinees);
    inlinees.sort_by_key(|((location, callee), _)| (*location, names.get(*callee)));
    for (call @ (location, callee), inlinee) in inlinees {
        let entries = inlinee.entry_estimate();
        add_to(&mut flat[index].lines, location, entries);
        add_to(&mut flat[index].targets, call, entries);
        total = total.saturating_sub(inlinee.total).saturating_add(entries);
        outline(flat, names, callee, *inlinee, merger);
    }
    let sum = &mut flat[index];
    sum.total = sum.total.saturating_add(total);
    sum.head = sum.entry_estimate();
}

/// A function in the tree of contexts.
#[derive(Default)]
struct ContextNode {
    record: Option<Record>,
    callees: BTreeMap<CallKey, Box<ContextNode>>,
}

/// Orders callees as LLVM does: by a hash, and then by call and function. The order decides whose
/// attributes and checksum a merged record keeps.
pub type CallKey = (u64, Location, Guid);

pub fn call_key(call: Location, callee: Guid) -> CallKey {
    let packed = (u64::from(call.discriminator) << 32) | u64::from(call.offset);
    (callee.0.wrapping_add(packed.wrapping_mul(33)), call, callee)
}

/// Makes each context an inlinee of its caller's. With `keeps_bases`, its samples are also added
/// to its function's top-level record.
pub fn nest(profile: &mut SampleProfile, keeps_bases: bool, merger: &mut Merger) {
    if !profile.flags.is_context_sensitive {
        return;
    }
    profile.flags.is_context_sensitive = false;
    let mut root = ContextNode::default();
    for (context, record) in std::mem::take(&mut profile.records) {
        let mut node = &mut root;
        let mut call = Location::default();
        for frame in &context {
            node = node.callees.entry(call_key(call, frame.function)).or_default();
            call = frame.location;
        }
        node.record = Some(record);
    }
    Nester { top_level: &mut profile.records, keeps_bases, merger }.collapse(root);
}

struct Nester<'a> {
    top_level: &'a mut Records,
    keeps_bases: bool,
    merger: &'a mut Merger,
}

impl Nester<'_> {
    /// Returns the node's record with its callees inlined. If it has no record, they go to the top
    /// level instead.
    fn collapse(&mut self, mut node: ContextNode) -> Option<Record> {
        for ((_, call, function), callee) in node.callees {
            let Some(mut callee) = self.collapse(*callee) else { continue };
            let Some(caller) = &mut node.record else {
                self.merger.add(self.top_level, key(function), callee, 1);
                continue;
            };
            if self.keeps_bases {
                self.merger.add(self.top_level, key(function), callee.clone(), 1);
                callee.attributes |= DUPLICATED_INTO_BASE;
            }
            let calls = take_call(caller, call, function);
            caller.total = caller.total.saturating_add(callee.total).saturating_sub(calls);
            caller.inlinees.insert((call, function), Box::new(callee));
        }
        node.record
    }
}

/// Removes a call from its line, and returns how many of the line's samples it was.
fn take_call(caller: &mut Record, location: Location, callee: Guid) -> u64 {
    let Some(line) = caller.lines.get_mut(&location) else { return 0 };
    let calls = caller.targets.remove(&(location, callee)).unwrap_or(0).min(*line);
    *line -= calls;
    if *line == 0 {
        caller.lines.remove(&location);
        caller.targets.retain(|(other, _), _| *other != location);
    }
    calls
}
