//! The rows that go into a sum: all that are stored, or those that a recipe returns.
//!
//! A recipe's rows are read and checked in full before anything is summed.

mod cells;
mod columns;
mod counter;
mod heap;
mod log;
mod sample;
mod weights;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::error::{Error, ErrorKind, Result};
use crate::model::heap::mib::{Field, FieldSet, Mib};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::runs::selection::{Selected, SelectedRun};
use crate::model::sample::SampleFrame;
use crate::model::weight::Weight;
use crate::query::recipe::PreparedRecipe;
use crate::sum::store::Store;
use crate::warehouse::lookup;
use crate::warehouse::runs::measured::choose_in_warehouse;
use cells::RecipeCells;
pub use columns::kinds_of;
use counter::CounterRows;
use heap::HeapRows;
pub use log::{LoggedRows, RowLog};
pub use sample::SampleRows;

/// What a [`Recipe`](crate::Recipe) kept of the selected runs.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Kept {
    /// The rows of `alloc_sites`, `sample_contexts` or `counter_functions` that went into the sum.
    pub rows: u64,
    /// How many such rows the selected runs have.
    pub stored_rows: u64,
    /// What `share` is counted in: the measure that `top` takes of these runs by default.
    pub measure: Measure,
    /// The kept rows' percentage of that, as stored and without weights; `None` if there is none.
    pub share: Option<f64>,
    /// How many returned values took the place of another.
    pub replaced_values: u64,
}

/// A recipe's rows are kept by run id. Their weights already include that of their run.
#[derive(Debug)]
pub enum RowSource {
    Stored,
    Heap(BTreeMap<i64, HeapRows>),
    Sample(BTreeMap<i64, SampleRows>),
    Counter(BTreeMap<i64, CounterRows>),
}

impl RowSource {
    pub fn has_run(&self, run_id: i64) -> bool {
        match self {
            Self::Stored => true,
            Self::Heap(runs) => runs.contains_key(&run_id),
            Self::Sample(runs) => runs.contains_key(&run_id),
            Self::Counter(runs) => runs.contains_key(&run_id),
        }
    }

    fn of_heap_run(&self, run_id: i64) -> Option<&HeapRows> {
        if let Self::Heap(runs) = self { runs.get(&run_id) } else { None }
    }

    /// `None` if the run is taken as it is stored.
    pub fn of_sample_run(&self, run_id: i64) -> Option<&SampleRows> {
        if let Self::Sample(runs) = self { runs.get(&run_id) } else { None }
    }

    /// `None` if the run is taken as it is stored.
    pub fn of_counter_run(&self, run_id: i64) -> Option<&CounterRows> {
        if let Self::Counter(runs) = self { runs.get(&run_id) } else { None }
    }

    /// Visits the sites of each run in turn: the run's place in `runs`, the stack key, the
    /// statistics and the weight. `fields` must be among those of the request.
    pub fn for_each_site(
        &self,
        store: &dyn Store,
        runs: &[&SelectedRun],
        fields: FieldSet,
        mut visit: impl FnMut(usize, i64, &mut Mib, Weight),
    ) -> Result<()> {
        let Self::Heap(rows) = self else {
            let ids = Vec::from_iter(runs.iter().map(|run| run.id));
            return store.for_each_site(&ids, fields, &mut |place, key, mib| {
                visit(place, key, mib, Weight::Whole(runs[place].weight));
            });
        };
        for (place, run) in runs.iter().enumerate() {
            rows[&run.id].for_each(fields, |key, mib, weight| visit(place, key, mib, weight));
        }
        Ok(())
    }

    /// The keys of a heap run's stacks that are left out, in ascending order.
    pub fn dropped_stacks(&self, run_id: i64) -> &[i64] {
        self.of_heap_run(run_id).map_or(&[], |rows| &rows.dropped)
    }

    /// The weight of what a heap run has besides its stacks.
    pub fn weight_of_run(&self, run: &SelectedRun) -> Weight {
        self.of_heap_run(run.id).map_or(Weight::Whole(run.weight), |rows| rows.mean_weight)
    }

    /// The weight of the record at `path` in a sample run; `None` if it is left out.
    pub fn weight_of_record(&self, run: &SelectedRun, path: &[SampleFrame]) -> Option<Weight> {
        match self.of_sample_run(run.id) {
            Some(rows) => rows.weight_of(path),
            None => Some(Weight::Whole(run.weight)),
        }
    }
}

/// Counts what is kept, as the returned rows are checked against the stored ones.
#[derive(Debug, Default)]
struct KeptCounts {
    rows: u64,
    /// The statistic that `amount` is the sum of, in heap runs.
    field: Option<Field>,
    amount: f64,
    replaced_values: u64,
}

impl KeptCounts {
    fn heap_field(&self) -> Field {
        self.field.unwrap_or(Field::TotalSize)
    }
}

/// Where a recipe's rows come from.
pub enum Returned<'a> {
    Now {
        query: &'a PreparedRecipe<'a>,
        /// Whether the user chose the runs. A row of another run is then skipped, and is not an error.
        is_narrowed: bool,
        log: Option<&'a RefCell<RowLog>>,
    },
    Earlier {
        rows: &'a LoggedRows,
        /// Each run's present id, under the one that it had.
        run_ids: &'a BTreeMap<i64, i64>,
    },
}

