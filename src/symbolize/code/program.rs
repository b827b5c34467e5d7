//! Reads a binary's instructions, functions and probes, for a trace.
//!
//! Functions are named by the rules of `llvm-profgen`, so that the compiler finds the same names in
//! our profile.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use iced_x86::FlowControl;
use object::{Object, ObjectSymbol};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Code;
use crate::format::probes;
use crate::model::code::probes::Probes;
use crate::model::code::program::{Flow, FunctionPart, Instruction, InstructionIndex, Program};
use crate::model::ids::{BuildId, Guid};
use crate::model::sample::SampleFrame;
use crate::model::sample::trace::is_kernel_address;
use crate::names::symbol::c_identifier;
use crate::symbolize::dwarf::{DebugInfo, FunctionRanges};
use crate::symbolize::elf::{ElfFile, PAGE};
use crate::symbolize::symbols::SymbolTable;
use crate::symbolize::{OpenModule, SymbolizeError, Symbolizer};

type Result<T> = std::result::Result<T, SymbolizeError>;

/// The symbol that marks a binary as built with flow-sensitive discriminators.
const FLOW_SENSITIVE_MARK: &str = "__llvm_fs_discriminator__";

/// The suffixes that are cut from a callee's name. `.resume` is not among them, since the body of
/// a coroutine is a function of its own in a line-based profile.
const COPY_SUFFIXES: [&str; 2] = [".llvm.", ".part."];

/// The suffixes that a symbol can gain after its function got its probes, in the order in which
/// LLVM cuts them.
const LATE_SUFFIXES: [&str; 10] = [
    ".cleanup",
    ".destroy",
    ".resume",
    ".cold",
    ".warm",
    ".llvm.",
    ".part.",
    ".isra.",
    ".constprop.",
    ".lto_priv.",
];

/// The names at each address.
type NamesByAddress<'a> = BTreeMap<u64, Vec<&'a str>>;

/// The binary of a file that perf recorded.
pub struct Binary<'a> {
    pub module: &'a OpenModule,
    pub file: &'a ElfFile,
    pub is_kernel: bool,
}

impl Symbolizer {
    /// The named binaries that have code. It is an error to have named only debug files.
    pub fn named_binaries(&mut self) -> Result<Vec<BuildId>> {
        let mut ids = self.find_named();
        ids.retain(|id| self.modules[id].code_file().is_some());
        if ids.is_empty()
            && let Some(file) = self.locator.named.first()
        {
            return Err(SymbolizeError::NoCode(file.path.clone()));
        }
        Ok(ids)
    }

    /// If `named_is_kernel`, a binary of the user's is taken for the kernel wherever it was linked.
    pub fn binary(&self, id: &BuildId, named_is_kernel: bool) -> Option<Binary<'_>> {
        let module = self.modules.get(id)?;
        let file = module.code_file()?;
        let is_high = file.segments.first().is_some_and(|code| is_kernel_address(code.address));
        Some(Binary { module, file, is_kernel: is_high || (named_is_kernel && module.is_named) })
    }
}

