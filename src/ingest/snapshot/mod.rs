//! Makes a heap run from a profile of our recorder, heaptrack, DHAT, jemalloc, gperftools or pprof.
//! A snapshot of anything but the heap is named in the same way, and becomes a sample run.

mod binaries;
mod dumps;
mod frames;
mod measured;
mod runtime;
mod warnings;

use std::collections::BTreeSet;
use std::path::Path;

use super::IngestOptions;
use super::profile::{LoadedProfile, RunData};
use super::raw::diagnosis::Diagnosis;
use super::raw::process::CallsiteResolver;
use crate::base::ragged::Ragged;
use crate::error::{Result, Warning};
use crate::format::snapshot::Snapshot;
use crate::model::heap::allocations::AllocationList;
use crate::model::heap::mib::Field;
use crate::model::heap::run::{Entries, HeapRunBuilder, RunFacts};
use crate::model::heap::suppression::Suppression;
use crate::model::profilers::BUILTIN;
use crate::model::runs::recording::{RUNNING_LABEL, Recording};
use crate::model::time::Time;
use crate::symbolize::{OpenModule, Symbolizer};
use binaries::Binaries;
use frames::{Described, LocationResolver};
use warnings::Examined;

pub fn symbolize(
    mut snapshot: Snapshot,
    path: &Path,
    symbolizer: &mut Symbolizer,
    options: &IngestOptions,
) -> Result<LoadedProfile> {
    if let Some(values) = &snapshot.measured {
        let mut profile = measured::symbolize(&snapshot, values, path, symbolizer)?;
        dumps::identify(&mut profile.recording, &snapshot, path, None, options.time);
        return Ok(profile);
    }
    let mut stacks = std::mem::take(&mut snapshot.stacks);
    let mut allocations = std::mem::take(&mut snapshot.allocations);
    let mut builder = HeapRunBuilder::default();
    builder.timeline = std::mem::take(&mut snapshot.timeline);

    let mut binaries = Binaries::find(&snapshot, symbolizer)?;
    let mut warnings = std::mem::take(&mut binaries.warnings);
    let described = frames::describe(&snapshot, &binaries, symbolizer);

    let examined = Examined {
        snapshot: &snapshot,
        stacks: &stacks,
        allocations: &allocations,
        described: &described,
        binaries: &binaries,
        symbolizer,
        is_recorded: !options.recorded.is_empty(),
    };
    warnings.extend(examined.warnings());
    let needs_names = !examined.is_of_minor_tool();

    name_allocators(&mut allocations, &stacks, &described, &snapshot, &mut builder.facts);
    if snapshot.has_runtime_blocks {
        clear_live(&mut allocations, &stacks, |stack| {
            let callers = &stack[frames::allocator_depth(stack, &described, &snapshot)..];
            runtime::is_kept_by_runtime(callers, &described)
        });
    }
    let patterns = suppressions(&snapshot, options);
    warnings.extend(suppress(&mut allocations, &stacks, &described, &patterns));
    stacks.cut_starts(|stack| {
        let dropped = match snapshot.frame_filter {
            Some(_) => frames::dropped_depth(stack, &described),
            None => 0,
        };
        dropped.max(frames::allocator_depth(stack, &described, &snapshot))
    });

    let main = binaries.main.as_ref();
    // The access density is used only for hints, and those need the columns that clang's debug info
    // has.
    if !main.and_then(|id| symbolizer.module(id)).is_some_and(OpenModule::has_debug_info_of_clang) {
        allocations.remove(Field::TotalLifetimeAccessDensity);
    }

    let mut diagnosis = Diagnosis::default();
    let process =
        CallsiteResolver { symbolizer, main, builder: &mut builder, diagnosis: &mut diagnosis };
    let mut callsites = LocationResolver::new(&snapshot, &binaries, &described, process);
    let is_nameless = callsites.is_program_nameless;
    let mut added = vec![None; described.len()];
    for item in stacks.items_mut() {
        let location = *item as usize;
        *item = *added[location].get_or_insert_with(|| callsites.add(&described[location]));
    }
    builder.entries = Entries { stacks, allocations };

    warnings.extend(diagnosis.missing_split_files_warning());
    warnings.extend((is_nameless && needs_names).then(warnings::nameless_program));
    // Whoever has just asked `record` to sample knows that.
    let is_news = options.recorded.is_empty() || snapshot.profiler != BUILTIN;
    warnings.extend(snapshot.sample_period.filter(|_| is_news).map(warnings::estimates));
    let mapped_name = snapshot.program.as_deref().and_then(frames::file_name);
    let found_name = main.and_then(|id| symbolizer.module(id)?.name.clone());
    let mut recording = Recording {
        profiler: Some(snapshot.profiler.to_owned()),
        sample_period: snapshot.sample_period,
        time: snapshot.taken.map(Time::from),
        unwinder: snapshot.unwinder.map(str::to_owned),
        suppressions: Some(chosen_suppressions(&snapshot, options)),
        is_cut_short: Some(snapshot.is_cut_short),
        process: snapshot.process.clone(),
        dump: snapshot.known_dump.clone(),
        ..Recording::default()
    };
    dumps::identify(&mut recording, &snapshot, path, main, options.time);
    let has_command = snapshot.process.command.is_some();
    let running = snapshot.is_running.then(|| (RUNNING_LABEL.to_owned(), "yes".to_owned()));
    Ok(LoadedProfile {
        program: found_name.or(mapped_name.clone()),
        // Copies of a binary share a build id, so `found_name` may be that of another copy.
        started_as: snapshot.started_as.clone().or(mapped_name.filter(|_| !has_command)),
        labels: running.into_iter().collect(),
        build_id: main.map(ToString::to_string),
        recording,
        unresolved: diagnosis.unresolved,
        warnings,
        ..LoadedProfile::new(RunData::heap(builder.finish()))
    })
}

