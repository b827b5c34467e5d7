//! `memprof-db wrappers`

use std::path::Path;

use crate::cli::flags::FormatArg;
use crate::cli::messages::{Failure, counted, say};
use crate::cli::source;
use crate::{ParquetFolder, Session, Warehouse};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<WrapperAction>,

    #[command(flatten)]
    format: FormatArg,
}

#[derive(Debug, clap::Subcommand)]
enum WrapperAction {
    /// Look past the functions with these names, in which * stands for any text
    Add {
        #[arg(required = true, value_name = "PATTERN")]
        patterns: Vec<String>,
    },
    /// Take patterns away again, built-in ones too
    Remove {
        #[arg(required = true, value_name = "PATTERN")]
        patterns: Vec<String>,
    },
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        if let Some(folder) = ParquetFolder::open(db)? {
            return self.run_on_folder(&folder);
        }
        let mut warehouse = source::open(db)?;
        let changed = match &self.action {
            Some(WrapperAction::Add { patterns }) => warehouse.add_wrappers(patterns)?,
            Some(WrapperAction::Remove { patterns }) => warehouse.remove_wrappers(patterns)?,
            None => return self.list(&warehouse),
        };
        say(format_args!(
            "That changed {}; owners are up to date",
            counted(changed, "known function")
        ));
        Ok(())
    }

    fn run_on_folder(&self, folder: &ParquetFolder) -> Result<(), Failure> {
        match &self.action {
            Some(WrapperAction::Add { patterns }) => folder.add_wrappers(patterns)?,
            Some(WrapperAction::Remove { patterns }) => folder.remove_wrappers(patterns)?,
            None => return self.list(&Warehouse::open(folder.cached()?)?),
        }
        say("Changed the folder's patterns; whoever reads it gets the new owners");
        Ok(())
    }

    fn list(&self, warehouse: &Warehouse) -> Result<(), Failure> {
        Ok(Session::new(warehouse)?.list_wrapper_patterns(&mut self.format.writer())?)
    }
}
