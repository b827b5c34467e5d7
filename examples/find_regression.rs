//! Stores two heap profiles, names the owners that grew by more than 10%, and prints the whole
//! answer as JSON.
//!
//!     cargo run --example find_regression [BINARY OLD_PROFILE NEW_PROFILE]
//!
//! Without arguments it takes the files of the demo.

use std::error::Error;
use std::path::{Path, PathBuf};

use memprof_db::{Check, Ingest, IngestOptions, Outcome, Selection, Warehouse};

fn main() -> Result<(), Box<dyn Error>> {
    let mut files: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    if files.is_empty() {
        let demo = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/cli/demo");
        let names = ["library.debug", "monday.memprofraw", "tuesday.memprofraw"];
        files = names.iter().map(|name| demo.join(name)).collect();
    }
    let [binary, old_profile, new_profile] = &files[..] else {
        return Err("usage: find_regression [BINARY OLD_PROFILE NEW_PROFILE]".into());
    };

    let folder = tempfile::tempdir()?;
    let mut warehouse = Warehouse::create(folder.path().join("memprof.db"))?;
    let old = ingest(&mut warehouse, binary, old_profile)?;
    let new = ingest(&mut warehouse, binary, new_profile)?;

    let mut check = Check::default();
    check.max_growth = 10.0;
    let checked = check.run(&warehouse, &old, &new)?;
    for owner in &checked.failed_owners {
        match owner.growth {
            Some(percent) => eprintln!("{} grew by {percent}%", owner.name),
            None => eprintln!("{} is new", owner.name),
        }
    }
    println!("{}", serde_json::to_string_pretty(&checked)?);
    Ok(())
}

/// Stores a profile, and selects the run that it became.
fn ingest(
    warehouse: &mut Warehouse,
    binary: &Path,
    profile: &Path,
) -> Result<Selection, Box<dyn Error>> {
    let mut options = IngestOptions::default();
    options.binaries.push(binary.to_owned());
    let mut outcomes = Vec::new();
    Ingest::new(&[profile.to_owned()], &options)?
        .run(warehouse, |_, outcome| outcomes.push(outcome))?;

    let run_id = match outcomes.pop() {
        Some(Outcome::Stored(run)) => run.run_id,
        Some(Outcome::Known(run_id)) => run_id,
        Some(Outcome::Failed(error)) => return Err(error.into()),
        _ => return Err(format!("{} is no profile", profile.display()).into()),
    };
    let mut selection = Selection::default();
    selection.add(run_id.to_string().parse()?);
    Ok(selection)
}
