//! A tail call leaves no frame. Where just one sequence of them explains a gap, it is put back.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::counters::Counters;
use crate::model::code::program::{Flow, InstructionIndex, Program};
use crate::model::ids::Guid;

/// A search that takes more steps is given up, since the number of paths can be exponential.
const MOST_STEPS: usize = 100_000;

/// A call or a jump, and the function that it was seen to reach.
#[derive(Clone, Copy)]
struct CallEdge {
    from: InstructionIndex,
    function: Guid,
}

pub struct TailCalls<'a> {
    program: &'a Program,
    /// The functions that each call was seen to reach.
    callees: FxHashMap<InstructionIndex, BTreeSet<Guid>>,
    /// The jumps that were seen to leave each function, and where to.
    jumps: FxHashMap<Guid, Vec<CallEdge>>,
    /// The answers of [`Self::only_path`] so far, by call and goal.
    known: FxHashMap<(InstructionIndex, Guid), Vec<InstructionIndex>>,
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
                Flow::Call => {
                    found.callees.entry(from).or_default().insert(target);
                }
                Flow::Jump | Flow::IndirectJump if source != target => {
                    found
                        .jumps
                        .entry(source)
                        .or_default()
                        .push(CallEdge { from, function: target });
                }
                _ => {}
            }
        }
        found
    }

    /// The calls that lead to `leaf`, with the jumps between them.
    pub fn complete(
        &mut self,
        callers: &[InstructionIndex],
        leaf: InstructionIndex,
    ) -> Vec<InstructionIndex> {
        let mut completed = Vec::new();
        for (&call, &inner) in callers.iter().zip(callers.iter().skip(1).chain([&leaf])) {
            completed.push(call);
            let Some(goal) = self.program.function_of(inner) else { continue };
            if !self.known.contains_key(&(call, goal)) {
                self.known.insert((call, goal), self.only_path(call, goal).unwrap_or_default());
            }
            completed.extend(&self.known[&(call, goal)]);
        }
        completed
    }

    /// The jumps that lead from a callee of `call` to `goal`, if there is just one such path.
    fn only_path(&self, call: InstructionIndex, goal: Guid) -> Option<Vec<InstructionIndex>> {
        let callees = self.callees.get(&call).filter(|callees| !callees.contains(&goal))?;
        // A depth-first search. Each entry is a length of the path, and a step to take from there.
        let mut pending: Vec<(usize, CallEdge)> =
            callees.iter().map(|&function| (0, CallEdge { from: call, function })).collect();
        let mut path: Vec<CallEdge> = Vec::new();
        let mut found = None;
        for _ in 0..MOST_STEPS {
            let Some((length, step)) = pending.pop() else { return found };
            path.truncate(length);
            if path.iter().any(|visited| visited.function == step.function) {
                continue;
            }
            path.push(step);
            if step.function == goal {
                if found.is_some() {
                    return None;
                }
                found = Some(path[1..].iter().map(|jump| jump.from).collect());
            } else if let Some(jumps) = self.jumps.get(&step.function) {
                pending.extend(jumps.iter().map(|jump| (length + 1, *jump)));
            }
        }
        None
    }
}
