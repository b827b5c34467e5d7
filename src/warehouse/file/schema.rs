//! The migrations and the views, as they are compiled in from `schema/`.
//!
//! A released migration never changes. Views hold no data, so they are not migrated but
//! made anew after the last migration; a change to a view needs a new, possibly empty, one.

use std::sync::LazyLock;

use rusqlite::Connection;

use crate::error::Result;
use crate::warehouse::dictionary::statics;
use crate::warehouse::runs::{jobs, upgrade};
use crate::warehouse::template::{render, sql_files};

/// One step from a version of the schema to the next.
#[derive(Clone, Copy)]
pub struct Migration {
    /// May do anything that works in a transaction, such as rewrite a table. It runs while our views
    /// are dropped.
    pub sql: &'static str,
    /// Runs right after `sql`, so it sees none of the later migrations.
    pub data: Option<DataMigration>,
}

/// A change to stored rows that takes more than SQL.
pub type DataMigration = fn(&Connection) -> Result<()>;

/// The schema version of a file is the number of these that it has had.
pub const MIGRATIONS: &[Migration] = &[
    Migration { sql: include_str!("../../../schema/001_heap.sql"), data: None },
    Migration { sql: include_str!("../../../schema/002_sample.sql"), data: None },
    Migration {
        sql: include_str!("../../../schema/003_names.sql"),
        data: Some(jobs::remove_credentials),
    },
    Migration { sql: include_str!("../../../schema/004_footprint.sql"), data: None },
    Migration { sql: include_str!("../../../schema/005_perf.sql"), data: None },
    Migration { sql: include_str!("../../../schema/006_sources.sql"), data: None },
    Migration { sql: include_str!("../../../schema/007_trunks.sql"), data: None },
    Migration {
        sql: include_str!("../../../schema/008_recordings.sql"),
        data: Some(upgrade::infer_recordings),
    },
    Migration {
        sql: include_str!("../../../schema/009_identity.sql"),
        data: Some(statics::rename_all),
    },
    Migration { sql: include_str!("../../../schema/010_timeline.sql"), data: None },
    Migration { sql: include_str!("../../../schema/011_site_details.sql"), data: None },
];

/// The name and the template of each public view, in the order of the SQL reference.
const PUBLIC_TEMPLATES: &[(&str, &str)] = sql_files![
    "schema/views":
    "runs",
    "run_labels",
    "run_modules",
    "ingest_log",
    "alloc_sites",
    "stack_frames",
    "function_costs",
    "context_classes",
    "heap_totals",
    "heap_timeline",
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

#[derive(Debug)]
pub struct View {
    pub name: &'static str,
    /// The comment that documents it, and the statement that creates it.
    pub sql: String,
}

/// These are rendered on first use. A command on a current warehouse seldom needs them.
pub static PUBLIC_VIEWS: LazyLock<Vec<View>> = LazyLock::new(|| {
    PUBLIC_TEMPLATES.iter().map(|(name, template)| View { name, sql: render(template) }).collect()
});

static INTERNAL_VIEWS: LazyLock<String> =
    LazyLock::new(|| render(include_str!("../../../schema/internal_views.sql")));

/// The statements that create every view.
pub fn view_scripts() -> impl Iterator<Item = &'static str> {
    PUBLIC_VIEWS.iter().map(|view| view.sql.as_str()).chain([INTERNAL_VIEWS.as_str()])
}

pub fn view_names() -> impl Iterator<Item = &'static str> {
    let lines = view_scripts().flat_map(str::lines);
    lines.filter_map(|line| line.strip_prefix("CREATE VIEW ")?.strip_suffix(" AS"))
}
