//! What is derived from names and wrapper patterns: owners of stacks, and costs of functions.

use indexmap::IndexMap;
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{load, stacks};
use crate::base::ragged::Ragged;
use crate::error::Result;
use crate::model::heap::costs::{Amounts, Attribution, Cost};
use crate::model::heap::mib::{FieldSet, Mib};
use crate::model::heap::mib_list::MibList;
use crate::model::measure::HEAP_FIELDS;
use crate::warehouse::file::bulk;
use crate::warehouse::{bits, collect_rows, damaged, sample};

/// The functions in a list of callsites, as the warehouse knows them now.
#[derive(Debug)]
pub struct Attributor {
    attribution: Attribution,
    function_keys: Vec<i64>,
    /// For each function, the copy of its symbol that has the lowest GUID.
    alias: Vec<u32>,
}

/// The rows of `function_cost` and `heap_total` for one run.
#[derive(Debug)]
pub struct RunCosts {
    /// Each function's key, and its amounts as leaf, inclusive and owned.
    functions: Vec<(i64, [Cells; 3])>,
    total: Cells,
    contexts: usize,
    /// Whether some stacks have a measure that others lack.
    is_uneven: bool,
}

/// A stored value for each of [`HEAP_FIELDS`]; `None` where it was not measured.
type Cells = [Option<i64>; HEAP_FIELDS.len()];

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

    /// An amount is `None` if none of the stacks that it covers has the measure.
    pub fn sum<'a, I>(&self, sites: impl Fn() -> I) -> RunCosts
    where
        I: ExactSizeIterator<Item = (&'a [u32], Mib)>,
    {
        let mut costs = self.sum_plainly(sites());
        if !costs.is_uneven {
            return costs;
        }
        let count_stacks = |has_measure: bool| {
            let one_if = |mib: &Mib, field| u64::from(mib.get(field).is_some() == has_measure);
            let ones =
                sites().map(|(stack, mib)| (stack, HEAP_FIELDS.map(|field| one_if(&mib, field))));
            self.by_key(self.attribution.sum(&self.alias, ones).0).flat_map(|(_, counts)| counts)
        };
        let counts = count_stacks(true).flatten().zip(count_stacks(false).flatten());
        let cells = costs.functions.iter_mut().flat_map(|(_, cells)| cells.as_flattened_mut());
        for (cell, (with_measure, without)) in cells.zip(counts) {
            if with_measure == 0 && without > 0 {
                *cell = None;
            }
        }
        costs
    }

    /// An amount is `None` only if no stack of the whole run has the measure.
    fn sum_plainly<'a>(&self, sites: impl ExactSizeIterator<Item = (&'a [u32], Mib)>) -> RunCosts {
        let contexts = sites.len();
        let measures = FieldSet::of(&HEAP_FIELDS);
        let mut in_any = if contexts == 0 { measures } else { FieldSet::default() };
        let mut in_all = measures;
        let sites = sites.map(|(stack, mib)| {
            in_any = in_any.union(mib.fields());
            in_all = in_all.intersection(mib.fields());
            (stack, HEAP_FIELDS.map(|field| mib.or_zero(field)))
        });
        let (costs, total) = self.attribution.sum(&self.alias, sites);
        let cells = |amounts: Amounts| -> Cells {
            std::array::from_fn(|slot| {
                in_any.contains(HEAP_FIELDS[slot]).then_some(amounts[slot] as i64)
            })
        };
        RunCosts {
            functions: self.by_key(costs).map(|(key, amounts)| (key, amounts.map(cells))).collect(),
            total: cells(total),
            contexts,
            is_uneven: in_any.intersection(measures) != in_all,
        }
    }

    fn by_key(&self, costs: Vec<Option<Cost>>) -> impl Iterator<Item = (i64, [Amounts; 3])> {
        self.function_keys.iter().zip(costs).filter_map(|(key, cost)| {
            cost.map(|cost| (*key, [cost.as_leaf, cost.inclusive, cost.owned]))
        })
    }
}

impl RunCosts {
    /// Each table with its rows.
    pub fn tables(&self, run_id: i64) -> [(&'static str, Vec<Vec<Option<i64>>>); 2] {
        let row =
            |second: i64, cells: &[Option<i64>]| [&[Some(run_id), Some(second)], cells].concat();
        let functions = self.functions.iter().map(|(key, cells)| row(*key, cells.as_flattened()));
        [
            ("function_cost", functions.collect()),
            ("heap_total", vec![row(self.contexts as i64, &self.total)]),
        ]
    }

    /// The columns of one of the [`Self::tables`], in the order of its rows' values.
    pub fn columns(table: &str) -> Vec<String> {
        let measures = ["bytes", "allocs", "accesses", "lifetime"];
        let mut columns = vec!["run_id".to_owned()];
        if table == "heap_total" {
            columns.push("contexts".to_owned());
            columns.extend(measures.map(str::to_owned));
        } else {
            columns.push("function_key".to_owned());
            for scope in ["self", "inclusive", "owned"] {
                columns.extend(measures.map(|measure| format!("{scope}_{measure}")));
            }
        }
        columns
    }

    pub fn store(&self, db: &Connection, run_id: i64) -> Result<()> {
        for (table, rows) in self.tables(run_id) {
            bulk::insert(db, table, &Self::columns(table), rows, |values, row| {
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
    let affected = include_str!("../../../queries/internal/runs_with_functions.sql");
    let keys = serde_json::Value::from(function_keys).to_string();
    sample::costs::refresh(db, &keys)?;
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
            load::callsites(db, run_id)?.into_iter().map(|(key, _)| key.into()).collect();
        let attributor = Attributor::load(db, &callsite_keys)?;
        let (mut stack_keys, mut mibs, mut stacks) =
            (Vec::new(), MibList::new(FieldSet::of(&HEAP_FIELDS)), Ragged::default());
        load::for_each_site(db, run_id, mibs.fields(), |key, mib| {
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

    fn sites(&self) -> impl ExactSizeIterator<Item = (&[u32], Mib)> {
        (0..self.stacks.len()).map(|index| (&self.stacks[index], self.mibs.get(index)))
    }

    pub fn costs(&self) -> RunCosts {
        self.attributor.sum(|| self.sites())
    }

    pub fn plain_costs(&self) -> RunCosts {
        self.attributor.sum_plainly(self.sites())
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
    crate::warehouse::runs::revise(db, run_id)?;
    db.execute("DELETE FROM function_cost WHERE run_id = ?", [run_id])?;
    db.execute("DELETE FROM heap_total WHERE run_id = ?", [run_id])?;
    sites.costs().store(db, run_id)
}