impl Binary<'_> {
    /// The symbols that several static functions of C or C++ have. Functions of one size are taken
    /// for copies from one header, and left out.
    pub fn twins(&self) -> FxHashMap<Guid, &str> {
        let mut sizes = FxHashMap::default();
        let mut twins = FxHashMap::default();
        for symbol in self.module.symbols().all() {
            let name: &str = &symbol.name;
            let may_be_static = c_identifier(name).is_some() || name.contains("_GLOBAL__N_");
            if may_be_static && *sizes.entry(name).or_insert(symbol.size) != symbol.size {
                twins.insert(Guid::of_symbol(name), name);
            }
        }
        twins
    }

    pub fn id(&self) -> &BuildId {
        self.file.identity()
    }

    pub fn name(&self) -> Option<String> {
        self.module.name.clone()
    }

    /// Whether one of its files has this name, directly or as the target of a symbolic link.
    pub fn is_called(&self, name: &str) -> bool {
        let has_name =
            |path: &Path| path.file_name().is_some_and(|own| own.to_string_lossy() == name);
        self.module.files.iter().any(|file| {
            has_name(&file.path) || file.path.canonicalize().is_ok_and(|real| has_name(&real))
        })
    }

    /// The link-time address of the code at an offset in the file, or in the kernel's mapping.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        if self.is_kernel { self.address_in_copy(offset) } else { self.file.address_of(offset) }
    }

    /// Likewise for memory that holds its code from the first page on, and nothing else.
    pub fn address_in_copy(&self, offset: u64) -> Option<u64> {
        self.as_linked((self.file.segments.first()?.address / PAGE * PAGE).checked_add(offset)?)
    }

    /// The address itself, if it is a link-time address of its code.
    pub fn as_linked(&self, address: u64) -> Option<u64> {
        self.has_code_at(address).then_some(address)
    }

    pub fn has_code_at(&self, address: u64) -> bool {
        self.file
            .segments
            .iter()
            .any(|segment| address.wrapping_sub(segment.address) < segment.size)
    }

    /// Reads everything but the frames of its instructions, which [`Self::frames`] gives.
    pub fn read(&self, uses_probes: bool) -> Result<(Program, Option<DebugInfo>)> {
        let parsed = self.file.parse()?;
        let table = self.module.symbols();
        let code = Code::new(&parsed, table)
            .ok_or_else(|| SymbolizeError::architecture(&self.file.path, &parsed))?;
        let symbols = self.defined_symbols()?;
        let mut program = Program {
            probes: if uses_probes { self.probes(&symbols)? } else { None },
            is_flow_sensitive: symbols.values().flatten().any(|name| *name == FLOW_SENSITIVE_MARK),
            ..Program::default()
        };

        let debug_info = self.module.sections().map(DebugInfo::load).transpose()?;
        let FunctionRanges { mut ranges, missing_split_files } = match &debug_info {
            Some(debug_info) => debug_info.functions()?,
            None => FunctionRanges::default(),
        };
        // The linker leaves the functions that it discards at address 0.
        ranges.retain(|(_, range)| {
            !range.is_empty() && range.start != 0 && self.has_code_at(range.start)
        });
        if (ranges.is_empty() && program.probes.is_none()) || missing_split_files > 0 {
            let missing = (missing_split_files > 0)
                .then(|| format!("{missing_split_files} of its .dwo files were not found"));
            return Err(self.module.stripped(self.id(), missing));
        }
        add_described(&mut program, ranges, &symbols);
        add_probed(&mut program, table, &symbols);
        add_instructions(&mut program, &code, &symbols);
        Ok((program, debug_info))
    }

    fn defined_symbols(&self) -> Result<NamesByAddress<'_>> {
        let mut symbols = NamesByAddress::new();
        for file in &self.module.files {
            for symbol in file.parse()?.symbols().filter(ObjectSymbol::is_definition) {
                symbols.entry(symbol.address()).or_default().extend(symbol.name());
            }
        }
        Ok(symbols)
    }

    fn probes(&self, symbols: &NamesByAddress<'_>) -> Result<Option<Probes>> {
        for file in &self.module.files {
            let parsed = file.parse()?;
            let descriptors = file.section(&parsed, ".pseudo_probe_desc")?;
            let nodes = file.section(&parsed, ".pseudo_probe")?;
            if descriptors.is_empty() || nodes.is_empty() {
                continue;
            }
            let addresses = symbols.iter().flat_map(|(address, names)| {
                names.iter().map(|name| (Guid::of_name(name.as_bytes()), *address))
            });
            let probes = probes::read(&descriptors, &nodes, &addresses.collect())
                .map_err(|error| file.damaged(format!("in its pseudo-probes, {error}")))?;
            return Ok(Some(probes));
        }
        Ok(None)
    }

    /// The inline chains of these instructions, outermost first.
    pub fn frames(
        debug_info: &DebugInfo,
        program: &mut Program,
        wanted: Vec<InstructionIndex>,
    ) -> Result<FxHashMap<InstructionIndex, Box<[SampleFrame]>>> {
        let addresses = wanted.iter().map(|index| program.instructions[*index as usize].address);
        let frames =
            debug_info.sample_frames(addresses, &mut program.names, &mut program.first_lines)?;
        Ok(wanted.into_iter().zip(frames).collect())
    }
}

/// Decodes anew from each symbol, so that data between functions cannot throw the decoder off.
fn add_instructions(program: &mut Program, code: &Code<'_>, symbols: &NamesByAddress<'_>) {
    let mut ranges = Vec::new();
    for section in &code.sections {
        let addresses = section.addresses();
        if section.holds_stubs() {
            program.stubs.push(addresses);
            continue;
        }
        let starts = Vec::from_iter(
            symbols.range(addresses.clone()).map(|(start, _)| *start).chain([addresses.end]),
        );
        ranges.extend(starts.windows(2).map(|pair| (pair[0], pair[1] - pair[0])));
    }
    let decoded = ranges
        .into_par_iter()
        .flat_map_iter(|(start, size)| code.instructions(start, size).flat_map(describe));
    program.instructions = decoded.collect();
    program.instructions.sort_by_key(|instruction| instruction.address);
}

