//! Selected sample runs, merged and converted by LLVM's rules.

use std::num::NonZeroUsize;

use rusqlite::Connection;

use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::run_ids::name_runs;
use crate::model::sample::merge::Merger;
use crate::model::sample::summary::Summary;
use crate::model::sample::{Flags, Names, SampleProfile};
use crate::pgo::cold::{self, ColdPolicy};
use crate::pgo::layout;
use crate::warehouse::runs::selection::SelectedRun;
use crate::warehouse::sample;

/// How the records of a sample profile are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SampleLayout {
    /// Each context becomes an inlinee of its caller.
    Nested,
    /// As `Nested`, and each inlinee is also added to its function's own record.
    NestedWithBases,
    /// One record per function, without inlinees.
    Flat,
}

/// How to export sample runs. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SampleOptions {
    /// Where runs disagree on a record's attributes, OR them instead of taking the first.
    pub unite_attributes: bool,
    /// The layout to convert to; by default that of the runs.
    pub layout: Option<SampleLayout>,
    /// Cut cold contexts to this many frames, and merge those that become equal.
    pub merge_cold_to_depth: Option<NonZeroUsize>,
    /// Drop cold contexts, after any merging.
    pub trim_cold: bool,
    /// A context with a lower total is cold. By default, the profile's summary decides.
    pub cold_count: Option<u64>,
    /// Compress the sections of an extensible binary.
    pub compress: bool,
    /// Write the MD5 of each name into an extensible binary.
    pub use_md5: bool,
    /// Set apart the functions that have no inlinees.
    pub split_layout: bool,
    /// Say that the discriminators are flow-sensitive, which text cannot.
    pub flow_sensitive: bool,
    /// Say that code which the profile lacks is not thereby cold.
    pub partial: bool,
    /// Names to add to the symbol list.
    pub symbols: Vec<String>,
    /// Write no symbol list.
    pub drop_symbols: bool,
}

pub fn load(
    db: &Connection,
    runs: &[SelectedRun],
    options: &SampleOptions,
    warnings: &mut Vec<Warning>,
) -> Result<SampleProfile> {
    let mut sum = SampleProfile { flags: common_flags(db, runs)?, ..SampleProfile::default() };
    for run in runs {
        let SampleProfile { records, names, symbols, .. } = sample::load::load(db, run.id)?;
        sum.names.0.extend(names.0);
        sum.symbols.extend(symbols);
        let mut merger = Merger::new(options.unite_attributes);
        if sum.records.is_empty() && run.weight == 1 {
            sum.records = records;
        } else {
            records.into_iter().for_each(|(context, record)| {
                merger.add(&mut sum.records, context, record, run.weight)
            });
        }
        let subject = format!("run {} ({})", run.id, run.run.source);
        report(
            merger,
            &subject,
            "the first run's are kept; --attributes union combines them",
            &sum.names,
            warnings,
        );
    }

    let mut merger = Merger::new(options.unite_attributes);
    convert(&mut sum, options, &mut merger);
    report(
        merger,
        "the conversion",
        "attributes describe a context, and go with it",
        &sum.names,
        warnings,
    );
    sum.flags.is_flow_sensitive |= options.flow_sensitive;
    sum.flags.is_partial |= options.partial;
    sum.symbols.extend(options.symbols.iter().cloned());
    sum.symbols.retain(|_| !options.drop_symbols);
    Ok(sum)
}

/// Fails unless the runs can be added up. One without records goes with any other.
fn common_flags(db: &Connection, runs: &[SelectedRun]) -> Result<Flags> {
    let mut all = runs
        .iter()
        .map(|run| Ok((run, sample::load::flags(db, run.id)?)))
        .collect::<Result<Vec<_>>>()?;
    if all.iter().any(|(_, (_, has_records))| *has_records) {
        all.retain(|(_, (_, has_records))| *has_records);
    }
    let any = |flag: fn(&Flags) -> bool| all.iter().any(|(_, (flags, _))| flag(flags));
    let agreed = |flag: fn(&Flags) -> bool, yes: &str, no: &str| {
        let list = |wanted| {
            let runs: Vec<_> = all
                .iter()
                .filter(|(_, (flags, _))| flag(flags) == wanted)
                .map(|(run, _)| *run)
                .collect();
            let more = if runs.len() > 1 { ", ..." } else { "" };
            Some(format!(
                "{} ({}{more})",
                name_runs(runs.iter().map(|run| run.id)),
                runs.first()?.run.source
            ))
        };
        match list(true).zip(list(false)) {
            None => Ok(any(flag)),
            Some((with, without)) => Err(Error::refused(
                ErrorKind::Selection,
                format!("the {yes} {with} cannot be added to the {no} {without}"),
                "take the runs of one sort at a time",
            )),
        }
    };
    Ok(Flags {
        is_context_sensitive: agreed(
            |flags| flags.is_context_sensitive,
            "context-sensitive",
            "plain",
        )?,
        is_probe_based: agreed(|flags| flags.is_probe_based, "probe-based", "line-based")?,
        is_preinlined: any(|flags| flags.is_preinlined),
        is_flow_sensitive: any(|flags| flags.is_flow_sensitive),
        is_partial: any(|flags| flags.is_partial),
    })
}

fn convert(profile: &mut SampleProfile, options: &SampleOptions, merger: &mut Merger) {
    if options.trim_cold || options.merge_cold_to_depth.is_some() {
        let policy = ColdPolicy {
            threshold: options.cold_count.unwrap_or_else(|| Summary::of(profile).cold_threshold()),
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
    if let count @ 1.. = merger.saturated_counts {
        warnings.push(Warning::new(
            format!("{subject}: an overflow leaves {count} of the counts at 2^64-1"),
            "use fewer runs or smaller weights",
        ));
    }
    if let count @ 1.. = merger.lost_attributes {
        warnings.push(Warning::new(
            format!("{subject}: attributes are lost in {count} of the records"),
            attributes_hint,
        ));
    }
}
