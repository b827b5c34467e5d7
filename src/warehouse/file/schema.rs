//! The migrations and the views, as they are compiled in from `schema/`.
//!
//! A released migration never changes. Views hold no data, so they are not migrated but
//! made anew after the last migration; a change to a view needs a new, possibly empty, one.

use rusqlite::Connection;

use crate::error::Result;
use crate::warehouse::runs::jobs;

/// One step from a version of the schema to the next.
#[derive(Clone, Copy)]
pub struct Migration {
    /// May add tables, indexes, and columns that are NULL or have a constant default. That takes no
    /// time, and can be imitated for a file that cannot be written.
    pub sql: &'static str,
    pub mend: Option<Mend>,
}

/// A change to the rows of a table, which must be a small one.
#[derive(Clone, Copy)]
pub struct Mend {
    pub table: &'static str,
    pub run: fn(&Connection) -> Result<()>,
}

/// The schema version of a file is the number of these that it has had.
pub const MIGRATIONS: &[Migration] = &[
    Migration { sql: include_str!("../../../schema/001_heap.sql"), mend: None },
    Migration { sql: include_str!("../../../schema/002_sample.sql"), mend: None },
    Migration {
        sql: include_str!("../../../schema/003_names.sql"),
        mend: Some(Mend { table: "ingest_input", run: jobs::remove_credentials }),
    },
];

macro_rules! views {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../../schema/views/", $name, ".sql")))),*]
    };
}

/// Each view's name and documented source, in the order of the SQL reference.
pub const PUBLIC_VIEWS: &[(&str, &str)] = views![
    "runs",
    "run_labels",
    "run_modules",
    "ingest_log",
    "alloc_sites",
    "stack_frames",
    "function_costs",
    "context_classes",
    "heap_totals",
    "callsites",
    "callsite_frames",
    "callsite_callees",
    "access_histograms",
    "data_accesses",
    "source_lines",
    "unresolved_addresses",
    "functions",
    "sample_runs",
    "sample_contexts",
    "sample_frames",
    "sample_lines",
    "sample_targets",
    "sample_vtables",
    "sample_costs",
    "sample_symbols",
    "measured_runs",
    "measured_functions",
    "measured_stacks",
    "measured_frames",
    "wrapper_patterns",
];
const INTERNAL_VIEWS: &str = include_str!("../../../schema/internal_views.sql");

/// The statements that create every view.
pub fn view_scripts() -> impl Iterator<Item = &'static str> {
    PUBLIC_VIEWS.iter().map(|(_, sql)| *sql).chain([INTERNAL_VIEWS])
}

pub fn view_names() -> impl Iterator<Item = &'static str> {
    let lines = view_scripts().flat_map(str::lines);
    lines.filter_map(|line| line.strip_prefix("CREATE VIEW ")?.strip_suffix(" AS"))
}