/// LLVM counts a `lock` prefix as an instruction of its own. So do we, or totals would differ.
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
    let address = decoded.ip();
    let displacement = match decoded.near_branch_target() {
        0 => 0,
        target => target.wrapping_sub(address) as i32,
    };
    let prefix_size = u8::from(decoded.has_lock_prefix());
    let lock = Instruction { address, size: 1, flow: Flow::Straight, displacement: 0 };
    let rest = Instruction {
        address: address.wrapping_add(prefix_size.into()),
        size: decoded.len() as u8 - prefix_size,
        flow,
        displacement,
    };
    let lock = if decoded.has_lock_prefix() { Some(lock) } else { None };
    lock.into_iter().chain([rest])
}

fn without_suffixes<'a>(suffixes: &[&str], symbol: &'a str) -> &'a str {
    suffixes.iter().fold(symbol, |name, suffix| match name.rsplit_once(suffix) {
        Some((stem, tail)) if !tail.contains('.') => stem,
        _ => name,
    })
}

/// Adds the functions of the debug info.
fn add_described(
    program: &mut Program,
    mut functions: Vec<(String, Range<u64>)>,
    symbols: &NamesByAddress<'_>,
) {
    let mut part_counts: FxHashMap<String, usize> = FxHashMap::default();
    for (name, _) in &functions {
        *part_counts.entry(name.clone()).or_default() += 1;
    }
    functions.sort_by_key(|(_, addresses)| addresses.start);
    for same_start in functions.chunk_by(|(_, a), (_, b)| a.start == b.start) {
        let (name, addresses) = same_start[0].clone();
        let descriptions = same_start.iter().filter(|(other, _)| *other == name).count() as u32;
        let is_entry = symbols.get(&addresses.start).is_some_and(|names| {
            part_counts[&name] == 1
                || names.iter().any(|symbol| without_suffixes(&COPY_SUFFIXES, symbol) == name)
        });
        let callee = is_entry.then(|| program.names.add(without_suffixes(&COPY_SUFFIXES, &name)));
        let function = Guid::of_name(name.as_bytes());
        program.parts.push(FunctionPart {
            addresses,
            function,
            callee,
            aliases: Vec::new(),
            descriptions,
        });
    }
}

/// Pseudo-probes name functions by their symbols. So symbols add the functions that the debug info
/// lacks, and correct the names of the others.
fn add_probed(program: &mut Program, table: &SymbolTable, symbols: &NamesByAddress<'_>) {
    let Some(probes) = &program.probes else { return };
    let names = probes.descriptors.iter().map(|(guid, found)| (*guid, found.name.clone()));
    program.names.0.extend(names);
    for part in &mut program.parts {
        part.aliases = aliases(symbols, part.addresses.start, part.function);
    }
    name_by_probes(program, symbols);

    let described: BTreeSet<u64> = program.parts.iter().map(|part| part.addresses.start).collect();
    for symbol in table.all().iter().filter(|symbol| !described.contains(&symbol.start)) {
        let function = program.names.add(without_suffixes(&LATE_SUFFIXES, &symbol.name));
        program.parts.push(FunctionPart {
            addresses: symbol.start..symbol.start.saturating_add(symbol.size),
            function,
            callee: Some(function),
            aliases: aliases(symbols, symbol.start, function),
            descriptions: 1,
        });
    }
    program.parts.sort_by_key(|part| part.addresses.start);
}

/// The other functions that have a symbol at `start`.
fn aliases(symbols: &NamesByAddress<'_>, start: u64, function: Guid) -> Vec<Guid> {
    let names = symbols.get(&start).into_iter().flatten().filter(|name| !name.is_empty());
    let guids = names.map(|name| Guid::of_name(without_suffixes(&LATE_SUFFIXES, name).as_bytes()));
    guids.filter(|guid| *guid != function).collect()
}

/// Debug info calls a coroutine's body `NAME.resume`, and with `-gmlt` it has no mangled names.
/// Where it disagrees with a symbol, the callee is the function whose probes are there.
fn name_by_probes(program: &mut Program, symbols: &NamesByAddress<'_>) {
    let Program { parts, probes: Some(probes), .. } = program else { return };
    let disputed: FxHashSet<Guid> =
        parts.iter().filter(|part| !part.aliases.is_empty()).map(|part| part.function).collect();
    for part in parts.iter_mut().filter(|part| disputed.contains(&part.function)) {
        if !symbols.contains_key(&part.addresses.start) {
            continue;
        }
        let mut roots = probes
            .within(part.addresses.clone())
            .map(|probe| probes.nodes[probe.node as usize].root);
        let probed = roots.find(|root| *root == part.function || part.aliases.contains(root));
        part.callee = probed.or(part.callee);
    }
}
