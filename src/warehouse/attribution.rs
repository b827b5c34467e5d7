//! What is derived from names and wrapper patterns: owners of stacks, and costs of functions.

use indexmap::IndexMap;
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{bits, bulk, collect_rows, damaged, heap_load, sample_costs, stacks};
use crate::error::Result;
use crate::model::costs::{Amounts, Attribution, MEASURES};
use crate::model::mib::{FieldSet, Mib};
use crate::model::ragged::Ragged;

/// The functions in a list of callsites, as the warehouse knows them now.
#[derive(Debug)]
pub struct Attributor {
    attribution: Attribution,
    function_keys: Vec<i64>,
    /// For each function, its namesake with the lowest GUID.
    alias: Vec<u32>,
}

/// The rows of `function_cost` and `heap_total` for one run.
#[derive(Debug)]
pub struct RunCosts {
    functions: Vec<(i64, [Amounts; 3])>,
    total: Amounts,
    contexts: usize,
    /// Whether any context has each measure.
    is_measured: [bool; MEASURES.len()],
}

impl Attributor {
    /// Stacks will be lists of indexes into `callsite_keys`.
    pub fn load(db: &Connection, callsite_keys: &[i64]) -> Result<Self> {
        let mut functions = IndexMap::<i64, (u64, bool, String), FxBuildHasher>::default();
        let mut attribution = Attribution::default();
        for key in callsite_keys {
            let chain = "SELECT function_key FROM callsite_frame JOIN frame USING (frame_key)
                         WHERE callsite_key = ? ORDER BY position";
            let mut frames = Vec::new();
            for function in collect_rows::<i64, Vec<_>>(db, chain, [key], |row| row.get(0))? {
                if !functions.contains_key(&function) {
                    let mut select = db.prepare_cached(
                        "SELECT guid, is_wrapper, name FROM function WHERE function_key = ?",
                    )?;
                    functions.insert(
                        function,
                        select.query_row([function], |row| {
                            Ok((bits(row, 0)?, row.get(1)?, row.get(2)?))
                        })?,
                    );
                }
                frames.extend(
                    functions
                        .get_full(&function)
                        .map(|(index, _, (_, is_wrapper, _))| (index as u32, *is_wrapper)),
                );
            }
            attribution.push_callsite(frames.into_iter());
        }
        let mut lowest = FxHashMap::<&str, (u64, u32)>::default();
        for (index, (guid, _, name)) in (0..).zip(functions.values()) {
            let namesake = lowest.entry(name).or_insert((*guid, index));
            *namesake = (*namesake).min((*guid, index));
        }
        let alias = functions.values().map(|(_, _, name)| lowest[name.as_str()].1).collect();
        Ok(Self { attribution, alias, function_keys: functions.into_keys().collect() })
    }

    pub fn leaf_key(&self, stack: &[u32]) -> Option<i64> {
        self.attribution.leaf(stack).map(|function| self.function_keys[function as usize])
    }

    pub fn owner_key(&self, stack: &[u32]) -> Option<i64> {
        self.attribution.owner(stack).map(|function| self.function_keys[function as usize])
    }

    pub fn sum<'a>(&self, sites: impl ExactSizeIterator<Item = (&'a [u32], Mib)>) -> RunCosts {
        let contexts = sites.len();
        let mut is_measured = [contexts == 0; MEASURES.len()];
        let sites = sites.map(|(stack, mib)| {
            for (seen, field) in is_measured.iter_mut().zip(MEASURES) {
                *seen |= mib.get(field).is_some();
            }
            (stack, MEASURES.map(|field| mib.or_zero(field)))
        });
        let (costs, total) = self.attribution.sum(&self.alias, sites);
        let functions = self.function_keys.iter().zip(costs);
        let functions = functions.filter_map(|(key, cost)| {
            cost.map(|cost| (*key, [cost.as_leaf, cost.inclusive, cost.owned]))
        });
        RunCosts { functions: functions.collect(), total, contexts, is_measured }
    }
}

impl RunCosts {
    pub fn store(&self, db: &Connection, run_id: i64) -> Result<()> {
        let push = |row: &mut bulk::Values<'_, '_>, amounts: &Amounts| {
            let mut measured = amounts.iter().zip(self.is_measured);
            measured
                .try_for_each(|(amount, is_measured)| row.push_bits(is_measured.then_some(*amount)))
        };
        bulk::insert(
            db,
            "function_cost",
            2 + 3 * MEASURES.len(),
            &self.functions,
            |row, (key, costs)| {
                row.push(run_id)?;
                row.push(key)?;
                costs.iter().try_for_each(|amounts| push(row, amounts))
            },
        )?;
        bulk::insert(db, "heap_total", 2 + MEASURES.len(), [&self.total], |row, total| {
            row.push(run_id)?;
            row.push(self.contexts as i64)?;
            push(row, total)
        })
    }
}

/// Derives owners and costs again, in every run that has one of these functions.
pub fn refresh(db: &Connection, function_keys: &[i64]) -> Result<()> {
    if function_keys.is_empty() {
        return Ok(());
    }
    let affected = include_str!("../../queries/internal/runs_with_functions.sql");
    let keys = serde_json::Value::from(function_keys).to_string();
    sample_costs::refresh(db, &keys)?;
    let runs: Vec<i64> = collect_rows(db, affected, [keys], |row| row.get(0))?;
    runs.into_iter().try_for_each(|run_id| refresh_run(db, run_id))
}

fn refresh_run(db: &Connection, run_id: i64) -> Result<()> {
    let callsite_keys: Vec<i64> =
        heap_load::callsites(db, run_id)?.into_iter().map(|(key, _)| key.into()).collect();
    let attributor = Attributor::load(db, &callsite_keys)?;
    let (mut stack_keys, mut mibs, mut run_stacks) = (Vec::new(), Vec::new(), Ragged::default());
    heap_load::for_each_site(db, run_id, FieldSet::of(&MEASURES), |key, mib| {
        stack_keys.push(key);
        mibs.push(mib.clone());
    })?;
    stacks::for_each(db, &stack_keys, |_, keys| {
        let indexes = keys
            .iter()
            .map(|&key| callsite_keys.binary_search(&key.into()).map(|index| index as u32));
        let stack: std::result::Result<Vec<u32>, _> = indexes.collect();
        run_stacks.push(
            stack.map_err(|_| {
                damaged(format!("a stack of run {run_id} names an unknown callsite"))
            })?,
        );
        Ok(())
    })?;
    let mut update = db.prepare_cached(
        "UPDATE call_stack SET owner_key = ?1 WHERE stack_key = ?2 AND owner_key IS NOT ?1",
    )?;
    for (index, key) in stack_keys.iter().enumerate() {
        update.execute((attributor.owner_key(&run_stacks[index]), key))?;
    }
    super::runs::revise(db, run_id)?;
    db.execute("DELETE FROM function_cost WHERE run_id = ?", [run_id])?;
    db.execute("DELETE FROM heap_total WHERE run_id = ?", [run_id])?;
    attributor
        .sum(mibs.into_iter().enumerate().map(|(index, mib)| (&run_stacks[index], mib)))
        .store(db, run_id)
}
