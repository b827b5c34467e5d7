//! Reads a binary's instructions, functions and probes, for a trace.

mod parts;

use std::collections::BTreeMap;
use std::sync::Arc;

use iced_x86::FlowControl;
use object::{Object, ObjectSymbol};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Code;
use crate::format::probes;
use crate::model::code::probes::Probes;
use crate::model::code::program::{Flow, Index, Instruction, Program};
use crate::model::ids::{BuildId, Guid};
use crate::model::sample::SampleFrame;
use crate::symbolize::dwarf::DebugInfo;
use crate::symbolize::elf::ElfFile;
use crate::symbolize::{OpenModule, SymbolizeError, Symbolizer};

type Result<T> = std::result::Result<T, SymbolizeError>;

/// The names at each address.
type Symbols<'a> = BTreeMap<u64, Vec<&'a str>>;

/// A binary that the user named.
pub struct Binary<'a> {
    module: &'a OpenModule,
    pub file: &'a ElfFile,
}

impl Symbolizer {
    /// Those that have code.
    pub fn named_binaries(&mut self) -> Result<Vec<Binary<'_>>> {
        let ids = self.find_named();
        let binaries = ids.iter().filter_map(|id| {
            let module = &self.modules[id];
            Some(Binary { module, file: module.files.iter().find(|file| file.has_code)? })
        });
        match (Vec::from_iter(binaries), self.search.named.first()) {
            (none, Some(file)) if none.is_empty() => Err(SymbolizeError::NoCode(file.path.clone())),
            (binaries, _) => Ok(binaries),
        }
    }
}

impl Binary<'_> {
    pub fn id(&self) -> &BuildId {
        self.file.identity()
    }

    /// Whether a file of this name could be it, by any link.
    pub fn is_called(&self, name: &str) -> bool {
        let paths = self
            .module
            .files
            .iter()
            .flat_map(|file| [Some(file.path.clone()), file.path.canonicalize().ok()]);
        paths
            .flatten()
            .any(|path| path.file_name().is_some_and(|own| own.to_string_lossy() == name))
    }

    /// The link-time address of the code at an offset in the file.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        self.file.segments.iter().find_map(|segment| {
            let distance = offset
                .checked_sub(segment.file_offset)
                .filter(|distance| *distance < segment.size)?;
            segment.address.checked_add(distance)
        })
    }

    pub fn has_code_at(&self, address: u64) -> bool {
        self.file
            .segments
            .iter()
            .any(|segment| address.wrapping_sub(segment.address) < segment.size)
    }

    /// Everything but the frames of its instructions, which [`Self::frames`] gives.
    pub fn read(&self, uses_probes: bool) -> Result<(Program, Option<DebugInfo>)> {
        let (parsed, table) = (self.file.parse()?, self.module.symbols()?);
        let code = Code::new(&parsed, &table)
            .ok_or_else(|| SymbolizeError::architecture(&self.file.path, &parsed))?;
        let mut symbols = Symbols::new();
        for file in self.module.files.iter().map(Arc::as_ref) {
            for symbol in file.parse()?.symbols().filter(ObjectSymbol::is_definition) {
                symbols.entry(symbol.address()).or_default().extend(symbol.name());
            }
        }
        let mut program = Program {
            probes: if uses_probes { self.probes(&symbols)? } else { None },
            is_flow_sensitive: symbols
                .values()
                .flatten()
                .any(|name| *name == "__llvm_fs_discriminator__"),
            ..Program::default()
        };

        let debug_info = self.module.sections().map(DebugInfo::load).transpose()?;
        let (mut functions, missing) =
            debug_info.as_ref().map(DebugInfo::functions).transpose()?.unwrap_or_default();
        functions.retain(|(_, range)| {
            !range.is_empty() && range.start != 0 && self.has_code_at(range.start)
        });
        if functions.is_empty() && program.probes.is_none() || missing > 0 {
            let mut tried = Vec::from_iter(self.module.misses.iter().map(ToString::to_string));
            tried.extend(
                (missing > 0).then(|| format!("{missing} of its .dwo files were not found")),
            );
            return Err(SymbolizeError::Stripped {
                path: self.file.path.clone(),
                build_id: self.id().clone(),
                tried,
            });
        }
        parts::add_described(&mut program, functions, &symbols);
        parts::add_probed(&mut program, &table, &symbols);
        add_instructions(&mut program, &code, &symbols);
        Ok((program, debug_info))
    }

    fn probes(&self, symbols: &Symbols<'_>) -> Result<Option<Probes>> {
        for file in &self.module.files {
            let parsed = file.parse()?;
            let (descriptors, nodes) = (
                file.section(&parsed, ".pseudo_probe_desc")?,
                file.section(&parsed, ".pseudo_probe")?,
            );
            if !descriptors.is_empty() && !nodes.is_empty() {
                let addresses = symbols.iter().flat_map(|(address, names)| {
                    names.iter().map(|name| (Guid::of_name(name.as_bytes()), *address))
                });
                let probes = probes::read(&descriptors, &nodes, &addresses.collect());
                return probes
                    .map(Some)
                    .map_err(|error| file.damaged(format!("in its pseudo-probes, {error}")));
            }
        }
        Ok(None)
    }

    /// The inline chains of these instructions, outermost first.
    pub fn frames(
        debug_info: &DebugInfo,
        program: &mut Program,
        wanted: Vec<Index>,
    ) -> Result<FxHashMap<Index, Box<[SampleFrame]>>> {
        let addresses = wanted.iter().map(|index| program.instructions[*index as usize].address);
        let frames = debug_info.sample_frames(addresses, &mut program.names)?;
        Ok(wanted.into_iter().zip(frames).collect())
    }
}

