//! What is derived from names and wrapper patterns: owners of stacks, and costs of functions.

use indexmap::IndexMap;
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{bits, bulk, collect_rows, damaged, heap_load, sample_costs, stacks};
use crate::error::Result;
use crate::model::costs::{Amounts, Attribution, MEASURES};
use crate::model::mib::{FieldSet, Mib};
use crate::model::mib_list::MibList;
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
    fn cells(&self, amounts: &Amounts) -> impl Iterator<Item = Option<i64>> {
        amounts
            .iter()
            .zip(self.is_measured)
            .map(|(amount, is_measured)| is_measured.then_some(*amount as i64))
    }

    /// Each table with its rows.
    pub fn tables(&self, run_id: i64) -> [(&'static str, Vec<Vec<Option<i64>>>); 2] {
        let row = |second: i64, amounts: &[Amounts]| {
            [Some(run_id), Some(second)]
                .into_iter()
                .chain(amounts.iter().flat_map(|amounts| self.cells(amounts)))
                .collect()
        };
        [
            ("function_cost", self.functions.iter().map(|(key, costs)| row(*key, costs)).collect()),
            ("heap_total", vec![row(self.contexts as i64, &[self.total])]),
        ]
    }

    pub fn store(&self, db: &Connection, run_id: i64) -> Result<()> {
        for (table, rows) in self.tables(run_id) {
            let Some(columns) = rows.first().map(Vec::len) else { continue };
            bulk::insert(db, table, columns, rows, |values, row| {
                row.into_iter().try_for_each(|cell| values.push(cell))
            })?;
        }
        Ok(())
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

/// A heap run as it is stored, with its owners and costs still to be derived.
pub struct StoredSites {
    pub attributor: Attributor,

    /// In ascending order, as are the next two.
    pub stack_keys: Vec<i64>,
    /// Indexes into the run's callsites, by ascending key.
    pub stacks: Ragged<u32>,
    mibs: MibList,
}

impl StoredSites {
    pub fn load(db: &Connection, run_id: i64) -> Result<Self> {
        let callsite_keys: Vec<i64> =
            heap_load::callsites(db, run_id)?.into_iter().map(|(key, _)| key.into()).collect();
        let attributor = Attributor::load(db, &callsite_keys)?;
        let (mut stack_keys, mut mibs, mut stacks) =
            (Vec::new(), MibList::new(FieldSet::of(&MEASURES)), Ragged::default());
        heap_load::for_each_site(db, run_id, mibs.fields(), |key, mib| {
            stack_keys.push(key);
            mibs.push(mib);
        })?;
        stacks::for_each(db, &stack_keys, |_, keys| {
            let indexes = keys
                .iter()
                .map(|&key| callsite_keys.binary_search(&key.into()).map(|index| index as u32));
            let stack: std::result::Result<Vec<u32>, _> = indexes.collect();
            stacks.push(stack.map_err(|_| {
                damaged(format!("a stack of run {run_id} names an unknown callsite"))
            })?);
            Ok(())
        })?;
        Ok(Self { attributor, stack_keys, stacks, mibs })
    }

    pub fn costs(&self) -> RunCosts {
        self.attributor
            .sum((0..self.stacks.len()).map(|index| (&self.stacks[index], self.mibs.get(index))))
    }
}

fn refresh_run(db: &Connection, run_id: i64) -> Result<()> {
    let sites = StoredSites::load(db, run_id)?;
    let mut update = db.prepare_cached(
        "UPDATE call_stack SET owner_key = ?1 WHERE stack_key = ?2 AND owner_key IS NOT ?1",
    )?;
    for (index, key) in sites.stack_keys.iter().enumerate() {
        update.execute((sites.attributor.owner_key(&sites.stacks[index]), key))?;
    }
    super::runs::revise(db, run_id)?;
    db.execute("DELETE FROM function_cost WHERE run_id = ?", [run_id])?;
    db.execute("DELETE FROM heap_total WHERE run_id = ?", [run_id])?;
    sites.costs().store(db, run_id)
}
