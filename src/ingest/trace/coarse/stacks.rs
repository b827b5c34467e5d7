//! Turns each sampled stack into a record, whose context has the inlined frames too.

use std::collections::BTreeMap;
use std::ops::Range;

use super::generated::GeneratedNames;
use super::modules::{SampledModule, SampledModules};
use super::unwound;
use crate::error::Result;
use crate::ingest::trace::events::EventMeasure;
use crate::ingest::trace::files::FileId;
use crate::model::debug_info::{FunctionInfo, LINE_OFFSET_MASK, SourceLine};
use crate::model::ids::{BuildId, Guid};
use crate::model::printed_name::UNKNOWN;
use crate::model::sample::run::SampleRun;
use crate::model::sample::trace::{Sample, Trace, TraceAddress, is_kernel_address, is_perf_map};
use crate::model::sample::{Location, MAX_DEPTH, SampleFrame};
use crate::names::recorded_name::normalize;
use crate::names::symbol::{canonical, without_gcc_suffixes};
use crate::pgo::unwind::TraceOptions;
use crate::symbolize::{KernelSymbols, Resolution, SourceFrame, Symbolizer};

/// The function of the linker's stubs.
const STUBS: &str = "[plt]";
/// The module of all generated code that has a name.
const JIT: &str = "[JIT]";

/// A frame of the trace, either as a sampled address or as a return address.
#[derive(Clone, Copy)]
struct FrameLookup {
    frame: usize,
    /// Whether it is a return address. The call just before it is then looked up instead.
    is_return: bool,
}

impl FrameLookup {
    fn slot(self) -> usize {
        2 * self.frame + usize::from(self.is_return)
    }

    fn of_slot(slot: usize) -> Self {
        Self { frame: slot / 2, is_return: slot % 2 == 1 }
    }
}

/// Turns a sample's stack into the addresses to look up.
struct StackWalker {
    is_in_kernel: Vec<bool>,
    is_unknown: Vec<bool>,
    is_dead_end: Vec<bool>,
    most_callers: usize,
}

impl StackWalker {
    fn new(trace: &Trace, modules: &SampledModules, options: &TraceOptions) -> Self {
        let is_in_kernel = |place: &TraceAddress| match *place {
            TraceAddress::Unmapped(address) | TraceAddress::Printed(_, address) => {
                is_kernel_address(address)
            }
            _ => place.file().is_some_and(|file| trace.files[file as usize].is_in_kernel),
        };
        let is_unknown = |(frame, place): (u32, &TraceAddress)| {
            place.file().is_none() && !trace.files.is_empty() && !trace.symbols.contains_key(&frame)
        };
        Self {
            is_in_kernel: trace.frames.iter().map(is_in_kernel).collect(),
            is_unknown: (0..).zip(&trace.frames).map(is_unknown).collect(),
            is_dead_end: unwound::dead_ends(trace, modules),
            most_callers: if options.ignore_stacks { 0 } else { MAX_DEPTH },
        }
    }

    /// Outermost first.
    fn entries(&self, sample: Sample<'_>) -> impl Iterator<Item = FrameLookup> {
        let stack = &sample.stack[..sample.stack.len().min(1 + self.most_callers)];
        let dead_end = stack.iter().position(|frame| self.is_dead_end[*frame as usize]);
        let stack = dead_end.map_or(stack, |depth| &stack[..=depth]);
        // Beyond code without frame pointers, a stack ends in garbage that differs every time.
        let last = stack.iter().rposition(|frame| !self.is_unknown[*frame as usize]).unwrap_or(0);
        (0..=last).rev().map(move |depth| {
            let frame = stack[depth] as usize;
            // A fault or an interrupt enters the kernel at the address itself, so that is no return
            // address.
            let is_left_for_kernel =
                |callee: u32| self.is_in_kernel[callee as usize] && !self.is_in_kernel[frame];
            FrameLookup { frame, is_return: depth > 0 && !is_left_for_kernel(stack[depth - 1]) }
        })
    }
}

