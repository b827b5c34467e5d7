//! The modules of a profile, from its table of mappings.

use rustc_hash::FxHashMap;

use super::messages;
use super::tables::Tables;
use crate::format::collect;
use crate::format::error::FormatError;
use crate::format::snapshot::{Mapping, Module};
use crate::model::code::segment::Origin;

/// The second is the name that the dynamic linker has for it.
const VDSO_NAMES: [&str; 2] = ["[vdso]", "linux-vdso.so.1"];

#[derive(Default)]
pub struct Modules {
    pub files: Vec<Module>,
    pub index_by_id: FxHashMap<u64, u32>,
    pub vdso: Option<u64>,
}

impl Modules {
    pub fn of(tables: &Tables) -> Result<Self, FormatError> {
        let mut modules = Self::default();
        // By convention the first mapping is the program, also if the file does not name it.
        let mut unnamed_program = Module { mapping: Some(Mapping::AS_LINKED), ..Module::default() };
        for (position, (offset, found)) in tables.mappings.values().enumerate() {
            let name = tables.string(*offset, found.file)?;
            let module = Module {
                path: collect::path(name.as_bytes())?,
                build_id: collect::build_id(&tables.string(*offset, found.build_id)?),
                mapping: mapping(found),
            };
            if VDSO_NAMES.contains(&&*name) {
                modules.vdso = modules.vdso.or(Some(found.start).filter(|start| *start > 0));
            } else if !collect::is_anonymous_memory(&module.path) {
                modules.index_by_id.insert(found.id, modules.files.len() as u32);
                modules.files.push(module);
            } else if position == 0 && name.is_empty() {
                unnamed_program = module;
            }
        }
        let has_addresses = tables.locations.values().any(|(_, location)| location.address != 0);
        if has_addresses && collect::program(&modules.files).is_none() {
            modules.files.push(unnamed_program);
        }
        Ok(modules)
    }
}

fn mapping(found: &messages::Mapping) -> Option<Mapping> {
    let origin = Origin::FileOffset(found.file_offset);
    match (found.start, found.end) {
        // The writer has taken the load address off already, as `jemalloc_pprof` does.
        (0, 0 | u64::MAX) => Some(Mapping::AS_LINKED),
        (start, end) => (start < end).then_some(Mapping { start, end, origin }),
    }
}
