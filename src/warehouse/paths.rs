//! Reads runs as named call paths. Unlike an export for the compiler, this keeps every frame.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::selection::SelectedRun;
use super::{collect_rows, damaged, heap_load, sample_load, stacks};
use crate::error::Result;
use crate::model::costs::{Amounts, MEASURES};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::mib::FieldSet;
use crate::model::paths::{Line, Paths, UNKNOWN};

/// The runs must be of one kind.
pub fn load(db: &Connection, runs: &[SelectedRun]) -> Result<Paths> {
    match runs.first().map(|first| first.run.kind) {
        Some(Kind::Sample) => of_samples(db, runs),
        _ => of_heap(db, runs),
    }
}

fn of_heap(db: &Connection, runs: &[SelectedRun]) -> Result<Paths> {
    let unknown = Line {
        function: UNKNOWN.to_owned(),
        symbol: UNKNOWN.to_owned(),
        file: String::new(),
        line: 0,
        column: 0,
    };
    let mut paths = Paths { locations: vec![vec![unknown]], ..Paths::default() };
    let (mut sums, mut recorded) = (BTreeMap::<i64, Amounts>::new(), FieldSet::default());
    let mut locations = FxHashMap::default();
    // A frame's line is that of the latest build to have it.
    for run in runs.iter().rev() {
        for (key, _) in heap_load::callsites(db, run.id)? {
            if *locations.entry(key).or_insert(paths.locations.len() as u32) as usize
                == paths.locations.len()
            {
                let sql = include_str!("../../queries/internal/callsite_lines.sql");
                paths.locations.push(collect_rows(db, sql, (key, run.id), |row| {
                    let (function, symbol, file, line, column) = row.try_into()?;
                    Ok(Line { function, symbol, file, line, column })
                })?);
            }
        }
        heap_load::for_each_site(db, run.id, FieldSet::of(&MEASURES), |key, mib| {
            recorded = recorded.union(mib.fields());
            for (sum, field) in sums.entry(key).or_default().iter_mut().zip(MEASURES) {
                *sum = sum.saturating_add(mib.or_zero(field).saturating_mul(run.weight));
            }
        })?;
    }
    let measures = [Measure::Bytes, Measure::Allocs, Measure::Accesses, Measure::Lifetime]
        .into_iter()
        .zip(MEASURES);
    paths.measures = measures
        .map(|(measure, field)| (sums.is_empty() || recorded.contains(field)).then_some(measure))
        .collect();
    stacks::for_each(db, &Vec::from_iter(sums.keys().copied()), |_, callsites| {
        let path: Option<Vec<u32>> =
            callsites.iter().map(|key| locations.get(key).copied()).collect();
        let path = path.ok_or_else(|| damaged("a stack names an unknown callsite"))?;
        paths.paths.push(if path.is_empty() { vec![0] } else { path });
        Ok(())
    })?;
    paths.amounts = sums.into_values().collect();
    Ok(paths)
}

fn of_samples(db: &Connection, runs: &[SelectedRun]) -> Result<Paths> {
    let mut paths = Paths { measures: vec![Some(Measure::Samples)], ..Paths::default() };
    let mut functions = IndexSet::<_, FxBuildHasher>::default();
    for run in runs {
        sample_load::load(db, run.id)?.walk_samples(|path, _, samples| {
            paths.paths.push(
                path.iter().rev().map(|frame| functions.insert_full(frame.function).0 as u32),
            );
            paths.amounts.push([samples.saturating_mul(run.weight), 0, 0, 0]);
        });
    }
    for function in functions {
        let sql = "SELECT name, coalesce(linkage_name, name) FROM function WHERE guid = ?";
        paths.locations.push(collect_rows(db, sql, [function.0 as i64], |row| {
            Ok(Line {
                function: row.get(0)?,
                symbol: row.get(1)?,
                file: String::new(),
                line: 0,
                column: 0,
            })
        })?);
    }
    Ok(paths)
}
