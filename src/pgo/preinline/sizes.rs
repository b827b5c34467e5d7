//! How many bytes of code a function has in a context.
//!
//! An inlined copy is often smaller than the function on its own, so the binary's copy that shares
//! the most callers with a context stands for it. Only code that was sampled counts.

use std::collections::BTreeMap;

use super::tree::{ContextTree, NodeId};
use crate::error::{Error, ErrorKind, Result};
use crate::model::code::probes::Probes;
use crate::model::code::program::{InstructionIndex, Program};
use crate::model::sample::run::Hosts;
use crate::model::sample::{Location, SampleFrame};
use crate::pgo::layout::{CallKey, call_key};
use crate::pgo::unwind::discriminator;
use crate::symbolize::Binary;

/// A tree that leads from each function outwards, through the calls at which it was inlined.
#[derive(Default)]
pub struct CodeSizes {
    /// The size of the copy that was inlined through exactly the calls from the root to this node,
    /// if any.
    bytes: Option<u32>,
    callers: BTreeMap<CallKey, CodeSizes>,
}

impl CodeSizes {
    /// `hosts` are the functions whose code counts.
    pub fn read(binary: &Binary<'_>, hosts: &Hosts, is_probe_based: bool) -> Result<Self> {
        let (mut program, debug_info) = binary.read(is_probe_based)?;
        let parts = program.parts.iter().filter(|part| hosts.contains(&part.function));
        let wanted = Vec::from_iter(parts.flat_map(|part| program.within(&part.addresses)));
        check_related(binary, &program, &wanted, is_probe_based)?;

        let mut sizes = Self::default();
        if let Some(debug_info) = debug_info {
            for (index, chain) in Binary::frames(&debug_info, &mut program, wanted)? {
                sizes.add_instruction(index, chain, &program);
            }
        }
        if let Some(probes) = &program.probes {
            sizes.add_probed(probes, hosts);
        }
        Ok(sizes)
    }

    fn add_instruction(
        &mut self,
        index: InstructionIndex,
        mut chain: Box<[SampleFrame]>,
        program: &Program,
    ) {
        let Some(((leaf, callers), part)) = chain.split_last_mut().zip(program.part_of(index))
        else {
            return;
        };
        leaf.location = Location::default();
        // Without probes, discriminators stay packed, as in LLVM. Such a call then matches no context.
        for caller in callers.iter_mut().filter(|_| program.probes.is_some()) {
            let offset = discriminator::probe_index(caller.location.discriminator);
            caller.location = Location { offset, discriminator: 0 };
        }
        // LLVM counts code once for each description of it.
        self.add(&chain, part.descriptions.saturating_mul(program.at(index).size.into()));
    }

    /// A copy whose code was all optimized away still has its probes, and costs nothing.
    fn add_probed(&mut self, probes: &Probes, hosts: &Hosts) {
        for node in
            probes.nodes.iter().filter(|it| !it.locations.is_empty() && hosts.contains(&it.root))
        {
            let mut chain = vec![SampleFrame::leaf(node.function)];
            let mut step = node.caller;
            while let Some((caller, offset)) = step {
                let caller = &probes.nodes[caller as usize];
                let location = Location { offset, discriminator: 0 };
                chain.push(SampleFrame { function: caller.function, location });
                step = caller.caller;
            }
            chain.reverse();
            self.add(&chain, 0);
        }
    }

    /// `chain` has the outermost frame first.
    fn add(&mut self, chain: &[SampleFrame], bytes: u32) {
        let mut node = self;
        for frame in chain.iter().rev() {
            node = node.callers.entry(call_key(frame.location, frame.function)).or_default();
        }
        node.bytes = Some(node.bytes.unwrap_or(0).saturating_add(bytes));
    }

    pub fn of(&self, tree: &ContextTree, node: NodeId) -> u32 {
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
        // No copy has exactly these callers, so take the size of one with other callers.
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
    wanted: &[InstructionIndex],
    is_probe_based: bool,
) -> Result<()> {
    let lack = match &program.probes {
        None if is_probe_based => "no pseudo-probes, which the profile goes by",
        _ if wanted.is_empty() => "none of the profile's functions",
        _ => return Ok(()),
    };
    let problem = format!("{} has {lack}", binary.file.path.display());
    Err(Error::refused(
        ErrorKind::Binary,
        problem,
        "give `SampleOptions::preinline` the build \
        that was profiled",
    ))
}
