//! `memprof-db verify`

use std::io::Write;
use std::path::Path;

use crate::cli::messages::{Failure, counted, say};
use crate::cli::source;
use crate::parquet::DAMAGE_HINT;
use crate::render::text::printable;
use crate::{ErrorKind, ParquetFolder};

const WAREHOUSE_HINT: &str = "restore it from a backup, or prune the runs that are named, and those of a build that is, and ingest them again";

pub fn run(db: &Path) -> Result<(), Failure> {
    let (checked, hint) = match ParquetFolder::open(db)? {
        Some(folder) => (folder.verify(), DAMAGE_HINT),
        None => (source::open(db).and_then(|warehouse| warehouse.verify()), WAREHOUSE_HINT),
    };
    let problems = match checked {
        Err(error) if error.kind() == ErrorKind::Damage => vec![error.to_string()],
        checked => checked?,
    };
    if problems.is_empty() {
        say(format_args!("{} is sound", db.display()));
        return Ok(());
    }
    for problem in &problems {
        // A failed write is no error, since the exit status must still tell of the damage.
        if writeln!(std::io::stdout(), "{}", printable(problem)).is_err() {
            break;
        }
    }
    say(format_args!("{} is damaged: {}", db.display(), counted(problems.len() as u64, "finding")));
    say(format_args!("  hint: {hint}"));
    Err(Failure::CheckFailed)
}
