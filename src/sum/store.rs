//! What a sum for the compiler reads of its runs. A warehouse has it, and so does a merge in memory.

use std::collections::BTreeMap;

use rusqlite::Connection;

use crate::error::Result;
use crate::model::heap::data_access::DataAccessProfile;
use crate::model::heap::frame::Frame;
use crate::model::heap::mib::{Field, FieldSet, Mib};
use crate::model::ids::Guid;
use crate::warehouse::heap::{declared, load, many_runs, stacks};
use crate::warehouse::sample::estimate;

/// Gets a run's place among those asked for, the key of a stack, and its statistics in that run.
pub type VisitSite<'a> = &'a mut dyn FnMut(usize, i64, &mut Mib);

/// Runs share their callsites and stacks, and name them by keys.
pub trait Store {
    /// In ascending order of key, each with whether it is the program's own.
    fn callsites(&self, run_id: i64) -> Result<Vec<(u32, bool)>>;

    /// Leaf first.
    fn chain(&self, callsite_key: u32) -> Result<Vec<Frame>>;

    fn site_count(&self, run_id: i64) -> Result<usize>;

    /// Visits the runs in turn. Only a warehouse gives a run's sites in the order of their keys.
    fn for_each_site(&self, run_ids: &[i64], fields: FieldSet, visit: VisitSite<'_>) -> Result<()>;

    /// `visit` gets each stack's position in `keys`, which must ascend, and its callsites.
    fn for_each_stack(
        &self,
        keys: &[i64],
        visit: &mut (dyn FnMut(usize, &[u32]) + Send),
    ) -> Result<()>;

    /// For the profilers that give all stacks the same statistics, so that one stack tells.
    fn has_field(&self, run_id: i64, field: Field) -> Result<bool>;

    fn has_histograms(&self, run_id: i64) -> Result<bool>;

    /// Whether a coarse sample run has execution counts for the compiler.
    fn has_estimate(&self, run_id: i64) -> Result<bool>;

    /// The stacks that an import listed under a function that their leaf's chain lacks.
    fn alloc_sites(&self, run_id: i64) -> Result<Vec<(i64, Guid)>>;

    /// The callees that an import listed, by function and callsite.
    fn call_sites(&self, run_id: i64) -> Result<BTreeMap<(Guid, u32), Vec<Guid>>>;

    fn data_accesses(&self, run_id: i64) -> Result<DataAccessProfile>;
}

impl Store for Connection {
    fn callsites(&self, run_id: i64) -> Result<Vec<(u32, bool)>> {
        load::callsites(self, run_id)
    }

    fn chain(&self, callsite_key: u32) -> Result<Vec<Frame>> {
        load::chain(self, callsite_key)
    }

    fn site_count(&self, run_id: i64) -> Result<usize> {
        load::site_count(self, run_id)
    }

    fn for_each_site(&self, run_ids: &[i64], fields: FieldSet, visit: VisitSite<'_>) -> Result<()> {
        many_runs::with_reader(self, run_ids, fields, |mut reader| {
            run_ids.iter().enumerate().try_for_each(|(place, &run_id)| {
                reader.for_each_site(run_id, |key, mib| visit(place, key, mib))
            })
        })
    }

    fn for_each_stack(
        &self,
        keys: &[i64],
        visit: &mut (dyn FnMut(usize, &[u32]) + Send),
    ) -> Result<()> {
        stacks::for_each_aside(self, keys, visit)
    }

    fn has_field(&self, run_id: i64, field: Field) -> Result<bool> {
        load::has_field(self, run_id, field)
    }

    fn has_histograms(&self, run_id: i64) -> Result<bool> {
        load::has_histograms(self, run_id)
    }

    fn has_estimate(&self, run_id: i64) -> Result<bool> {
        estimate::exists(self, run_id)
    }

    fn alloc_sites(&self, run_id: i64) -> Result<Vec<(i64, Guid)>> {
        declared::alloc_sites(self, run_id)
    }

    fn call_sites(&self, run_id: i64) -> Result<BTreeMap<(Guid, u32), Vec<Guid>>> {
        declared::call_sites(self, run_id)
    }

    fn data_accesses(&self, run_id: i64) -> Result<DataAccessProfile> {
        declared::data_accesses(self, run_id)
    }
}
