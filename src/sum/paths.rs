//! Reads runs as named call paths. Unlike an export for the compiler, this keeps every frame.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::path_names::PathNames;
use super::rows::Rows;
use crate::error::Result;
use crate::model::costs::Amounts;
use crate::model::heap::mib::FieldSet;
use crate::model::ids::Guid;
use crate::model::kind::Kind;
use crate::model::measure::{HEAP_FIELDS, Measure, fields_of_empty_run, heap_measures};
use crate::model::paths::{Line, Paths, UNKNOWN};
use crate::model::runs::selection::SelectedRun;
use crate::model::sample::{SampleFrame, context_id};
use crate::model::weight::{Weight, WeightedSum};
use crate::warehouse::heap::{self, stacks};
use crate::warehouse::{collect_rows, damaged, sample};

/// The runs must be of one kind.
pub fn load(db: &Connection, runs: &[SelectedRun], rows: &Rows) -> Result<Paths> {
    let names = PathNames::new(db);
    match runs.first().map(|first| first.run.kind) {
        Some(Kind::Sample) => of_samples(db, runs, rows, names),
        _ => of_heap(db, runs, rows, names),
    }
}

/// A frame whose function is still to be named.
struct PlacedFrame {
    function: Guid,
    file: String,
    line: u32,
    column: u32,
}

fn load_chain(db: &Connection, callsite_key: u32, run_id: i64) -> Result<Vec<PlacedFrame>> {
    let sql = include_str!("../../queries/internal/callsite_lines.sql");
    collect_rows(db, sql, (callsite_key, run_id), |row| {
        Ok(PlacedFrame {
            function: Guid(row.get::<_, i64>("guid")?.cast_unsigned()),
            file: row.get("file")?,
            line: row.get("line")?,
            column: row.get("column_number")?,
        })
    })
}

/// The chains of the callsites of several runs, each of them once.
#[derive(Default)]
struct Chains {
    frames: Vec<Vec<PlacedFrame>>,
    index_of_key: FxHashMap<u32, u32>,
}

impl Chains {
    /// Adds the callsites that no earlier call has added. Returns the functions of all the run's.
    fn add_run(&mut self, db: &Connection, run_id: i64) -> Result<Vec<Guid>> {
        let mut functions = Vec::new();
        for (key, _) in heap::load::callsites(db, run_id)? {
            let next = self.frames.len() as u32;
            let index = *self.index_of_key.entry(key).or_insert(next);
            if index == next {
                self.frames.push(load_chain(db, key, run_id)?);
            }
            functions.extend(self.frames[index as usize].iter().map(|frame| frame.function));
        }
        Ok(functions)
    }
}

/// The amounts of each stack over several runs.
#[derive(Default)]
struct Sums {
    by_stack_key: BTreeMap<i64, Amounts>,
    /// What came with fractional weights, and is rounded at the end.
    fractions: FxHashMap<i64, [f64; HEAP_FIELDS.len()]>,
    /// The statistics that any of the runs has.
    recorded: FieldSet,
    /// For each measure, the weights of the recordings that have it, added up.
    weights: [WeightedSum; HEAP_FIELDS.len()],
    /// The recordings that have given their weight. Their other processes add to the sums alone.
    weighed: BTreeSet<String>,
}

impl Sums {
    fn add_run(&mut self, db: &Connection, rows: &Rows, run: &SelectedRun) -> Result<()> {
        let mut in_run = FieldSet::default();
        let mut is_empty = true;
        rows.for_each_site(db, run, FieldSet::of(&HEAP_FIELDS), |key, mib, weight| {
            is_empty = false;
            in_run = in_run.union(mib.fields());
            let sums = self.by_stack_key.entry(key).or_default();
            for (slot, field) in HEAP_FIELDS.into_iter().enumerate() {
                let amount = mib.or_zero(field);
                match weight {
                    Weight::Whole(_) => sums[slot] = sums[slot].saturating_add(weight.of(amount)),
                    Weight::Fraction(share) => {
                        self.fractions.entry(key).or_default()[slot] += amount as f64 * share;
                    }
                }
            }
        })?;
        if is_empty {
            in_run = fields_of_empty_run(run.run.recording.heap_profiler());
        }
        self.recorded = self.recorded.union(in_run);
        if run.run.recording.key.clone().is_some_and(|key| !self.weighed.insert(key)) {
            return Ok(());
        }
        for (weight, field) in self.weights.iter_mut().zip(HEAP_FIELDS) {
            if in_run.contains(field) {
                weight.add(1, rows.weight_of_run(run));
            }
        }
        Ok(())
    }

