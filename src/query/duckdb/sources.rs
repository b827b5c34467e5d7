//! The queries by which DuckDB reads a warehouse, and the views that it makes of them.

use std::sync::LazyLock;

use minijinja::context;

use crate::parquet;
use crate::query::reference;
use crate::warehouse::file::schema::{PUBLIC_VIEWS, View};
use crate::warehouse::template::{render, render_with};

/// `duckdb_warehouse.sql` makes these from other sources.
const COMPOSED_VIEWS: [&str; 3] = ["stacks", "stack_frames", "site_frames"];
/// These have so few rows for each run that it does not pay to read them by run.
const SMALL_VIEWS: [&str; 5] = ["runs", "run_labels", "run_modules", "heap_totals", "sample_runs"];

/// So many of the latest runs can be read alone, and the others in as many ranges. Each branch adds
/// to the time that DuckDB takes to plan a query.
const BRANCHES: usize = 24;

/// How a source's rows are divided, so that threads can share them and memory stays small.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Division {
    Whole,
    /// By `run_id`.
    Runs,
    /// By `run_id`, and then by `stack_key`.
    Sites,
    /// By `stack_key`.
    Stacks,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnType {
    Integer,
    Real,
    Text,
}

pub struct Source {
    pub name: &'static str,
    pub division: Division,
    pub columns: Vec<(&'static str, ColumnType)>,
    /// For SQLite.
    pub sql: String,
}

static OWN_SOURCES: LazyLock<String> =
    LazyLock::new(|| render(include_str!("../../../queries/internal/duckdb_sources.sql")));

pub static SOURCES: LazyLock<Vec<Source>> = LazyLock::new(|| {
    let own = OWN_SOURCES.split("\n-- @source ").skip(1).filter_map(Source::of_section);
    let mut sources = Vec::from_iter(own);
    for view in PUBLIC_VIEWS.iter().filter(|view| !parquet::views::is_shared(view)) {
        if !COMPOSED_VIEWS.contains(&view.name) && sources.iter().all(|it| it.name != view.name) {
            sources.push(Source::of_view(view));
        }
    }
    sources
});

fn public_view(name: &str) -> Option<&'static View> {
    PUBLIC_VIEWS.iter().find(|view| view.name == name)
}

impl Source {
    fn of_view(view: &'static View) -> Self {
        let columns = reference::columns(view).map(|column| match column.sql_type {
            "INTEGER" => (column.name, ColumnType::Integer),
            "REAL" => (column.name, ColumnType::Real),
            _ => (column.name, ColumnType::Text),
        });
        let columns = Vec::from_iter(columns);
        let is_per_run = columns[0].0 == "run_id" && !SMALL_VIEWS.contains(&view.name);
        let division = if is_per_run { Division::Runs } else { Division::Whole };
        Self { name: view.name, division, columns, sql: format!("SELECT * FROM {}", view.name) }
    }

    fn of_section(section: &'static str) -> Option<Self> {
        let (header, sql) = section.split_once('\n')?;
        let mut words = header.split(' ');
        let name = words.next()?;
        let division = match words.next()? {
            "runs" => Division::Runs,
            "sites" => Division::Sites,
            "stacks" => Division::Stacks,
            _ => Division::Whole,
        };
        let listed = words.map(|word| match word.strip_suffix(":text") {
            Some(name) => (name, ColumnType::Text),
            None => (word, ColumnType::Integer),
        });
        let columns = match public_view(name) {
            Some(view) => Self::of_view(view).columns,
            None => listed.collect(),
        };
        Some(Self { name, division, columns, sql: sql.to_owned() })
    }
}

/// The script that makes the public views over a warehouse with these runs, which are in order.
pub fn views_sql(run_ids: &[i64]) -> String {
    let sources = SOURCES.iter().map(|Source { name, division, .. }| {
        let prefix = if public_view(name).is_some() { "" } else { "_" };
        let is_per_run = matches!(division, Division::Runs | Division::Sites);
        context! { name => *name, view => format!("{prefix}{name}"), is_per_run }
    });
    let branches = branches(run_ids).into_iter().map(|(first, last)| {
        let (before, after) = ((first - 1).max(0), last + 1);
        let bits = (before ^ after).ilog2() + 1;
        vec![first, last, before >> bits << bits, bits.into()]
    });
    let values = context! {
        sources => Vec::from_iter(sources),
        branches => Vec::from_iter(branches),
        shared_views => parquet::views::shared(),
    };
    render_with(include_str!("../../../schema/duckdb_warehouse.sql"), values)
}

/// The first and the last run of each branch. There is at least one.
fn branches(run_ids: &[i64]) -> Vec<(i64, i64)> {
    if run_ids.is_empty() {
        return vec![(0, 0)];
    }
    let (older, latest) = run_ids.split_at(run_ids.len().saturating_sub(BRANCHES));
    let ranges = older.chunks(older.len().div_ceil(BRANCHES).max(1)).chain(latest.chunks(1));
    ranges.map(|ids| (ids[0], ids[ids.len() - 1])).collect()
}
