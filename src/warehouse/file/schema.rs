//! The views, as they are compiled in from `schema/`.
//!
//! Views hold no data, so they are not migrated, but made anew after the last migration. A change to
//! a view therefore needs a new migration, which may be empty.

use std::sync::LazyLock;

use crate::warehouse::template::{render, sql_files};

/// The name and the template of each public view, in the order of the SQL reference.
const PUBLIC_TEMPLATES: &[(&str, &str)] = sql_files![
    "schema/views":
    "runs",
    "run_labels",
    "run_modules",
    "ingest_log",
    "alloc_sites",
    "stacks",
    "site_frames",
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
    "counter_functions",
    "counter_values",
    "counter_targets",
    "measured_runs",
    "measured_functions",
    "measured_stacks",
    "measured_frames",
    "measured_tags",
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