/// The user's patterns, and the profile's own.
fn suppressions(snapshot: &Snapshot, options: &IngestOptions) -> Vec<Suppression> {
    let mut patterns = options.suppressions.clone();
    if !options.no_default_suppressions {
        let own = snapshot.suppressions.iter().filter(|pattern| !pattern.is_empty());
        patterns.extend(own.map(|pattern| Suppression::new(pattern)));
    }
    patterns
}

/// What the user has changed of the suppressions, as the `runs` view shows it.
fn chosen_suppressions(snapshot: &Snapshot, options: &IngestOptions) -> String {
    let lacks_defaults = options.no_default_suppressions && !snapshot.suppressions.is_empty();
    let lines =
        BTreeSet::from_iter(options.suppressions.iter().map(|it| format!("leak:{}", it.text)));
    let first = lacks_defaults.then(|| "no-defaults".to_owned());
    Vec::from_iter(first.into_iter().chain(lines)).join("\n")
}

/// Gives each stack the function that the program called to get memory, if the stack shows it.
fn name_allocators(
    allocations: &mut AllocationList,
    stacks: &Ragged<u32>,
    described: &[Described<'_>],
    snapshot: &Snapshot,
    facts: &mut RunFacts,
) {
    for index in 0..stacks.len() {
        let stack = &stacks[index];
        let mut inside = stack[..frames::allocator_depth(stack, described, snapshot)].iter().rev();
        let symbol = inside.find_map(|&location| described[location as usize].entry_point.as_ref());
        if let Some(symbol) = symbol {
            let known = facts.allocators.get_index_of(symbol);
            let allocator = known.unwrap_or_else(|| facts.allocators.insert_full(symbol.clone()).0);
            allocations.set_allocator(index, allocator as u32);
        }
    }
}

/// Sets the live bytes of the stacks that a pattern matches to 0, and warns of how much that hides.
fn suppress(
    allocations: &mut AllocationList,
    stacks: &Ragged<u32>,
    described: &[Described<'_>],
    patterns: &[Suppression],
) -> Option<Warning> {
    let mut verdicts = vec![None; described.len()];
    let mut is_suppressed = |&location: &u32| {
        let location = location as usize;
        *verdicts[location].get_or_insert_with(|| described[location].is_suppressed(patterns))
    };
    let hidden = clear_live(allocations, stacks, |stack| stack.iter().any(&mut is_suppressed));
    (hidden > 0).then(|| {
        Warning::new(
            format!("suppressions leave {hidden} bytes out of `live`"),
            "to see them, give no `IngestOptions::suppressions`, and add \
             `IngestOptions::no_default_suppressions`",
        )
    })
}

/// Sets the live amounts of the stacks that pass a test to 0, and returns how many bytes those were.
fn clear_live(
    allocations: &mut AllocationList,
    stacks: &Ragged<u32>,
    mut is_cleared: impl FnMut(&[u32]) -> bool,
) -> u64 {
    let mut cleared: u64 = 0;
    for index in 0..stacks.len() {
        let mib = allocations.get(index).mib;
        if mib.or_zero(Field::LiveBytes) > 0 && is_cleared(&stacks[index]) {
            cleared = cleared.saturating_add(mib.or_zero(Field::LiveBytes));
            allocations.set_to_zero(index, Field::LiveBytes);
            allocations.set_to_zero(index, Field::LiveCount);
        }
    }
    cleared
}
