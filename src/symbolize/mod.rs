//! Finds a profile's binaries by build id, and turns their addresses into source frames.
//!
//! Start at [`Symbolizer::identify`] and [`Symbolizer::resolve`], then ask the [`OpenModule`] for
//! each address. One address can yield a chain of several frames, innermost first, because inlined
//! calls share an instruction.
//!
//! An address that cannot be resolved is not an error. It comes back with a reason, so
//! that totals still add up and SQL can count what was lost.

mod code;
mod counters;
mod dwarf;
mod elf;
mod error;
pub mod find;
pub mod fit;
mod kernel_symbols;
mod module;
mod names;
mod perf_binaries;
mod symbols;
mod table_finder;
mod unloading;
mod unwind_tables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

pub use code::calls::Profiled;
pub use code::program::Binary;
pub use dwarf::SourceFrame;
pub use elf::ElfFile;
pub use error::SymbolizeError;
pub use kernel_symbols::KernelSymbols;
pub use module::{Miss, OpenModule, Resolution};
pub use perf_binaries::Absence;
pub use table_finder::TableFinder;
#[cfg(feature = "cli")]
pub use unwind_tables::FileTables;

use crate::error::{Result, Warning};
use crate::model::code::segment::{Segment, SegmentBase};
use crate::model::ids::{BuildId, Guid};
use find::debug_files::DebugFiles;
use find::search::Locator;

/// How many of the files that the user named a message lists.
const SHOWN_FILES: usize = 3;

/// Keeps modules loaded, and their answers cached, for a whole batch of profiles.
pub struct Symbolizer {
    locator: Locator,
    debug_files: DebugFiles,
    modules: BTreeMap<BuildId, OpenModule>,
    /// The GUIDs that were sought in the named binaries, and those that were found.
    sought: BTreeSet<Guid>,
    names: BTreeMap<Guid, String>,
}

impl Symbolizer {
    pub fn new(binaries: &[PathBuf], debug_folders: &[PathBuf]) -> Result<Self> {
        Ok(Self {
            locator: Locator::new(binaries)?,
            debug_files: DebugFiles::new(debug_folders)?,
            modules: BTreeMap::new(),
            sought: BTreeSet::new(),
            names: BTreeMap::new(),
        })
    }

    /// Finds the modules of one process, and returns the id of its main program, which is the
    /// first segment. A segment without a build id gets that of the file which it fits.
    ///
    /// Fails unless the program's own code is there, with debug info.
    pub fn identify(
        &mut self,
        segments: &mut [Segment],
        warnings: &mut Vec<Warning>,
    ) -> Result<BuildId> {
        let (main, libraries) = segments.split_first_mut().ok_or(SymbolizeError::NoSegments)?;
        if main.build_id.is_none() {
            self.fit(main, true, warnings)?;
        }
        let main = main.build_id.clone().ok_or_else(|| SymbolizeError::NoFit {
            size: main.end.wrapping_sub(main.start),
            found: self.locator.describe_named(),
        })?;
        self.open(&main);
        for segment in &mut *libraries {
            if segment.build_id.is_none()
                && let Err(error) = self.fit(segment, false, warnings)
            {
                warnings.push(Warning::new(error.to_string(), error.hint()));
            }
            if let Some(id) = &segment.build_id {
                self.find(id);
            }
        }
        let is_named = |id| self.module(id).is_some_and(|module| module.is_named);
        // Like llvm-profdata, accept a library without its executable. But if the user named an
        // executable too, that one has to be right.
        let is_library_alone = libraries.iter().flat_map(|segment| &segment.build_id).any(is_named)
            && !self.locator.named.iter().any(|file| file.is_executable);
        match self.check_main(&main) {
            Err(error) if is_library_alone => warnings.push(Warning::new(
                format!("the executable's frames are left out: {error}"),
                "to keep them, name it with `IngestOptions::binaries` too",
            )),
            checked => checked?,
        }
        Ok(main)
    }

    /// Gives a segment without a build id the identity of the one file whose code has its size.
    fn fit(
        &self,
        segment: &mut Segment,
        is_main: bool,
        warnings: &mut Vec<Warning>,
    ) -> std::result::Result<(), SymbolizeError> {
        let is_named = |file| self.locator.named.iter().any(|named| Arc::ptr_eq(named, file));
        match &self.locator.fitting(segment, is_main)[..] {
            [(file, bias)] => {
                if is_named(file) {
                    warnings.push(matched_without_id(&file.path));
                }
                segment.build_id = Some(file.identity().clone());
                segment.origin = SegmentBase::LoadBias(*bias);
                Ok(())
            }
            [(first, _), (second, _), ..] if is_named(first) => {
                Err(SymbolizeError::SeveralFit(first.path.clone(), second.path.clone()))
            }
            _ => Ok(()),
        }
    }

