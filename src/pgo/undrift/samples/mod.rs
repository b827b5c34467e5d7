//! Carries sample profiles over to a new build: their lines, their calls and their contexts.
//!
//! The old binary is not needed, since a profile shows its own lines and calls. So imported
//! profiles can be moved too.

mod outline;
mod shifts;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Undrift;
use super::moves::Fate;
use super::namesakes;
use super::renames::{self, Renames};
use super::tally::MatchTally;
use super::target::{self, refusal};
use crate::error::Result;
use crate::model::heap::frame::Frame;
use crate::model::ids::Guid;
use crate::model::sample::merge::Merger;
use crate::model::sample::{Flags, Location, Record, SampleFrame, SampleProfile, add_to, leaf_of};
use crate::symbolize::Symbolizer;
use outline::BuildOutline;
use shifts::FunctionInBuild;

/// Moves one run after another to the target, and counts how much of them has matched.
pub struct Mover<'a> {
    options: &'a Undrift,
    target: BuildOutline,
    build_ids: Vec<String>,
    tally: MatchTally,
    /// The functions of the runs so far.
    functions: FxHashSet<Guid>,
}

impl<'a> Mover<'a> {
    pub fn new(options: &'a Undrift, flags: Flags) -> Result<Self> {
        if options.like_llvm || !target::are_binaries(&options.targets)? {
            return Err(refusal(
                "sample runs can be moved only to a binary, in the default mode",
                "name the new executable, built with clang's flags for sampling",
            ));
        }
        let mut symbolizer = Symbolizer::new(&options.targets, &options.debug_dirs)?;
        let ids = symbolizer.named_binaries()?;
        let binaries = Vec::from_iter(ids.iter().filter_map(|id| symbolizer.binary(id, false)));
        let any_has_debug_info = binaries.iter().any(|binary| binary.module.has_debug_info());
        let mut target = BuildOutline::default();
        // A stripped binary is passed over, unless all are stripped. Then reading it fails.
        for binary in binaries.iter().filter(|it| it.module.has_debug_info() || !any_has_debug_info)
        {
            target.add_binary(binary, flags.is_probe_based)?;
        }
        Ok(Self {
            options,
            target,
            build_ids: ids.iter().map(ToString::to_string).collect(),
            tally: MatchTally::default(),
            functions: FxHashSet::default(),
        })
    }

    /// `weight` is how often the run counts in the sum.
    pub fn carry_over(&mut self, profile: &mut SampleProfile, build_id: Option<&str>, weight: u64) {
        let old = BuildOutline::of_profile(profile);
        let is_target = build_id.is_some_and(|id| self.build_ids.iter().any(|own| own == id));
        let mut by_name = namesakes::find(&profile.names, &self.target.names);
        by_name.retain(|_, new| !is_target && self.target.calls.0.contains_key(new));
        self.functions.extend(old.calls.0.keys().map(|it| *by_name.get(it).unwrap_or(it)));
        let moves = if is_target {
            LineMoves::none(&old)
        } else {
            LineMoves::between(&old, &self.target, by_name)
        };
        profile.walk(|path, record| moves.account_for(path, record, weight, &mut self.tally));

        let mut merger = Merger::default();
        for (mut context, record) in std::mem::take(&mut profile.records) {
            let function = leaf_of(&context);
            for frame in &mut context {
                (*frame, _) = moves.frame(*frame);
            }
            context[context.len() - 1].location = Location::default();
            let record = moves.record(function, record, &self.target, &mut merger);
            merger.add(&mut profile.records, context, record, 1);
        }
        for new in moves.renames.values() {
            // A profile has either all its names or none.
            let name = self.target.names.get(*new).filter(|_| !profile.names.0.is_empty());
            profile.names.0.extend(name.map(|name| (*new, name.to_owned())));
        }
        self.tally.names.0.extend(profile.names.0.iter().map(|(guid, name)| (*guid, name.clone())));
        self.tally.renamed.extend(moves.renames);
    }

    /// Fails if the target is another program, or if too little has matched.
    pub fn finish(mut self) -> Result<MatchTally> {
        // Any two programs share `main`.
        self.functions.remove(&Guid::of_symbol("main"));
        let is_shared = |function: &&Guid| self.target.calls.0.contains_key(function);
        let (shared, all) = (self.functions.iter().filter(is_shared).count(), self.functions.len());
        if 10 * shared < all {
            return Err(refusal(
                format!("the target has only {shared} of the profile's {all} functions"),
                "name a build of the program that was profiled, made with the same flags for debug info",
            ));
        }
        self.options.check_matched(&self.tally, "samples")?;
        Ok(self.tally)
    }
}

