//! What is derived from names and wrapper patterns: owners of stacks, and costs of functions.

use indexmap::IndexMap;
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{load, stacks};
use crate::base::ragged::Ragged;
use crate::error::Result;
use crate::model::costs::{Attribution, FunctionCost, ROLES};
use crate::model::heap::frame::Frame;
use crate::model::heap::mib::{FieldSet, Mib};
use crate::model::heap::mib_list::MibList;
use crate::model::ids::Guid;
use crate::model::measure::{
    HEAP_FIELDS, HEAP_MEASURE_COUNT, MEMPROF_MEASURE_COUNT, fields_of_empty_run, heap_measures,
};
use crate::model::profilers::MEMPROF;
use crate::warehouse::damaged;
use crate::warehouse::dictionary::cache::{DictionaryCache, NamedFunction};
use crate::warehouse::file::bulk;

/// The functions in a list of callsites, as the warehouse knows them now.
#[derive(Debug)]
pub struct Attributor {
    attribution: Attribution,
    function_keys: Vec<i64>,
    guids: Vec<Guid>,
    /// For each function, the one that gets its costs. Functions of one name share them.
    alias: Vec<u32>,
}

/// The rows of `function_cost` and `heap_total` for one run.
#[derive(Debug)]
pub struct RunCosts {
    functions: Vec<FunctionCells>,
    total: CostCells,
    contexts: usize,
    /// Whether some stacks have a measure that others lack.
    is_uneven: bool,
}

#[derive(Debug)]
struct FunctionCells {
    key: i64,
    /// In the order of [`ROLES`].
    by_role: [CostCells; 3],
}

/// A stored value for each of [`HEAP_FIELDS`]; `None` where it was not measured.
type CostCells = [Option<i64>; HEAP_MEASURE_COUNT];

/// A function's place in the map is its number in an [`Attribution`].
type Functions = IndexMap<Guid, NamedFunction, FxBuildHasher>;

/// For each function, the number of the one with the same name and the lowest GUID.
fn aliases(functions: &Functions) -> Vec<u32> {
    let mut lowest = FxHashMap::<u32, (Guid, u32)>::default();
    for (number, (&guid, function)) in (0..).zip(functions) {
        let namesake = lowest.entry(function.name_number).or_insert((guid, number));
        *namesake = (guid, number).min(*namesake);
    }
    functions.values().map(|function| lowest[&function.name_number].1).collect()
}

/// The statistics that a run has measured, given those that are `present` in any of its sites.
/// A run without sites has measured 0 of whatever its profiler records.
pub fn measured_fields(
    db: &Connection,
    run_id: i64,
    site_count: usize,
    present: FieldSet,
) -> Result<FieldSet> {
    if site_count > 0 {
        return Ok(present);
    }
    let sql = "SELECT profiler FROM run WHERE run_id = ?";
    let profiler: Option<String> = db.query_row(sql, [run_id], |row| row.get(0))?;
    Ok(fields_of_empty_run(profiler.as_deref().unwrap_or(MEMPROF)))
}

impl Attributor {
    /// Stacks will be lists of indexes into `chains`, whose functions must be stored.
    pub fn new<'a>(
        db: &Connection,
        cache: &mut DictionaryCache,
        chains: impl Iterator<Item = &'a [Frame]>,
    ) -> Result<Self> {
        let mut functions = Functions::default();
        let mut attribution = Attribution::default();
        let mut frames = Vec::new();
        for chain in chains {
            frames.clear();
            for frame in chain {
                let function = cache.named_function(db, frame.function)?;
                let (number, _) = functions.insert_full(frame.function, function);
                frames.push((number as u32, function.is_wrapper));
            }
            attribution.push_callsite(frames.iter().copied());
        }
        Ok(Self {
            attribution,
            alias: aliases(&functions),
            function_keys: functions.values().map(|function| function.key).collect(),
            guids: functions.into_keys().collect(),
        })
    }

    /// The owner as costs name it, which is the same for all the copies of a symbol.
    pub fn owner_guid(&self, stack: &[u32]) -> Option<Guid> {
        let owner = self.attribution.owner(stack)?;
        Some(self.guids[self.alias[owner as usize] as usize])
    }

    /// The key and the cost of each function that is in a stack, and the total of all stacks.
    pub fn costs<'a, const N: usize>(
        &self,
        stacks: impl Iterator<Item = (&'a [u32], [u64; N])>,
    ) -> (Vec<(i64, FunctionCost<N>)>, [u64; N]) {
        let (costs, total) = self.attribution.sum(&self.alias, stacks);
        let costs = self.function_keys.iter().zip(costs);
        (costs.filter_map(|(&key, cost)| Some((key, cost?))).collect(), total)
    }

    /// An amount is `None` if none of the stacks that it covers has the measure. `measured` is what
    /// [`measured_fields`] gives.
    pub fn sum<'a, I>(&self, measured: FieldSet, sites: impl Fn() -> I) -> RunCosts
    where
        I: ExactSizeIterator<Item = (&'a [u32], Mib)>,
    {
        let mut costs = self.sum_evenly(measured, sites());
        if !costs.is_uneven {
            return costs;
        }
        let with_measure = self.count_stacks(sites(), true);
        let without_measure = self.count_stacks(sites(), false);
        let functions = costs.functions.iter_mut();
        let cells = functions.flat_map(|function| function.by_role.as_flattened_mut());
        for (index, cell) in cells.enumerate() {
            if with_measure[index] == 0 && without_measure[index] > 0 {
                *cell = None;
            }
        }
        costs
    }

    /// For each cell of each function, how many of the stacks that it covers have its measure, or lack it.
    fn count_stacks<'a>(
        &self,
        sites: impl Iterator<Item = (&'a [u32], Mib)>,
        has_measure: bool,
    ) -> Vec<u64> {
        let ones = sites.map(|(stack, mib)| {
            (stack, HEAP_FIELDS.map(|field| u64::from(mib.get(field).is_some() == has_measure)))
        });
        let (counts, _) = self.costs(ones);
        counts.into_iter().flat_map(|(_, count)| count.by_role()).flatten().collect()
    }

    /// An amount is `None` only if no stack of the whole run has the measure.
    fn sum_evenly<'a>(
        &self,
        measured: FieldSet,
        sites: impl ExactSizeIterator<Item = (&'a [u32], Mib)>,
    ) -> RunCosts {
        // Each measure is added once per frame of every stack, so MemProf's runs skip those they lack.
        if measured.without(FieldSet::LLVM) == FieldSet::default() {
            self.sum_first::<MEMPROF_MEASURE_COUNT>(measured, sites)
        } else {
            self.sum_first::<HEAP_MEASURE_COUNT>(measured, sites)
        }
    }

    /// Sums the first `N` heap measures, which must be all that are `measured`.
    fn sum_first<'a, const N: usize>(
        &self,
        measured: FieldSet,
        sites: impl ExactSizeIterator<Item = (&'a [u32], Mib)>,
    ) -> RunCosts {
        let contexts = sites.len();
        let in_any = measured.intersection(FieldSet::of(&HEAP_FIELDS));
        let mut in_all = in_any;
        let sites = sites.map(|(stack, mib)| {
            in_all = in_all.intersection(mib.fields());
            (stack, std::array::from_fn(|slot| mib.or_zero(HEAP_FIELDS[slot])))
        });
        let (costs, total) = self.costs(sites);
        let cells = |amounts: [u64; N]| -> CostCells {
            std::array::from_fn(|slot| {
                in_any.contains(HEAP_FIELDS[slot]).then(|| amounts[slot] as i64)
            })
        };
        let functions = costs
            .into_iter()
            .map(|(key, cost)| FunctionCells { key, by_role: cost.by_role().map(cells) });
        RunCosts {
            functions: functions.collect(),
            total: cells(total),
            contexts,
            is_uneven: in_any != in_all,
        }
    }
}

