//! The contexts of a profile as a tree, in which a branch can move to the top.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::model::ids::Guid;
use crate::model::sample::merge::Merger;
use crate::model::sample::{Location, Record, Records, SHOULD_BE_INLINED, SampleFrame};
use crate::pgo::layout::{CallKey, call_key};

pub type NodeId = usize;

/// Stands above every function that has no caller.
pub const ROOT: NodeId = 0;

struct CallNode {
    function: Guid,
    caller: NodeId,
    /// Where its caller calls it.
    call: Location,
    callees: BTreeMap<CallKey, NodeId>,
    /// An index into [`ContextTree::contexts`].
    context: Option<usize>,
}

struct ContextRecord {
    record: Record,
    node: NodeId,
    /// Whether it was inlined, or merged into another. Either way it is not moved again.
    is_settled: bool,
}

pub struct ContextTree {
    nodes: Vec<CallNode>,
    contexts: Vec<ContextRecord>,
    /// The contexts of each function, the shallowest first.
    of_function: FxHashMap<Guid, Vec<usize>>,
    merger: Merger,
}

impl ContextTree {
    pub fn new(records: Records) -> Self {
        let mut tree = Self {
            nodes: Vec::new(),
            contexts: Vec::new(),
            of_function: FxHashMap::default(),
            merger: Merger::default(),
        };
        tree.add_node(ROOT, Location::default(), Guid(0));
        for (frames, record) in records {
            let mut node = ROOT;
            let mut call = Location::default();
            for frame in &frames {
                let known = tree.callee(node, call, frame.function);
                node = known.unwrap_or_else(|| tree.add_node(node, call, frame.function));
                call = frame.location;
            }
            tree.nodes[node].context = Some(tree.contexts.len());
            tree.contexts.push(ContextRecord { record, node, is_settled: false });
        }
        for node in tree.by_depth() {
            let CallNode { function, context, .. } = tree.nodes[node];
            tree.of_function.entry(function).or_default().extend(context);
        }
        tree
    }

    fn add_node(&mut self, caller: NodeId, call: Location, function: Guid) -> NodeId {
        let node = self.nodes.len();
        self.nodes.push(CallNode {
            function,
            caller,
            call,
            callees: BTreeMap::new(),
            context: None,
        });
        if node != ROOT {
            self.attach(node, caller, call);
        }
        node
    }

    fn attach(&mut self, node: NodeId, caller: NodeId, call: Location) {
        let key = call_key(call, self.function(node));
        self.nodes[caller].callees.insert(key, node);
        self.nodes[node].caller = caller;
        self.nodes[node].call = call;
    }

    fn callee(&self, caller: NodeId, call: Location, function: Guid) -> Option<NodeId> {
        self.nodes[caller].callees.get(&call_key(call, function)).copied()
    }

    /// Every node but the root, each after all that have fewer callers.
    pub fn by_depth(&self) -> Vec<NodeId> {
        let mut nodes = Vec::from_iter(self.callees(ROOT));
        let mut next = 0;
        while let Some(&node) = nodes.get(next) {
            nodes.extend(self.callees(node));
            next += 1;
        }
        nodes
    }

    pub fn function(&self, node: NodeId) -> Guid {
        self.nodes[node].function
    }

    /// The node's caller and the place of the call, unless it is at the top.
    pub fn caller(&self, node: NodeId) -> Option<(NodeId, Location)> {
        let CallNode { caller, call, .. } = self.nodes[node];
        (caller != ROOT).then_some((caller, call))
    }

    pub fn callees(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.nodes[node].callees.values().copied()
    }

    pub fn record(&self, node: NodeId) -> Option<&Record> {
        Some(&self.contexts[self.nodes[node].context?].record)
    }

    /// How often the node was called: the greater of its own entry count and its caller's count.
    /// `None` unless both have a record.
    pub fn calls(&self, node: NodeId) -> Option<u64> {
        let (caller, call) = self.caller(node)?;
        let counted = self.record(caller)?.targets.get(&(call, self.function(node)));
        let own = self.record(node)?;
        let entries = if own.head > 0 { own.head } else { own.entry_estimate() };
        Some(entries.max(counted.copied().unwrap_or(0)))
    }

    pub fn inline(&mut self, node: NodeId) {
        if let Some(context) = self.nodes[node].context {
            self.contexts[context].record.attributes |= SHOULD_BE_INLINED;
            self.contexts[context].is_settled = true;
        }
    }

    /// Merges all contexts of a function that were not inlined, and returns the node of their sum.
    pub fn gather(&mut self, function: Guid) -> Option<NodeId> {
        let top = Location::default();
        for context in self.of_function.remove(&function).unwrap_or_default() {
            let ContextRecord { node, is_settled, .. } = self.contexts[context];
            if let Some((caller, call)) = self.caller(node).filter(|_| !is_settled) {
                self.merge_under(node, ROOT, top);
                self.nodes[caller].callees.remove(&call_key(call, function));
            }
        }
        self.callee(ROOT, top, function).filter(|base| self.record(*base).is_some())
    }

    /// Moves a subtree to a new caller, and merges each node into an existing one for the same
    /// call.
    fn merge_under(&mut self, node: NodeId, caller: NodeId, call: Location) {
        let Some(existing) = self.callee(caller, call, self.function(node)) else {
            return self.attach(node, caller, call);
        };
        match (self.nodes[node].context, self.nodes[existing].context) {
            (Some(added), Some(sum)) => {
                self.contexts[added].is_settled = true;
                let record = std::mem::take(&mut self.contexts[added].record);
                let sum = &mut self.contexts[sum].record;
                sum.attributes |= record.attributes & SHOULD_BE_INLINED;
                self.merger.add_into(sum, self.nodes[node].function, record);
            }
            (Some(moved), None) => {
                self.nodes[existing].context = Some(moved);
                self.contexts[moved].node = existing;
            }
            (None, _) => {}
        }
        for callee in Vec::from_iter(self.callees(node)) {
            self.merge_under(callee, existing, self.nodes[callee].call);
        }
        self.nodes[node].callees.clear();
    }

    /// The records at the top, and those that were inlined.
    pub fn into_records(mut self) -> Records {
        let mut records = Records::default();
        for node in self.by_depth() {
            let Some(context) = self.nodes[node].context else { continue };
            if self.contexts[context].is_settled || self.caller(node).is_none() {
                let record = std::mem::take(&mut self.contexts[context].record);
                records.insert(self.frames(node).into(), record);
            }
        }
        records
    }

    /// Outermost first.
    fn frames(&self, mut node: NodeId) -> Vec<SampleFrame> {
        let mut frames = vec![SampleFrame::leaf(self.function(node))];
        while let Some((caller, location)) = self.caller(node) {
            frames.push(SampleFrame { function: self.function(caller), location });
            node = caller;
        }
        frames.reverse();
        frames
    }
}
