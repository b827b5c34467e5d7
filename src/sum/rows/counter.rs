//! A recipe's rows of `counter_functions`, checked against the stored ones.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cells::RowKey;
use super::weights::Weights;
use super::{KeptCounts, RecipeReader};
use crate::error::Result;
use crate::model::counter::profile::CounterProfile;
use crate::model::kind::Kind;
use crate::model::runs::selection::SelectedRun;
use crate::model::weight::Weight;
use crate::warehouse::counter::load::Loader;

/// The GUID and the hash of each function that the query returned. Runs share most of them.
type Functions = IndexSet<(u64, u64), FxBuildHasher>;

/// The functions that a recipe keeps of one run.
#[derive(Debug, Default)]
pub struct CounterRows {
    /// In the order of the run's layout.
    weights: Weights,
}

impl CounterRows {
    /// `None` if the function is left out.
    pub fn weight_of(&self, function: usize) -> Option<Weight> {
        Some(self.weights.get(function)).filter(|weight| *weight != Weight::ZERO)
    }
}

/// One run's rows as the query returned them.
#[derive(Default)]
struct ReturnedFunctions {
    /// Indexes into [`Functions`].
    functions: Vec<u32>,
    weights: Weights,
}

/// The number of functions of each selected run.
pub fn sizes(source: &RecipeReader<'_>) -> Result<BTreeMap<i64, u64>> {
    let mut loader = Loader::default();
    let size = |run: &SelectedRun| {
        Ok((run.id, loader.load(source.db, run.id)?.layout.functions().len() as u64))
    };
    source.selected.runs.iter().map(size).collect()
}

/// Returns the runs that go into the sum.
pub fn read(
    source: &RecipeReader<'_>,
    sizes: &BTreeMap<i64, u64>,
    count: &mut KeptCounts,
) -> Result<BTreeMap<i64, CounterRows>> {
    let mut functions = Functions::default();
    let mut returned = source.collect(
        Kind::Counter,
        sizes,
        &["hash"],
        |run: &mut ReturnedFunctions, cells, weight| {
            let (index, _) = functions.insert_full((cells.key.id, cells.function_hash(0)?));
            run.functions.push(index as u32);
            run.weights.push(weight);
            Ok(())
        },
    )?;
    let mut loader = Loader::default();
    let mut runs = BTreeMap::new();
    for run in &source.selected.runs {
        let Some(returned) = returned.remove(&run.id) else { continue };
        let kept_before = count.rows;
        let rows = returned.apply(&loader.load(source.db, run.id)?, run, &functions, count)?;
        if count.rows > kept_before {
            runs.insert(run.id, rows);
        }
    }
    Ok(runs)
}

impl ReturnedFunctions {
    fn apply(
        self,
        stored: &CounterProfile,
        run: &SelectedRun,
        functions: &Functions,
        count: &mut KeptCounts,
    ) -> Result<CounterRows> {
        let row_key = |(guid, _)| RowKey { kind: Kind::Counter, run_id: run.id, id: guid };
        let mut pending = FxHashMap::default();
        for (row, index) in self.functions.iter().enumerate() {
            let key = functions[*index as usize];
            if pending.insert(key, self.weights.get(row)).is_some() {
                return Err(row_key(key).repeated());
            }
        }
        let mut rows = CounterRows::default();
        for (index, function) in stored.layout.functions().iter().enumerate() {
            let weight = pending.remove(&(function.guid.0, function.hash)).unwrap_or(Weight::ZERO);
            rows.weights.push(weight.times(run.weight));
            if weight != Weight::ZERO {
                count.rows += 1;
                count.amount += stored.total_of(index) as f64;
            }
        }
        match pending.into_keys().min() {
            Some(key) => Err(row_key(key).unknown()),
            None => Ok(rows),
        }
    }
}
