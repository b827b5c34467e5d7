//! What the log says about a run, so that runs are listed and selected without their batches.

use std::sync::{Arc, LazyLock};

use rusqlite::Connection;

use super::tables;
use crate::error::Result;
use crate::format::parquet::{ParquetColumn, ParquetRow, ParquetTable};
use crate::model::kind::Kind;
use crate::model::measure::{Measure, Unit};
use crate::model::runs::Run;
use crate::model::time::Time;
use crate::warehouse::collect_rows;
use crate::warehouse::sample::amounts;

/// The columns of the table `run` that only its batch has. Most of them can be large.
const LEFT_OUT: [&str; 12] = [
    "sequence",
    "timeline_ms",
    "timeline_owners",
    "timeline_bytes",
    "estimate",
    "hosts",
    "layout",
    "binary_ids",
    "vtable_guids",
    "vtable_symbols",
    "vtable_names",
    "traces",
];

pub static COLUMNS: LazyLock<Vec<ParquetColumn<'static>>> = LazyLock::new(|| {
    let kept = tables::named("run").columns.iter().filter(|it| !LEFT_OUT.contains(&it.name));
    kept.map(|column| ParquetColumn { may_be_absent: true, ..*column }).collect()
});

/// A row of any table that has the [`COLUMNS`].
#[derive(Clone)]
pub struct Summary {
    table: Arc<ParquetTable>,
    index: usize,
    pub kind: Kind,
}

impl std::fmt::Debug for Summary {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.run().fmt(out)
    }
}

impl Summary {
    pub const FAULT: &str = "a run lacks a known kind, a time, or a measure's unit or total";

    /// `None` if the row has the [`Self::FAULT`].
    pub fn new(table: &Arc<ParquetTable>, index: usize) -> Option<Self> {
        let row = (index < table.rows()).then(|| table.row(index))?;
        let kind = Kind::named(&row.text(table.column("kind"))?)?;
        jiff::Timestamp::from_second(row.integer(table.column("time"))?).ok()?;
        let measures = row.list(table.column("measure_totals")).len();
        let fits = |name| row.texts(table.column(name)).len() == measures;
        let summary = Self { table: Arc::clone(table), index, kind };
        (fits("measure_names") && fits("measure_units")).then_some(summary)
    }

    fn row(&self) -> ParquetRow<'_> {
        self.table.row(self.index)
    }

    pub fn text(&self, column: &str) -> Option<String> {
        self.row().text(self.table.column(column))
    }

    pub fn integer(&self, column: &str) -> Option<i64> {
        self.row().integer(self.table.column(column))
    }

    /// Without labels.
    pub fn run(&self) -> Run {
        let time = Time(self.integer("time").unwrap_or(0));
        let (text, integer) = (|name| self.text(name), |name| self.integer(name));
        let mut run = Run::from_columns(time, self.text("recording"), text, integer)
            .expect("`new` has checked the kind");
        // Files of early releases lack this column, and have no columns on the recording either.
        if self.integer("has_own_time").is_none() {
            run.infer_recording();
        }
        run
    }

    /// Tells the run from others with the same digest.
    pub fn repeat(&self) -> i64 {
        self.integer("repeat").unwrap_or(0)
    }

    /// The measures of a profile of whole call stacks, each with its total. The default is first.
    pub fn measures(&self) -> Vec<(Measure, u64)> {
        let names = self.row().texts(self.table.column("measure_names"));
        let units = self.row().texts(self.table.column("measure_units"));
        let totals = self.row().list(self.table.column("measure_totals"));
        let measures =
            names.zip(units).map(|(name, unit)| Measure::of_profile(&name, Unit::named(&unit)));
        measures.zip(totals.iter().map(|total| total.cast_unsigned())).collect()
    }

    /// Gives a warehouse's run this run's totals, without any stacks or samples.
    pub fn insert_totals(&self, db: &Connection, run_id: i64) -> Result<()> {
        let (table, other_columns, other_values) = match self.kind {
            Kind::Heap => ("heap_total", "", ""),
            Kind::Sample => ("sample_run", ", symbols", ", '[]'"),
            Kind::Counter => ("counter_run", ", layout_key, traces", ", 0, '[]'"),
        };
        // The summary has these columns under the same names.
        let sql = "SELECT name FROM pragma_table_info(?)
                   WHERE type = 'INTEGER' AND NOT pk AND name <> 'layout_key'";
        let columns: Vec<String> = collect_rows(db, sql, [table], |row| row.get(0))?;
        let totals = columns.iter().map(|name| self.integer(name));
        let (names, placeholders) = (columns.join(", "), ", ?".repeat(columns.len()));
        // REPLACE gives a column its default where an older file has NULL.
        let sql = format!(
            "REPLACE INTO {table} (run_id, {names}{other_columns})
             VALUES (?{placeholders}{other_values})"
        );
        db.prepare_cached(&sql)?
            .execute(rusqlite::params_from_iter([Some(run_id)].into_iter().chain(totals)))?;
        amounts::store_totals(db, run_id, self.measures())
    }

    /// Adds its cells to the row that another table is getting.
    pub(super) fn push_to(&self, table: &mut ParquetTable) {
        for ParquetColumn { name, .. } in COLUMNS.iter() {
            table.push_copy(table.column(name), self.row(), self.table.column(name));
        }
    }
}
