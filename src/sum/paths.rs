//! Reads runs as named call paths. Unlike an export for the compiler, this keeps every frame.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::path_names::{NameSource, PathNames};
use crate::error::Result;
use crate::model::heap::costs::Amounts;
use crate::model::heap::mib::FieldSet;
use crate::model::ids::Guid;
use crate::model::kind::Kind;
use crate::model::measure::{HEAP_FIELDS, Measure, heap_measures};
use crate::model::paths::{Line, Paths, UNKNOWN};
use crate::warehouse::heap::{self, stacks};
use crate::warehouse::runs::selection::SelectedRun;
use crate::warehouse::{bits, collect_rows, damaged, sample};

/// The runs must be of one kind.
pub fn load(db: &Connection, runs: &[SelectedRun], source: NameSource) -> Result<Paths> {
    let names = PathNames::new(db, source);
    match runs.first().map(|first| first.run.kind) {
        Some(Kind::Sample) => of_samples(db, runs, names),
        _ => of_heap(db, runs, names),
    }
}

/// A frame whose function is still to be named.
struct PlacedFrame {
    function: Guid,
    file: String,
    line: u32,
    column: u32,
}

fn chain(db: &Connection, callsite_key: u32, run_id: i64) -> Result<Vec<PlacedFrame>> {
    let sql = include_str!("../../queries/internal/callsite_lines.sql");
    collect_rows(db, sql, (callsite_key, run_id), |row| {
        Ok(PlacedFrame {
            function: Guid(bits(row, 0)?),
            file: row.get("file")?,
            line: row.get("line")?,
            column: row.get("column_number")?,
        })
    })
}

fn of_heap(db: &Connection, runs: &[SelectedRun], mut names: PathNames<'_>) -> Result<Paths> {
    let mut sums = BTreeMap::<i64, Amounts>::new();
    let mut recorded = FieldSet::default();
    let mut chains = Vec::new();
    let mut chain_of_key = FxHashMap::default();
    // A frame's line is that of the latest build to have it.
    for run in runs.iter().rev() {
        let mut functions = Vec::new();
        for (key, _) in heap::load::callsites(db, run.id)? {
            let index = *chain_of_key.entry(key).or_insert(chains.len());
            if index == chains.len() {
                chains.push(chain(db, key, run.id)?);
            }
            functions.extend(chains[index].iter().map(|frame| frame.function));
        }
        names.add_run(run.id, functions)?;
        heap::load::for_each_site(db, run.id, FieldSet::of(&HEAP_FIELDS), |key, mib| {
            recorded = recorded.union(mib.fields());
            for (sum, field) in sums.entry(key).or_default().iter_mut().zip(HEAP_FIELDS) {
                *sum = sum.saturating_add(mib.or_zero(field).saturating_mul(run.weight));
            }
        })?;
    }

    let mut paths = Paths::default();
    let lines = names.finish()?;
    for chain in chains {
        let name = |PlacedFrame { function, file, line, column }| Line {
            file,
            line,
            column,
            ..lines[&function].clone()
        };
        paths.locations.push(chain.into_iter().map(name).collect());
    }
    let unknown = paths.locations.len() as u32;
    paths.locations.push(vec![Line::of_function(UNKNOWN.to_owned(), UNKNOWN.to_owned())]);

    for (row, field) in heap_measures().zip(HEAP_FIELDS) {
        paths.measures.push((sums.is_empty() || recorded.contains(field)).then_some(row.measure));
    }
    stacks::for_each(db, &Vec::from_iter(sums.keys().copied()), |_, callsites| {
        let path: Option<Vec<u32>> =
            callsites.iter().map(|key| Some(*chain_of_key.get(key)? as u32)).collect();
        let path = path.ok_or_else(|| damaged("a stack names an unknown callsite"))?;
        paths.paths.push(if path.is_empty() { vec![unknown] } else { path });
        Ok(())
    })?;
    paths.amounts = sums.into_values().collect();
    Ok(paths)
}

fn of_samples(db: &Connection, runs: &[SelectedRun], mut names: PathNames<'_>) -> Result<Paths> {
    let mut paths = Paths { measures: vec![Some(Measure::Samples)], ..Paths::default() };
    let mut functions = IndexSet::<Guid, FxBuildHasher>::default();
    for run in runs {
        let mut in_run = IndexSet::<Guid, FxBuildHasher>::default();
        sample::load::load(db, run.id)?.walk_samples(|path, _, samples| {
            let leaf_first = path.iter().rev().map(|frame| frame.function);
            in_run.extend(leaf_first.clone());
            paths.paths.push(leaf_first.map(|function| functions.insert_full(function).0 as u32));
            paths.amounts.push([samples.saturating_mul(run.weight), 0, 0, 0]);
        });
        names.add_run(run.id, in_run)?;
    }
    let lines = names.finish()?;
    paths.locations = functions.iter().map(|function| vec![lines[function].clone()]).collect();
    Ok(paths)
}
