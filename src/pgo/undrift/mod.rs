//! Carries profiles over to a new build. Stored data never changes.

pub mod align;
pub mod counter_target;
pub mod counters;
pub mod like_llvm;
pub mod maps;
pub mod moves;
mod namesakes;
mod renames;
pub mod samples;
pub mod tally;
pub mod target;

use std::path::PathBuf;

use crate::error::{Result, Warning};
use crate::model::code::calls::CallLists;
use crate::model::heap::frame::Frame;
use crate::model::heap::records::HeapRecords;
use crate::model::ids::Guid;
use counters::{CounterMover, CountsTally};
use maps::Maps;
use tally::MatchTally;
use target::{Target, refusal};

/// The build to move a profile to. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Undrift {
    /// Binaries with debug info, files of LLVM IR text, or folders of either. Sample runs need
    /// binaries. Counter runs need instrumented binaries, or a counter profile of the new build.
    pub targets: Vec<PathBuf>,
    /// Where to look for their separate debug files.
    pub debug_dirs: Vec<PathBuf>,
    /// Move frames exactly as LLVM's `-memprof-salvage-stale-profile` would. Needs IR.
    pub like_llvm: bool,
    /// Fail if a smaller percentage of the bytes, samples or counts is unmoved or paired.
    pub min_matched: Option<f64>,
}

/// What undrift needs to know about the runs that it moves.
pub trait StoredRuns {
    /// In ascending order.
    fn run_ids(&self) -> Vec<i64>;

    /// The ids of the builds that are a run's own code; none for an import.
    fn own_builds(&self, run_id: i64) -> Result<Vec<String>>;

    fn call_lists(&self, build_id: &str) -> Result<CallLists>;

    /// The sum of these runs, unmoved.
    fn sum(&self, run_ids: &[i64]) -> Result<HeapRecords>;

    /// The frames in the stacks of these runs.
    fn frames(&self, run_ids: &[i64]) -> Result<Vec<Frame>>;

    fn name(&self, function: Guid) -> Result<String>;

    /// `None` if the runs have only its GUID.
    fn symbol(&self, function: Guid) -> Result<Option<String>>;

    fn is_wrapper(&self, function: Guid) -> Result<bool>;
}

impl Undrift {
    /// Reads the target, and works out where the frames of each run go.
    pub(crate) fn maps(&self, runs: &dyn StoredRuns, warnings: &mut Vec<Warning>) -> Result<Maps> {
        let mut target = Target::load(&self.targets, &self.debug_dirs)?;
        if self.like_llvm {
            return Maps::like_llvm(runs, &target);
        }
        Maps::by_build(runs, &mut target, warnings)
    }

    pub(crate) fn counter_mover(&self) -> Result<CounterMover> {
        Ok(CounterMover::new(&counter_target::load(&self.targets)?))
    }

    /// Fails if less has matched than was asked for. `unit` is what the tally counts.
    pub(crate) fn check_matched(&self, tally: &MatchTally, unit: &str) -> Result<()> {
        self.check_share(tally.matched_share(), unit)
    }

    /// As [`Self::check_matched`], for counter runs.
    pub(crate) fn check_counts(&self, tally: &CountsTally) -> Result<()> {
        if tally.matched_share().is_none() {
            return Err(refusal(
                "the runs have no counts of the sort that the target is instrumented for",
                "instrument both builds alike, with or without -fcs-profile-generate",
            ));
        }
        self.check_share(tally.matched_share(), "counts")
    }

    fn check_share(&self, matched: Option<f64>, unit: &str) -> Result<()> {
        let Some(least) = self.min_matched else { return Ok(()) };
        let Some(matched) = matched else {
            return Err(refusal(
                "the runs did not record bytes, so the share that matches the target is unknown",
                "choose other runs, or leave out `Undrift::min_matched`",
            ));
        };
        if matched < least {
            return Err(refusal(
                format!(
                    "only {matched:.2}% of the {unit} match the target, less than the {least}% required"
                ),
                "`memprof-db undrift` shows what does not; a fresh profile may be due",
            ));
        }
        Ok(())
    }
}