/// Also returns how many distinct addresses have no source position.
pub fn symbolize(
    trace: &Trace,
    measures: &[EventMeasure],
    modules: &SampledModules,
    generated: &GeneratedNames,
    symbolizer: &mut Symbolizer,
    options: &TraceOptions,
) -> Result<(SampleRun, u64)> {
    let walker = StackWalker::new(trace, modules, options);
    let mut is_used = vec![false; 2 * trace.frames.len()];
    for entry in trace.samples().flat_map(|sample| walker.entries(sample)) {
        is_used[entry.slot()] = true;
    }
    let used = (0..is_used.len()).filter(|slot| is_used[*slot]).map(FrameLookup::of_slot);
    let mut addresses = BTreeMap::<BuildId, Vec<u64>>::new();
    for (id, address) in used.clone().filter_map(|entry| locate(trace, modules, entry)) {
        addresses.entry(id.clone()).or_default().push(address);
    }
    symbolizer.resolve_found(&addresses)?;

    let run = SampleRun::of_stacks(measures.iter().map(|it| it.measure).collect());
    let mut namer = FrameNamer::new(trace, modules, generated, symbolizer, run);
    let mut chains = vec![Vec::new(); is_used.len()];
    for entry in used {
        chains[entry.slot()] = namer.chain(entry);
    }
    let FrameNamer { mut run, unresolved, .. } = namer;
    let most_frames = options.most_callers.map_or(MAX_DEPTH, |most| MAX_DEPTH.min(most + 1));
    let (mut frames, mut values) = (Vec::new(), Vec::new());
    let mut tags_in_run = vec![None; trace.tag_sets.len()];
    for sample in trace.samples() {
        frames.clear();
        for entry in walker.entries(sample) {
            frames.extend_from_slice(&chains[entry.slot()]);
        }
        let excess = frames.len().saturating_sub(most_frames);
        let tags = *tags_in_run[sample.tags as usize].get_or_insert_with(|| {
            run.amounts.add_tags(trace.tag_sets[sample.tags as usize].clone())
        });
        values.clear();
        values.extend(measures.iter().map(|measure| measure.value_of(sample)));
        run.add_stack(&mut frames[excess..], tags, &values);
    }
    Ok((run, unresolved))
}

/// The binary of an entry, and the link-time address to look up.
fn locate<'a>(
    trace: &Trace,
    modules: &'a SampledModules,
    entry: FrameLookup,
) -> Option<(&'a BuildId, u64)> {
    let address = modules.addresses[entry.frame]?.saturating_sub(entry.is_return.into());
    Some((modules.all.get(&trace.frames[entry.frame].file())?.build_id.as_ref()?, address))
}

fn printed_name(name: &str) -> String {
    if name.ends_with("@plt") { STUBS.to_owned() } else { normalize(name) }
}

/// Finds the best names that there are for each entry.
struct FrameNamer<'a> {
    trace: &'a Trace,
    modules: &'a SampledModules,
    generated: &'a GeneratedNames,
    symbolizer: &'a Symbolizer,
    stubs: BTreeMap<FileId, Vec<Range<u64>>>,
    /// Read when a binary first has an address outside its functions.
    labels: BTreeMap<BuildId, Vec<(Range<u64>, String)>>,
    kernel: Option<KernelSymbols>,
    run: SampleRun,
    unresolved: u64,
}

impl<'a> FrameNamer<'a> {
    fn new(
        trace: &'a Trace,
        modules: &'a SampledModules,
        generated: &'a GeneratedNames,
        symbolizer: &'a Symbolizer,
        run: SampleRun,
    ) -> Self {
        let stubs = modules.all.iter().filter_map(|(file_id, module)| {
            Some((*file_id, symbolizer.binary(module.build_id.as_ref()?, false)?.stubs()))
        });
        let needs_list = |(file_id, module): (&FileId, &SampledModule)| {
            !module.is_found && file_id.is_some_and(|it| trace.files[it as usize].is_in_kernel)
        };
        let has_unnamed_kernel_code = modules.all.iter().any(needs_list);
        Self {
            trace,
            modules,
            generated,
            symbolizer,
            stubs: stubs.collect(),
            labels: BTreeMap::new(),
            kernel: has_unnamed_kernel_code.then(|| KernelSymbols::find(trace)).flatten(),
            run,
            unresolved: 0,
        }
    }

