//! Symbolizes a raw heap profile into a run.

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::diagnosis::Diagnosis;
use super::profile::Profile;
use crate::error::Result;
use crate::format::raw::{self, Dump, Segment};
use crate::model::frame::Frame;
use crate::model::heap_run::{
    self, Allocations, FunctionInfo, HeapRunBuilder, SourceLine, UnresolvedAddress,
};
use crate::model::ids::{BuildId, Guid};
use crate::model::ragged::Ragged;
use crate::symbolize::{Resolution, SourceFrame, SymbolizeError, Symbolizer};

/// The library that the runtime's own frames are credited to, though it is linked statically.
const RUNTIME_LIBRARY: &str = "libclang_rt.memprof";
/// LLVM leaves out frames from these files, in a runtime that has debug info.
const RUNTIME_FILES: [&str; 3] =
    ["memprof_malloc_linux.cpp", "memprof_interceptors.cpp", "memprof_new_delete.cpp"];

pub fn read(bytes: Vec<u8>, symbolizer: &mut Symbolizer) -> Result<Profile> {
    let dumps = raw::read(&bytes)?;
    let mut builder = HeapRunBuilder::default();
    let mut diagnosis = Diagnosis::default();

    // Dumps of different processes load their modules at different addresses.
    for dump in &dumps {
        let main = dump
            .segments
            .first()
            .and_then(|segment| segment.build_id.clone())
            .ok_or(SymbolizeError::NoBuildId)?;
        let build_ids: Vec<BuildId> =
            dump.segments.iter().filter_map(|segment| segment.build_id.clone()).collect();
        symbolizer.load(&build_ids)?;
        let (places, stacks) = locate_addresses(dump);

        let mut wanted = BTreeMap::<BuildId, Vec<u64>>::new();
        for place in &places {
            place
                .build_id
                .iter()
                .for_each(|&id| wanted.entry(id.clone()).or_default().push(place.address));
        }
        let decode = |context| Allocations {
            mib: dump.mib(context),
            allocator: None,
            histogram: dump.histogram(context),
        };
        let (resolved, allocations) = rayon::join(
            || symbolizer.resolve(&wanted),
            || dump.contexts.iter().map(decode).collect(),
        );
        resolved?;
        let mut process =
            Process { symbolizer, main, builder: &mut builder, diagnosis: &mut diagnosis };
        process.add_modules(&build_ids);
        process.add_contexts(&places, &stacks, allocations);
    }
    let format = format!("raw v{}", dumps[0].version);
    // The file's memory is free for the next step to use.
    drop(dumps);
    drop(bytes);
    let run = builder.finish();
    let main = run.facts.modules.first();
    Ok(Profile {
        format,
        program: main.and_then(|module| module.name.clone()),
        build_id: main.map(|module| module.build_id.to_string()),
        warnings: diagnosis.warnings(),
        unresolved: diagnosis.unresolved,
        run,
    })
}

/// An address as the linker saw it.
#[derive(Clone, Copy, Debug)]
struct Place<'a> {
    /// `None` outside every module that has one.
    build_id: Option<&'a BuildId>,
    address: u64,
}

/// The distinct addresses of a dump, and its stacks as indexes into them.
fn locate_addresses<'a>(dump: &'a Dump<'_>) -> (Vec<Place<'a>>, Ragged<u32>) {
    let mut distinct = IndexSet::<u64, FxBuildHasher>::default();
    let mut stacks = Ragged::default();
    stacks.reserve(
        dump.contexts.len(),
        dump.contexts.iter().map(|context| context.addresses().len()).sum(),
    );
    for context in &dump.contexts {
        stacks.push(context.addresses().map(|address| distinct.insert_full(address).0 as u32));
    }
    let mut segments: Vec<&Segment> =
        dump.segments.iter().filter(|segment| segment.build_id.is_some()).collect();
    segments.sort_by_key(|segment| segment.start);
    let locate = |address: u64| {
        let below = &segments[..segments.partition_point(|segment| segment.start <= address)];
        match below.last().filter(|segment| address < segment.end) {
            Some(segment) => Place {
                build_id: segment.build_id.as_ref(),
                address: address.wrapping_sub(segment.load_bias),
            },
            // Such values are debris from code without frame pointers. They differ in every
            // run, so keeping them would keep equal stacks apart.
            None => Place { build_id: None, address: 0 },
        }
    };
    (distinct.into_iter().map(locate).collect(), stacks)
}

/// Adds the contexts of one dump to a run.
struct Process<'a> {
    symbolizer: &'a Symbolizer,
    main: BuildId,
    builder: &'a mut HeapRunBuilder,
    diagnosis: &'a mut Diagnosis,
}

