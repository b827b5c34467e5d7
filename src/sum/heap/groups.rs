//! Groups the runs that rewrite every callsite alike, so that each of their stacks is read only once.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::model::runs::selection::SelectedRun;
use crate::pgo::undrift::maps::{Maps, MovedChain};
use crate::sum::store::Store;

#[derive(Debug, Default)]
pub struct Group<'a> {
    /// By callsite key, whether it is exported.
    is_own: BTreeMap<u32, bool>,
    pub members: Vec<Member<'a>>,
    /// Which of an undrift's maps applies.
    map: Option<usize>,
}

#[derive(Debug)]
pub struct Member<'a> {
    pub run: &'a SelectedRun,
    /// Its place, among all groups, in the order in which statistics merge.
    pub rank: u32,
}

/// Two runs are in different groups only if an undrift moves their lines differently, or if only one
/// of them counts some library as the program's own.
pub fn of<'a>(
    store: &dyn Store,
    runs: &'a [SelectedRun],
    maps: Option<&Maps>,
) -> Result<Vec<Group<'a>>> {
    // Run ids depend on the order of ingest, so they do not decide the order of merging.
    let mut in_order: Vec<&SelectedRun> = runs.iter().collect();
    in_order.sort_by_key(|selected| (selected.run.time, &selected.run.digest, selected.weight));
    let mut groups: Vec<Group<'a>> = Vec::new();
    for (rank, run) in (0..).zip(in_order) {
        let callsites = store.callsites(run.id)?;
        let map = maps.map(|maps| maps.of_run[&run.id]);
        let fitting = groups.iter().position(|group| group.map == map && group.agrees(&callsites));
        let index = fitting.unwrap_or(groups.len());
        if index == groups.len() {
            groups.push(Group { map, ..Group::default() });
        }
        groups[index].is_own.extend(callsites);
        groups[index].members.push(Member { run, rank });
    }
    Ok(groups)
}

impl Group<'_> {
    fn agrees(&self, callsites: &[(u32, bool)]) -> bool {
        callsites
            .iter()
            .all(|(key, is_own)| self.is_own.get(key).is_none_or(|known| known == is_own))
    }

    /// The exported callsites by their keys, as they are to be written.
    pub fn chains(
        &self,
        store: &dyn Store,
        maps: Option<&Maps>,
    ) -> Result<BTreeMap<u32, MovedChain>> {
        let moves = maps.zip(self.map).and_then(|(maps, index)| maps.moves[index].as_ref());
        let mut chains = BTreeMap::new();
        for (&key, &is_own) in &self.is_own {
            if is_own {
                chains.insert(key, MovedChain::new(store.chain(key)?, moves));
            }
        }
        Ok(chains)
    }
}
