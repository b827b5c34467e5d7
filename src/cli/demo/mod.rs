//! `memprof-db demo`: the whole job, on the profiles of `library.cpp` in this folder and on a
//! recording of `lending.c`.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use clap::Parser;

use super::Cli;
use super::messages::Failure;
use crate::Session;
use crate::base::guard::Guard;
use crate::base::shell::quote;
use crate::cli::source;
use crate::query::lookups::DEMO_QUERY;
use crate::record::builtin::Recorder;

const FOLDER: &str = "memprof-demo";
const OWN_DB: &str = "memprof-demo/demo.db";

/// The name and content of each file that the demo needs. `record.sh` makes them.
const FILES: [(&str, &[u8]); 3] = [
    ("library", include_bytes!("library.debug")),
    ("monday.memprofraw", include_bytes!("monday.memprofraw")),
    ("tuesday.memprofraw", include_bytes!("tuesday.memprofraw")),
];

/// The program that the demo records. `build.rs` makes it.
const PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/lending"));
const PROGRAM_PATH: &str = "memprof-demo/lending";

/// One command of the demo.
struct DemoStep {
    purpose: &'static str,
    arguments: &'static [&'static str],
}

const STEPS: [DemoStep; 9] = [
    DemoStep {
        purpose: "Symbolize two raw heap profiles of a small C++ program into the warehouse.",
        arguments: &[
            "ingest",
            "memprof-demo/monday.memprofraw",
            "memprof-demo/tuesday.memprofraw",
            "--binary",
            "memprof-demo/library",
            "--label",
            "demo=yes",
        ],
    },
    DemoStep { purpose: "Each file is now a run.", arguments: &["runs"] },
    DemoStep {
        purpose: "Who allocates most? The owner is found past std::vector and operator new.",
        arguments: &["top", "-n", "4", "--runs", "1..2"],
    },
    DemoStep {
        purpose: "Tuesday's run allocated more. Who did it?",
        arguments: &["diff", "1", "2"],
    },
    DemoStep {
        purpose: "And through which calls?",
        arguments: &["diff", "1", "2", "--function", "search"],
    },
    DemoStep {
        purpose: "In CI, this would have failed the change.",
        arguments: &["check", "1", "2", "--max-growth", "10%"],
    },
    DemoStep {
        purpose: "Any other question is SQL. What was never touched?",
        arguments: &["sql", DEMO_QUERY],
    },
    DemoStep {
        purpose: "A page to open in a browser.",
        arguments: &["report", "1", "2", "-o", "memprof-demo/report.html"],
    },
    DemoStep {
        purpose: "Sum both runs into a profile for clang++ -fmemory-profile-use.",
        arguments: &[
            "export",
            "--indexed",
            "--runs",
            "1..2",
            "-o",
            "memprof-demo/library.memprofdata",
        ],
    },
];

const RECORDER_STEPS: [DemoStep; 3] = [
    DemoStep {
        purpose: "Any ordinary program can be recorded, with no other tool. This one is in C.",
        arguments: &["record", "--label", "demo=yes", "--", PROGRAM_PATH],
    },
    DemoStep {
        purpose: "Who held the memory at the peak?",
        arguments: &["top", "--measure", "peak", "--runs", "latest"],
    },
    DemoStep {
        purpose: "And what leaked? The titles and the lists were freed, but no cover was.",
        arguments: &["top", "--measure", "live", "--runs", "latest"],
    },
];

pub fn run(db: &Path) -> Result<(), Failure> {
    unpack().map_err(|error| {
        Failure::new(format!("cannot write {FOLDER}: {error}"), "run the demo in a writable folder")
    })?;

    let mut out = std::io::stdout();
    let mut db = db;
    // The demo's runs would end up in every later export of a real warehouse.
    if has_real_runs(db)? {
        writeln!(out, "# {} has runs of your own, so this uses --db {OWN_DB}.\n", db.display())?;
        db = Path::new(OWN_DB);
    }
    let recorder_steps = RECORDER_STEPS.into_iter().filter(|_| Recorder::is_available());
    for DemoStep { purpose, arguments } in STEPS.into_iter().chain(recorder_steps) {
        let quoted = arguments.iter().map(|word| quote(word));
        writeln!(out, "# {purpose}\n$ memprof-db {}", quoted.collect::<Vec<_>>().join(" "))?;
        let cli = Cli::parse_from(["memprof-db"].iter().chain(arguments));
        match cli.command.run(db) {
            // The demo's check is meant to fail.
            Err(Failure::CheckFailed) => {}
            ended => ended?,
        }
        writeln!(out)?;
    }
    writeln!(out, "# Try queries of your own, then delete {} and {FOLDER}/.", db.display())?;
    Ok(())
}

fn unpack() -> std::io::Result<()> {
    std::fs::create_dir_all(FOLDER)?;
    for (name, bytes) in FILES {
        let path = Path::new(FOLDER).join(name);
        Guard::check(&path)?;
        std::fs::write(&path, bytes)?;
    }
    if Recorder::is_available() {
        Guard::check(Path::new(PROGRAM_PATH))?;
        std::fs::write(PROGRAM_PATH, PROGRAM)?;
        std::fs::set_permissions(PROGRAM_PATH, Permissions::from_mode(0o755))?;
    }
    Ok(())
}

fn has_real_runs(db: &Path) -> Result<bool, Failure> {
    Ok(Session::new(&source::create(db)?)?.has_runs_besides_demo()?)
}
