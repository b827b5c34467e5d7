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
use crate::model::sample::{Location, SampleFrame, WAS_INLINED};
use crate::pgo::unwind::discriminator;
use crate::symbolize::Binary;

/// A tree that leads from each function outwards, through the calls at which it was inlined.
#[derive(Default)]
pub struct Sizes {
    /// `None` unless some copy has just the callers that lead here.
    bytes: Option<u32>,
    callers: BTreeMap<CallKey, Sizes>,
}

/// A caller, the place of its call, and the callee.
type Call = (SampleFrame, Guid);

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
        let sampled = sampled_hosts(tree, &inlined_calls(&copies, &program));
        let mut sizes = Self::default();
        for copy in copies.iter().filter(|copy| sampled.contains(&copy.host)) {
            sizes.add(copy);
        }
        Ok(sizes)
    }

    fn add(&mut self, copy: &Instance) {
        let mut node = self;
        for frame in copy.chain.iter().rev() {
            node = node.callers.entry(call_key(frame.location, frame.function)).or_default();
        }
        node.bytes = Some(node.bytes.unwrap_or(0).saturating_add(copy.bytes));
    }

    pub fn of(&self, tree: &Tree, node: NodeId) -> u32 {
        let mut matched = self;
        let mut bytes = None;
        let mut step = Some((node, Location::default()));
        while let Some((node, call)) = step
            && let Some(next) = matched.callers.get(&call_key(call, tree.function(node)))
        {
            matched = next;
            bytes = next.bytes.or(bytes);
            step = tree.caller(node);
        }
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
        *bytes.entry((host, chain)).or_default() += u32::from(program.at(index).size);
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

fn inlined_calls(copies: &[Instance], program: &Program) -> FxHashSet<Call> {
    let call = |pair: &[SampleFrame]| {
        let (location, _) = discriminator::in_profile(pair[0].location, program);
        (SampleFrame { location, ..pair[0] }, pair[1].function)
    };
    copies.iter().flat_map(|copy| copy.chain.windows(2)).map(call).collect()
}

/// The functions whose own code was sampled or called, and not just an inlined copy of it.
fn sampled_hosts(tree: &Tree, inlined: &FxHashSet<Call>) -> FxHashSet<Guid> {
    let mut hosts = FxHashSet::default();
    for node in tree.by_depth() {
        let (function, record) = (tree.function(node), tree.record(node));
        let is_marked = record.is_some_and(|record| record.attributes & WAS_INLINED != 0);
        let is_inlined_call = tree.caller(node).is_some_and(|(caller, location)| {
            inlined.contains(&(SampleFrame { function: tree.function(caller), location }, function))
        });
        let was_entered = record.is_some_and(|record| record.head > 0);
        if !is_marked && (was_entered || !is_inlined_call) {
            hosts.insert(function);
        }
        for &(location, callee) in record.iter().flat_map(|record| record.targets.keys()) {
            if !inlined.contains(&(SampleFrame { function, location }, callee)) {
                hosts.insert(callee);
            }
        }
    }
    hosts
}
