//! `memprof-db prune`

use std::num::NonZeroUsize;
use std::path::Path;

use memprof_db::{Arguments, Query, Session, Warehouse};

use crate::cli::flags::{FormatArg, RunsArg};
use crate::cli::messages::{Failure, announce_wait, counted, say, warn};

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("which").args(["runs", "keep_last"]).required(true).multiple(true)))]
pub struct Args {
    #[command(flatten)]
    runs: RunsArg,

    /// Spare the last N of the runs, which are all runs unless --runs is given
    #[arg(long, value_name = "N")]
    keep_last: Option<NonZeroUsize>,

    /// Spare that many for each value of this label, and every run without it
    #[arg(long, value_name = "KEY", requires = "keep_last")]
    per: Option<String>,

    /// List what would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let mut warehouse = Warehouse::open(db)?.on_wait(announce_wait);
        let mut selection = self.runs.selection();
        if let Some(count) = self.keep_last {
            let Some(older) =
                warehouse.all_but_last(&selection, count.get(), self.per.as_deref())?
            else {
                say("Nothing to remove.");
                return Ok(());
            };
            selection = older;
        }
        let pruned = if self.dry_run {
            warehouse.plan_prune(&selection)?
        } else {
            warehouse.prune(&selection)?
        };
        warn(None, pruned.selected.warnings());
        let removed =
            format!("{} and {}", pruned.selected, counted(pruned.stacks, "unshared stack"));
        if self.dry_run {
            Session::new(&warehouse)?.query(
                &Query::named("runs")?,
                Arguments::default().select("runs", selection),
                &mut self.format.writer(),
            )?;
            say(format_args!("Would remove {removed}"));
        } else {
            say(format_args!(
                "Removed {removed}, which freed {}",
                bytesize::ByteSize(pruned.freed_bytes)
            ));
        }
        Ok(())
    }
}
