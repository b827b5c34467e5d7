//! `memprof-db demo`: the whole job, on the profiles of `library.cpp` in this folder.

use std::io::Write;
use std::path::Path;

use clap::Parser;
use memprof_db::{Session, Table, Warehouse};

use super::Cli;
use super::messages::Failure;

const FOLDER: &str = "memprof-demo";

/// `record.sh` makes these.
const FILES: [(&str, &[u8]); 3] = [
    ("library", include_bytes!("library.debug")),
    ("monday.memprofraw", include_bytes!("monday.memprofraw")),
    ("tuesday.memprofraw", include_bytes!("tuesday.memprofraw")),
];

const STEPS: [(&str, &[&str]); 5] = [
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
        "Who allocates most? `owner` looks past std::vector and operator new.",
        &[
            "sql",
            "SELECT owner, sum(total_size) AS bytes FROM alloc_sites WHERE context_id NOT NULL GROUP BY 1 ORDER BY 2 DESC",
        ],
    ),
    (
        "What grew from the first run to the second?",
        &[
            "sql",
            "SELECT function, b.owned_bytes - a.owned_bytes AS growth FROM function_costs a JOIN function_costs b USING (function) WHERE a.run_id < b.run_id AND growth > 0 ORDER BY 2 DESC",
        ],
    ),
    (
        "Sum both runs into a profile for clang++ -fmemory-profile-use.",
        &["export", "--indexed", "-o", "memprof-demo/library.memprofdata"],
    ),
];

pub fn run(db: &Path) -> Result<(), Failure> {
    refuse_real_history(db)?;
    let unpack = || {
        std::fs::create_dir_all(FOLDER)?;
        FILES
            .iter()
            .try_for_each(|(name, bytes)| std::fs::write(Path::new(FOLDER).join(name), bytes))
    };
    unpack().map_err(|error| {
        Failure::new(format!("cannot write {FOLDER}: {error}"), "run the demo in a writable folder")
    })?;

    let mut out = std::io::stdout();
    for (purpose, words) in STEPS {
        let quoted = words.iter().map(|word| {
            if word.contains(' ') { format!("\"{word}\"") } else { (*word).to_owned() }
        });
        writeln!(out, "# {purpose}\n$ memprof-db {}", quoted.collect::<Vec<_>>().join(" "))?;
        Cli::parse_from(["memprof-db"].iter().chain(words)).command.run(db)?;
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
