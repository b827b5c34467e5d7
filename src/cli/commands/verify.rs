//! `memprof-db verify`

use std::io::Write;
use std::path::Path;

use memprof_db::{Warehouse, printable};

use crate::cli::messages::{Failure, counted, say};

pub fn run(db: &Path) -> Result<(), Failure> {
    let problems = match Warehouse::open(db).and_then(|warehouse| warehouse.verify()) {
        Err(error) if error.kind() == memprof_db::ErrorKind::Damage => vec![error.to_string()],
        checked => checked?,
    };
    if problems.is_empty() {
        say(format_args!("{} is sound", db.display()));
        return Ok(());
    }
    // The exit status must tell of the damage even if nobody reads this.
    let _ = problems
        .iter()
        .try_for_each(|problem| writeln!(std::io::stdout(), "{}", printable(problem)));
    say(format_args!("{} is damaged: {}", db.display(), counted(problems.len() as u64, "finding")));
    say("  hint: restore it from a backup, or prune the runs that are named and ingest them again");
    Err(Failure::CheckFailed)
}
