//! `memprof-db label`

use std::path::Path;

use crate::cli::flags::{RequiredRunsArg, parsed};
use crate::cli::messages::{Failure, say, warn};
use crate::cli::source;
use crate::{Label, ParquetFolder};

#[derive(Debug, clap::Subcommand)]
pub enum LabelAction {
    /// Give runs labels, in place of any with the same keys
    Add {
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = parsed::<Label>)]
        labels: Vec<Label>,

        #[command(flatten)]
        runs: RequiredRunsArg,
    },
    /// Take labels from runs
    Remove {
        #[arg(required = true, value_name = "KEY")]
        labels: Vec<String>,

        #[command(flatten)]
        runs: RequiredRunsArg,
    },
}

impl LabelAction {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let selected = match (self, ParquetFolder::open(db)?) {
            (Self::Add { labels, runs }, Some(folder)) => {
                folder.add_labels(&runs.selection(), &labels)
            }
            (Self::Add { labels, runs }, None) => {
                source::open(db)?.add_labels(&runs.selection(), &labels)
            }
            (Self::Remove { labels, runs }, Some(folder)) => {
                folder.remove_labels(&runs.selection(), &labels)
            }
            (Self::Remove { labels, runs }, None) => {
                source::open(db)?.remove_labels(&runs.selection(), &labels)
            }
        }?;
        warn(selected.warnings());
        say(format_args!("Changed the labels of {selected}"));
        Ok(())
    }
}