/// Decodes from each symbol to the next, so that data in the code cannot mislead for long.
fn add_instructions(program: &mut Program, code: &Code<'_>, symbols: &Symbols<'_>) {
    let mut stretches = Vec::new();
    for (name, start, bytes) in &code.sections {
        let section = *start..start.saturating_add(bytes.len() as u64);
        if name.starts_with(".plt") || *name == ".iplt" {
            program.stubs.push(section);
            continue;
        }
        let starts = Vec::from_iter(
            symbols.range(section.clone()).map(|(start, _)| *start).chain([section.end]),
        );
        stretches.extend(starts.windows(2).map(|pair| (pair[0], pair[1] - pair[0])));
    }
    let decoded = stretches
        .into_par_iter()
        .flat_map_iter(|(start, size)| code.instructions(start, size).flat_map(describe));
    program.instructions = decoded.collect();
    program.instructions.sort_by_key(|instruction| instruction.address);
}

/// LLVM counts a `lock` prefix as an instruction of its own, and totals show it.
fn describe(decoded: iced_x86::Instruction) -> impl Iterator<Item = Instruction> {
    let flow = match decoded.flow_control() {
        FlowControl::Call if decoded.is_call_near() => Flow::Call,
        FlowControl::IndirectCall => Flow::Call,
        FlowControl::Return => Flow::Return,
        FlowControl::UnconditionalBranch => Flow::Jump,
        FlowControl::IndirectBranch => Flow::IndirectJump,
        FlowControl::ConditionalBranch => Flow::Conditional,
        _ => Flow::Straight,
    };
    let (address, prefix) = (decoded.ip(), u8::from(decoded.has_lock_prefix()));
    let reach = match decoded.near_branch_target() {
        0 => 0,
        target => target.wrapping_sub(address) as i32,
    };
    let lock =
        (prefix > 0).then_some(Instruction { address, size: 1, flow: Flow::Straight, reach: 0 });
    let size = decoded.len() as u8 - prefix;
    lock.into_iter().chain([Instruction {
        address: address.wrapping_add(prefix.into()),
        size,
        flow,
        reach,
    }])
}
