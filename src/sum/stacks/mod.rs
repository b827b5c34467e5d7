//! Loads the stack table of some runs, for a question or for an export.
//!
//! The two differ in what they must keep. A question joins builds: functions of one name are one,
//! and the lines of older runs move to the latest. An export shows each run as it was recorded.

mod counters;
mod export;
pub mod places;
mod samples;
mod shifts;

use std::collections::hash_map::Entry;

use indexmap::IndexSet;
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::rows::RowSource;
use crate::base::progress::Progress;
use crate::error::Result;
use crate::model::heap::mib::{FieldSet, Mib};
use crate::model::ids::Guid;
use crate::model::kind::Kind;
use crate::model::measure::{Measure, heap_measures};
use crate::model::printed_name::UNKNOWN;
use crate::model::runs::selection::{Selected, SelectedRun};
use crate::model::stacks::{
    FramePosition, MeasureColumn, NEW, SideSums, StackFrame, StackFunction, StackOrigin,
    StackTable, with_sides,
};
use crate::model::weight::Weight;
use crate::query::question::{Question, lacks_in_counter_runs};
use crate::warehouse::heap::{load, stacks};
use crate::warehouse::{damaged, lookup, sample};
use export::ExportState;
use places::SourcePlaces;
use shifts::LineShifts;

/// The stacks of a question's runs that cost anything.
pub fn of_question(question: &Question<'_>, progress: &Progress) -> Result<StackTable> {
    let mut table = of_runs(question, &question.about.selections, progress)?;
    table.retain(|_, sums| sums != SideSums::default());
    Ok(table)
}

/// As [`of_question`], for one or two selections from among its runs. This also has the stacks that
/// lack the measure, with sums of 0.
pub fn of_runs(
    question: &Question<'_>,
    selections: &[Selected],
    progress: &Progress,
) -> Result<StackTable> {
    let mut table = match question.has_warehouse() {
        _ if question.measure.kind() == Kind::Counter => counters::of_runs(question, selections)?,
        true => from_warehouse(question, selections, None, progress)?,
        false => from_views(question, selections)?,
    };
    question.narrow(&mut table);
    Ok(table)
}

/// As [`of_runs`] for a warehouse, but it may lack the stacks of which none of these functions is
/// the leaf or the owner.
pub fn charged_to(question: &Question<'_>, runs: Selected, names: &[&str]) -> Result<StackTable> {
    let mut table = from_warehouse(question, &[runs], Some(names), &Progress::default())?;
    question.narrow(&mut table);
    Ok(table)
}

fn from_warehouse(
    question: &Question<'_>,
    selections: &[Selected],
    charged_to: Option<&[&str]>,
    progress: &Progress,
) -> Result<StackTable> {
    // The latest come first, since a function's lines are those of the first run to have it.
    let runs = with_sides(selections)
        .flat_map(|(selected, side)| selected.runs.iter().rev().map(move |run| (run, side)));
    let runs = Vec::from_iter(runs);
    let measure = question.measure;
    question.read(|db| {
        let loader = StackLoader { charged_to, ..StackLoader::new(db, [measure], None) };
        loader.load(measure.kind(), &runs, progress)
    })
}

/// Every stack of the rows of an export, with a column for each measure that a run has recorded.
pub fn of_export(
    db: &Connection,
    kind: Kind,
    runs: &[SelectedRun],
    rows: &RowSource,
) -> Result<StackTable> {
    if kind == Kind::Counter {
        return counters::of_export(db, runs, rows);
    }
    // A callsite's position is then that of the latest build to have it.
    let runs = Vec::from_iter(runs.iter().rev().map(|run| (run, NEW)));
    let mut measures = IndexSet::<Measure>::from_iter(heap_measures().map(|row| row.measure));
    if kind == Kind::Sample {
        measures.clear();
        // The latest run's default is the file's.
        for (run, _) in &runs {
            let own = sample::amounts::measures(db, run.id)?;
            measures.extend(if own.is_empty() { vec![Measure::Samples] } else { own });
        }
    }
    let loader = StackLoader::new(db, measures, Some(ExportState::new(rows)));
    let mut table = loader.load(kind, &runs, &Progress::default())?;
    if kind == Kind::Sample {
        let places = SourcePlaces::of_all(db, &table)?;
        let frames = table.callsites.items().iter();
        for (frame, position) in frames.zip(table.positions.items_mut()) {
            *position = places.position(*frame).unwrap_or_default();
        }
    }
    Ok(table)
}

