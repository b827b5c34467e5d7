//! Lists the calls of a binary's functions.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Callee, Code};
use crate::error::Result;
use crate::model::code::calls::{self, BuildCalls, CallLists};
use crate::model::code::names::before_optimization;
use crate::model::heap::run::RunFacts;
use crate::model::ids::{BuildId, Guid};
use crate::symbolize::dwarf::DebugInfo;
use crate::symbolize::symbols::Symbol;
use crate::symbolize::{OpenModule, SymbolizeError, Symbolizer};

fn scan<'a>(
    code: &Code<'_>,
    debug_info: &DebugInfo,
    functions: impl Iterator<Item = &'a Symbol>,
    lists: &mut CallLists,
) -> std::result::Result<(), SymbolizeError> {
    let (mut callees, mut chain) = (FxHashMap::default(), Vec::new());
    for (address, callee) in functions.flat_map(|function| code.calls(function)) {
        let callee = match callee {
            Callee::Named(symbol) => *callees
                .entry(symbol.as_ptr())
                .or_insert_with(|| calls::callee(before_optimization(symbol))),
            Callee::Indirect => Some(calls::INDIRECT),
        };
        debug_info.positions(address, &mut chain)?;
        lists.add_call(callee, chain.iter().copied());
    }
    Ok(())
}

impl OpenModule {
    /// Adds to `calls` those of the functions that hold a resolved address. What was inlined
    /// into them is there with all its calls, so the rest of the binary need not be read.
    fn scan_profiled(&mut self) -> Option<()> {
        let (symbols, debug_info) = self.tables.as_ref()?;
        let mut functions: Vec<&Symbol> =
            self.resolutions.keys().filter_map(|address| symbols.at(*address)).collect();
        functions.retain(|function| self.scanned.insert(function.start));
        functions.sort_unstable_by_key(|function| function.start);
        let parsed =
            self.files.iter().find(|file| file.has_code && !functions.is_empty())?.parse().ok()?;
        scan(
            &Code::new(&parsed, symbols)?,
            debug_info.as_ref()?,
            functions.into_iter(),
            &mut self.calls,
        )
        .ok()
    }

    /// Adds the line offsets at which these functions have code of their own, or inlined calls.
    fn add_code_lines(&mut self, lines: &mut BTreeMap<Guid, BTreeSet<u32>>) -> Option<()> {
        let file = self.files.iter().find(|file| file.has_code)?.clone();
        let ((symbols, debug_info), mut chain) = (self.parse().ok()?, Vec::new());
        let code = Code::new(&file.parse().ok()?, symbols)?;
        for symbol in symbols.all() {
            let Some(lines) = lines.get_mut(&Guid::of_origin(&symbol.name)) else { continue };
            for instruction in code.instructions(symbol.start, symbol.size) {
                debug_info.as_ref()?.positions(instruction.ip(), &mut chain).ok()?;
                lines.extend(chain.last().map(|outermost| outermost.place().0));
            }
        }
        Some(())
    }

    fn scan_all(&mut self, id: &BuildId) -> std::result::Result<CallLists, SymbolizeError> {
        let path = self.files.first().map(|file| file.path.clone()).unwrap_or_default();
        if !self.has_debug_info() {
            return Err(SymbolizeError::Stripped {
                path,
                build_id: id.clone(),
                tried: self.misses.iter().map(ToString::to_string).collect(),
            });
        }
        let symbols = self.symbols()?;
        let parsed = self
            .files
            .iter()
            .find(|file| file.has_code)
            .ok_or_else(|| SymbolizeError::NoCode(path.clone()))?
            .parse()?;
        let code = Code::new(&parsed, &symbols)
            .ok_or_else(|| SymbolizeError::architecture(&path, &parsed))?;
        // Debug info is parsed as it is used, so each thread has its own, and its own part of it.
        let shares = symbols
            .all()
            .chunks(symbols.all().len().div_ceil(2 * rayon::current_num_threads()).max(1));
        let shares: Vec<_> =
            shares.filter_map(|functions| Some((functions, self.sections()?))).collect();
        let scanned = shares.into_par_iter().map(|(functions, sections)| {
            let mut lists = CallLists::default();
            scan(&code, &DebugInfo::load(sections)?, functions.iter(), &mut lists)?;
            Ok(lists)
        });
        let mut all = CallLists::default();
        scanned
            .collect::<std::result::Result<Vec<_>, SymbolizeError>>()?
            .into_iter()
            .for_each(|lists| all.merge(lists));
        // A function without calls has not vanished.
        for symbol in symbols.all() {
            all.0.entry(Guid::of_origin(&symbol.name)).or_default();
        }
        Ok(all)
    }
}

/// The own modules of a run, and its functions.
pub struct Profiled(Vec<BuildId>, Vec<Guid>);

impl Profiled {
    pub fn of(facts: &RunFacts) -> Self {
        let own = facts.modules.iter().filter(|module| module.is_own);
        Self(
            own.map(|module| module.build_id.clone()).collect(),
            facts.functions.keys().copied().collect(),
        )
    }
}

impl Symbolizer {
    /// The call lists of a run's functions. A build whose code is not at hand has none.
    pub fn profiled_calls(&mut self, Profiled(builds, functions): Profiled) -> BuildCalls {
        let of_build = |id: BuildId| {
            let module = self.modules.get_mut(&id)?;
            module.scan_profiled();
            let lists = functions
                .iter()
                .filter_map(|function| Some((*function, module.calls.0.get(function)?.clone())));
            Some((id, BTreeMap::from_iter(lists)))
        };
        builds.into_iter().filter_map(of_build).collect()
    }

    /// The line offsets that have code in these functions of the named binaries, as far as known.
    pub fn code_lines(&mut self, functions: BTreeSet<Guid>) -> BTreeMap<Guid, BTreeSet<u32>> {
        let is_wanted = !functions.is_empty();
        let mut lines: BTreeMap<_, _> =
            functions.into_iter().map(|function| (function, BTreeSet::new())).collect();
        for module in self.modules.values_mut().filter(|module| module.is_named && is_wanted) {
            module.add_code_lines(&mut lines);
        }
        lines
    }

    /// Every call of the named binaries, and their build ids.
    pub fn all_calls(&mut self) -> Result<(CallLists, Vec<BuildId>)> {
        let (mut all, builds) = (CallLists::default(), self.find_named());
        let has_debug_info = builds.iter().any(|id| self.modules[id].has_debug_info());
        for (id, module) in self.modules.iter_mut().filter(|(id, module)| {
            builds.contains(id) && (module.has_debug_info() || !has_debug_info)
        }) {
            all.merge(module.scan_all(id)?);
        }
        Ok((all, builds))
    }
}
