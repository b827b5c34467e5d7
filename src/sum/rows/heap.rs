//! A recipe's rows of `alloc_sites`, checked against the stored ones.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::cells::RowKey;
use super::weights::Weights;
use super::{KeptCounts, RecipeReader, replace};
use crate::error::Result;
use crate::model::heap::mib::{Field, FieldSet, Mib};
use crate::model::heap::mib_list::MibList;
use crate::model::kind::Kind;
use crate::model::runs::selection::SelectedRun;
use crate::model::weight::Weight;
use crate::warehouse::heap::many_runs::{self, SiteReader};
use crate::warehouse::heap::stacks;

/// The sites that a recipe keeps of one run, with the values to export.
#[derive(Debug)]
pub struct HeapRows {
    /// In ascending order.
    stack_keys: Vec<u32>,
    mibs: MibList,
    weights: Weights,
    /// The keys of the other stacks, in ascending order.
    pub dropped: Vec<i64>,
    pub mean_weight: Weight,
}

impl HeapRows {
    fn new(fields: FieldSet, mean_weight: Weight) -> Self {
        Self {
            stack_keys: Vec::new(),
            mibs: MibList::new(fields),
            weights: Weights::default(),
            dropped: Vec::new(),
            mean_weight,
        }
    }

    pub fn for_each(&self, fields: FieldSet, mut visit: impl FnMut(i64, &mut Mib, Weight)) {
        let unwanted = self.mibs.fields().without(fields);
        for (index, &key) in self.stack_keys.iter().enumerate() {
            let mut mib = self.mibs.get(index);
            mib.remove(unwanted);
            visit(key.into(), &mut mib, self.weights.get(index));
        }
    }
}

/// One run's rows as the query returned them.
#[derive(Debug, Default)]
struct ReturnedSites {
    stack_ids: Vec<u64>,
    /// Has the returned statistics that are not NULL. Made with the first row.
    mibs: Option<MibList>,
    weights: Weights,
}

/// Returns the runs that go into the sum.
pub fn read(
    source: &RecipeReader<'_>,
    sizes: &BTreeMap<i64, u64>,
    wanted: FieldSet,
    count: &mut KeptCounts,
) -> Result<BTreeMap<i64, HeapRows>> {
    let fields = fields_to_read(source, wanted);
    let columns = Vec::from_iter(fields.iter().map(Field::column));
    let mut mib = Mib::default();
    let mut returned =
        source.collect(Kind::Heap, sizes, &columns, |run: &mut ReturnedSites, cells, weight| {
            for (column, field) in fields.iter().enumerate() {
                mib.put(field, cells.count(column)?);
            }
            run.mibs.get_or_insert_with(|| MibList::new(fields)).push(&mib);
            run.stack_ids.push(cells.key.id);
            run.weights.push(weight);
            Ok(())
        })?;

    let all_ids = returned.values().flat_map(|run| &run.stack_ids).copied();
    let row_count = returned.values().map(|run| run.stack_ids.len()).sum();
    let keys = stacks::keys_by_id(source.db, all_ids, row_count)?;
    let common_weight = Weight::mean(returned.values().map(|run| run.weights.mean()));
    let counted = count.heap_field();
    let stored_fields = wanted.union(fields).union(FieldSet::of(&[counted]));
    let run_ids = Vec::from_iter(returned.keys().copied());
    let mut runs = BTreeMap::new();
    many_runs::with_reader(source.db, &run_ids, stored_fields, |mut stored| {
        for run in &source.selected.runs {
            let Some(returned) = returned.remove(&run.id) else { continue };
            let rows = returned.apply(&mut stored, run, &keys, wanted, count)?;
            if !rows.stack_keys.is_empty() {
                runs.insert(run.id, rows);
            }
        }
        Ok(())
    })?;
    for run in source.empty_runs(sizes, &runs) {
        runs.insert(run.id, HeapRows::new(wanted, common_weight.times(run.weight)));
    }
    Ok(runs)
}

/// The returned statistics that are worth reading. One that is not exported and that the query never
/// names came unchanged through a `*`, and reading two dozen of those would take most of the time.
fn fields_to_read(source: &RecipeReader<'_>, wanted: FieldSet) -> FieldSet {
    let recipe = &source.recipe;
    let is_read = |field: &Field| {
        recipe.columns().iter().any(|name| name == field.column())
            && (wanted.contains(*field) || recipe.may_change(field.column()))
    };
    FieldSet::of(&Vec::from_iter(Field::ALL.into_iter().filter(is_read)))
}

impl ReturnedSites {
    fn key(&self, run: &SelectedRun, index: usize) -> RowKey {
        RowKey { kind: Kind::Heap, run_id: run.id, id: self.stack_ids[index] }
    }

    /// Each row's stack key and index, in ascending order of key.
    fn by_key(&self, run: &SelectedRun, keys: &FxHashMap<u64, u32>) -> Result<Vec<(u32, usize)>> {
        let mut rows = Vec::with_capacity(self.stack_ids.len());
        for (index, id) in self.stack_ids.iter().enumerate() {
            rows.push((*keys.get(id).ok_or_else(|| self.key(run, index).unknown())?, index));
        }
        rows.sort_unstable();
        match rows.array_windows().find(|[(first, _), (second, _)]| first == second) {
            Some(&[(_, index), _]) => Err(self.key(run, index).repeated()),
            None => Ok(rows),
        }
    }

    /// Walks the stored sites and the returned rows side by side.
    fn apply(
        self,
        stored: &mut SiteReader<'_>,
        run: &SelectedRun,
        keys: &FxHashMap<u64, u32>,
        wanted: FieldSet,
        count: &mut KeptCounts,
    ) -> Result<HeapRows> {
        let returned_fields = self.mibs.as_ref().map_or(FieldSet::default(), MibList::fields);
        let counted = count.heap_field();
        let mut pending = self.by_key(run, keys)?.into_iter().peekable();
        let mut rows = HeapRows::new(wanted, Weight::ONE);
        rows.mibs.reserve(self.stack_ids.len());
        stored.for_each_site(run.id, |key, mib| {
            let returned = pending.next_if(|(next, _)| i64::from(*next) == key);
            let Some((key, index)) =
                returned.filter(|(_, index)| self.weights.get(*index) != Weight::ZERO)
            else {
                rows.dropped.push(key);
                return;
            };
            count.rows += 1;
            count.amount += mib.or_zero(counted).min(i64::MAX as u64) as f64;
            if let Some(mibs) = &self.mibs {
                let values = mibs.get(index);
                for field in returned_fields.iter() {
                    mib.put(field, replace(mib.get(field), values.get(field), count));
                }
            }
            rows.stack_keys.push(key);
            rows.mibs.push(mib);
            rows.weights.push(self.weights.get(index).times(run.weight));
        })?;
        if let Some((_, index)) = pending.next() {
            return Err(self.key(run, index).unknown());
        }
        rows.mean_weight = rows.weights.mean();
        Ok(rows)
    }
}
