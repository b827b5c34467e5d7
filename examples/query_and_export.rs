//! Stores heap profiles, finds memory that was never touched with SQL, and sums the runs into a
//! profile for clang, which it keeps in memory.
//!
//!     cargo run --example query_and_export [BINARY PROFILE...]
//!
//! Without arguments it takes the files of the demo.

use std::error::Error;
use std::path::{Path, PathBuf};

use memprof_db::{
    Export, ExportOptions, Ingest, IngestOptions, Outcome, Output, Selection, Session, TableFormat,
    TableWriter, Warehouse,
};

const NEVER_TOUCHED: &str = "
    SELECT owner, sum(total_size) AS bytes
    FROM alloc_sites
    WHERE total_access_count = 0
    GROUP BY owner
    ORDER BY bytes DESC";

fn main() -> Result<(), Box<dyn Error>> {
    let mut files: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    if files.is_empty() {
        let demo = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/cli/demo");
        let names = ["library.debug", "monday.memprofraw", "tuesday.memprofraw"];
        files = names.iter().map(|name| demo.join(name)).collect();
    }
    let mut options = IngestOptions::default();
    options.binaries.push(files.remove(0));

    let folder = tempfile::tempdir()?;
    let mut warehouse = Warehouse::create(folder.path().join("memprof.db"))?;
    // A bad profile is reported here, and the others are still stored.
    Ingest::new(&files, &options)?.run(&mut warehouse, |source, outcome| {
        if let Outcome::Failed(error) = outcome {
            eprintln!("{source}: {error}\n  hint: {}", error.hint());
        }
    })?;

    let mut table = TableWriter::new(std::io::stdout(), TableFormat::Table).with_units();
    Session::new(&warehouse)?.sql(NEVER_TOUCHED, &mut table)?;

    let mut profile = Vec::new();
    let export = Export::new(&ExportOptions::default())?;
    let exported = export.run(&warehouse, &Selection::default(), Output::Stream(&mut profile))?;
    println!(
        "\nThe sum of {} has {} contexts, in {} bytes.",
        exported.selected,
        exported.contexts,
        profile.len()
    );
    Ok(())
}
