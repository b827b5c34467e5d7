//! Holds counter profiles against a new build.
//!
//! The compiler finds a function's counts by its name and the hash of its control flow. A name can
//! be mended. Under another hash the counters mean other branches, so those counts are lost.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::namesakes;
use crate::model::counter::layout::{CountedFunction, Layout, ValueKind};
use crate::model::counter::profile::CounterProfile;
use crate::model::ids::Guid;
use crate::model::weight::Weight;

/// What the new build makes of a function's counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CountsFate {
    Unmoved,
    /// The function's name has another folder or another `.__uniq.` suffix.
    Paired,
    /// It has another hash.
    Changed,
    Vanished,
}

impl CountsFate {
    pub const ALL: [Self; 4] = [Self::Unmoved, Self::Paired, Self::Changed, Self::Vanished];

    pub fn name(self) -> &'static str {
        match self {
            Self::Unmoved => "unmoved",
            Self::Paired => "paired",
            Self::Changed => "changed",
            Self::Vanished => "vanished",
        }
    }
}

/// Counts by their fate.
#[derive(Clone, Debug, Default)]
pub struct CountsTally {
    pub amounts: [u64; CountsFate::ALL.len()],
    /// By the compiler's name of the function.
    lost: BTreeMap<(Vec<u8>, CountsFate), u64>,
}

impl CountsTally {
    fn add(&mut self, name: &[u8], fate: CountsFate, amount: u64) {
        self.amounts[fate as usize] = self.amounts[fate as usize].saturating_add(amount);
        if fate >= CountsFate::Changed && amount > 0 {
            let sum = self.lost.entry((name.to_vec(), fate)).or_default();
            *sum = sum.saturating_add(amount);
        }
    }

    /// In percent of the whole. `None` if there are no counts.
    pub fn share(&self, amount: u64) -> Option<f64> {
        let all: f64 = self.amounts.iter().map(|amount| *amount as f64).sum();
        (all > 0.0).then(|| 100.0 * amount as f64 / all)
    }

    pub fn share_of(&self, fate: CountsFate) -> Option<f64> {
        self.share(self.amounts[fate as usize])
    }

    pub fn matched_share(&self) -> Option<f64> {
        let [unmoved, paired, ..] = self.amounts;
        self.share(unmoved.saturating_add(paired))
    }

    /// The functions whose counts are lost, the largest first.
    pub fn losers(&self) -> Vec<(&[u8], CountsFate, u64)> {
        let losers = self.lost.iter().map(|((name, fate), amount)| (&name[..], *fate, *amount));
        let mut losers = Vec::from_iter(losers);
        losers.sort_by_key(|(_, _, amount)| std::cmp::Reverse(*amount));
        losers
    }
}

/// Carries runs over to a new build, and tallies their counts.
pub struct CounterMover {
    /// The names and functions of the new build, by [`namesakes::key`].
    targets: FxHashMap<String, Vec<(Vec<u8>, CountedFunction)>>,
    /// Whether it has ordinary counters, and whether context-sensitive ones.
    has_pass: [bool; 2],
    /// By the digest of the old layout.
    moves: FxHashMap<[u8; 32], LayoutMove>,
    pub tally: CountsTally,
}

struct LayoutMove {
    /// The old functions in their old order, under their new names.
    layout: Arc<Layout>,
    /// `None` for the counters of a pass of the compiler that the target says nothing of.
    fates: Vec<Option<CountsFate>>,
    new_guids: FxHashMap<Guid, Guid>,
}

impl CounterMover {
    pub fn new(targets: &[Arc<Layout>]) -> Self {
        let mut mover = Self {
            targets: FxHashMap::default(),
            has_pass: [false; 2],
            moves: FxHashMap::default(),
            tally: CountsTally::default(),
        };
        for layout in targets {
            for (index, function) in layout.functions().iter().enumerate() {
                let name = layout.name(index);
                let key = namesakes::key(&String::from_utf8_lossy(name));
                mover.targets.entry(key).or_default().push((name.to_vec(), *function));
                mover.has_pass[usize::from(function.is_context_sensitive())] = true;
            }
        }
        mover
    }

