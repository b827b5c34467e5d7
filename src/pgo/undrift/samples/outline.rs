//! Where each function has code and calls, as a profile shows it, and as a binary does.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::model::code::calls::{CallLists, INDIRECT};
use crate::model::code::probes::Probes;
use crate::model::code::program::{Flow, InstructionIndex, Program};
use crate::model::ids::Guid;
use crate::model::sample::{Location, Names, SampleFrame, SampleProfile, leaf_of};
use crate::pgo::undrift::target::refusal;
use crate::pgo::unwind::discriminator;
use crate::symbolize::Binary;

/// The frames of so many instructions are in memory at a time.
const INSTRUCTIONS_AT_ONCE: usize = 1 << 18;

/// The functions of one build. In its call lists, a discriminator stands for the column.
#[derive(Default)]
pub struct BuildOutline {
    pub calls: CallLists,
    /// The lines or probes of each function.
    pub places: FxHashMap<Guid, BTreeSet<Location>>,
    /// Of the functions that have probes.
    pub checksums: FxHashMap<Guid, u64>,
    pub names: Names,
}

impl BuildOutline {
    fn add(&mut self, SampleFrame { function, location }: SampleFrame, callee: Option<Guid>) {
        self.places.entry(function).or_default().insert(location);
        let place = (location.offset, location.discriminator);
        self.calls.0.entry(function).or_default().anchors.extend(callee.map(|it| (place, it)));
    }

    /// Each frame but the last calls the next.
    fn add_calls(&mut self, frames: &[SampleFrame]) {
        for pair in frames.windows(2) {
            self.add(pair[0], Some(pair[1].function));
        }
    }

    pub fn of_profile(profile: &SampleProfile) -> Self {
        let mut outline = Self::default();
        profile.walk(|path, record| {
            let function = leaf_of(path);
            outline.add_calls(path);
            outline.calls.0.entry(function).or_default();
            for &location in record.lines.keys() {
                outline.add(SampleFrame { function, location }, None);
            }
            for &(location, callee) in record.targets.keys() {
                outline.add(SampleFrame { function, location }, Some(callee));
                outline.calls.0.entry(callee).or_default();
            }
            if record.checksum != 0 {
                outline.checksums.insert(function, record.checksum);
            }
        });
        outline
    }

    pub fn add_binary(&mut self, binary: &Binary<'_>, is_probe_based: bool) -> Result<()> {
        let (mut program, debug_info) = binary.read(is_probe_based)?;
        match (&program.probes, debug_info) {
            (Some(probes), _) => self.add_probes(probes, &program),
            (None, Some(debug_info)) if !is_probe_based => {
                let all = Vec::from_iter(0..program.instructions.len() as InstructionIndex);
                for some in all.chunks(INSTRUCTIONS_AT_ONCE) {
                    for (index, chain) in Binary::frames(&debug_info, &mut program, some.to_vec())?
                    {
                        self.add_instruction(index, chain, &program);
                    }
                }
            }
            (None, _) => {
                return Err(refusal(
                    format!(
                        "the runs go by pseudo-probes, but {} has none",
                        binary.file.path.display()
                    ),
                    "build it with -fpseudo-probe-for-profiling",
                ));
            }
        }
        // A call can name a function otherwise than its debug info does.
        for callee in program.parts.iter().filter_map(|part| part.callee) {
            self.calls.0.entry(callee).or_default();
        }
        self.names.0.extend(program.names.0);
        Ok(())
    }

    fn add_instruction(
        &mut self,
        index: InstructionIndex,
        mut chain: Box<[SampleFrame]>,
        program: &Program,
    ) {
        for frame in &mut chain {
            (frame.location, _) = discriminator::in_profile(frame.location, program);
        }
        self.add_calls(&chain);
        if let Some(leaf) = chain.last() {
            self.add(*leaf, callee_at(index, program));
        }
    }

    fn add_probes(&mut self, probes: &Probes, program: &Program) {
        for (function, descriptor) in &probes.descriptors {
            self.checksums.insert(*function, descriptor.checksum);
            self.calls.0.entry(*function).or_default();
        }
        for node in &probes.nodes {
            if let Some((caller, offset)) = node.caller {
                let function = probes.nodes[caller as usize].function;
                let location = Location { offset, discriminator: 0 };
                self.add(SampleFrame { function, location }, Some(node.function));
            }
        }
        for probe in &probes.all {
            let call = program.find(probe.address).filter(|_| probe.is_call);
            let function = probes.nodes[probe.node as usize].function;
            let callee = call.and_then(|index| callee_at(index, program));
            self.add(SampleFrame { function, location: probe.location }, callee);
        }
    }
}

/// A profile names no callee outside its binary, so such a call counts as none.
fn callee_at(index: InstructionIndex, program: &Program) -> Option<Guid> {
    let instruction = program.at(index);
    match instruction.target() {
        Some(target) => program.callee(program.find(target)?),
        None => (instruction.flow == Flow::Call).then_some(INDIRECT),
    }
}
