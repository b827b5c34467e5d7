//! `memprof-db wrappers`

use std::path::Path;

use crate::Session;
use crate::cli::flags::FormatArg;
use crate::cli::messages::{Failure, counted, say};
use crate::cli::source;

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
        let mut warehouse = source::open(db)?;
        let changed = match self.action {
            Some(WrapperAction::Add { patterns }) => warehouse.add_wrappers(&patterns)?,
            Some(WrapperAction::Remove { patterns }) => warehouse.remove_wrappers(&patterns)?,
            None => {
                let session = Session::new(&warehouse)?;
                return Ok(session.list_wrapper_patterns(&mut self.format.writer())?);
            }
        };
        say(format_args!(
            "That changed {}; owners are up to date",
            counted(changed, "known function")
        ));
        Ok(())
    }
}
