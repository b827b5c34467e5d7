//! Heap runs that are held in memory, with just what a sum reads of them.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::base::ragged::RaggedSet;
use crate::model::heap::data_access::DataAccessProfile;
use crate::model::heap::frame::Frame;
use crate::model::heap::mib::FieldSet;
use crate::model::heap::mib_list::MibList;
use crate::model::ids::{Guid, StackId};
use crate::model::runs::Run;
use crate::warehouse::heap::prepared::PreparedRun;
use crate::warehouse::runs::Added;

/// As in a warehouse, runs share their callsites and stacks, which they name by keys.
pub struct HeldRuns {
    fields: FieldSet,
    pub runs: BTreeMap<i64, Run>,
    pub(super) data: BTreeMap<i64, HeldRun>,
    pub(super) chains: IndexSet<Vec<Frame>, FxBuildHasher>,
    pub(super) stacks: RaggedSet<u32>,
    /// For each stack, its place among the sites of the latest run that has it.
    places: Vec<u32>,
}

pub(super) struct HeldRun {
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
