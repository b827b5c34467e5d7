//! Decides whether sample runs can be added up, and what sort of profile their sum is.

use rusqlite::Connection;

use crate::error::{Error, ErrorKind, Result};
use crate::model::runs::run_ids::name_runs;
use crate::model::runs::selection::SelectedRun;
use crate::model::sample::Flags;
use crate::warehouse::sample::{estimate, load};

struct Flagged<'a> {
    run: &'a SelectedRun,
    flags: Flags,
    has_records: bool,
}

/// Fails unless the runs can be added up. One without records goes with any other.
pub fn in_common(db: &Connection, runs: &[SelectedRun]) -> Result<Flags> {
    let mut all = Vec::new();
    for run in runs {
        let (stored_flags, has_records) = load::flags(db, run.id)?;
        let flags = estimate::load(db, run.id)?.map_or(stored_flags, |estimate| estimate.flags);
        all.push(Flagged { run, flags, has_records });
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
fn agreed(runs: &[Flagged<'_>], flag: fn(&Flags) -> bool, yes: &str, no: &str) -> Result<bool> {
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
fn describe(runs: &[&Flagged<'_>]) -> String {
    let ids = name_runs(runs.iter().map(|flagged| flagged.run.id));
    let more = if runs.len() > 1 { ", ..." } else { "" };
    format!("{ids} ({}{more})", runs[0].run.run.source)
}
