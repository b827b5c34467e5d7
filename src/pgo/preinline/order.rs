//! The order in which the pre-inliner visits functions: callers before their callees.
//!
//! Functions that call each other in a cycle have no such order, so there the heaviest calls
//! decide. All ties go by name.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::tree::ContextTree;
use crate::model::ids::Guid;
use crate::model::sample::{Names, add_to};

/// For each function, the count of its calls to each other one. Functions are numbered by name.
type CallGraph = Vec<BTreeMap<usize, u64>>;

/// Calls with a count of at most `cold_count` are ignored, unless that is 0.
pub fn callers_first(tree: &ContextTree, names: &Names, cold_count: u64) -> Vec<Guid> {
    let nodes = tree.by_depth();
    let mut functions = Vec::from_iter(nodes.iter().map(|node| tree.function(*node)));
    functions.sort_unstable();
    functions.dedup();
    functions.sort_by_key(|function| names.get(*function));
    let numbers: FxHashMap<Guid, usize> = functions.iter().copied().zip(0..).collect();

    let mut graph = vec![BTreeMap::new(); functions.len()];
    for node in nodes {
        if let Some((caller, _)) = tree.caller(node) {
            let calls = &mut graph[numbers[&tree.function(caller)]];
            add_to(calls, numbers[&tree.function(node)], tree.calls(node).unwrap_or(0));
        }
    }
    for calls in &mut graph {
        calls.retain(|_, count| *count > cold_count || cold_count == 0);
    }
    let cycles = Cycles::find(&graph).into_iter().rev();
    cycles.flat_map(|members| by_heaviest_calls(&graph, members)).map(|it| functions[it]).collect()
}

/// Tarjan's search for strongly connected components. It does not recurse, since chains of calls
/// can be long.
struct Cycles<'a> {
    graph: &'a CallGraph,
    /// When each function was first seen, counted from 1. `usize::MAX` once its cycle is known.
    seen_at: Vec<usize>,
    seen_count: usize,
    /// The functions that were seen, and whose cycle is not known yet.
    open: Vec<usize>,
    found: Vec<Vec<usize>>,
}

/// A function on the search's path.
struct Visit<I> {
    function: usize,
    callees: I,
    /// Tarjan's low-link: the lowest `seen_at` of the open functions that it can reach.
    earliest: usize,
}

impl<'a> Cycles<'a> {
    /// Callees come before their callers. A function in no cycle counts as one by itself.
    fn find(graph: &'a CallGraph) -> Vec<Vec<usize>> {
        let seen_at = vec![0; graph.len()];
        let mut search =
            Self { graph, seen_at, seen_count: 0, open: Vec::new(), found: Vec::new() };
        for function in 0..graph.len() {
            if search.seen_at[function] == 0 {
                search.start_from(function);
            }
        }
        search.found
    }

    fn enter(&mut self, function: usize) -> Visit<impl Iterator<Item = usize> + use<'a>> {
        self.seen_count += 1;
        self.seen_at[function] = self.seen_count;
        self.open.push(function);
        Visit { function, callees: self.graph[function].keys().copied(), earliest: self.seen_count }
    }

    fn start_from(&mut self, function: usize) {
        let mut path = vec![self.enter(function)];
        while let Some(visit) = path.last_mut() {
            match visit.callees.next() {
                Some(callee) if self.seen_at[callee] == 0 => path.push(self.enter(callee)),
                Some(callee) => visit.earliest = visit.earliest.min(self.seen_at[callee]),
                None => {
                    let Visit { function, earliest, .. } = *visit;
                    path.pop();
                    if let Some(caller) = path.last_mut() {
                        caller.earliest = caller.earliest.min(earliest);
                    }
                    if earliest == self.seen_at[function] {
                        self.close(function);
                    }
                }
            }
        }
    }

    fn close(&mut self, first: usize) {
        let start = self.open.iter().rposition(|function| *function == first).unwrap_or(0);
        let members = Vec::from_iter(self.open.drain(start..).rev());
        for member in &members {
            self.seen_at[*member] = usize::MAX;
        }
        self.found.push(members);
    }
}

/// Orders a cycle so that callers come first along its heaviest spanning tree.
fn by_heaviest_calls(graph: &CallGraph, members: Vec<usize>) -> Vec<usize> {
    if members.len() == 1 {
        return members;
    }
    let mut groups = UnionFind(members.iter().map(|member| (*member, *member)).collect());
    let mut calls = Vec::new();
    for &caller in &members {
        let inside = graph[caller].iter().filter(|(callee, _)| groups.0.contains_key(callee));
        calls.extend(inside.map(|(callee, count)| (caller, *callee, *count)));
    }
    calls.sort_by_key(|(.., count)| Reverse(*count));

    let mut callees = FxHashMap::<usize, Vec<usize>>::default();
    let mut callers_left = FxHashMap::<usize, usize>::default();
    for &(caller, callee, _) in calls.iter().filter(|(a, b, _)| groups.join(*a, *b)) {
        callees.entry(caller).or_default().push(callee);
        *callers_left.entry(callee).or_default() += 1;
    }
    let mut ready = VecDeque::new();
    for (caller, ..) in calls {
        callers_left.entry(caller).or_insert_with(|| {
            ready.push_back(caller);
            0
        });
    }
    let mut order = Vec::new();
    while let Some(function) = ready.pop_front() {
        order.push(function);
        let mut callees = callees.remove(&function).unwrap_or_default();
        callees.sort_unstable();
        for callee in callees {
            let left = callers_left.entry(callee).or_default();
            *left -= 1;
            ready.extend((*left == 0).then_some(callee));
        }
    }
    order
}

/// Which functions are connected so far. Each points towards the one that stands for its group.
struct UnionFind(FxHashMap<usize, usize>);

impl UnionFind {
    fn root(&mut self, mut member: usize) -> usize {
        while self.0[&member] != member {
            let further = self.0[&self.0[&member]];
            self.0.insert(member, further);
            member = further;
        }
        member
    }

    /// Returns whether the two were in different groups.
    fn join(&mut self, first: usize, second: usize) -> bool {
        let (first, second) = (self.root(first), self.root(second));
        self.0.insert(first, second);
        first != second
    }
}