impl RunCosts {
    /// Each table with its rows.
    pub fn tables(&self, run_id: i64) -> [(&'static str, Vec<Vec<Option<i64>>>); 2] {
        let row =
            |second: i64, cells: &[Option<i64>]| [&[Some(run_id), Some(second)], cells].concat();
        let functions = self
            .functions
            .iter()
            .map(|function| row(function.key, function.by_role.as_flattened()));
        [
            ("function_cost", functions.collect()),
            ("heap_total", vec![row(self.contexts as i64, &self.total)]),
        ]
    }

    /// The columns of one of the [`Self::tables`], in the order of its rows' values.
    pub fn columns(table: &str) -> Vec<String> {
        let mut columns = vec!["run_id".to_owned()];
        if table == "heap_total" {
            columns.push("contexts".to_owned());
            columns.extend(heap_measures().map(|measure| measure.name.to_owned()));
        } else {
            columns.push("function_key".to_owned());
            for role in ROLES {
                columns.extend(heap_measures().map(|measure| format!("{role}_{}", measure.name)));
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

/// A heap run as it is stored, with its owners and costs still to be derived.
pub struct StoredSites {
    pub attributor: Attributor,
    /// The frames of each of the run's callsites, and whether an export writes them.
    pub chains: Vec<(Vec<Frame>, bool)>,
    /// In ascending order, as are the next two.
    pub stack_keys: Vec<i64>,
    /// Indexes into `chains`.
    pub stacks: Ragged<u32>,
    mibs: MibList,
    measured: FieldSet,
}

impl StoredSites {
    pub fn load(db: &Connection, run_id: i64) -> Result<Self> {
        let mut callsite_keys = Vec::new();
        let mut chains = Vec::new();
        for (key, is_own) in load::callsites(db, run_id)? {
            callsite_keys.push(key);
            chains.push((load::chain(db, key)?, is_own));
        }
        let frames = chains.iter().map(|(frames, _)| &frames[..]);
        let attributor = Attributor::new(db, &mut DictionaryCache::default(), frames)?;
        let mut stack_keys = Vec::new();
        let mut mibs = MibList::new(FieldSet::of(&HEAP_FIELDS));
        load::for_each_site(db, run_id, mibs.fields(), |key, mib| {
            stack_keys.push(key);
            mibs.push(mib);
        })?;
        let index_of = |key: &u32| Some(callsite_keys.binary_search(key).ok()? as u32);
        let mut stacks = Ragged::default();
        stacks::for_each(db, &stack_keys, |_, keys| {
            let Some(stack) = keys.iter().map(index_of).collect::<Option<Vec<u32>>>() else {
                return Err(damaged(format!("a stack of run {run_id} names an unknown callsite")));
            };
            stacks.push(stack);
            Ok(())
        })?;
        let measured = measured_fields(db, run_id, mibs.len(), mibs.fields_present())?;
        Ok(Self { attributor, chains, stack_keys, stacks, mibs, measured })
    }

    fn sites(&self) -> impl ExactSizeIterator<Item = (&[u32], Mib)> {
        (0..self.stacks.len()).map(|index| (&self.stacks[index], self.mibs.get(index)))
    }

    pub fn costs(&self) -> RunCosts {
        self.attributor.sum(self.measured, || self.sites())
    }
}