    /// Outermost first, and never empty.
    fn chain(&mut self, entry: FrameLookup) -> Vec<SampleFrame> {
        let file_id = self.trace.frames[entry.frame].file();
        let located = locate(self.trace, self.modules, entry);
        let module =
            self.modules.all.get(&file_id).filter(|_| file_id.is_some() || located.is_some());
        let found = located.and_then(|(id, address)| Some((self.symbolizer.module(id)?, address)));
        if let Some(Resolution::Frames(chain)) = found.and_then(|(it, at)| it.resolution(at)) {
            return chain.iter().rev().map(|frame| self.source_frame(frame, module)).collect();
        }
        if let Some(name) = self.generated_name(entry) {
            let module = SampledModule { name: JIT.to_owned(), ..SampledModule::default() };
            return vec![SampleFrame::leaf(self.function(name, Some(&module)))];
        }
        // Kernel addresses are not expected to have lines, so they do not count as unresolved.
        let is_in_kernel = file_id.is_some_and(|file| self.trace.files[file as usize].is_in_kernel);
        self.unresolved += u64::from(!is_in_kernel);
        let is_stub = |address| self.stubs[&file_id].iter().any(|stubs| stubs.contains(&address));
        let name = match found {
            Some((_, address)) if is_stub(address) => Some(STUBS.to_owned()),
            Some((binary, address)) => binary.symbol(address).map(|it| it.function().to_owned()),
            None => self.kernel_symbol(entry),
        };
        // Only a script has the vDSO's few symbols. They are ignored, so that perf.data gives the
        // same names.
        let printed = self.trace.symbols.get(&(entry.frame as u32));
        let printed = printed.filter(|_| module.is_none_or(|module| module.name != "[vdso]"));
        let name = name
            .or_else(|| located.and_then(|(id, address)| self.label(id, address)))
            .or_else(|| printed.map(|symbol| printed_name(&symbol.name)))
            .unwrap_or_else(|| module.map_or(UNKNOWN, |module| &module.stand_in).to_owned());
        let inlined = printed.iter().flat_map(|symbol| symbol.inlined.iter().rev());
        let names = std::iter::once(name).chain(inlined.map(|name| printed_name(name)));
        names.map(|name| SampleFrame::leaf(self.function(&name, module))).collect()
    }

    fn label(&mut self, id: &BuildId, address: u64) -> Option<String> {
        let binary = self.symbolizer.binary(id, false)?;
        let labels = self.labels.entry(id.clone()).or_insert_with(|| binary.labels());
        labels.iter().find(|(range, _)| range.contains(&address)).map(|(_, name)| name.clone())
    }

    /// It is spelled as its compiler wrote it, since it need not be of a language that we know.
    fn generated_name(&self, FrameLookup { frame, is_return }: FrameLookup) -> Option<&'a str> {
        let file = &self.trace.files[self.trace.frames[frame].file()? as usize];
        if is_perf_map(file.path.as_bytes()) {
            return Some(&self.trace.symbols.get(&(frame as u32))?.name);
        }
        self.generated.at(self.trace, frame, is_return)
    }

    fn kernel_symbol(&self, entry: FrameLookup) -> Option<String> {
        let TraceAddress::Mapped(file, offset) = self.trace.frames[entry.frame] else {
            return None;
        };
        let file = &self.trace.files[file as usize];
        let name = self.kernel.as_ref()?.at(file, offset.saturating_sub(entry.is_return.into()))?;
        Some(without_gcc_suffixes(name).to_owned())
    }

    fn source_frame(&mut self, frame: &SourceFrame, module: Option<&SampledModule>) -> SampleFrame {
        let offset = frame.line.wrapping_sub(frame.function_line) & LINE_OFFSET_MASK;
        let function = self.function(frame.profiled_name(), module);
        if let Some((build_id, file)) =
            module.and_then(|it| it.build_id.clone()).zip(frame.file.clone())
            && frame.line > 0
        {
            let first = SourceLine { file, line: frame.function_line, file_md5: frame.file_md5 };
            self.run.first_lines.entry(build_id).or_default().entry(function).or_insert(first);
        }
        SampleFrame { function, location: Location { offset, discriminator: 0 } }
    }

    fn function(&mut self, symbol: &str, module: Option<&SampledModule>) -> Guid {
        let function = self.run.profile.names.add(canonical(symbol));
        let is_own = module.is_some_and(|module| module.is_own);
        let library = module.filter(|_| !is_own).map(|module| module.name.clone());
        let known = self.run.functions.entry(function).or_default();
        *known = std::mem::take(known).or(&FunctionInfo { is_own, library, ..Default::default() });
        function
    }
}
