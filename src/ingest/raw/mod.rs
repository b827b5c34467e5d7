//! Symbolizes stacks of addresses into a heap run.

pub mod diagnosis;
pub mod forks;
pub mod process;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::profile::{LoadedProfile, RunData};
use crate::error::Result;
use crate::format::addresses::{AddressStacks, Dump};
use crate::model::code::segment::Segment;
use crate::model::heap::allocations::AllocationList;
use crate::model::heap::mib::FieldSet;
use crate::model::heap::run::{Entries, HeapRunBuilder};
use crate::model::ids::BuildId;
use crate::symbolize::Symbolizer;
use diagnosis::Diagnosis;
use forks::EarlierDumps;
use process::{CallsiteResolver, LinkedAddress};

/// The link-time addresses that the stacks have in each module.
type AddressesByModule = BTreeMap<BuildId, Vec<u64>>;

pub fn symbolize(
    dumps: Vec<Box<dyn Dump>>,
    symbolizer: &mut Symbolizer,
    earlier_dumps: &mut EarlierDumps,
    wants_histograms: bool,
) -> Result<LoadedProfile> {
    let mut builder = HeapRunBuilder::default();
    let profiler = dumps.first().map(|dump| dump.profiler()).unwrap_or_default();
    let mut diagnosis = Diagnosis::new(profiler);
    // Dumps of different processes load their modules at different addresses.
    for dump in &dumps {
        add_dump(dump.as_ref(), symbolizer, &mut builder, &mut diagnosis, wants_histograms)?;
    }
    for dump in &dumps {
        diagnosis.observe_repeated(earlier_dumps.add(dump.as_ref()));
    }
    // This frees the file's memory for the next step to use.
    drop(dumps);
    let run = builder.finish();
    let main = run.facts.modules.first();
    Ok(LoadedProfile {
        program: main.and_then(|module| module.name.clone()),
        build_id: main.map(|module| module.build_id.to_string()),
        unresolved: diagnosis.unresolved,
        warnings: diagnosis.into_warnings(),
        ..LoadedProfile::new(RunData::heap(run))
    })
}

fn add_dump(
    dump: &dyn Dump,
    symbolizer: &mut Symbolizer,
    builder: &mut HeapRunBuilder,
    diagnosis: &mut Diagnosis,
    wants_histograms: bool,
) -> Result<()> {
    let mut segments = dump.segments().to_vec();
    let (stacks, main) = rayon::join(
        || dump.stacks(),
        || symbolizer.identify(&mut segments, &mut diagnosis.warnings),
    );
    let main = main?;
    let AddressStacks { addresses, mut allocators, callers: mut stacks } = stacks;

    let mut places = locate(&addresses, &segments);
    let used = by_module(&places);
    symbolizer.resolve(&main, &used)?;
    let mut plugins = symbolizer.plugins(&segments);
    plugins.retain(|id| used.contains_key(id));
    for id in &plugins {
        let Some(module) = symbolizer.module(id) else { continue };
        forget_addresses(&mut places, id, &module.foreign_addresses(&used[*id]));
    }

    let mut left_out = FieldSet::default();
    if dump.profiler().counts_accesses && !is_instrumented(&used, symbolizer) {
        // Only the C library's accesses were counted, so everything would look unused.
        left_out = FieldSet::ACCESSES;
        diagnosis.observe_uninstrumented();
    }

    let mut process = CallsiteResolver { symbolizer, main: Some(&main), builder, diagnosis };
    process.add_modules(segments.iter().flat_map(|segment| &segment.build_id));
    process.add_allocators(&mut allocators, &places);
    let mut allocations = AllocationList::default();
    rayon::in_place_scope(|scope| {
        scope.spawn(|_| allocations = dump.allocations(&allocators, left_out, wants_histograms));
        process.observe_modules(&places, &stacks, used.keys());
        process.observe_stacks(&places, &stacks, &dump.totals(), &plugins);
        process.add_callsites(&mut stacks, &places);
    });
    builder.entries.append(Entries { stacks, allocations });
    Ok(())
}

fn by_module(places: &[LinkedAddress<'_>]) -> AddressesByModule {
    let mut addresses = AddressesByModule::new();
    for place in places {
        if let Some(id) = place.build_id {
            addresses.entry(id.clone()).or_default().push(place.address);
        }
    }
    addresses
}

/// Whether any module in the stacks is instrumented. If no module is known, that is assumed.
fn is_instrumented(used: &AddressesByModule, symbolizer: &Symbolizer) -> bool {
    let mut modules = used.keys().filter_map(|id| symbolizer.module(id));
    used.is_empty() || modules.any(|module| module.is_instrumented())
}

fn locate<'a>(
    addresses: &IndexSet<u64, FxBuildHasher>,
    segments: &'a [Segment],
) -> Vec<LinkedAddress<'a>> {
    let mut segments: Vec<&Segment> = segments.iter().collect();
    segments.sort_by_key(|segment| segment.start);
    let locate = |&address: &u64| {
        let below = &segments[..segments.partition_point(|segment| segment.start <= address)];
        match below.last().filter(|segment| address < segment.end) {
            Some(segment) => LinkedAddress {
                build_id: segment.build_id.as_ref(),
                address: segment.locate(address),
                is_code: true,
            },
            None => LinkedAddress::NOWHERE,
        }
    };
    addresses.iter().map(locate).collect()
}

/// Marks `addresses` as being in no module. They belong to a library that was unloaded from where
/// `module` now is.
fn forget_addresses(places: &mut [LinkedAddress<'_>], module: &BuildId, addresses: &[u64]) {
    let addresses = BTreeSet::from_iter(addresses);
    for place in places {
        if place.build_id == Some(module) && addresses.contains(&place.address) {
            *place = LinkedAddress::NOWHERE;
        }
    }
}
