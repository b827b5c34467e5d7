//! The fuzz targets. They are compiled into the library, since its parsers are private.

use std::io::{self, Read, sink};
use std::path::{Path, PathBuf};

use crate::format::definition::{ReadMethod, Shape};
use crate::format::snapshot::Snapshot;
use crate::format::unwind_tables::UnwindTables;
use crate::format::{self, llvm_ir, probes};
use crate::model::heap::mib::FieldSet;
use crate::model::ids::Guid;
use crate::model::sample::trace::{MappedFile, Trace};
use crate::names::demangle::demangle;
use crate::*;

pub type Target = Box<dyn Fn(&[u8]) + Send + Sync>;

/// Each input format is a target under its own name.
pub fn named(name: &str) -> Target {
    if let Ok(format) = name.parse() {
        return Box::new(move |bytes| source(format, bytes));
    }
    Box::new(match name {
        "probes" => pseudo_probes,
        "perf-map" => jit_map,
        "llvm-ir" => ir,
        "demangle" => symbol,
        "arguments" => arguments,
        "pipeline" => pipeline,
        "parquet" => parquet,
        "parquet-log" => parquet_log,
        _ => panic!("there is no target `{name}`"),
    })
}

fn source(format: InputFormat, bytes: &[u8]) {
    let _ = format::detect(bytes);
    let parsed = match format.reader() {
        ReadMethod::Whole { read, check_start } => {
            let _ = check_start(bytes);
            read(bytes.to_vec()).ok()
        }
        ReadMethod::Stream { read, .. } => {
            read(&mut &*bytes).or_else(|_| read(&mut bytes.chain(EarlyEnd))).ok()
        }
        ReadMethod::Unwinding(read) => {
            // The recorded files stay closed. The vDSO's tables stand in for theirs.
            let vdso = MappedFile::new("[vdso]".to_owned(), None, 0);
            let mut finder = symbolize::TableFinder::new(&[], &[]);
            let find = &mut |_: &MappedFile| {
                Some(Box::new(finder.tables(&vdso)?) as Box<dyn UnwindTables>)
            };
            read(&mut &*bytes, find).or_else(|_| read(&mut bytes.chain(EarlyEnd), find)).ok()
        }
    };
    match parsed.map(|parsed| parsed.shape) {
        // A dump is decoded only when it is asked for its stacks and statistics.
        Some(Shape::Addresses(dumps)) => {
            for dump in dumps {
                dump.allocations(&dump.stacks().allocators, FieldSet::default(), true);
                dump.totals();
                dump.fingerprints();
            }
        }
        Some(Shape::Snapshot(snapshot)) => check_indexes(&snapshot),
        Some(Shape::Trace(trace)) => check_trace(&trace),
        _ => {}
    }
}

/// Ingest trusts a reader's indexes.
fn check_indexes(snapshot: &Snapshot) {
    match &snapshot.measured {
        None => {
            for stack in 0..snapshot.stacks.len() {
                snapshot.allocations.get(stack);
            }
        }
        Some(it) => {
            assert!(!it.measures.is_empty());
            assert_eq!(it.values.len(), it.measures.len() * snapshot.stacks.len());
            assert!(it.tags.iter().all(|set| (*set as usize) < it.tag_sets.len()));
        }
    }
    let mut modules = snapshot.locations.iter().filter_map(|location| location.module);
    assert!(modules.all(|module| (module as usize) < snapshot.modules.len()));
    let mut locations = snapshot.stacks.items().iter();
    assert!(locations.all(|location| (*location as usize) < snapshot.locations.len()));
}

fn check_trace(trace: &Trace) {
    for sample in trace.samples() {
        assert_eq!(trace.has_branches(), !sample.branches.is_empty());
        assert!(!sample.stack.is_empty() || (trace.has_branches() && !trace.has_stacks));
        assert!(trace.has_branches() || (sample.tags as usize) < trace.tag_sets.len());
        assert!(sample.stack.iter().all(|frame| (*frame as usize) < trace.frames.len()));
    }
    let mut files = trace.frames.iter().filter_map(|place| place.file());
    assert!(files.all(|file| (file as usize) < trace.files.len()));
}

/// Ends as a compressed file does that was cut short.
struct EarlyEnd;

impl Read for EarlyEnd {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

/// The first byte is the size of the descriptors, which the nodes follow.
fn pseudo_probes(bytes: &[u8]) {
    let Some((split, sections)) = bytes.split_first() else { return };
    let (descriptors, nodes) = sections.split_at(sections.len().min(usize::from(*split)));
    let symbols = [(Guid::of_name(b"main"), 0x1000)].into_iter().collect();
    if let Ok(probes) = probes::read(descriptors, nodes, &symbols) {
        for probe in &probes.all {
            let _ = probes.frames(probe);
        }
    }
}

fn jit_map(bytes: &[u8]) {
    format::perf::jit_map::names_at(bytes, [0, 0x1000, 0x1041, u64::MAX].into());
}

fn ir(bytes: &[u8]) {
    let _ = llvm_ir::read(bytes);
}

fn symbol(bytes: &[u8]) {
    demangle(&String::from_utf8_lossy(bytes));
}

fn arguments(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let _ = text.parse::<Selector>();
    let _ = text.parse::<Time>();
    let _ = text.parse::<Label>();
    let _ = query::statements::split(&text);
}

fn pipeline(bytes: &[u8]) {
    std::fs::write("input", bytes).unwrap();
    ingest_and_export("input", &["library", "app"]);
    // A named program that does not fit stops the profiles of other profilers early.
    ingest_and_export("input", &[]);
}

/// The first byte picks a file of the folder, and the rest replaces it.
fn parquet(bytes: &[u8]) {
    let Some((index, content)) = bytes.split_first() else { return };
    let listed = std::fs::read_to_string("tables").unwrap();
    let Some(path) = listed.lines().nth(usize::from(*index)) else { return };
    let original = std::fs::read(Path::new("original").join(path)).unwrap();
    std::fs::write(Path::new("folder").join(path), content).unwrap();
    ingest_and_export("folder", &["library", "app"]);
    std::fs::write(Path::new("folder").join(path), original).unwrap();
}

/// The bytes get a checksum, or hardly any would reach the reader of the rows.
fn parquet_log(bytes: &[u8]) {
    use crate::parquet::checksum;
    use crate::parquet::log::FolderState;

    let Some(bytes) = checksum::added_to(bytes) else { return };
    let Ok(changes) = FolderState::decode(Path::new("entry"), bytes.clone()) else { return };
    let mut state = FolderState::default();
    state.advance(changes, &bytes);
    state.contradiction();
    state.described();
    FolderState::decode(Path::new("index"), state.encode().unwrap()).unwrap();
}

fn ingest_and_export(input: &str, binaries: &[&str]) {
    let binaries = binaries.iter().map(PathBuf::from).collect();
    let batch = Ingest::new(&[input.into()], &IngestOptions { binaries, ..Default::default() });
    let mut warehouse = Warehouse::temporary().unwrap();
    batch.unwrap().run(&mut warehouse, |_, _| {}).unwrap();
    for format in
        [ExportFormat::Indexed, ExportFormat::ExtBinary, ExportFormat::Text, ExportFormat::Pprof]
    {
        let export = Export::new(&ExportOptions { format, ..Default::default() }).unwrap();
        drop(export.run(&warehouse, &Selection::default(), Output::Stream(&mut sink())));
    }
}
