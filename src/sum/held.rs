//! Heap runs that are held in memory, with just what a sum reads of them.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::store::{Store, VisitSite};
use crate::base::ragged::RaggedSet;
use crate::error::Result;
use crate::model::heap::data_access::DataAccessProfile;
use crate::model::heap::frame::Frame;
use crate::model::heap::mib::{Field, FieldSet};
use crate::model::heap::mib_list::MibList;
use crate::model::ids::{Guid, StackId};
use crate::model::runs::Run;
use crate::warehouse::Added;
use crate::warehouse::heap::prepared::PreparedRun;

/// As in a warehouse, runs share their callsites and stacks, which they name by keys.
pub struct HeldRuns {
    fields: FieldSet,
    pub runs: BTreeMap<i64, Run>,
    data: BTreeMap<i64, HeldRun>,
    chains: IndexSet<Vec<Frame>, FxBuildHasher>,
    stacks: RaggedSet<u32>,
    /// For each stack, its place among the sites of the latest run that has it.
    places: Vec<u32>,
}

struct HeldRun {
    /// In ascending order of key, each with whether it is the program's own.
    pub callsites: Vec<(u32, bool)>,
    /// For each site, its stack and its statistics.
    pub stack_keys: Vec<u32>,
    pub mibs: MibList,
    /// The statistics that it had, whether or not they were kept.
    pub fields: FieldSet,
    pub has_histograms: bool,
    pub declared_sites: Vec<(i64, Guid)>,
    pub declared_calls: BTreeMap<(Guid, u32), Vec<Guid>>,
    pub data_accesses: DataAccessProfile,
}

impl HeldRuns {
    /// Only `fields` are kept of each site.
    pub fn new(fields: FieldSet) -> Self {
        Self {
            fields,
            runs: BTreeMap::new(),
            data: BTreeMap::new(),
            chains: IndexSet::default(),
            stacks: RaggedSet::default(),
            places: Vec::new(),
        }
    }

    pub fn has_kept(&self, fields: FieldSet) -> bool {
        fields.without(self.fields) == FieldSet::default()
    }

    pub fn add(&mut self, run: Run, prepared: PreparedRun) -> Added {
        let callsites = &prepared.run.callsites;
        let keys = callsites
            .iter()
            .map(|callsite| self.chains.insert_full(callsite.frames.clone()).0 as u32);
        let keys = Vec::from_iter(keys);
        let own = keys.iter().zip(callsites).map(|(key, callsite)| (*key, callsite.is_own));
        let declared = &prepared.run.declared;
        let calls = declared.call_sites.iter().map(|((function, callsite), callees)| {
            ((*function, keys[*callsite as usize]), callees.iter().copied().collect())
        });
        let mut held = HeldRun {
            callsites: BTreeMap::from_iter(own).into_iter().collect(),
            stack_keys: Vec::new(),
            mibs: MibList::new(self.fields),
            fields: FieldSet::default(),
            has_histograms: false,
            declared_sites: Vec::new(),
            declared_calls: calls.collect(),
            data_accesses: DataAccessProfile::default(),
        };
        let known_stacks = self.stacks.len();
        self.add_sites(&prepared, &keys, &mut held);
        if !declared.alloc_sites.is_empty() {
            let by_id =
                FxHashMap::from_iter(held.stack_keys.iter().map(|&key| (self.stack_id(key), key)));
            let sites = declared.alloc_sites.iter();
            held.declared_sites = sites
                .filter_map(|(id, function)| Some(((*by_id.get(id)?).into(), *function)))
                .collect();
        }
        held.data_accesses = prepared.run.declared.data_accesses;

        let run_id = self.runs.len() as i64 + 1;
        let contexts = held.stack_keys.len();
        self.runs.insert(run_id, run);
        self.data.insert(run_id, held);
        Added { run_id, contexts, new_contexts: self.stacks.len() - known_stacks }
    }

    fn add_sites(&mut self, prepared: &PreparedRun, callsite_keys: &[u32], held: &mut HeldRun) {
        held.mibs.reserve(prepared.run.entries.stacks.len());
        let mut keyed = Vec::new();
        prepared.for_each_entry(|stack, allocations| {
            keyed.clear();
            keyed.extend(stack.iter().map(|&callsite| callsite_keys[callsite as usize]));
            let key = self.stacks.intern(&keyed);
            self.places.resize(self.stacks.len(), u32::MAX);
            let place = &mut self.places[key as usize];
            if held.stack_keys.get(*place as usize) == Some(&key) {
                held.mibs.merge_into(*place as usize, &allocations.mib);
            } else {
                *place = held.mibs.push(&allocations.mib) as u32;
                held.stack_keys.push(key);
            }
            held.fields = held.fields.union(allocations.mib.fields());
            held.has_histograms |= !allocations.histogram.is_empty();
        });
    }

    fn stack_id(&self, key: u32) -> StackId {
        StackId::of_frames(
            self.stacks[key].iter().flat_map(|&chain| &self.chains[chain as usize]).copied(),
        )
    }
}

impl Store for HeldRuns {
    fn callsites(&self, run_id: i64) -> Result<Vec<(u32, bool)>> {
        Ok(self.data[&run_id].callsites.clone())
    }

    fn chain(&self, callsite_key: u32) -> Result<Vec<Frame>> {
        Ok(self.chains[callsite_key as usize].clone())
    }

    fn site_count(&self, run_id: i64) -> Result<usize> {
        Ok(self.data[&run_id].stack_keys.len())
    }

    fn for_each_site(&self, run_ids: &[i64], _: FieldSet, visit: VisitSite<'_>) -> Result<()> {
        for (place, run_id) in run_ids.iter().enumerate() {
            let run = &self.data[run_id];
            for (index, &key) in run.stack_keys.iter().enumerate() {
                visit(place, key.into(), &mut run.mibs.get(index));
            }
        }
        Ok(())
    }

    fn for_each_stack(
        &self,
        keys: &[i64],
        visit: &mut (dyn FnMut(usize, &[u32]) + Send),
    ) -> Result<()> {
        for (index, &key) in keys.iter().enumerate() {
            visit(index, &self.stacks[key as u32]);
        }
        Ok(())
    }

    fn has_field(&self, run_id: i64, field: Field) -> Result<bool> {
        Ok(self.data[&run_id].fields.contains(field))
    }

    fn has_histograms(&self, run_id: i64) -> Result<bool> {
        Ok(self.data[&run_id].has_histograms)
    }

    /// Only heap runs are held.
    fn has_estimate(&self, _: i64) -> Result<bool> {
        Ok(false)
    }

    fn alloc_sites(&self, run_id: i64) -> Result<Vec<(i64, Guid)>> {
        Ok(self.data[&run_id].declared_sites.clone())
    }

    fn call_sites(&self, run_id: i64) -> Result<BTreeMap<(Guid, u32), Vec<Guid>>> {
        Ok(self.data[&run_id].declared_calls.clone())
    }

    fn data_accesses(&self, run_id: i64) -> Result<DataAccessProfile> {
        Ok(self.data[&run_id].data_accesses.clone())
    }
}