impl Returned<'_> {
    fn columns(&self) -> &[String] {
        match self {
            Self::Now { query, .. } => &query.columns,
            Self::Earlier { rows, .. } => &rows.columns,
        }
    }

    /// Whether a column may have other values than the stored ones.
    fn may_change(&self, column: &str) -> bool {
        match self {
            Self::Now { query, .. } => query.mentions(column),
            Self::Earlier { .. } => true,
        }
    }

    fn log(&self) -> Option<&RefCell<RowLog>> {
        if let Self::Now { log, .. } = self { *log } else { None }
    }

    fn for_each_row(
        &self,
        names: &[&str],
        mut visit: impl FnMut(&[ValueRef<'_>]) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        match self {
            Self::Now { query, is_narrowed, .. } => {
                query.for_each_row(names, *is_narrowed, |row| {
                    let mut cells = Vec::with_capacity(names.len());
                    for column in 0..names.len() {
                        cells.push(row.get_ref(column)?);
                    }
                    visit(&cells)
                })
            }
            Self::Earlier { rows, run_ids } => rows.for_each_row(names, run_ids, visit),
        }
    }
}

/// A recipe, and the runs that it is to choose from.
pub struct RecipeReader<'a> {
    pub db: &'a Connection,
    pub recipe: Returned<'a>,
    pub selected: &'a Selected,
}

impl RecipeReader<'_> {
    /// `fields` are the statistics that will be read of heap runs.
    pub fn read(&self, kind: Kind, fields: FieldSet) -> Result<(RowSource, Kept)> {
        columns::check(kind, self.recipe.columns())?;
        let sizes = if kind == Kind::Counter { counter::sizes(self)? } else { self.sizes()? };
        let measure = choose_in_warehouse(self.db, None, kind, self.selected)?;
        let mut count = KeptCounts { field: measure.field(), ..KeptCounts::default() };
        let rows = match kind {
            Kind::Heap => RowSource::Heap(heap::read(self, &sizes, fields, &mut count)?),
            Kind::Sample => RowSource::Sample(sample::read(self, &sizes, measure, &mut count)?),
            Kind::Counter => RowSource::Counter(counter::read(self, &sizes, &mut count)?),
        };
        if count.rows == 0 {
            return Err(Error::refused(
                ErrorKind::Sql,
                format!(
                    "the query keeps no row of the {}, so the profile would be empty",
                    self.selected
                ),
                "check its filters, and that the runs have any label that it asks for; a row is also left out for a weight of 0, or with its caller's record",
            ));
        }
        let whole = lookup::total(self.db, measure, &self.selected.run_ids())?;
        let kept = Kept {
            rows: count.rows,
            stored_rows: sizes.values().sum(),
            measure,
            share: (whole > 0.0).then(|| (100.0 * count.amount / whole).min(100.0)),
            replaced_values: count.replaced_values,
        };
        Ok((rows, kept))
    }

    /// The number of stored rows of each selected run.
    fn sizes(&self) -> Result<BTreeMap<i64, u64>> {
        let mut sizes = lookup::stack_counts(self.db)?;
        let selected = self.selected.run_ids();
        sizes.retain(|run_id, _| selected.binary_search(run_id).is_ok());
        Ok(sizes)
    }

    /// Runs the query, and collects what `add` makes of each run's rows. Their cells are those of
    /// `columns`, in order.
    fn collect<T: Default>(
        &self,
        kind: Kind,
        sizes: &BTreeMap<i64, u64>,
        columns: &[&'static str],
        mut add: impl FnMut(&mut T, &RecipeCells<'_>, Weight) -> Result<()>,
    ) -> Result<BTreeMap<i64, T>> {
        let mut names = columns.to_vec();
        names.extend(["run_id", columns::key_of(kind)]);
        let has_weight = self.recipe.columns().iter().any(|name| name == columns::WEIGHT);
        if has_weight {
            names.push(columns::WEIGHT);
        }
        let mut runs = BTreeMap::<i64, (T, u64)>::new();
        let mut log = self.recipe.log().map(RefCell::borrow_mut);
        if let Some(log) = &mut log {
            log.set_columns(&names);
        }
        self.recipe.for_each_row(&names, |row| {
            let cells = RecipeCells::new(kind, row, &names, columns.len())?;
            let Some(&stored) = sizes.get(&cells.key.run_id) else {
                return Err(cells.key.unknown());
            };
            let weight = if has_weight { cells.weight(names.len() - 1)? } else { Weight::ONE };
            let (rows, returned) = runs.entry(cells.key.run_id).or_default();
            add(rows, &cells, weight)?;
            if let Some(log) = &mut log {
                log.add(cells.key.run_id, weight, row)?;
            }
            *returned += 1;
            // One of them is then repeated or unknown, and the query may never end.
            Ok(if *returned > stored { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(runs.into_iter().map(|(run_id, (rows, _))| (run_id, rows)).collect())
    }

    /// The runs that have no rows for a query to return, but may have data accesses or symbols.
    /// They go into the sum unless the query has left out a whole run, and so chooses among runs.
    fn empty_runs<T>(
        &self,
        sizes: &BTreeMap<i64, u64>,
        kept: &BTreeMap<i64, T>,
    ) -> Vec<&SelectedRun> {
        let is_empty = |run: &&SelectedRun| sizes.get(&run.id) == Some(&0);
        let runs = self.selected.runs.iter();
        if !runs.clone().all(|run| is_empty(&run) || kept.contains_key(&run.id)) {
            return Vec::new();
        }
        runs.filter(is_empty).collect()
    }
}

/// The value to export. One that equals what the view shows stands for the stored one, which the
/// view may have clamped.
fn replace(stored: Option<u64>, returned: Option<u64>, count: &mut KeptCounts) -> Option<u64> {
    let shown = stored.map(|value| value.min(i64::MAX as u64));
    if returned == shown || returned == stored {
        return stored;
    }
    count.replaced_values += 1;
    returned
}
