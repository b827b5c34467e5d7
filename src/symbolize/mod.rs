//! Finds a profile's binaries by build id, and turns their addresses into source frames.
//!
//! Start at [`Symbolizer::load`], then ask the [`Module`] for each address. One address
//! can yield several frames, innermost first, because inlined calls share an instruction.
//!
//! An address that cannot be resolved is not an error. It comes back with a reason, so
//! that totals still add up and SQL can count what was lost.

mod dwarf;
mod elf;
mod error;
mod libraries;
mod module;
mod search;
mod symbols;

use rayon::prelude::*;
use std::collections::BTreeMap;
use std::path::PathBuf;

pub use dwarf::SourceFrame;
pub use error::SymbolizeError;
pub use module::{Module, Resolution};

use crate::error::Result;
use crate::model::ids::BuildId;
use search::Search;

/// Keeps modules loaded, and their answers cached, for a whole batch of profiles.
pub struct Symbolizer {
    search: Search,
    modules: BTreeMap<BuildId, Module>,
}

impl Symbolizer {
    pub fn new(binaries: &[PathBuf]) -> Result<Self> {
        Ok(Self { search: Search::new(binaries)?, modules: BTreeMap::new() })
    }

    /// Loads the modules of one process, of which the first is the main program.
    ///
    /// Fails unless the program's own code is there, with debug info.
    pub fn load(&mut self, build_ids: &[BuildId]) -> Result<()> {
        for build_id in build_ids {
            if !self.modules.get(build_id).is_some_and(Module::is_found) {
                let module = self.search.find(build_id)?;
                self.modules.insert(build_id.clone(), module);
            }
        }
        let Some(main) = build_ids.first().and_then(|id| self.modules.get(id)) else {
            return Err(SymbolizeError::NoBuildId.into());
        };
        match main.path() {
            None => Err(self.search.explain_missing(&build_ids[0]).into()),
            Some(path) if !main.has_debug_info() => Err(SymbolizeError::Stripped {
                path: path.to_owned(),
                build_id: build_ids[0].clone(),
            }
            .into()),
            Some(_) => Ok(()),
        }
    }

    /// Resolves link-time addresses, the modules side by side, for [`Module::resolution`].
    pub fn resolve(&mut self, addresses: &BTreeMap<BuildId, Vec<u64>>) -> Result<()> {
        self.modules.par_iter_mut().try_for_each(|(build_id, module)| {
            addresses.get(build_id).map_or(Ok(()), |addresses| module.resolve(addresses))
        })?;
        Ok(())
    }

    pub fn module(&self, build_id: &BuildId) -> Option<&Module> {
        self.modules.get(build_id)
    }
}