    /// As [`Paths::measures`] has them.
    fn measures(&self) -> Vec<Option<Measure>> {
        let rows = heap_measures().zip(HEAP_FIELDS);
        rows.map(|(row, field)| self.recorded.contains(field).then_some(row.measure)).collect()
    }

    /// In the order of the keys. An averaged measure gives its mean over the recordings that have it.
    fn into_amounts(self) -> Vec<Amounts> {
        let is_averaged = Vec::from_iter(heap_measures().map(|row| row.is_averaged));
        let of_stack = |(key, wholes): (i64, Amounts)| {
            let fractions = self.fractions.get(&key).copied().unwrap_or_default();
            std::array::from_fn(|slot| {
                let sum = WeightedSum { whole: wholes[slot], fraction: fractions[slot] };
                if is_averaged[slot] { mean(sum, self.weights[slot]) } else { sum.rounded() }
            })
        };
        self.by_stack_key.into_iter().map(of_stack).collect()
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

fn of_heap(
    db: &Connection,
    runs: &[SelectedRun],
    rows: &Rows,
    mut names: PathNames<'_>,
) -> Result<Paths> {
    let mut chains = Chains::default();
    let mut sums = Sums::default();
    // The latest run comes first, so that a frame's line is that of the latest build to have it.
    for run in runs.iter().rev() {
        names.add_run(run.id, chains.add_run(db, run.id)?)?;
        sums.add_run(db, rows, run)?;
    }

    let mut paths = Paths { measures: sums.measures(), ..Paths::default() };
    let lines = names.finish()?;
    let named = |PlacedFrame { function, file, line, column }| {
        let unplaced = lines[&function].clone();
        Line { file, line, column, ..unplaced }
    };
    for chain in chains.frames {
        paths.locations.push(chain.into_iter().map(named).collect());
    }
    let unknown = paths.locations.len() as u32;
    paths.locations.push(vec![Line::of_function(UNKNOWN.to_owned(), UNKNOWN.to_owned())]);

    let stack_keys = Vec::from_iter(sums.by_stack_key.keys().copied());
    stacks::for_each(db, &stack_keys, |_, callsites| {
        let path: Option<Vec<u32>> =
            callsites.iter().map(|key| chains.index_of_key.get(key).copied()).collect();
        let path = path.ok_or_else(|| damaged("a stack names an unknown callsite"))?;
        paths.paths.push(if path.is_empty() { vec![unknown] } else { path });
        Ok(())
    })?;
    paths.amounts = sums.into_amounts();
    Ok(paths)
}

/// A sample context has a path for each run. This rounds their amounts so that they add up to the
/// rounded sum.
#[derive(Default)]
struct Rounding(FxHashMap<u64, WeightedSum>);

impl Rounding {
    fn next(&mut self, path: &[SampleFrame], samples: u64, weight: Weight) -> u64 {
        if let Weight::Whole(_) = weight {
            return weight.of(samples);
        }
        let sum = self.0.entry(context_id(path)).or_default();
        let before = sum.rounded();
        sum.add(samples, weight);
        sum.rounded() - before
    }
}

fn of_samples(
    db: &Connection,
    runs: &[SelectedRun],
    rows: &Rows,
    mut names: PathNames<'_>,
) -> Result<Paths> {
    let mut paths = Paths { measures: vec![Some(Measure::Samples)], ..Paths::default() };
    let mut functions = IndexSet::<Guid, FxBuildHasher>::default();
    let mut rounding = Rounding::default();
    for run in runs {
        let mut in_run = IndexSet::<Guid, FxBuildHasher>::default();
        sample::load::load(db, run.id)?.walk_samples(|path, _, samples| {
            let Some(weight) = rows.weight_of_record(run, path) else { return };
            let leaf_first = path.iter().rev().map(|frame| frame.function);
            in_run.extend(leaf_first.clone());
            paths.paths.push(leaf_first.map(|function| functions.insert_full(function).0 as u32));
            let mut amounts = Amounts::default();
            amounts[0] = rounding.next(path, samples, weight);
            paths.amounts.push(amounts);
        });
        names.add_run(run.id, in_run)?;
    }
    let lines = names.finish()?;
    paths.locations = functions.iter().map(|function| vec![lines[function].clone()]).collect();
    Ok(paths)
}
