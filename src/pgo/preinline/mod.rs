//! The pre-inliner: decides for the whole program which calls the compiler is to inline.
//!
//! It visits callers before their callees. In each function it takes the hottest calls first, for
//! as long as they are small enough and the function is below its size limit. A context that is not
//! inlined joins its function's own record, with all that it calls, before that function is
//! visited.

mod order;
mod sizes;
mod tree;

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::path::PathBuf;

use crate::error::{Error, ErrorKind, Result};
use crate::model::ids::{BuildId, Guid};
use crate::model::sample::run::Hosts;
use crate::model::sample::summary::ProfileSummary;
use crate::model::sample::{SampleProfile, WAS_INLINED};
use crate::symbolize::Symbolizer;
use sizes::CodeSizes;
use tree::{ContextTree, NodeId};

/// The hottest calls may inline a hundred times [`Preinline::hot_threshold`].
const HOTTEST_FACTOR: f64 = 100.0;

/// How to pre-inline. Start from [`Self::new`], which has LLVM's defaults, and set what differs.
///
/// Sizes are bytes of code.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Preinline {
    /// The binary that tells how large each function is.
    pub binary: PathBuf,
    /// Where to look for its separate debug file.
    pub debug_dirs: Vec<PathBuf>,
    /// A hundredth of the size that the hottest calls may inline. Cooler ones get less.
    pub hot_threshold: u32,
    /// The size that even a cold call may inline.
    pub cold_threshold: u32,
    /// How many times more a call may inline if the profiled build had inlined it.
    pub inlined_before_factor: u32,
    /// To how many times its size a function may grow.
    pub growth_limit: u32,
    /// The size that any function may grow to.
    pub limit_min: u32,
    /// The size that no function may grow beyond.
    pub limit_max: u32,
    /// Inline just what the profiled build had inlined.
    pub replay: bool,
    /// Take a function's number of sampled lines for its size, and not its bytes.
    pub size_by_lines: bool,
}

impl Preinline {
    /// With the defaults of `llvm-profgen`.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self {
            binary: binary.into(),
            debug_dirs: Vec::new(),
            hot_threshold: 1500,
            cold_threshold: 0,
            inlined_before_factor: 100,
            growth_limit: 12,
            limit_min: 100,
            limit_max: 50_000,
            replay: false,
            size_by_lines: false,
        }
    }

    /// Marks the contexts to inline, and merges the others. A call with at most `cold_count`
    /// samples is cold. Returns the id of the binary.
    pub(crate) fn apply(
        &self,
        profile: &mut SampleProfile,
        hosts: &Hosts,
        cold_count: Option<u64>,
    ) -> Result<BuildId> {
        if !profile.flags.is_context_sensitive {
            return Err(Error::refused(
                ErrorKind::Selection,
                "the pre-inliner needs calling contexts, which these runs do not give the compiler",
                "record with branch records and stacks (`perf record -b -g`), or leave out \
                 `SampleOptions::preinline`",
            ));
        }
        let summary = ProfileSummary::of(profile);
        let mut tree = ContextTree::new(std::mem::take(&mut profile.records));
        let mut symbolizer = Symbolizer::new(std::slice::from_ref(&self.binary), &self.debug_dirs)?;
        let ids = symbolizer.named_binaries()?;
        let ([id], Some(binary)) = (&ids[..], symbolizer.binary(&ids[0], false)) else {
            let problem = format!("{} holds several binaries", self.binary.display());
            return Err(Error::argument(problem, "name the one that was profiled"));
        };
        let inliner = Inliner {
            options: self,
            sizes: CodeSizes::read(&binary, hosts, profile.flags.is_probe_based)?,
            cold_count: cold_count.unwrap_or(summary.cold_threshold()),
            hottest_count: summary.hottest_tenth(),
        };
        for function in order::callers_first(&tree, &profile.names, inliner.cold_count) {
            if let Some(base) = tree.gather(function) {
                inliner.fill(&mut tree, base);
            }
        }
        profile.records = tree.into_records();
        profile.flags.is_preinlined = true;
        Ok(id.clone())
    }
}

/// A call that could be inlined.
struct InlineCandidate {
    calls: u64,
    size: u32,
    function: Guid,
    node: NodeId,
}

/// The greatest is tried first. Two calls of one function can be equal, and then their places in
/// the heap decide, as they do in LLVM.
impl Ord for InlineCandidate {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |it: &Self| (it.size == 0, it.calls, Reverse(it.size), it.function);
        rank(self).cmp(&rank(other))
    }
}

impl PartialOrd for InlineCandidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for InlineCandidate {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for InlineCandidate {}

struct Inliner<'a> {
    options: &'a Preinline,
    sizes: CodeSizes,
    cold_count: u64,
    /// A call with this count has the full threshold.
    hottest_count: u64,
}

impl Inliner<'_> {
    /// Inlines into one function, and into what it has inlined, until it is full.
    fn fill(&self, tree: &mut ContextTree, base: NodeId) {
        let Preinline { growth_limit, limit_min, limit_max, .. } = *self.options;
        let mut size = self.size(tree, base);
        let limit = size.saturating_mul(growth_limit).min(limit_max).max(limit_min);
        let mut candidates = BinaryHeap::new();
        self.add_candidates(tree, base, &mut candidates);
        while size < limit
            && let Some(candidate) = candidates.pop()
        {
            if self.is_worthwhile(tree, &candidate) {
                tree.inline(candidate.node);
                size = size.saturating_add(candidate.size);
                self.add_candidates(tree, candidate.node, &mut candidates);
            }
        }
    }

    fn size(&self, tree: &ContextTree, node: NodeId) -> u32 {
        if self.options.size_by_lines {
            return tree.record(node).map_or(0, |record| record.lines.len() as u32);
        }
        self.sizes.of(tree, node)
    }

    fn add_candidates(
        &self,
        tree: &ContextTree,
        caller: NodeId,
        candidates: &mut BinaryHeap<InlineCandidate>,
    ) {
        for node in tree.callees(caller) {
            if let Some(calls) = tree.calls(node) {
                let size = self.size(tree, node);
                candidates.push(InlineCandidate {
                    calls,
                    size,
                    function: tree.function(node),
                    node,
                });
            }
        }
    }

    fn is_worthwhile(&self, tree: &ContextTree, candidate: &InlineCandidate) -> bool {
        let options = self.options;
        let record = tree.record(candidate.node);
        let was_inlined = record.is_some_and(|record| record.attributes & WAS_INLINED != 0);
        if options.replay {
            return was_inlined;
        }
        let mut threshold = options.cold_threshold;
        if candidate.calls > self.cold_count {
            let above_cold = |count: u64| count as f64 - self.cold_count as f64;
            let hotness = (above_cold(candidate.calls) / above_cold(self.hottest_count)).min(1.0);
            let allowance = f64::from(options.hot_threshold) * hotness * HOTTEST_FACTOR;
            threshold = (allowance + f64::from(threshold) + 1.0) as u32;
            if was_inlined {
                threshold = threshold.saturating_mul(options.inlined_before_factor);
            }
        }
        candidate.size < threshold
    }
}
