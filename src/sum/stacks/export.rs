//! What only the stack table of an export needs: weights, and the names that its own runs gave.
//! With those names, an export is the same whatever else the warehouse has learnt.

use std::collections::BTreeSet;

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::model::heap::mib::{FieldSet, Mib};
use crate::model::ids::Guid;
use crate::model::measure::{HEAP_FIELDS, HEAP_MEASURE_COUNT, Measure, fields_of_empty_run};
use crate::model::printed_name::{self, Namesakes};
use crate::model::runs::selection::SelectedRun;
use crate::model::sample::SampleFrame;
use crate::model::stacks::{MeasureColumn, NEW, StackTable};
use crate::model::weight::{Weight, WeightedSum};
use crate::sum::rows::RowSource;
use crate::warehouse::lookup;
use crate::warehouse::sample::amounts;

/// What the runs so far say about a function's name.
struct NameEvidence {
    guid: Guid,
    has_symbol: bool,
    library: Option<String>,
}

pub struct ExportState<'a> {
    rows: &'a RowSource,
    /// For each function of the table.
    names: Vec<NameEvidence>,
    /// By row, the heap amounts that came with fractional weights, and are rounded at the end.
    fractions: FxHashMap<usize, [f64; HEAP_MEASURE_COUNT]>,
    /// The statistics that any of the heap runs has.
    recorded: FieldSet,
    /// For each heap measure, the sum of the weights of the recordings that have it.
    weights: [WeightedSum; HEAP_MEASURE_COUNT],
    /// The recordings whose weight is in those sums. It counts once, however many processes they have.
    weighed_recordings: BTreeSet<String>,
    /// By `context_id` and measure, what came with fractional weights so far.
    sample_sums: FxHashMap<(u64, Measure), WeightedSum>,
}

impl<'a> ExportState<'a> {
    pub fn new(rows: &'a RowSource) -> Self {
        Self {
            rows,
            names: Vec::new(),
            fractions: FxHashMap::default(),
            recorded: FieldSet::default(),
            weights: Default::default(),
            weighed_recordings: BTreeSet::new(),
            sample_sums: FxHashMap::default(),
        }
    }

    pub fn add_function(&mut self, guid: Guid) {
        self.names.push(NameEvidence { guid, has_symbol: false, library: None });
    }

    /// Notes what a run knew of the functions of its callsites.
    pub fn note_names(
        &mut self,
        db: &Connection,
        run: &SelectedRun,
        table: &StackTable,
        callsites: &[u32],
    ) -> Result<()> {
        let unnamed = lookup::unnamed_functions(db, run.id)?;
        for frame in table.frames(callsites) {
            let known = &mut self.names[frame.function as usize];
            match unnamed.get(&known.guid) {
                None => known.has_symbol = true,
                // The greatest name wins, so that the order of the runs does not matter.
                Some(library) => known.library = known.library.take().max(library.clone()),
            }
        }
        Ok(())
    }

    /// Gives each site of a heap run to `add_site`, which returns its row. A site with a fractional
    /// weight is added with none, and its amounts are kept here.
    pub fn for_each_site(
        &mut self,
        db: &Connection,
        run: &SelectedRun,
        mut add_site: impl FnMut(i64, &Mib, Weight) -> usize,
    ) -> Result<()> {
        let mut in_run = None;
        self.rows.for_each_site(
            db,
            &[run],
            FieldSet::of(&HEAP_FIELDS),
            |_, key, mib, weight| {
                in_run = Some(mib.fields().union(in_run.unwrap_or_default()));
                let Weight::Fraction(share) = weight else {
                    add_site(key, mib, weight);
                    return;
                };
                let fractions = self.fractions.entry(add_site(key, mib, Weight::ZERO)).or_default();
                for (fraction, field) in fractions.iter_mut().zip(HEAP_FIELDS) {
                    *fraction += mib.or_zero(field) as f64 * share;
                }
            },
        )?;
        let recording = &run.run.recording;
        let in_run = in_run.unwrap_or_else(|| fields_of_empty_run(recording.heap_profiler()));
        self.recorded = self.recorded.union(in_run);
        if recording.key.clone().is_none_or(|key| self.weighed_recordings.insert(key)) {
            for (weight, field) in self.weights.iter_mut().zip(HEAP_FIELDS) {
                if in_run.contains(field) {
                    weight.add(1, self.rows.weight_of_run(run));
                }
            }
        }
        Ok(())
    }