/// Where one run's lines go.
struct LineMoves {
    /// For each function that both builds have, the offsets that may have moved.
    offsets: FxHashMap<Guid, BTreeMap<u32, (u32, Fate)>>,
    renames: Renames,
}

impl LineMoves {
    fn none(old: &BuildOutline) -> Self {
        let offsets = old.calls.0.keys().map(|function| (*function, BTreeMap::new()));
        Self { offsets: offsets.collect(), renames: Renames::new() }
    }

    fn between(old: &BuildOutline, new: &BuildOutline, by_name: Renames) -> Self {
        let renames = renames::find(&old.calls, &new.calls, by_name);
        let offsets = old.calls.0.par_iter().filter_map(|(function, calls)| {
            let renamed = renames.get(function).unwrap_or(function);
            let new_calls = new.calls.0.get(renamed)?;
            // The same control flow has the same probes.
            let checksum = old.checksums.get(function);
            if checksum.is_some() && checksum == new.checksums.get(renamed) {
                return Some((*function, BTreeMap::new()));
            }
            let calls = renames::applied(calls, &renames);
            let from = FunctionInBuild::new(&calls, old.places.get(function));
            let to = FunctionInBuild::new(new_calls, new.places.get(renamed));
            Some((*function, shifts::between(&from, &to)))
        });
        Self { offsets: offsets.collect(), renames }
    }

    fn name(&self, function: Guid) -> Guid {
        *self.renames.get(&function).unwrap_or(&function)
    }

    fn frame(&self, old: SampleFrame) -> (SampleFrame, Fate) {
        let Some(offsets) = self.offsets.get(&old.function) else { return (old, Fate::Vanished) };
        let unmoved = (old.location.offset, Fate::Unmoved);
        let (offset, fate) = offsets.get(&old.location.offset).copied().unwrap_or(unmoved);
        let location = Location { offset, ..old.location };
        let new = SampleFrame { function: self.name(old.function), location };
        (new, if new == old { fate } else { fate.max(Fate::Paired) })
    }

    fn record(
        &self,
        function: Guid,
        old: Record,
        target: &BuildOutline,
        merger: &mut Merger,
    ) -> Record {
        let place = |location| self.frame(SampleFrame { function, location }).0.location;
        // The compiler drops a record whose checksum is not that of its own code.
        let checksum = target.checksums.get(&self.name(function)).copied().unwrap_or(old.checksum);
        let Record { total, head, attributes, .. } = old;
        let mut new = Record { total, head, checksum, attributes, ..Record::default() };
        for (location, count) in old.lines {
            // Two lines that have become one ran as often as the busier did.
            let line = new.lines.entry(place(location)).or_default();
            *line = count.max(*line);
        }
        for ((location, callee), count) in old.targets {
            add_to(&mut new.targets, (place(location), self.name(callee)), count);
        }
        for ((location, vtable), count) in old.vtables {
            add_to(&mut new.vtables, (place(location), vtable), count);
        }
        for ((location, callee), inlinee) in old.inlinees {
            let inlinee = self.record(callee, *inlinee, target, merger);
            match new.inlinees.entry((place(location), self.name(callee))) {
                Entry::Occupied(existing) => merger.add_into(existing.into_mut(), callee, inlinee),
                Entry::Vacant(free) => drop(free.insert(Box::new(inlinee))),
            }
        }
        new
    }

    /// Adds the samples of each line to the tally, under the worst fate among the line and its
    /// callers.
    fn account_for(
        &self,
        path: &[SampleFrame],
        record: &Record,
        weight: u64,
        tally: &mut MatchTally,
    ) {
        let judged = |frame: &SampleFrame| {
            let Location { offset, discriminator } = frame.location;
            let function = frame.function;
            let shown =
                Frame { function, line_offset: offset, column: discriminator, is_inline: false };
            (shown, self.frame(*frame).1)
        };
        let mut frames = Vec::from_iter(path.iter().map(judged));
        for (&location, &count) in record.lines.iter().filter(|(_, count)| **count > 0) {
            frames.pop();
            frames.push(judged(&SampleFrame { function: leaf_of(path), location }));
            let fate = frames.iter().map(|(_, fate)| *fate).max().unwrap_or(Fate::Unmoved);
            let unsure = frames.iter().filter(|(_, fate)| *fate > Fate::Paired);
            tally.add(fate, unsure, Some(count.saturating_mul(weight)));
        }
    }
}
