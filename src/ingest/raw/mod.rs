//! Symbolizes a raw heap profile into a run.

pub mod forks;
mod outlined;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::diagnosis::Diagnosis;
use super::process::{Place, Process};
use super::profile::{Data, Profile};
use crate::base::ragged::Ragged;
use crate::error::Result;
use crate::format::memprof::raw::{self, Dump};
use crate::model::code::segment::Segment;
use crate::model::heap::allocations::{AllocationList, Allocations};
use crate::model::heap::mib::FieldSet;
use crate::model::heap::run::Entries;
use crate::model::heap::run::HeapRunBuilder;
use crate::model::ids::BuildId;
use crate::symbolize::Symbolizer;
use crate::warehouse::heap::prepared::PreparedRun;

pub fn read(
    bytes: Vec<u8>,
    symbolizer: &mut Symbolizer,
    earlier_dumps: &mut forks::EarlierDumps,
) -> Result<Profile> {
    let dumps = raw::read(&bytes)?;
    let mut builder = HeapRunBuilder::default();
    let mut diagnosis = Diagnosis::default();
    // Dumps of different processes load their modules at different addresses.
    for dump in &dumps {
        add_dump(dump, symbolizer, &mut builder, &mut diagnosis)?;
    }
    for dump in &dumps {
        diagnosis.observe_repeated(earlier_dumps.add(dump));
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
        unresolved: diagnosis.unresolved,
        warnings: diagnosis.into_warnings(),
        data: Data::Heap(Box::new(PreparedRun::start(run))),
        origin: None,
        trace: None,
    })
}

fn add_dump(
    dump: &Dump<'_>,
    symbolizer: &mut Symbolizer,
    builder: &mut HeapRunBuilder,
    diagnosis: &mut Diagnosis,
) -> Result<()> {
    let mut segments = dump.segments.clone();
    let (numbered, main) = rayon::join(
        || Addresses::of(dump),
        || symbolizer.identify(&mut segments, &mut diagnosis.warnings),
    );
    let (Addresses { distinct, entries, callers: mut stacks }, main) = (numbered, main?);

    let mut places = locate(&distinct, &segments);
    let mut wanted = BTreeMap::<BuildId, Vec<u64>>::new();
    for place in &places {
        if let Some(id) = place.build_id {
            wanted.entry(id.clone()).or_default().push(place.address);
        }
    }
    symbolizer.resolve(&main, &wanted)?;
    let mut plugins = symbolizer.plugins(&segments);
    plugins.retain(|id| wanted.contains_key(id));
    for id in &plugins {
        let Some(module) = symbolizer.module(id) else { continue };
        disown(&mut places, id, &module.foreign_addresses(&wanted[*id]));
    }

    let mut process = Process { symbolizer, main: &main, builder, diagnosis };
    process.add_modules(segments.iter().flat_map(|segment| &segment.build_id));
    let mut allocators = vec![None; places.len()];
    for place in entries.iter().flatten().map(|place| *place as usize) {
        allocators[place].get_or_insert_with(|| process.add_allocator(places[place]));
    }
    let is_instrumented =
        |id| process.symbolizer.module(id).is_some_and(|module| module.is_instrumented());
    let counts_accesses = wanted.is_empty() || wanted.keys().any(is_instrumented);
    if !counts_accesses {
        process.diagnosis.observe_uninstrumented();
    }

    let mut allocations = AllocationList::default();
    rayon::in_place_scope(|scope| {
        scope.spawn(|_| {
            allocations.reserve(entries.len());
            for (context, entry) in dump.contexts.iter().zip(&entries) {
                let allocator = entry.and_then(|place| allocators[place as usize]?);
                let mut decoded = Allocations {
                    mib: dump.mib(context),
                    allocator,
                    histogram: dump.histogram(context),
                };
                if !counts_accesses {
                    // Only the C library's accesses were counted, so everything would look unused.
                    decoded.mib.remove(FieldSet::ACCESSES);
                    decoded.histogram.clear();
                }
                allocations.push(&decoded);
            }
        });
        process.observe_modules(&places, &stacks, wanted.keys());
        process.observe_stacks(&places, &stacks, &dump.contexts, &plugins);
        let joined = outlined::join(&mut stacks, &places, process.symbolizer);
        let mut callsites = vec![None; places.len() + joined.len()];
        for item in stacks.items_mut() {
            let index = *item as usize;
            *item = *callsites[index].get_or_insert_with(|| match places.get(index) {
                Some(place) => process.add_callsite(*place),
                None => {
                    let (build_id, chain) = &joined[index - places.len()];
                    process.add_chain(build_id, chain)
                }
            });
        }
    });
    builder.entries.append(Entries { stacks, allocations });
    Ok(())
}

/// The stacks of a dump, as indexes into its distinct addresses.
struct Addresses {
    distinct: IndexSet<u64, FxBuildHasher>,
    /// The first address of each stack. It lies in `malloc` or `operator new`, and is no frame.
    entries: Vec<Option<u32>>,
    callers: Ragged<u32>,
}

impl Addresses {
    fn of(dump: &Dump<'_>) -> Self {
        let (mut distinct, mut callers) = (IndexSet::default(), Ragged::default());
        let total = dump.contexts.iter().map(|context| context.addresses().len()).sum();
        callers.reserve(dump.contexts.len(), total);
        // Millions of lookups hit a few thousand addresses, so a plain cache answers nearly all.
        let mut recent = vec![None; 1 << 14];
        let mut number = |address: u64| match &mut recent[address as usize % (1 << 14)] {
            Some((known, index)) if *known == address => *index,
            slot => slot.insert((address, distinct.insert_full(address).0 as u32)).1,
        };
        let entries = dump.contexts.iter().map(|context| {
            let mut indexes = context.addresses().map(&mut number);
            let entry = indexes.next();
            callers.push(indexes);
            entry
        });
        Self { entries: entries.collect(), distinct, callers }
    }
}

fn locate<'a>(addresses: &IndexSet<u64, FxBuildHasher>, segments: &'a [Segment]) -> Vec<Place<'a>> {
    let mut segments: Vec<&Segment> = segments.iter().collect();
    segments.sort_by_key(|segment| segment.start);
    let locate = |&address: &u64| {
        let below = &segments[..segments.partition_point(|segment| segment.start <= address)];
        match below.last().filter(|segment| address < segment.end) {
            Some(segment) => Place {
                build_id: segment.build_id.as_ref(),
                address: segment.locate(address),
                is_code: true,
            },
            None => Place::NOWHERE,
        }
    };
    addresses.iter().map(locate).collect()
}

/// Takes from a module the `addresses` that are of an earlier library at its place.
fn disown(places: &mut [Place<'_>], module: &BuildId, addresses: &[u64]) {
    let addresses = BTreeSet::from_iter(addresses);
    for place in places {
        if place.build_id == Some(module) && addresses.contains(&place.address) {
            *place = Place::NOWHERE;
        }
    }
}