/// For an engine that has only the public views. Each frame is a callsite there.
fn from_views(question: &Question<'_>, selections: &[Selected]) -> Result<StackTable> {
    let mut sums_by_id = FxHashMap::<u64, SideSums>::default();
    for (selected, side) in with_sides(selections) {
        question
            .for_each_stack(selected, |id, sum| sums_by_id.entry(id).or_default()[side] = sum)?;
    }
    let mut table = StackTable::default();
    let mut names = IndexSet::<String, FxBuildHasher>::default();
    let mut frames = IndexSet::<StackFrame, FxBuildHasher>::default();
    let mut stacks = FxHashMap::<u64, Vec<u32>>::default();
    question.for_each_frame(selections, |id, name, line_offset, is_wrapper| {
        let function = names.get_index_of(name).unwrap_or_else(|| {
            let function =
                StackFunction { name: name.to_owned(), is_wrapper, ..Default::default() };
            table.functions.push(function);
            names.insert_full(name.to_owned()).0
        });
        let (frame, _) = frames.insert_full(StackFrame { function: function as u32, line_offset });
        stacks.entry(id).or_default().push(frame as u32);
    })?;
    for frame in frames {
        table.callsites.push([frame]);
    }
    let mut column = MeasureColumn { measure: question.measure, sums: Vec::new() };
    for (id, sums) in sums_by_id {
        table.stacks.push(stacks.remove(&id).unwrap_or_default());
        table.origins.push(StackOrigin::Id(id));
        column.sums.push(sums);
    }
    table.columns.push(column);
    Ok(table)
}

/// A run, and whether it is on the old side or on the new.
type SidedRun<'a> = (&'a SelectedRun, usize);

struct StackLoader<'a> {
    db: &'a Connection,
    table: StackTable,
    /// `None` for a question.
    export: Option<ExportState<'a>>,
    /// If given, only the stacks whose leaf or owner has one of these names are needed.
    charged_to: Option<&'a [&'a str]>,
    function_of_guid: FxHashMap<Guid, u32>,
    function_of_name: FxHashMap<String, u32>,
    /// By function and run.
    shifts: FxHashMap<(u32, i64), LineShifts>,
    /// The callsite of each frame of sample runs.
    callsite_of_frame: FxHashMap<StackFrame, u32>,
}

impl<'a> StackLoader<'a> {
    fn new(
        db: &'a Connection,
        measures: impl IntoIterator<Item = Measure>,
        export: Option<ExportState<'a>>,
    ) -> Self {
        let columns =
            measures.into_iter().map(|measure| MeasureColumn { measure, sums: Vec::new() });
        Self {
            db,
            table: StackTable { columns: columns.collect(), ..StackTable::default() },
            export,
            charged_to: None,
            function_of_guid: FxHashMap::default(),
            function_of_name: FxHashMap::default(),
            shifts: FxHashMap::default(),
            callsite_of_frame: FxHashMap::default(),
        }
    }