    /// Functions keep their indexes. `weight_of` is `None` for one that is left out of the sum.
    pub fn carry_over(
        &mut self,
        profile: &mut CounterProfile,
        weight_of: impl Fn(usize) -> Option<Weight>,
    ) {
        let digest = profile.layout.digest();
        if !self.moves.contains_key(&digest) {
            self.moves.insert(digest, self.plan(&profile.layout));
        }
        let LayoutMove { layout, fates, new_guids } = &self.moves[&digest];
        for (function, fate) in fates.iter().enumerate() {
            if let Some((fate, weight)) = fate.zip(weight_of(function)) {
                self.tally.add(layout.name(function), fate, weight.of(profile.total_of(function)));
            }
        }
        profile.layout = Arc::clone(layout);
        let renamed = |guid: Guid| *new_guids.get(&guid).unwrap_or(&guid);
        for call in profile.values.iter_mut().filter(|it| it.kind == ValueKind::IndirectCall) {
            call.value = renamed(Guid(call.value)).0;
        }
        profile.add_up_values();
        for function in profile.traces.iter_mut().flat_map(|trace| &mut trace.functions) {
            *function = renamed(*function);
        }
    }

    fn plan(&self, old: &Layout) -> LayoutMove {
        let old_guids = FxHashSet::from_iter(old.functions().iter().map(|it| it.guid));
        let mut layout = Layout::new(old.style());
        let mut fates = Vec::new();
        let mut new_guids = FxHashMap::default();
        for (index, &function) in old.functions().iter().enumerate() {
            let name = old.name(index);
            let successors = self.successors(name, function.guid, &old_guids);
            let mut alike = successors
                .iter()
                .filter(|(_, new)| (new.hash, new.counters) == (function.hash, function.counters));
            let first = alike.next();
            let only = first.filter(|(_, first)| alike.all(|(_, it)| it.guid == first.guid));
            let fate = match only {
                Some((_, new)) if new.guid == function.guid => CountsFate::Unmoved,
                Some(_) => CountsFate::Paired,
                None if successors.is_empty() || first.is_some() => CountsFate::Vanished,
                None => CountsFate::Changed,
            };
            let (name, guid) = only.map_or((name, function.guid), |(name, it)| (name, it.guid));
            layout.add_function(name, CountedFunction { guid, ..function });
            // A call still reaches a function whose hash has changed.
            if let Some((_, new)) = only.or(successors.first().filter(|_| successors.len() == 1)) {
                new_guids.insert(function.guid, new.guid);
            }
            let pass = usize::from(function.is_context_sensitive());
            fates.push((!old.style().is_ir || self.has_pass[pass]).then_some(fate));
        }
        old.vtable_names().iter().for_each(|name| layout.add_vtable_name(name));
        old.binary_ids().iter().for_each(|id| layout.add_binary_id(id));
        LayoutMove { layout: Arc::new(layout), fates, new_guids }
    }

    /// The functions of the new build that an old one may have become. Of files with one name, the
    /// one whose path ends most like the old one's is taken.
    fn successors(
        &self,
        name: &[u8],
        guid: Guid,
        old_guids: &FxHashSet<Guid>,
    ) -> Vec<&(Vec<u8>, CountedFunction)> {
        let text = String::from_utf8_lossy(name);
        let mut found =
            Vec::from_iter(self.targets.get(&namesakes::key(&text)).into_iter().flatten());
        found.retain(|(new, _)| namesakes::are_alike(&text, &String::from_utf8_lossy(new)));
        if found.iter().any(|(_, new)| new.guid == guid) {
            found.retain(|(_, new)| new.guid == guid);
            return found;
        }
        // The old build has counts of its own for those.
        found.retain(|(_, new)| !old_guids.contains(&new.guid));
        let most = found.iter().map(|(new, _)| shared_folders(name, new)).max();
        found.retain(|(new, _)| Some(shared_folders(name, new)) == most);
        found
    }
}

/// How many of the innermost folders in two names are the same.
fn shared_folders(old: &[u8], new: &[u8]) -> usize {
    let [old, new] = [old, new].map(|name| name.rsplit(|byte| *byte == b'/').skip(1));
    old.zip(new).take_while(|(old, new)| old == new).count()
}
