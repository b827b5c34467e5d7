//! A warehouse with the demo's two runs, and what `src/cli/demo/library.cpp` allocates in them.

use std::path::{Path, PathBuf};

use memprof_db::{Ingest, IngestOptions, Outcome, Selection, Warehouse};
use tempfile::TempDir;

pub const BOOKS: i64 = 64;
/// The number of searches in run 1.
pub const MONDAY: i64 = 10;
/// The number of searches in run 2.
pub const TUESDAY: i64 = 500;

pub const COVER_BYTES: i64 = 4096;
/// There is a title for each book and for each search.
pub const TITLE_BYTES: i64 = 48;
/// A search grows a vector of pointers through the capacities 1, 2, 4 and so on up to `BOOKS`.
pub const SEARCH_BYTES: i64 = 8 * (2 * BOOKS - 1);

pub const COPY_TITLE: &str = "copy_title(char const*)";
pub const SEARCH: &str = "search(char const*)";

pub struct Demo {
    pub warehouse: Warehouse,
    pub folder: TempDir,
}

impl Demo {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let warehouse = Warehouse::create(folder.path().join("memprof.db")).unwrap();
        let mut demo = Self { warehouse, folder };
        for name in ["monday.memprofraw", "tuesday.memprofraw"] {
            let outcome = demo.ingest(&file(name));
            assert!(matches!(outcome, Outcome::Stored(_)), "{outcome:?}");
        }
        demo
    }

    pub fn ingest(&mut self, profile: &Path) -> Outcome {
        let mut options = IngestOptions::default();
        options.binaries.push(file("library.debug"));
        let mut outcomes = Vec::new();
        let ingest = Ingest::new(&[profile.to_owned()], &options).unwrap();
        ingest.run(&mut self.warehouse, |_, outcome| outcomes.push(outcome)).unwrap();
        assert_eq!(outcomes.len(), 1);
        outcomes.remove(0)
    }
}

pub fn file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src/cli/demo").join(name)
}

pub fn select(selector: &str) -> Selection {
    let mut selection = Selection::default();
    selection.add(selector.parse().unwrap());
    selection
}