    fn load(
        mut self,
        kind: Kind,
        runs: &[SidedRun<'_>],
        progress: &Progress,
    ) -> Result<StackTable> {
        match kind {
            Kind::Heap => self.add_heap_runs(runs, progress)?,
            Kind::Sample => self.add_sample_runs(runs, progress)?,
            Kind::Counter => return Err(lacks_in_counter_runs("call stacks")),
        }
        if let Some(export) = self.export {
            if kind == Kind::Sample {
                let runs = Vec::from_iter(runs.iter().map(|(run, _)| *run));
                export.settle_states(self.db, &runs, &mut self.table.columns)?;
            }
            export.finish(self.db, &mut self.table)?;
        }
        Ok(self.table)
    }

    /// The index of a function that `run` has.
    fn function(&mut self, guid: Guid, run: &SelectedRun) -> Result<u32> {
        if let Some(index) = self.function_of_guid.get(&guid) {
            return Ok(*index);
        }
        let function = lookup::function(self.db, guid, run)?;
        let next = self.table.functions.len() as u32;
        let index = match &mut self.export {
            Some(export) => {
                export.add_function(guid);
                next
            }
            None => *self.function_of_name.entry(function.name.clone()).or_insert(next),
        };
        match self.table.functions.get_mut(index as usize) {
            Some(namesake) => namesake.keys.extend(function.keys),
            None => self.table.functions.push(function),
        }
        self.function_of_guid.insert(guid, index);
        Ok(index)
    }

    fn add_heap_runs(&mut self, runs: &[SidedRun<'_>], progress: &Progress) -> Result<()> {
        // The stacks are read after the runs, in as many steps.
        progress.expect(2 * runs.len() as u64);
        let mut callsite_of_key = FxHashMap::<u32, u32>::default();
        let mut row_of_key = FxHashMap::<i64, usize>::default();
        for &(run, side) in runs {
            let mut callsites = Vec::new();
            for (key, _) in load::callsites(self.db, run.id)? {
                callsites.push(match callsite_of_key.entry(key) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => *new.insert(self.add_heap_callsite(key, run)?),
                });
            }
            if let Some(export) = &mut self.export {
                export.note_names(self.db, run, &self.table, &callsites)?;
            }
            self.add_sites(run, side, &mut row_of_key)?;
            progress.advance()?;
        }
        if let Some(export) = &mut self.export {
            export.settle_amounts(&mut self.table.columns);
        }

        // Stacks are read in the order of their keys, so the rows are put in that order.
        let mut by_key = Vec::from_iter(row_of_key);
        by_key.sort_unstable_by_key(|(key, _)| *key);
        let (keys, rows): (Vec<i64>, Vec<usize>) = by_key.into_iter().unzip();
        for column in &mut self.table.columns {
            column.sums = rows.iter().map(|&row| column.sums[row]).collect();
        }
        self.table.origins = keys.iter().copied().map(StackOrigin::Key).collect();
        // The formats of exports have no empty stack.
        let if_empty = self.export.is_some().then(|| self.add_unknown_callsite());
        for some_keys in keys.chunks(keys.len() / runs.len().max(1) + 1) {
            stacks::for_each(self.db, some_keys, |_, callsite_keys| {
                let mut is_whole = true;
                self.table.stacks.push_with(|stack| {
                    for key in callsite_keys {
                        match callsite_of_key.get(key) {
                            Some(&callsite) => stack.push(callsite),
                            None => is_whole = false,
                        }
                    }
                    stack.extend(if_empty.filter(|_| callsite_keys.is_empty()));
                });
                if is_whole { Ok(()) } else { Err(damaged("a stack names an unknown callsite")) }
            })?;
            progress.advance()?;
        }
        Ok(())
    }

    fn add_heap_callsite(&mut self, key: u32, run: &SelectedRun) -> Result<u32> {
        let mut frames = Vec::new();
        for frame in load::chain(self.db, key)? {
            let function = self.function(frame.function, run)?;
            let line_offset = Some(self.current_offset(function, frame.line_offset, run)?);
            frames.push(StackFrame { function, line_offset });
        }
        if self.export.is_some() {
            self.table.positions.push(lookup::positions(self.db, key, run.id)?);
        }
        Ok(self.table.callsites.push(frames) as u32)
    }

    fn add_unknown_callsite(&mut self) -> u32 {
        let frame = StackFrame { function: self.table.functions.len() as u32, line_offset: None };
        let [name, symbol] = [UNKNOWN; 2].map(str::to_owned);
        self.table.functions.push(StackFunction { name, symbol, ..StackFunction::default() });
        self.callsite_of(frame)
    }

    /// Where a line that a heap run has in a function is in the latest run to have that function.
    fn current_offset(&mut self, index: u32, offset: u32, run: &SelectedRun) -> Result<u32> {
        let function = &mut self.table.functions[index as usize];
        if function.run_id == run.id || self.export.is_some() {
            return Ok(offset);
        }
        let shifts = match self.shifts.entry((index, run.id)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(LineShifts::since(self.db, function, run)?),
        };
        let current = shifts.apply(offset);
        function.has_guessed_lines |= current != offset && function.build_id != run.run.build_id;
        Ok(current)
    }

    /// Adds a heap run's amounts. `row_of_key` has the row of each stack so far.
    fn add_sites(
        &mut self,
        run: &SelectedRun,
        side: usize,
        row_of_key: &mut FxHashMap<i64, usize>,
    ) -> Result<()> {
        let columns = &mut self.table.columns;
        let fields = Vec::from_iter(columns.iter().filter_map(|column| column.measure.field()));
        let mut add_site = |key: i64, mib: &Mib, weight: Weight| {
            let next = row_of_key.len();
            let row = *row_of_key.entry(key).or_insert(next);
            for (column, field) in columns.iter_mut().zip(&fields) {
                column.add(row, side, weight.of(mib.or_zero(*field)));
            }
            row
        };
        match &mut self.export {
            Some(export) => export.for_each_site(self.db, run, add_site),
            None => load::for_each_site(self.db, run.id, FieldSet::of(&fields), |key, mib| {
                if mib.get(fields[0]) != Some(0) {
                    add_site(key, mib, Weight::ONE);
                }
            }),
        }
    }

    /// The callsite that consists of just this frame.
    fn callsite_of(&mut self, frame: StackFrame) -> u32 {
        *self.callsite_of_frame.entry(frame).or_insert_with(|| {
            if self.export.is_some() {
                self.table.positions.push([FramePosition::default()]);
            }
            self.table.callsites.push([frame]) as u32
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ingest::{Ingest, IngestOptions};
    use crate::model::runs::selection::Selection;
    use crate::model::stacks::Charge;
    use crate::query::Session;
    use crate::query::joined::NameUse;
    use crate::query::question::QuestionRuns;
    use crate::warehouse::Warehouse;

    /// DuckDB reads stacks in this way, and SQLite has the same views.
    #[test]
    fn the_views_give_the_stacks_that_the_tables_give() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("profile");
        let text = "[main:1 @ f:2 @ malloc]:7:1\n 1: 7\n[main:3 @ f]:5:1\n 1: 2\n 2: 3\n";
        std::fs::write(&file, text).unwrap();
        let mut warehouse = Warehouse::create(folder.path().join("db")).unwrap();
        let ingest = Ingest::new(&[file], &IngestOptions::default()).unwrap();
        ingest.run(&mut warehouse, |_, _| {}).unwrap();
        warehouse.add_wrappers(&["malloc".to_owned()]).unwrap();

        let check = |question: Question<'_>| {
            let of_views = from_views(&question, &question.about.selections)?;
            for table in [of_views, of_question(&question, &Progress::default())?] {
                assert_eq!(table.sums_by_function(Charge::Owner), [("f".into(), [0, 12])].into());
                let leaves = [("f".into(), [0, 5]), ("malloc".into(), [0, 7])];
                assert_eq!(table.sums_by_function(Charge::Function), leaves.into());
                let paths = table.paths_through("malloc", Charge::Function, 4);
                assert_eq!(paths, [("main > f > malloc".into(), [0, 7])].into());
            }
            Ok(())
        };
        let runs = Selection::default();
        let session = Session::new(&warehouse).unwrap();
        session.with_question(QuestionRuns::Sum(&runs), None, &NameUse::default(), check).unwrap();
    }
}
