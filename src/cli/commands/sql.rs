//! `memprof-db sql`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use super::shell;
use crate::cli::flags::{EngineArg, FormatArg};
use crate::cli::messages::Failure;
use crate::cli::text_file;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The statements to run; without them or --file, a shell starts, or standard input is read
    #[arg(value_name = "QUERY")]
    query: Option<String>,

    /// Read the statements from this file
    #[arg(long, value_name = "FILE", conflicts_with = "query")]
    file: Option<PathBuf>,

    #[command(flatten)]
    format: FormatArg,

    #[command(flatten)]
    engine: EngineArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let session = self.engine.session(db)?;
        let query = self.query.filter(|query| query != "-");
        let script = if let Some(query) = query {
            query
        } else if let Some(file) = &self.file {
            text_file::read(file)?
        } else if std::io::stdin().is_terminal() {
            return shell::run(&session, &self.format);
        } else {
            text_file::read(Path::new("-"))?
        };
        shell::execute(&session, &script, &self.format).map_err(|failure| match &self.file {
            Some(file) => failure.during(format_args!("cannot run {}", file.display())),
            None => failure,
        })
    }
}
