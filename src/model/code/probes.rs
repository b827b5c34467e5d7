//! Pseudo-probes: markers that the compiler puts on blocks and calls, to match a profile to them
//! without debug lines.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::model::ids::Guid;
use crate::model::sample::{Location, SampleFrame};

/// A function's name, and the checksum of its control-flow graph.
#[derive(Debug)]
pub struct Descriptor {
    pub checksum: u64,
    pub name: String,
}

/// One copy of a function: on its own, or inlined into another.
#[derive(Debug)]
pub struct InlineNode {
    pub function: Guid,
    /// The outermost function that it is inlined into, or `function` if it is not inlined.
    pub root: Guid,
    /// The node that it is inlined into, and the index of the call probe there.
    pub caller: Option<(u32, u32)>,
    pub locations: Box<[Location]>,
    /// Whether it and all its callers have descriptors.
    pub is_described: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub address: u64,
    pub node: u32,
    pub location: Location,
    pub is_call: bool,
}

impl Probe {
    pub fn is_entry(&self) -> bool {
        self.location.offset == 1
    }

    /// The location without its discriminator. All copies of a call are counted there.
    pub fn index(&self) -> Location {
        Location { discriminator: 0, ..self.location }
    }
}

#[derive(Debug, Default)]
pub struct Probes {
    pub descriptors: FxHashMap<Guid, Descriptor>,
    pub nodes: Vec<InlineNode>,
    /// By address, and then in the order of the file.
    pub all: Vec<Probe>,
    /// How many probes were left out because their function has no descriptor.
    pub undescribed: u64,
}

impl Probes {
    pub fn at(&self, address: u64) -> impl Iterator<Item = &Probe> {
        let first = self.all.partition_point(|probe| probe.address < address);
        self.all[first..].iter().take_while(move |probe| probe.address == address)
    }

    pub fn within(&self, addresses: Range<u64>) -> impl Iterator<Item = &Probe> {
        let first = self.all.partition_point(|probe| probe.address < addresses.start);
        self.all[first..].iter().take_while(move |probe| probe.address < addresses.end)
    }

    pub fn is_inlined(&self, probe: &Probe) -> bool {
        self.nodes[probe.node as usize].caller.is_some()
    }

    pub fn call_at(&self, address: u64) -> Option<&Probe> {
        self.at(address).find(|probe| probe.is_call)
    }

    /// Appends the probe's inline frames to `frames`, outermost first. If an inlined call has the
    /// index 0, the compiler cannot match it, so it and all its callers are dropped.
    pub fn descend(&self, frames: &mut Vec<SampleFrame>, probe: &Probe) {
        let mut step = Some((probe.node, probe.location.offset));
        let mut inner = Vec::new();
        while let Some((node, offset)) = step {
            if offset == 0 && !inner.is_empty() {
                frames.clear();
                break;
            }
            let InlineNode { function, caller, .. } = self.nodes[node as usize];
            inner.push(SampleFrame { function, location: Location { offset, discriminator: 0 } });
            step = caller;
        }
        frames.extend(inner.iter().rev());
    }

    /// The probe's inline frames, outermost first.
    pub fn frames(&self, probe: &Probe) -> Vec<SampleFrame> {
        let mut frames = Vec::new();
        self.descend(&mut frames, probe);
        frames
    }
}
