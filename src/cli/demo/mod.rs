//! `memprof-db demo`: the whole job, on the profiles of `library.cpp` in this folder.

use std::io::Write;
use std::path::Path;

use clap::Parser;
use memprof_db::{Guard, Session, Table, Warehouse};

use super::Cli;
use super::messages::{Failure, shell_quoted};

const FOLDER: &str = "memprof-demo";

/// `record.sh` makes these.
const FILES: [(&str, &[u8]); 3] = [
    ("library", include_bytes!("library.debug")),
    ("monday.memprofraw", include_bytes!("monday.memprofraw")),
    ("tuesday.memprofraw", include_bytes!("tuesday.memprofraw")),
];

const STEPS: [(&str, &[&str]); 9] = [
    (
        "Symbolize two raw heap profiles of a small C++ program into the warehouse.",
        &[
            "ingest",
            "memprof-demo/monday.memprofraw",
            "memprof-demo/tuesday.memprofraw",
            "--binary",
            "memprof-demo/library",
            "--label",
            "demo=yes",
        ],
    ),
    ("Each file is now a run.", &["runs"]),
    (
        "Who allocates most? The owner is found past std::vector and operator new.",
        &["top", "-n", "4"],
    ),
    ("Tuesday's run allocated more. Who did it?", &["diff", "1", "2"]),
    ("And through which calls?", &["diff", "1", "2", "--function", "search"]),
    ("In CI, this would have failed the change.", &["check", "1", "2", "--max-growth", "10%"]),
    (
        "Any other question is SQL. What was never touched?",
        &[
            "sql",
            "SELECT owner, sum(total_size) AS bytes FROM alloc_sites WHERE total_access_count = 0 GROUP BY 1 ORDER BY 2 DESC",
        ],
    ),
    ("A page to open in a browser.", &["report", "1", "2", "-o", "memprof-demo/report.html"]),
    (
        "Sum both runs into a profile for clang++ -fmemory-profile-use.",
        &["export", "--indexed", "-o", "memprof-demo/library.memprofdata"],
    ),
];

pub fn run(db: &Path) -> Result<(), Failure> {
    refuse_real_history(db)?;
    let unpack = || {
        std::fs::create_dir_all(FOLDER)?;
        FILES.iter().try_for_each(|(name, bytes)| {
            let path = Path::new(FOLDER).join(name);
            Guard::check(&path).and_then(|()| std::fs::write(&path, bytes))
        })
    };
    unpack().map_err(|error| {
        Failure::new(format!("cannot write {FOLDER}: {error}"), "run the demo in a writable folder")
    })?;

    let mut out = std::io::stdout();
    for (purpose, words) in STEPS {
        let quoted = words.iter().map(|word| shell_quoted(word));
        writeln!(out, "# {purpose}\n$ memprof-db {}", quoted.collect::<Vec<_>>().join(" "))?;
        match Cli::parse_from(["memprof-db"].iter().chain(words)).command.run(db) {
            Err(Failure::CheckFailed) => {}
            ended => ended?,
        }
        writeln!(out)?;
    }
    writeln!(out, "# Try queries of your own, then delete {} and {FOLDER}/.", db.display())?;
    Ok(())
}

/// The demo's runs would end up in every later export of a real warehouse.
fn refuse_real_history(db: &Path) -> Result<(), Failure> {
    let sql =
        "SELECT 1 FROM runs WHERE run_id NOT IN (SELECT run_id FROM run_labels WHERE key = 'demo')";
    let mut others = Table::default();
    Session::new(&Warehouse::create(db)?)?.sql(sql, &mut others)?;
    match others.rows.is_empty() {
        true => Ok(()),
        false => Err(Failure::new(
            format!("{} already holds runs of your own", db.display()),
            "give the demo its own warehouse: --db demo.db",
        )),
    }
}
