//! A tail call leaves no frame. Where just one chain of them explains a gap, it is put back.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::counters::Counters;
use crate::model::code::program::{Flow, Index, Program};
use crate::model::ids::Guid;

/// A search that takes more steps is given up, since the number of chains can be exponential.
const MOST_STEPS: usize = 100_000;

pub struct TailCalls<'a> {
    program: &'a Program,
    /// The functions that each call was seen to reach.
    callees: FxHashMap<Index, BTreeSet<Guid>>,
    /// The jumps that were seen to leave each function, and where to.
    jumps: FxHashMap<Guid, Vec<(Index, Guid)>>,
    known: FxHashMap<(Index, Guid), Vec<Index>>,
}

impl<'a> TailCalls<'a> {
    pub fn new(counters: &Counters, program: &'a Program) -> Self {
        let branches = counters.by_callers.values().flat_map(|counts| counts.branches.keys());
        let edges = branches.filter_map(|&(from, to)| {
            Some((from?, program.function_of(from?)?, program.function_of(to)?))
        });
        let mut found = Self {
            program,
            callees: FxHashMap::default(),
            jumps: FxHashMap::default(),
            known: FxHashMap::default(),
        };
        for (from, source, target) in BTreeSet::from_iter(edges) {
            match program.at(from).flow {
                Flow::Call => drop(found.callees.entry(from).or_default().insert(target)),
                Flow::Jump | Flow::IndirectJump if source != target => {
                    found.jumps.entry(source).or_default().push((from, target));
                }
                _ => {}
            }
        }
        found
    }

    /// The calls that lead to `leaf`, with the jumps between them.
    pub fn complete(&mut self, callers: &[Index], leaf: Index) -> Vec<Index> {
        let mut completed = Vec::new();
        for (&call, &inner) in callers.iter().zip(callers.iter().skip(1).chain([&leaf])) {
            completed.push(call);
            let Some(goal) = self.program.function_of(inner) else { continue };
            if !self.known.contains_key(&(call, goal)) {
                self.known.insert((call, goal), self.only_chain(call, goal).unwrap_or_default());
            }
            completed.extend(&self.known[&(call, goal)]);
        }
        completed
    }

    fn only_chain(&self, call: Index, goal: Guid) -> Option<Vec<Index>> {
        let callees = self.callees.get(&call).filter(|callees| !callees.contains(&goal))?;
        // Each entry is a length of the path, and the step that would extend it there.
        let mut pending = Vec::from_iter(callees.iter().map(|callee| (0, (call, *callee))));
        let (mut path, mut chain): (Vec<(Index, Guid)>, _) = (Vec::new(), None);
        for _ in 0..MOST_STEPS {
            let Some((length, step @ (_, function))) = pending.pop() else { return chain };
            path.truncate(length);
            if path.iter().any(|(_, visited)| *visited == function) {
                continue;
            }
            path.push(step);
            if function != goal {
                pending.extend(
                    self.jumps.get(&function).into_iter().flatten().map(|jump| (length + 1, *jump)),
                );
            } else if chain.replace(path[1..].iter().map(|(jump, _)| *jump).collect()).is_some() {
                break;
            }
        }
        None
    }
}
