//! `memprof-db sql`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use memprof_db::{Session, Warehouse};

use super::args::FormatArg;
use super::messages::{Failure, say};
use super::text_file;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The statements to run; without them or --file, standard input is read
    #[arg(value_name = "QUERY")]
    query: Option<String>,

    /// Read the statements from this file
    #[arg(long, value_name = "FILE", conflicts_with = "query")]
    file: Option<PathBuf>,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let session = Session::new(&Warehouse::open(db)?)?;
        let script = match (self.query.filter(|query| query != "-"), &self.file) {
            (Some(query), _) => query,
            (None, Some(file)) => text_file::read(file)?,
            (None, None) => {
                if std::io::stdin().is_terminal() {
                    say("Type SQL, and end with Ctrl-D.");
                }
                text_file::read(Path::new("-"))?
            }
        };
        session.sql(&script, &mut self.format.writer()).map_err(|error| match &self.file {
            Some(file) => {
                Failure::from(error).during(format_args!("cannot run {}", file.display()))
            }
            None => error.into(),
        })
    }
}
