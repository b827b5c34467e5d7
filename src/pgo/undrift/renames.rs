//! Finds what has become of the functions that the new build lacks.
//!
//! A renamed function is called where the old one was, and calls what the old one did. The old
//! build's lists may be incomplete, since a profile shows only the calls that ran.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::align::align;
use crate::model::code::calls::{ALLOCATOR, Anchor, CallList, CallLists};
use crate::model::ids::Guid;

/// The new function must make this share of the old one's calls.
const SHARED_PERCENT: usize = 80;
/// A function that no caller identifies needs at least this many distinct callees to be matched.
const FEWEST_CALLEES: usize = 3;
/// Each round can match what the last one's functions call.
const MOST_ROUNDS: usize = 4;
/// Stands for any function that only one build has.
const UNMATCHED: Guid = Guid(2);

/// The new function of each old one.
pub type Renames = BTreeMap<Guid, Guid>;

/// Adds to `by_name`, the functions that their names alone have matched.
pub fn find(old: &CallLists, new: &CallLists, by_name: Renames) -> Renames {
    let mut known: FxHashSet<Guid> = old.0.keys().copied().collect();
    known.extend(old.0.values().flat_map(callees));
    known.extend(by_name.values());
    let is_gone =
        |function: &Guid| !new.0.contains_key(function) && !by_name.contains_key(function);
    let mut search = RenameSearch {
        old,
        new,
        gone: old.0.keys().copied().filter(is_gone).collect(),
        fresh: new.0.keys().copied().filter(|function| !known.contains(function)).collect(),
        renames: by_name,
    };
    for _ in 0..MOST_ROUNDS {
        if search.gone.is_empty() || !(search.accept_by_callers() || search.accept_by_callees()) {
            break;
        }
    }
    search.renames
}

/// The list with its callees under their new names.
pub fn applied(list: &CallList, renames: &Renames) -> CallList {
    let rename = |&(place, callee): &Anchor| (place, *renames.get(&callee).unwrap_or(&callee));
    CallList { line: list.line, anchors: list.anchors.iter().map(rename).collect() }
}

fn callees(list: &CallList) -> impl Iterator<Item = Guid> {
    list.anchors.iter().map(|(_, callee)| *callee)
}

struct RenameSearch<'a> {
    old: &'a CallLists,
    new: &'a CallLists,
    /// The functions without a match so far, of the old build and of the new.
    gone: BTreeSet<Guid>,
    fresh: BTreeSet<Guid>,
    renames: Renames,
}

