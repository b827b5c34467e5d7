//! `memprof-db undrift`, and the flags by which other commands undrift.

use std::path::{Path, PathBuf};

use crate::Undrift;
use crate::cli::answers::say_selected;
use crate::cli::columns;
use crate::cli::flags::analysis::LimitArg;
use crate::cli::flags::recipe::{RecipeFlags, say_kept};
use crate::cli::flags::{FormatArg, WeightedRunsArg, percentage};
use crate::cli::messages::{Failure, say};
use crate::cli::source;
use crate::names::counted_name;
use crate::pgo::undrift::counters::{CountsFate, CountsTally};
use crate::render::text::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum UndriftMode {
    /// Align each function's complete list of calls
    Full,
    /// Do exactly what LLVM does, for a target in IR
    Llvm,
}

#[derive(Debug, clap::Args)]
struct MethodFlags {
    /// How frames are moved
    #[arg(long, value_enum, value_name = "MODE", default_value_t = UndriftMode::Full)]
    #[arg(requires = "targets")]
    undrift_mode: UndriftMode,

    /// Fail if a smaller share of the bytes, samples or counts is unmoved or paired
    #[arg(long, value_name = "PERCENT", value_parser = percentage, requires = "targets")]
    min_matched: Option<f64>,

    /// A folder with the target's separate debug files; may be repeated
    #[arg(long, value_name = "DIR", requires = "builds")]
    debug_dir: Vec<PathBuf>,
}

impl MethodFlags {
    fn undrift(self, targets: Vec<PathBuf>) -> Undrift {
        Undrift {
            targets,
            debug_dirs: self.debug_dir,
            like_llvm: self.undrift_mode == UndriftMode::Llvm,
            min_matched: self.min_matched,
            ..Undrift::default()
        }
    }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Undrift")]
pub struct UndriftFlags {
    /// Move the runs to this build: binaries with debug info, a folder, or for heap runs LLVM IR text;
    /// for counter runs, instrumented binaries or a profile
    #[arg(long = "undrift-to", value_name = "TARGET", num_args = 1..)]
    targets: Vec<PathBuf>,

    #[command(flatten)]
    method: MethodFlags,
}

impl UndriftFlags {
    pub fn debug_dirs(&self) -> Vec<PathBuf> {
        self.method.debug_dir.clone()
    }

    pub fn undrift(self) -> Option<Undrift> {
        if self.targets.is_empty() {
            return None;
        }
        Some(self.method.undrift(self.targets))
    }
}

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("builds").arg("targets")))]
pub struct Args {
    /// The new build: binaries with debug info, a folder, or for heap runs LLVM IR text;
    /// for counter runs, instrumented binaries or a profile
    #[arg(long = "to", value_name = "TARGET", num_args = 1.., required = true)]
    targets: Vec<PathBuf>,

    #[command(flatten)]
    method: MethodFlags,

    #[command(flatten)]
    limit: LimitArg,

    #[command(flatten)]
    pub runs: WeightedRunsArg,

    #[command(flatten)]
    format: FormatArg,

    #[command(flatten)]
    recipe: RecipeFlags,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let undrift = self.method.undrift(self.targets);
        let warehouse = source::open(db)?;
        let selection = self.runs.selection();
        let mut drift = match self.recipe.recipe()? {
            Some(recipe) => undrift.assess_with(&warehouse, &selection, &recipe)?,
            None => undrift.assess(&warehouse, &selection)?,
        };
        drift.unpaired.rows.truncate(self.limit.rows());
        if self.format.is_for_people() {
            // The shares are about no one frame, so these columns are blank.
            let of_frames = ["function", "line_offset", "column_number", "discriminator"];
            columns::remove(&mut drift.shares, &of_frames);
        } else {
            // Programs get both tables as one.
            drift.shares.rows.append(&mut drift.unpaired.rows);
        }
        let mut writer = self.format.readable_writer().with_units();
        drift.shares.send(&mut writer)?;
        if !drift.unpaired.rows.is_empty() {
            drift.unpaired.send(&mut writer)?;
        }
        for (old, new) in &drift.renamed {
            say(format_args!("note: {old} is taken to have become {new}"));
        }
        say_selected(&[drift.selected]);
        say_kept(drift.kept.as_ref());
        Ok(())
    }
}

/// Says what share of the counts a new build cannot use, and whose they are.
pub fn say_lost(tally: &CountsTally) {
    const SHOWN_LOSERS: usize = 5;
    let share = |fate| tally.share_of(fate).unwrap_or(0.0);
    say(format_args!(
        "The new build has lost {:.2}% of the counts to changed hashes, and {:.2}% to functions that are gone",
        share(CountsFate::Changed),
        share(CountsFate::Vanished)
    ));
    for (name, fate, amount) in tally.losers().into_iter().take(SHOWN_LOSERS) {
        let share = tally.share(amount).unwrap_or(0.0);
        say(format_args!("{share:7.2}%  {:8}  {}", fate.name(), printable(&counted_name(name))));
    }
}
