//! `memprof-db verify`

use std::io::Write;
use std::path::Path;

use crate::ErrorKind;
use crate::cli::messages::{Failure, counted, say};
use crate::cli::source;
use crate::render::text::printable;

pub fn run(db: &Path) -> Result<(), Failure> {
    let problems = match source::open(db).and_then(|warehouse| warehouse.verify()) {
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
    say(
        "  hint: restore it from a backup, or prune the runs that are named, and those of a build that is, and ingest them again",
    );
    Err(Failure::CheckFailed)
}