    /// Turns the sums of heap runs into the amounts to write, and drops the measures that no run
    /// has. An averaged measure gives its mean over the recordings that have it.
    pub fn settle_amounts(&self, columns: &mut Vec<MeasureColumn>) {
        for (index, column) in columns.iter_mut().enumerate() {
            let is_averaged = column.measure.is_averaged();
            for (row, sums) in column.sums.iter_mut().enumerate() {
                let fraction = self.fractions.get(&row).map_or(0.0, |fractions| fractions[index]);
                let sum = WeightedSum { whole: sums[NEW], fraction };
                sums[NEW] =
                    if is_averaged { mean(sum, self.weights[index]) } else { sum.rounded() };
            }
        }
        columns.retain(|it| it.measure.field().is_some_and(|field| self.recorded.contains(field)));
    }

    /// Gives each averaged measure of sample runs its mean over the runs that have it.
    pub fn settle_states(
        &self,
        db: &Connection,
        runs: &[&SelectedRun],
        columns: &mut [MeasureColumn],
    ) -> Result<()> {
        for column in columns.iter_mut().filter(|column| column.measure.is_averaged()) {
            let mut weights = WeightedSum::default();
            for run in runs {
                if amounts::measures(db, run.id)?.contains(&column.measure) {
                    weights.add(1, self.rows.weight_of_run(run));
                }
            }
            for sums in &mut column.sums {
                sums[NEW] = mean(WeightedSum { whole: sums[NEW], fraction: 0.0 }, weights);
            }
        }
        Ok(())
    }

    /// `None` if the record is left out.
    pub fn weight(&self, run: &SelectedRun, path: &[SampleFrame]) -> Option<Weight> {
        self.rows.weight_of_record(run, path)
    }

    /// The parts of a context, from any run, are rounded so that they add up to the rounded sum.
    pub fn weigh(&mut self, context_id: u64, measure: Measure, amount: u64, weight: Weight) -> u64 {
        if let Weight::Whole(_) = weight {
            return weight.of(amount);
        }
        let sum = self.sample_sums.entry((context_id, measure)).or_default();
        let before = sum.rounded();
        sum.add(amount, weight);
        sum.rounded() - before
    }

    /// Names the table's functions.
    pub fn finish(self, db: &Connection, table: &mut StackTable) -> Result<()> {
        let mut namesakes = Namesakes::default();
        let mut with_symbols = Vec::new();
        for (function, known) in table.functions.iter_mut().zip(self.names) {
            let mut info = lookup::function_info(db, known.guid)?;
            if !known.has_symbol {
                info.linkage_name = None;
                info.library = known.library;
            }
            function.name = printed_name::exported(known.guid, &info);
            function.symbol = info.linkage_name.clone().unwrap_or_else(|| function.name.clone());
            if let Some(symbol) = info.linkage_name.as_deref().map(Guid::of_symbol) {
                namesakes.add(&function.name, symbol);
                with_symbols.push((function, symbol));
            }
        }
        // Only now is it known which names several symbols share, and so need a tag.
        for (function, symbol) in with_symbols {
            function.name = namesakes.name(&function.name, symbol);
        }
        Ok(())
    }
}

/// With whole weights it is rounded down, as in SQL. With fractions it is rounded to the nearest,
/// since floats may fall just short of a mean that is really whole.
fn mean(sum: WeightedSum, weights: WeightedSum) -> u64 {
    if sum.fraction == 0.0 && weights.fraction == 0.0 {
        return sum.whole / weights.whole.max(1);
    }
    (sum.exact() / weights.exact()).round() as u64
}
