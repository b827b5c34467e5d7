//! The fuzz targets. They are compiled into the library, since its parsers are private.

use std::io::sink;
use std::path::{Path, PathBuf};

use crate::format;
use crate::format::llvm_ir;
use crate::format::memprof::indexed;
use crate::format::memprof::indexed::Container;
use crate::format::memprof::raw;
use crate::format::memprof::yaml;
use crate::format::perf as perf_script;
use crate::format::probes;
use crate::format::sample;
use crate::model::ids::Guid;
use crate::*;

pub fn named(name: &str) -> fn(&[u8]) {
    match name {
        "raw" => |bytes| {
            for dump in raw::read(bytes).unwrap_or_default() {
                for context in &dump.contexts {
                    let _ =
                        (context.addresses().count(), dump.mib(context), dump.histogram(context));
                }
            }
        },
        "indexed" => |bytes| {
            let section = Container::read(bytes).ok().and_then(|container| container.section);
            drop(section.map(|section| indexed::read(bytes, section)));
        },
        "yaml" => |bytes| drop(yaml::read(bytes)),
        "sample-text" => |bytes| drop(sample::read_text(bytes)),
        "sample-binary" => |bytes| drop((sample::read_raw(bytes), sample::read_extensible(bytes))),
        "perf-script" => |bytes| drop((format::detect(bytes), perf_script::read(bytes))),
        "probes" => |bytes| {
            let Some((split, sections)) = bytes.split_first() else { return };
            let (descriptors, nodes) = sections.split_at(sections.len().min(usize::from(*split)));
            let symbols = [(Guid::of_name(b"main"), 0x1000)].into_iter().collect();
            if let Ok(probes) = probes::read(descriptors, nodes, &symbols) {
                probes.all.iter().for_each(|probe| drop(probes.frames(probe)));
            }
        },
        "llvm-ir" => |bytes| drop(llvm_ir::read(bytes)),
        "arguments" => |bytes| {
            let text = String::from_utf8_lossy(bytes);
            drop((text.parse::<Selector>(), text.parse::<Time>(), text.parse::<Label>()));
            drop(query::statements::split(&text));
        },
        "pipeline" => |bytes| {
            std::fs::write("input", bytes).unwrap();
            ingest_and_export("input");
        },
        "parquet" => parquet,
        _ => panic!("there is no target `{name}`"),
    }
}

/// The first byte picks a file of the folder, and the rest replaces it.
fn parquet(bytes: &[u8]) {
    let Some((index, content)) = bytes.split_first() else { return };
    let listed = std::fs::read_to_string("tables").unwrap();
    let Some(path) = listed.lines().nth(usize::from(*index)) else { return };
    let original = std::fs::read(Path::new("original").join(path)).unwrap();
    std::fs::write(Path::new("folder").join(path), content).unwrap();
    ingest_and_export("folder");
    std::fs::write(Path::new("folder").join(path), original).unwrap();
}

fn ingest_and_export(input: &str) {
    let binaries = ["library", "app"].map(PathBuf::from).to_vec();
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
