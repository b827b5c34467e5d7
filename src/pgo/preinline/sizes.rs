//! How many bytes of code a function has in a context.
//!
//! An inlined copy is often smaller than the function on its own, so the binary's copy that shares
//! the most callers with a context stands for it. Only code that was sampled counts.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::tree::{CallKey, NodeId, Tree, call_key};
use crate::error::{Error, ErrorKind, Result};
use crate::model::code::probes::Probes;
use crate::model::code::program::{Index, Program};
use crate::model::ids::Guid;
use crate::model::sample::{Location, Record, SampleFrame, WAS_INLINED, at};
use crate::pgo::unwind::discriminator;
use crate::symbolize::Binary;

/// A tree that leads from each function outwards, through the calls at which it was inlined.
#[derive(Default)]
pub struct Sizes {
    /// `None` unless some copy has just the callers that lead here.
    bytes: Option<u32>,
    callers: BTreeMap<CallKey, Sizes>,
}

/// The bytes of one copy of a function, and its inline chain with the outermost frame first.
struct Instance {
    /// The function that it is in the code of.
    host: Guid,
    chain: Box<[SampleFrame]>,
    bytes: u32,
}

impl Sizes {
    pub fn read(binary: &Binary<'_>, tree: &Tree, is_probe_based: bool) -> Result<Self> {
        let (mut program, debug_info) = binary.read(is_probe_based)?;
        let nodes = tree.by_depth();
        let targets =
            nodes.iter().filter_map(|node| tree.record(*node)).flat_map(|it| it.targets.keys());
        let functions = nodes.iter().map(|node| tree.function(*node));
        let mentioned: FxHashSet<Guid> = functions.chain(targets.map(|(_, it)| *it)).collect();
        let parts = program.parts.iter().filter(|part| {
            mentioned.contains(&part.function)
                || part.callee.is_some_and(|it| mentioned.contains(&it))
        });
        let wanted = Vec::from_iter(parts.flat_map(|part| program.within(&part.addresses)));
        check_related(binary, &program, &wanted, is_probe_based)?;

        let chains =
            debug_info.map(|info| Binary::frames(&info, &mut program, wanted)).transpose()?;
        let mut copies = copies_in_code(chains.unwrap_or_default(), &program);
        copies.extend(program.probes.iter().flat_map(copies_with_probes));
        let sampled = sampled_hosts(tree, &copies, &program);
        let mut sizes = Self::default();
        for copy in copies.iter().filter(|copy| sampled.contains(&copy.host)) {
            sizes.add(&copy.chain, copy.bytes);
        }
        Ok(sizes)
    }

    fn add(&mut self, chain: &[SampleFrame], bytes: u32) {
        let mut node = self;
        for frame in chain.iter().rev() {
            node = node.callers.entry(call_key(frame.location, frame.function)).or_default();
        }
        node.bytes = Some(node.bytes.unwrap_or(0).saturating_add(bytes));
    }

    /// Follows the callers of a node for as long as the binary has them. Returns where that ends,
    /// and of the last whole copy on the way, the node of its host and its bytes.
    fn nearest_copy(&self, tree: &Tree, node: NodeId) -> (&Self, Option<(NodeId, u32)>) {
        let mut matched = self;
        let mut copy = None;
        let mut step = Some((node, Location::default()));
        while let Some((node, call)) = step
            && let Some(next) = matched.callers.get(&call_key(call, tree.function(node)))
        {
            matched = next;
            copy = next.bytes.map(|bytes| (node, bytes)).or(copy);
            step = tree.caller(node);
        }
        (matched, copy)
    }

    pub fn of(&self, tree: &Tree, node: NodeId) -> u32 {
        let (mut matched, copy) = self.nearest_copy(tree, node);
        let mut bytes = copy.map(|(_, bytes)| bytes);
        // It has no copy with just these callers, so one with others has to do.
        while bytes.is_none()
            && let Some(other) = matched.callers.values().next()
        {
            matched = other;
            bytes = other.bytes;
        }
        bytes.unwrap_or(0)
    }
}

