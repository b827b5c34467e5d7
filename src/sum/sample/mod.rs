//! Selected sample runs, merged and converted by LLVM's rules.

mod options;
mod weighting;

use std::num::NonZeroUsize;

use rusqlite::Connection;

use super::input::Input;
use super::rows::SampleRows;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::profilers::PERF;
use crate::model::runs::comparable;
use crate::model::runs::run_ids::name_runs;
use crate::model::runs::selection::{Selected, SelectedRun};
use crate::model::sample::merge::Merger;
use crate::model::sample::run::Hosts;
use crate::model::sample::summary::ProfileSummary;
use crate::model::sample::{Flags, Names, SHOULD_BE_INLINED, SampleProfile};
use crate::pgo::cold::{self, ColdPolicy};
use crate::pgo::preinline::Preinline;
use crate::pgo::undrift::Undrift;
use crate::pgo::undrift::samples::Mover;
use crate::pgo::undrift::tally::MatchTally;
use crate::pgo::{ambiguous, layout};
use crate::warehouse::sample;
pub use options::{SampleLayout, SampleOptions};
use weighting::Weighting;

/// The sum of the input, moved to a new build if `undrift` is given. The tally says how well
/// that went.
pub fn load(
    input: &mut Input<'_>,
    options: &SampleOptions,
    undrift: Option<&Undrift>,
) -> Result<(SampleProfile, MatchTally)> {
    comparable::check_coarse_apart(&mut input.selected, options.mix_coarse)?;
    let flags = common_flags(input.db, &input.selected.runs)?;
    let mut mover = undrift.map(|undrift| Mover::new(undrift, flags)).transpose()?;
    let mut sum = add_up(input, options, flags, mover.as_mut())?;
    let tally = mover.map(Mover::finish).transpose()?.unwrap_or_default();
    let cold_count = options.cold_count.or_else(|| {
        // What is cold is settled before the pre-inliner merges anything.
        options.preinline.is_some().then(|| ProfileSummary::of(&sum).cold_threshold())
    });
    if let Some(preinline) = &options.preinline {
        apply_preinliner(preinline, &mut sum, input, cold_count, undrift.is_some())?;
    }
    let warnings = &mut input.selected.warnings;
    let mut merger = Merger::new(options.unite_attributes);
    convert(&mut sum, options, cold_count, &mut merger);
    if options.preinline.is_some() {
        ambiguous::drop_records(&mut sum);
    }
    let hint = "attributes describe a context, and go with it";
    report(merger, "the conversion", hint, &sum.names, warnings);
    sum.flags.is_flow_sensitive |= options.flow_sensitive;
    sum.flags.is_partial |= options.partial;
    sum.symbols.extend(options.symbols.iter().cloned());
    if options.drop_symbols {
        sum.symbols.clear();
    }
    Ok((sum, tally))
}

fn add_up(
    input: &mut Input<'_>,
    options: &SampleOptions,
    flags: Flags,
    mut mover: Option<&mut Mover<'_>>,
) -> Result<SampleProfile> {
    let db = input.db;
    let Input { selected: Selected { runs, warnings, .. }, rows, .. } = input;
    let chosen = runs.iter().filter_map(|run| rows.of_sample_run(run.id));
    let has_estimates = runs.iter().any(|run| run.run.recording.is_coarse);
    let mut weighting = Weighting::for_runs(chosen.clone(), has_estimates);
    let mut sum = SampleProfile { flags, ..SampleProfile::default() };
    for run in runs.iter() {
        let mut merger = Merger::new(options.unite_attributes);
        let rows = rows.of_sample_run(run.id);
        let mut profile = load_run(db, run.id, rows, &mut weighting, &mut merger)?;
        // A recipe's weights already include that of the run.
        let weight = if rows.is_some() { 1 } else { run.weight };
        // The pre-inliner needs the ambiguous records, so with it they are dropped afterwards.
        if run.run.profiler() == Some(PERF) && options.preinline.is_none() {
            ambiguous::drop_records(&mut profile);
        }
        if let Some(mover) = &mut mover {
            mover.carry_over(&mut profile, run.run.build_id.as_deref(), weight);
        }
        sum.names.0.extend(profile.names.0);
        sum.symbols.extend(profile.symbols);
        if sum.records.is_empty() && weight == 1 {
            sum.records = profile.records;
        } else {
            for (context, record) in profile.records {
                merger.add(&mut sum.records, context, record, weight);
            }
        }
        let subject = format!("run {} ({})", run.id, run.run.source);
        let hint = "the first run's are kept; `SampleOptions::unite_attributes` combines them";
        report(merger, &subject, hint, &sum.names, warnings);
    }
    weighting.finish(&mut sum);
    if chosen.clone().any(|rows| rows.changes_inlining) {
        // The compiler follows the marks only in a profile with this flag, and then nothing else.
        sum.flags.is_preinlined =
            sum.count(|_, record| record.attributes & SHOULD_BE_INLINED != 0) > 0;
    }
    Ok(sum)
}

/// What the compiler gets of one run, with a recipe's `rows` applied.
fn load_run(
    db: &Connection,
    run_id: i64,
    rows: Option<&SampleRows>,
    weighting: &mut Weighting,
    merger: &mut Merger,
) -> Result<SampleProfile> {
    if let Some(mut estimate) = sample::estimate::load(db, run_id)? {
        if let Some(rows) = rows {
            weighting.apply_to_estimate(rows, &sample::load::load(db, run_id)?, &mut estimate);
        }
        return Ok(estimate);
    }
    let mut profile = sample::load::load(db, run_id)?;
    if let Some(rows) = rows {
        merger.saturated_counts += weighting.apply(rows, &mut profile);
    }
    Ok(profile)
}

