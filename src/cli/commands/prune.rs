//! `memprof-db prune`

use std::num::NonZeroUsize;
use std::path::Path;

use bytesize::ByteSize;

use crate::cli::flags::{FormatArg, RunsArg};
use crate::cli::messages::{Failure, counted, say, warn};
use crate::cli::{run_list, source};
use crate::{Arguments, KeepLast, ParquetFolder, Selection, Session, Warehouse};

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

    /// Only make room in this warehouse; Parquet folders and other warehouses keep the runs
    #[arg(long)]
    local: bool,

    /// List what would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let outcome = match ParquetFolder::open(db)? {
            Some(_) if self.local => {
                let hint = "leave it out to remove the runs for everyone who uses the folder";
                return Err(Failure::new("--local is for a warehouse, not a Parquet folder", hint));
            }
            Some(folder) => self.prune_folder(&folder)?,
            None => self.prune_warehouse(db)?,
        };
        say(outcome.as_deref().unwrap_or("Nothing to remove."));
        Ok(())
    }

    /// Returns what to say, unless there was nothing to remove.
    fn prune_warehouse(&self, db: &Path) -> Result<Option<String>, Failure> {
        let mut warehouse = source::open(db)?;
        let mut selection = self.runs.selection();
        if let Some(KeepLast { count, per }) = self.keep_last() {
            let Some(older) = warehouse.all_but_last(&selection, count, per.as_deref())? else {
                return Ok(None);
            };
            selection = older;
        }
        let pruned = if self.dry_run {
            warehouse.plan_prune(&selection)?
        } else if self.local {
            warehouse.prune_locally(&selection)?
        } else {
            warehouse.prune(&selection)?
        };
        if pruned.selected.run_ids().is_empty() {
            return Ok(None);
        }
        warn(pruned.selected.warnings());
        let removed =
            format!("{} and {}", pruned.selected, counted(pruned.stacks, "unshared stack"));
        if self.dry_run {
            self.list(&warehouse, selection)?;
            return Ok(Some(format!("Would remove {removed}")));
        }
        Ok(Some(format!("Removed {removed}, which freed {}", ByteSize(pruned.freed_bytes))))
    }

    fn prune_folder(&self, folder: &ParquetFolder) -> Result<Option<String>, Failure> {
        let selection = self.runs.selection();
        if self.dry_run {
            let Some(selected) = folder.plan_prune(&selection, self.keep_last().as_ref())? else {
                return Ok(None);
            };
            warn(selected.warnings());
            self.list(&Warehouse::open(folder.cached()?)?, Selection::from(&selected))?;
            return Ok(Some(format!("Would remove {selected}")));
        }
        Ok(folder.prune(&selection, self.keep_last().as_ref())?.map(|pruned| {
            warn(pruned.selected.warnings());
            format!("Removed {}; `memprof-db compact` frees the space", pruned.selected)
        }))
    }

    fn keep_last(&self) -> Option<KeepLast> {
        self.keep_last.map(|count| KeepLast { count: count.get(), per: self.per.clone() })
    }

    fn list(&self, warehouse: &Warehouse, runs: Selection) -> Result<(), Failure> {
        let session = Session::new(warehouse)?;
        run_list::print(&session, Arguments::default().select("runs", runs), &self.format)?;
        Ok(())
    }
}