fn check_related(
    binary: &Binary<'_>,
    program: &Program,
    wanted: &[Index],
    is_probe_based: bool,
) -> Result<()> {
    let lack = match &program.probes {
        None if is_probe_based => "no pseudo-probes, which the profile goes by",
        _ if wanted.is_empty() => "none of the profile's functions",
        _ => return Ok(()),
    };
    let problem = format!("{} has {lack}", binary.file.path.display());
    Err(Error::refused(ErrorKind::Binary, problem, "give --preinline the build that was profiled"))
}

fn copies_in_code(
    chains: FxHashMap<Index, Box<[SampleFrame]>>,
    program: &Program,
) -> Vec<Instance> {
    let mut bytes = FxHashMap::<(Guid, Box<[SampleFrame]>), u32>::default();
    for (index, mut chain) in chains {
        let Some(((leaf, callers), part)) = chain.split_last_mut().zip(program.part_of(index))
        else {
            continue;
        };
        leaf.location = Location::default();
        // Without probes, discriminators stay packed, as in LLVM. Such a call then matches no context.
        for caller in callers.iter_mut().filter(|_| program.probes.is_some()) {
            let offset = discriminator::probe_index(caller.location.discriminator);
            caller.location = Location { offset, discriminator: 0 };
        }
        let host = part.callee.unwrap_or(part.function);
        chain[0].function = host;
        // LLVM counts code once for each description of it, so our decisions follow that too.
        let size = part.descriptions.saturating_mul(program.at(index).size.into());
        let sum = bytes.entry((host, chain)).or_default();
        *sum = sum.saturating_add(size);
    }
    bytes.into_iter().map(|((host, chain), bytes)| Instance { host, chain, bytes }).collect()
}

/// A copy whose code was all optimized away still has its probes, and costs nothing.
fn copies_with_probes(probes: &Probes) -> impl Iterator<Item = Instance> {
    probes.nodes.iter().filter(|node| !node.locations.is_empty()).map(|node| {
        let mut chain = vec![SampleFrame::leaf(node.function)];
        let mut step = node.caller;
        while let Some((caller, offset)) = step {
            let caller = &probes.nodes[caller as usize];
            let location = Location { offset, discriminator: 0 };
            chain.push(SampleFrame { function: caller.function, location });
            step = caller.caller;
        }
        chain.reverse();
        Instance { host: node.root, chain: chain.into(), bytes: 0 }
    })
}

/// The functions whose own code was sampled, and not just an inlined copy of it. As in LLVM, to be
/// in a stack is enough only with probes.
fn sampled_hosts(tree: &Tree, copies: &[Instance], program: &Program) -> FxHashSet<Guid> {
    let mut chains = Sizes::default();
    let mut inlined_calls = FxHashSet::default();
    for copy in copies {
        let mut chain = Vec::new();
        for frame in &copy.chain {
            inlined_calls.extend(chain.last().map(|caller| (*caller, frame.function)));
            chain.push(SampleFrame::leaf(frame.function));
            chains.add(&chain, 0);
            chain.pop();
            let (location, _) = discriminator::in_profile(frame.location, program);
            chain.push(SampleFrame { location, ..*frame });
        }
    }

    let has_probes = program.probes.is_some();
    let mut hosts = FxHashSet::default();
    for node in tree.by_depth() {
        let (function, record) = (tree.function(node), tree.record(node));
        let is_marked = record.is_some_and(|record| record.attributes & WAS_INLINED != 0);
        if is_marked || has_probes {
            let (_, copy) = chains.nearest_copy(tree, node);
            hosts.extend(copy.map(|(host, _)| tree.function(host)));
        }
        let Some(record) = record else { continue };
        let was_entered = record.head > 0 && !(is_marked && has_probes);
        if was_entered || !(is_marked || has_probes || has_only_calls(record)) {
            hosts.insert(function);
        }
        for &(location, callee) in record.targets.keys().filter(|_| has_probes) {
            if !inlined_calls.contains(&(SampleFrame { function, location }, callee)) {
                hosts.insert(callee);
            }
        }
    }
    hosts
}

/// Whether a record may exist only because its callees were sampled.
fn has_only_calls(record: &Record) -> bool {
    let calls = record.targets.values().fold(0u64, |sum, count| sum.saturating_add(*count));
    let is_call = |line: &Location| at(&record.targets, *line).next().is_some();
    calls > 0 && calls == record.total && record.lines.keys().all(is_call)
}