    /// Looks for the module among the files that are open already, which is cheap.
    fn find(&mut self, id: &BuildId) {
        let module = self.modules.entry(id.clone()).or_default();
        if !module.is_found()
            && let (files, is_named) = self.locator.find(id)
            && !files.is_empty()
        {
            *module = OpenModule::new(files, is_named);
        }
    }

    /// Also looks for separate debug files, and may ask a debuginfod server. Since that can be slow,
    /// it is done once, and only for modules that are in some stack.
    fn open(&mut self, id: &BuildId) {
        self.find(id);
        if let Some(module) =
            self.modules.get_mut(id).filter(|module| !module.was_debug_info_sought)
        {
            module.was_debug_info_sought = true;
            self.debug_files.add_to(id, module);
            // The debug file may have more symbols.
            module.symbols.take();
            for file in &module.files {
                self.locator.add_libraries_of(file);
            }
        }
    }

    fn check_main(&self, id: &BuildId) -> std::result::Result<(), SymbolizeError> {
        let main = &self.modules[id];
        if main.has_debug_info() {
            return Ok(());
        }
        if main.is_found() {
            let others = self.locator.named.iter().filter(|other| !other.has_code);
            return Err(main.stripped(id, others.take(SHOWN_FILES).map(|other| other.describe())));
        }
        let mut found = self.locator.describe_named();
        found.extend(main.misses.iter().map(Miss::to_string));
        Err(SymbolizeError::NotFound { expected: id.clone(), found })
    }

    /// Resolves link-time addresses, the modules in parallel. The answers are in
    /// [`OpenModule::resolution`].
    pub fn resolve(
        &mut self,
        main: &BuildId,
        addresses: &BTreeMap<BuildId, Vec<u64>>,
    ) -> Result<()> {
        for id in addresses.keys() {
            if self
                .module(id)
                .is_some_and(|module| !module.is_found() && !module.was_debug_info_sought)
            {
                for file in &self.modules[main].files {
                    self.locator.add_plugins_of(file);
                }
            }
            self.open(id);
        }
        self.resolve_each(addresses, Some(main), OpenModule::resolve)
    }

    /// Like [`Self::resolve`], for modules that [`Self::fit_candidate`] has found.
    pub fn resolve_found(&mut self, addresses: &BTreeMap<BuildId, Vec<u64>>) -> Result<()> {
        self.resolve_each(addresses, None, OpenModule::resolve_in_parts)
    }

    fn resolve_each(
        &mut self,
        addresses: &BTreeMap<BuildId, Vec<u64>>,
        main: Option<&BuildId>,
        resolve: fn(&mut OpenModule, &[u64]) -> std::result::Result<(), SymbolizeError>,
    ) -> Result<()> {
        self.modules.par_iter_mut().try_for_each(|(id, module)| {
            let Some(addresses) = addresses.get(id) else { return Ok(()) };
            match resolve(module, addresses) {
                // A fault in somebody else's library should not cost the user a profile.
                Err(error) if !module.is_named && Some(id) != main => {
                    module.give_up_debug_info(&error);
                    resolve(module, addresses)
                }
                resolved => resolved,
            }
        })?;
        Ok(())
    }

    pub fn module(&self, build_id: &BuildId) -> Option<&OpenModule> {
        self.modules.get(build_id)
    }

    /// Describes the first few named libraries that are not loaded, each after a semicolon.
    pub fn describe_libraries(&self, is_loaded: impl Fn(&BuildId) -> bool) -> String {
        let libraries =
            self.locator.named.iter().filter(|file| {
                !file.is_executable && !file.build_id.as_ref().is_some_and(&is_loaded)
            });
        libraries.take(SHOWN_FILES).map(|file| format!("; {}", file.describe())).collect()
    }

    /// Makes a module of each binary that the user named.
    fn find_named(&mut self) -> Vec<BuildId> {
        let ids: BTreeSet<BuildId> =
            self.locator.named.iter().map(|file| file.identity().clone()).collect();
        for id in &ids {
            self.open(id);
        }
        ids.into_iter().collect()
    }
}

fn matched_without_id(path: &Path) -> Warning {
    let problem = format!(
        "the profile has no build id for {}, which was matched by its segments alone",
        path.display()
    );
    let hint = "be sure that it is the build that ran; \
                clang 17 and later record the id of -Wl,--build-id";
    Warning::new(problem, hint)
}
