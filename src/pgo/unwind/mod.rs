//! From a trace and its binary to a sample profile, as `llvm-profgen` computes it.
//!
//! [`counters`] undoes each sample's branches one by one, and counts the ranges and branches that
//! ran under each call stack. [`lines`] or [`probes`] then puts those counts into records.
//! For samples without branch records, [`estimate`] guesses the counts instead.

pub mod counters;
pub mod discriminator;
pub mod estimate;
pub mod lines;
pub mod probes;
mod tail_calls;

use std::hash::Hash;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::model::code::program::Program;
use crate::model::ids::Guid;
use crate::model::sample::{
    Flags, Location, MAX_DEPTH, Record, Records, SampleFrame, SampleProfile, add_to, leaf_of,
};

/// How a recording of perf becomes a profile. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TraceOptions {
    /// Put back the frames that tail calls left out of the stacks. It needs pseudo-probes.
    pub infer_missing_frames: bool,
    /// Make a profile without contexts, even from samples with call stacks.
    pub ignore_stacks: bool,
    /// Make a line-based profile, even of a binary with pseudo-probes.
    pub ignore_probes: bool,
    /// The longest sequence of frames that is folded when it repeats; by default, any.
    pub longest_recursion: Option<usize>,
    /// The most callers that a context keeps.
    pub most_callers: Option<usize>,
    /// The only event whose samples are taken, such as `cpu-clock`. By default each event is a
    /// measure, and the samples of one that measures time are counted.
    pub event: Option<String>,
    /// Make a profile of the kernel, whose `vmlinux` is the named binary.
    pub kernel: bool,
}

fn increase(count: &mut u64, amount: u64) {
    *count = count.saturating_add(amount);
}

impl Record {
    /// Also adds the line of the call if it is missing, since every target has to be on a line.
    fn add_target(&mut self, location: Location, callee: Guid, count: u64) {
        self.lines.entry(location).or_default();
        add_to(&mut self.targets, (location, callee), count);
    }

    fn add_line(&mut self, location: Location, count: u64) {
        add_to(&mut self.lines, location, count);
        increase(&mut self.total, count);
    }

    /// Raises each line to the sum of the calls on it, since it ran at least that often.
    fn raise_lines(&mut self) {
        for (location, count) in &mut self.lines {
            let targets = crate::model::sample::at(&self.targets, *location);
            *count = targets.fold(0u64, |sum, (_, calls)| sum.saturating_add(*calls)).max(*count);
        }
    }
}

/// The index of a key's entry, which is made if need be. The key is copied only for a new entry.
fn index_or_insert<K: Copy + Eq + Hash, V: Default>(
    map: &mut IndexMap<Box<[K]>, V, FxBuildHasher>,
    key: &[K],
) -> usize {
    map.get_index_of(key).unwrap_or_else(|| map.insert_full(key.into(), V::default()).0)
}

fn entry<'a, K: Copy + Eq + Hash, V: Default>(
    map: &'a mut IndexMap<Box<[K]>, V, FxBuildHasher>,
    key: &[K],
) -> &'a mut V {
    let index = index_or_insert(map, key);
    &mut map[index]
}

/// The record of the innermost frame, adding `total` to it and to those that it is nested in.
fn nested<'a>(records: &'a mut Records, frames: &[SampleFrame], total: u64) -> &'a mut Record {
    let mut found = entry(records, &[SampleFrame::leaf(frames[0].function)]);
    increase(&mut found.total, total);
    for call in frames.windows(2) {
        found = found.inlinees.entry((call[0].location, call[1].function)).or_default();
        increase(&mut found.total, total);
    }
    found
}

/// Counts an entry of the leaf of `context` as a call in its caller, which may be new.
fn add_call_in_caller(records: &mut Records, context: &[SampleFrame], count: u64) {
    if let [outer @ .., call, callee] = context {
        let caller = [outer, &[SampleFrame::leaf(call.function)]].concat();
        let caller = entry(records, &caller);
        caller.add_line(call.location, count);
        caller.add_target(call.location, callee.function, count);
    }
}

fn set_checksums(function: Guid, record: &mut Record, program: &Program) {
    let descriptor = program.probes.as_ref().and_then(|probes| probes.descriptors.get(&function));
    record.checksum = descriptor.map_or(0, |descriptor| descriptor.checksum);
    for ((_, function), inlinee) in &mut record.inlinees {
        set_checksums(*function, inlinee, program);
    }
}

/// Gives the records their names and checksums.
pub fn finish(mut records: Records, program: Program, has_contexts: bool) -> SampleProfile {
    for (context, record) in &mut records {
        set_checksums(leaf_of(context), record, &program);
    }
    records.sort_unstable_keys();
    let flags = Flags {
        is_context_sensitive: has_contexts,
        is_probe_based: program.probes.is_some(),
        is_flow_sensitive: program.is_flow_sensitive,
        ..Flags::default()
    };
    let mut profile = SampleProfile { flags, records, ..SampleProfile::default() };
    let mut names = program.names.0;
    profile.names.0 =
        profile.functions().iter().filter_map(|function| names.remove_entry(function)).collect();
    profile
}

impl TraceOptions {
    /// `callers` are outermost first.
    fn shorten<T: Copy + PartialEq>(&self, callers: &mut Vec<T>) {
        fold_recursion(callers, self.longest_recursion.unwrap_or(usize::MAX));
        // Room is left for the leaf, and for a callee of the leaf.
        let most = self.most_callers.unwrap_or(usize::MAX).min(MAX_DEPTH - 2);
        callers.drain(..callers.len().saturating_sub(most));
    }

    /// The context of the last of these frames.
    fn context(&self, mut frames: Vec<SampleFrame>) -> Vec<SampleFrame> {
        let leaf = frames.pop().map(|leaf| SampleFrame::leaf(leaf.function));
        self.shorten(&mut frames);
        frames.extend(leaf);
        frames
    }
}

/// Removes each sequence that repeats the one just before it, short sequences first.
fn fold_recursion<T: Copy + PartialEq>(entries: &mut Vec<T>, longest: usize) {
    let mut length = 1;
    while length <= longest.min(entries.len() / 2) {
        let mut kept = 0;
        for index in 0..entries.len() {
            entries[kept] = entries[index];
            kept += 1;
            let is_repeat = kept >= 2 * length
                && entries[kept - length..kept] == entries[kept - 2 * length..kept - length];
            if is_repeat {
                kept -= length;
            }
        }
        entries.truncate(kept);
        length += 1;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn repeats_fold_up_to_a_length() {
        for (before, longest, after) in [
            ("aabcbcd", 9, "abcd"),
            ("aabcbcd", 1, "abcbcd"),
            ("aabcbcd", 0, "aabcbcd"),
            ("abcabcabcab", 9, "abcab"),
            ("", 9, ""),
        ] {
            let mut entries = before.as_bytes().to_vec();
            super::fold_recursion(&mut entries, longest);
            assert_eq!(entries, after.as_bytes());
        }
    }
}