impl Process<'_> {
    fn is_own(&self, build_id: &BuildId) -> bool {
        *build_id == self.main
            || self.symbolizer.module(build_id).is_some_and(|module| module.is_named())
    }

    fn add_modules(&mut self, build_ids: &[BuildId]) {
        for build_id in build_ids {
            if self.builder.facts.modules.iter().all(|known| known.build_id != *build_id) {
                let name = self.symbolizer.module(build_id).and_then(|module| module.name());
                let module = heap_run::Module {
                    build_id: build_id.clone(),
                    name,
                    is_own: self.is_own(build_id),
                };
                self.builder.facts.modules.push(module);
            }
        }
    }

    fn add_contexts(
        &mut self,
        places: &[Place<'_>],
        stacks: &Ragged<u32>,
        mut allocations: Vec<Allocations>,
    ) {
        let (mut callsites, mut allocators) = (vec![None; places.len()], vec![None; places.len()]);
        let is_own: Vec<bool> =
            places.iter().map(|place| place.build_id.is_some_and(|id| self.is_own(id))).collect();
        let mut symbolized = Ragged::default();
        symbolized.reserve(stacks.len(), stacks.items().len());
        for (index, allocations) in allocations.iter_mut().enumerate() {
            // The first address lies in `malloc` or `operator new`, and is no frame.
            let (entry, callers) = stacks[index].split_first().unzip();
            let callers = callers.unwrap_or_default().iter().map(|&place| place as usize);
            allocations.allocator = entry.and_then(|&place| {
                *allocators[place as usize]
                    .get_or_insert_with(|| self.add_allocator(places[place as usize]))
            });
            symbolized.push(callers.clone().map(|place| {
                *callsites[place].get_or_insert_with(|| self.add_callsite(places[place]))
            }));
            self.diagnosis.observe_stack(
                callers.map(|place| (is_own[place], places[place].build_id.is_some())),
            );
        }
        self.builder.add_contexts(symbolized, allocations);
    }

    fn add_allocator(&mut self, place: Place<'_>) -> Option<u32> {
        let symbol = self.symbolizer.module(place.build_id?)?.symbol(place.address)?;
        Some(self.builder.facts.allocators.insert_full(symbol.name.to_string()).0 as u32)
    }

    fn add_callsite(&mut self, place: Place<'_>) -> u32 {
        let module = place.build_id.and_then(|id| self.symbolizer.module(id));
        let is_own = place.build_id.is_some_and(|id| self.is_own(id));
        let library = module.filter(|_| !is_own).and_then(|module| module.name());
        let resolution = module.and_then(|module| module.resolution(place.address));
        let symbol = module.and_then(|module| module.symbol(place.address));
        if let (Some(build_id), Some(Resolution::Frames(chain))) = (place.build_id, resolution) {
            return self.add_chain(build_id, chain, is_own, library);
        }
        let reason = match resolution {
            Some(Resolution::Unresolved { reason }) => reason,
            _ => "outside every module",
        };
        let is_runtime = symbol.is_some_and(|symbol| symbol.is_runtime());
        self.diagnosis.observe_unresolved(is_own && !is_runtime);
        let address =
            UnresolvedAddress { build_id: place.build_id.cloned(), address: place.address, reason };
        let function = address.guid();
        let info = FunctionInfo {
            linkage_name: symbol.map(|symbol| symbol.name.to_string()),
            library: if is_runtime { Some(RUNTIME_LIBRARY.to_owned()) } else { library },
            unresolved: Some(address),
        };
        self.builder.facts.functions.insert(function, info);
        self.builder
            .add_callsite(&[Frame { function, line_offset: 0, column: 0, is_inline: false }], false)
    }

    fn add_chain(
        &mut self,
        build_id: &BuildId,
        chain: &[SourceFrame],
        is_own: bool,
        library: Option<String>,
    ) -> u32 {
        let file_name =
            chain[0].file.as_deref().and_then(|file| Path::new(file).file_name()?.to_str());
        let is_runtime = file_name.is_some_and(|name| RUNTIME_FILES.contains(&name));
        let library = if is_runtime { Some(RUNTIME_LIBRARY.to_owned()) } else { library };
        if is_own && !is_runtime {
            self.diagnosis.observe_chain(chain);
        }
        let facts = &mut self.builder.facts;
        let mut frames = Vec::with_capacity(chain.len());
        for (position, source) in chain.iter().enumerate() {
            let frame = Frame {
                function: Guid::of_symbol(&source.function),
                line_offset: source.line.wrapping_sub(source.function_line),
                column: source.column,
                is_inline: position + 1 < chain.len(),
            };
            let info = facts.functions.entry(frame.function).or_insert_with(|| FunctionInfo {
                linkage_name: Some(source.function.clone()),
                library: library.clone(),
                unresolved: None,
            });
            info.library.take_if(|_| library.is_none());
            if let Some(file) = &source.file {
                let line = || SourceLine { file: file.clone(), line: source.line };
                facts.source_lines.entry((build_id.clone(), frame)).or_insert_with(line);
            }
            frames.push(frame);
        }
        self.builder.add_callsite(&frames, is_own && !is_runtime)
    }
}