impl RenameSearch<'_> {
    /// Pairs the calls to unmatched functions in each caller that both builds have.
    fn accept_by_callers(&mut self) -> bool {
        let mut proposed = BTreeSet::new();
        for (caller, old) in &self.old.0 {
            let new = self.new.0.get(self.renames.get(caller).unwrap_or(caller));
            let Some(new) = new.filter(|_| callees(old).any(|it| self.gone.contains(&it))) else {
                continue;
            };
            let (olds, old_callees) = masked(&applied(old, &self.renames), &self.gone);
            let (news, new_callees) = masked(new, &self.fresh);
            let pairs = align(&olds, &news).into_iter().enumerate();
            let pairs = pairs.filter_map(|(index, partner)| Some((index, partner?)));
            let (unmatched, matched): (Vec<_>, Vec<_>) =
                pairs.partition(|(index, _)| olds[*index].1 == UNMATCHED);
            // A function without callees can be matched only through its caller, which must then
            // look unchanged.
            let is_same_caller = !matched.is_empty() || olds.len() == news.len();
            for (old, new) in unmatched.iter().map(|(a, b)| (old_callees[*a], new_callees[*b])) {
                let wanted = self.lasting_callees(old);
                if (is_same_caller || !wanted.is_empty()) && self.calls_alike(&wanted, new) {
                    proposed.insert((old, new));
                }
            }
        }
        self.accept(&proposed)
    }

    fn accept_by_callees(&mut self) -> bool {
        let mut callers = FxHashMap::<Guid, Vec<Guid>>::default();
        for &function in &self.fresh {
            for callee in BTreeSet::from_iter(callees(&self.new.0[&function])) {
                callers.entry(callee).or_default().push(function);
            }
        }
        let mut proposed = BTreeSet::new();
        for &old in &self.gone {
            let wanted = self.lasting_callees(old);
            if wanted.len() >= FEWEST_CALLEES {
                let candidates = wanted.iter().filter_map(|callee| callers.get(callee)).flatten();
                let candidates = BTreeSet::from_iter(candidates.copied()).into_iter();
                proposed.extend(
                    candidates.filter(|new| self.calls_alike(&wanted, *new)).map(|new| (old, new)),
                );
            }
        }
        self.accept(&proposed)
    }

    /// What an old function calls that the new build could call too.
    fn lasting_callees(&self, function: Guid) -> BTreeSet<Guid> {
        let list = applied(&self.old.0[&function], &self.renames);
        callees(&list)
            .filter(|callee| !self.gone.contains(callee) && *callee != ALLOCATOR)
            .collect()
    }

    fn calls_alike(&self, old_callees: &BTreeSet<Guid>, new: Guid) -> bool {
        let new_callees = BTreeSet::from_iter(callees(&self.new.0[&new]));
        100 * old_callees.intersection(&new_callees).count() >= SHARED_PERCENT * old_callees.len()
    }

    /// Takes the pairs whose functions are in no other pair, and says whether there were any.
    fn accept(&mut self, proposed: &BTreeSet<(Guid, Guid)>) -> bool {
        let mut mentions = FxHashMap::<Guid, usize>::default();
        for function in proposed.iter().flat_map(|(old, new)| [*old, *new]) {
            *mentions.entry(function).or_default() += 1;
        }
        let before = self.renames.len();
        for (old, new) in
            proposed.iter().filter(|(old, new)| mentions[old] == 1 && mentions[new] == 1)
        {
            self.gone.remove(old);
            self.fresh.remove(new);
            self.renames.insert(*old, *new);
        }
        self.renames.len() > before
    }
}

/// The anchors in order, with all of `unmatched` as one callee, and the true callee of each.
fn masked(list: &CallList, unmatched: &BTreeSet<Guid>) -> (Vec<Anchor>, Vec<Guid>) {
    let mask = |&(place, callee): &Anchor| {
        ((place, if unmatched.contains(&callee) { UNMATCHED } else { callee }), callee)
    };
    BTreeSet::from_iter(list.anchors.iter().map(mask)).into_iter().unzip()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each function with its callees, one on each line.
    fn lists(functions: &[(u64, &[u64])]) -> CallLists {
        let list = |callees: &[u64]| {
            let anchors = (1..).zip(callees).map(|(line, callee)| ((line, 4), Guid(*callee)));
            CallList { line: Some(1), anchors: anchors.collect() }
        };
        CallLists(
            functions.iter().map(|(function, callees)| (Guid(*function), list(callees))).collect(),
        )
    }

    fn renames(old: &[(u64, &[u64])], new: &[(u64, &[u64])]) -> Vec<(u64, u64)> {
        find(&lists(old), &lists(new), Renames::new())
            .into_iter()
            .map(|(old, new)| (old.0, new.0))
            .collect()
    }

    #[test]
    fn a_chain_of_renamed_functions_is_followed_from_its_caller() {
        let old: &[(u64, &[u64])] = &[(10, &[90, 11, 91]), (11, &[12, 92]), (12, &[])];
        let new: &[(u64, &[u64])] = &[(10, &[90, 21, 91]), (21, &[22, 92]), (22, &[]), (23, &[92])];
        assert_eq!(renames(old, new), [(11, 21), (12, 22)]);
    }

    #[test]
    fn a_replacement_that_calls_other_functions_is_no_rename() {
        assert_eq!(renames(&[(10, &[11]), (11, &[90, 91])], &[(10, &[21]), (21, &[90, 92])]), []);
    }

    #[test]
    fn callees_alone_must_be_many_and_fit_one_function() {
        let old: &[(u64, &[u64])] = &[(11, &[90, 91, 92])];
        assert_eq!(renames(old, &[(21, &[90, 91, 92]), (22, &[90])]), [(11, 21)]);
        assert_eq!(renames(old, &[(21, &[90, 91, 92]), (22, &[92, 91, 90])]), []);
        assert_eq!(renames(&[(11, &[90, 91])], &[(21, &[90, 91])]), []);
    }
}