fn convert(
    profile: &mut SampleProfile,
    options: &SampleOptions,
    cold_count: Option<u64>,
    merger: &mut Merger,
) {
    if options.trim_cold || options.merge_cold_to_depth.is_some() {
        let policy = ColdPolicy {
            threshold: cold_count.unwrap_or_else(|| ProfileSummary::of(profile).cold_threshold()),
            merge_to_depth: options.merge_cold_to_depth.map(NonZeroUsize::get),
            trims: options.trim_cold,
        };
        cold::shrink(profile, policy, merger);
    }
    match options.layout {
        Some(SampleLayout::Flat) => layout::flatten(profile, merger),
        Some(nested) => layout::nest(profile, nested == SampleLayout::NestedWithBases, merger),
        None => {}
    }
}

/// Warns of what the merger lost while it worked on `subject`.
fn report(
    mut merger: Merger,
    subject: &str,
    attributes_hint: &str,
    names: &Names,
    warnings: &mut Vec<Warning>,
) {
    merger.mismatches.sort();
    warnings.extend(merger.mismatches.iter().map(|path| {
        Warning::new(
            format!(
                "{subject}: checksum mismatch, so the record of {} is dropped",
                names.display_context(path)
            ),
            "the function's control flow differs between builds, and the first one's is kept",
        )
    }));
    let count = merger.saturated_counts;
    if count > 0 {
        warnings.push(Warning::new(
            format!("{subject}: an overflow leaves {count} of the counts at 2^64-1"),
            "use fewer runs or smaller weights",
        ));
    }
    let count = merger.lost_attributes;
    if count > 0 {
        warnings.push(Warning::new(
            format!("{subject}: attributes are lost in {count} of the records"),
            attributes_hint,
        ));
    }
}

struct FlaggedRun<'a> {
    run: &'a SelectedRun,
    flags: Flags,
    has_records: bool,
}

/// What sort of profile the sum is. Fails unless the runs can be added up; a run without records
/// goes with any other.
fn common_flags(db: &Connection, runs: &[SelectedRun]) -> Result<Flags> {
    let mut all = Vec::new();
    for run in runs {
        let (stored_flags, has_records) = sample::load::flags(db, run.id)?;
        let flags =
            sample::estimate::load(db, run.id)?.map_or(stored_flags, |estimate| estimate.flags);
        all.push(FlaggedRun { run, flags, has_records });
    }
    if all.iter().any(|run| run.has_records) {
        all.retain(|run| run.has_records);
    }
    Ok(Flags {
        is_context_sensitive: agreed(
            &all,
            |flags| flags.is_context_sensitive,
            "context-sensitive",
            "plain",
        )?,
        is_probe_based: agreed(&all, |flags| flags.is_probe_based, "probe-based", "line-based")?,
        is_preinlined: all.iter().any(|run| run.flags.is_preinlined),
        is_flow_sensitive: all.iter().any(|run| run.flags.is_flow_sensitive),
        is_partial: all.iter().any(|run| run.flags.is_partial),
    })
}

/// The value of a flag in which all runs must agree. `yes` and `no` describe the two sorts of run.
fn agreed(runs: &[FlaggedRun<'_>], flag: fn(&Flags) -> bool, yes: &str, no: &str) -> Result<bool> {
    let (with, without): (Vec<_>, Vec<_>) = runs.iter().partition(|run| flag(&run.flags));
    if with.is_empty() || without.is_empty() {
        return Ok(!with.is_empty());
    }
    Err(Error::refused(
        ErrorKind::Selection,
        format!("the {yes} {} cannot be added to the {no} {}", describe(&with), describe(&without)),
        "take the runs of one sort at a time",
    ))
}

/// The runs, which are at least one, and the source of the first.
fn describe(runs: &[&FlaggedRun<'_>]) -> String {
    let ids = name_runs(runs.iter().map(|flagged| flagged.run.id));
    let more = if runs.len() > 1 { ", ..." } else { "" };
    format!("{ids} ({}{more})", runs[0].run.run.source)
}

/// Gives the pre-inliner what it needs to know of the runs.
/// `was_moved` says whether the sum was undrifted to another build.
fn apply_preinliner(
    options: &Preinline,
    sum: &mut SampleProfile,
    input: &mut Input<'_>,
    cold_count: Option<u64>,
    was_moved: bool,
) -> Result<()> {
    let mut hosts = Hosts::new();
    let mut are_known = !was_moved;
    for run_id in input.selected.run_ids() {
        let of_run = sample::load::hosts(input.db, run_id)?;
        are_known &= !of_run.is_empty();
        hosts.extend(of_run);
    }
    if !are_known {
        hosts.extend(sum.functions());
    }
    let build_id = options.apply(sum, &hosts, cold_count)?.to_string();

    let builds = input.selected.distinct(|run| &run.build_id);
    if !was_moved && !builds.is_empty() && !builds.contains(build_id.as_str()) {
        input.selected.warnings.push(Warning::new(
            format!(
                "none of the runs is of {}, so its sizes may not fit",
                options.binary.display()
            ),
            "name the build that was profiled, or move the runs to this one with \
             `Undrift::targets`",
        ));
    }
    Ok(())
}
