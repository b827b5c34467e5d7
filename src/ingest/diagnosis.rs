//! Spots the build and run settings that quietly spoil a raw profile.

use std::collections::BTreeSet;

use crate::error::Warning;
use crate::model::ids::BuildId;
use crate::symbolize::{Miss, Module, SourceFrame};

/// The runtime's default `malloc_context_size`, less the address in the allocator.
const DEFAULT_CALLERS: usize = 29;

/// Where an address of a stack lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    Own,
    Library,
    MissingLibrary,
    /// In no code at all.
    Debris,
}

#[derive(Debug, Default)]
pub struct Diagnosis {
    /// Found along the way, perhaps once per dump.
    pub warnings: Vec<Warning>,
    pub missing_split_files: BTreeSet<String>,
    /// Distinct addresses without a source position, in any module.
    pub unresolved: u64,
    own_addresses: u64,
    /// Own addresses whose function, or its first line, the debug info does not give.
    underdescribed: u64,
    /// Stacks that begin in the program's own code.
    own_stacks: u64,
    /// Those that end there too, or wander out of the program, before any limit.
    broken_stacks: u64,
    /// Stacks that begin in a library which was not found, and go on in own code.
    miscredited_stacks: u64,
    missing_libraries: BTreeSet<String>,
    /// Describes the named libraries that the process did not load.
    pub unused_binaries: String,
    /// Libraries that allocate, and are neither the system's nor named as the program's own.
    pub unnamed_libraries: BTreeSet<String>,
    /// Stacks that begin in a library and never reach the program's own code.
    stranded_stacks: u64,
    stacks: u64,
    at_default_limit: u64,
    deepest: usize,
}

impl Diagnosis {
    pub fn observe_stack(
        &mut self,
        mut callers: impl ExactSizeIterator<Item = Caller> + DoubleEndedIterator,
    ) {
        let depth = callers.len();
        self.stacks += 1;
        self.at_default_limit += u64::from(depth == DEFAULT_CALLERS);
        self.deepest = self.deepest.max(depth);
        match callers.next() {
            Some(Caller::Own) => {
                // A whole stack goes on into the C library, which started the thread.
                let is_broken = callers.next_back().is_none_or(|root| root == Caller::Debris);
                self.own_stacks += 1;
                self.broken_stacks += u64::from(is_broken);
            }
            Some(Caller::MissingLibrary) => {
                self.miscredited_stacks += u64::from(callers.any(|caller| caller == Caller::Own));
            }
            Some(Caller::Library) => {
                self.stranded_stacks += u64::from(!callers.any(|caller| caller == Caller::Own))
            }
            _ => {}
        }
    }

    pub fn observe_module(&mut self, id: &BuildId, module: &Module) {
        if !module.is_found() {
            self.missing_libraries.insert(id.to_string());
        }
        let is_fault = |miss: &Miss| matches!(miss, Miss::Fault(_));
        let lacks_info = module.is_named && !module.has_debug_info();
        if lacks_info || module.misses.iter().any(is_fault) {
            let name = module.name.clone().unwrap_or_else(|| format!("the module {id}"));
            let lead = if module.has_debug_info() {
                "while seeking the debug info of"
            } else {
                "found no debug info for"
            };
            let misses: String = module.misses.iter().map(|miss| format!("; {miss}")).collect();
            self.warnings.push(Warning::new(
                format!("{lead} {name}{misses}"),
                "--debug-dir names a folder of debug files; frames without one are not exported",
            ));
        }
    }

    pub fn observe_uninstrumented(&mut self) {
        self.warnings.push(Warning::new(
            "the program is not instrumented, so the run has no access counts, and nothing in it is cold",
            "that is normal for Rust; compile C and C++ with -fmemory-profile, not just link",
        ));
    }

    pub fn observe_chain(&mut self, chain: &[SourceFrame]) {
        self.own_addresses += 1;
        self.underdescribed += u64::from(chain.iter().all(|frame| frame.function_line == 0));
    }

    pub fn observe_unresolved(&mut self, is_underdescribed: bool) {
        self.unresolved += 1;
        self.own_addresses += u64::from(is_underdescribed);
        self.underdescribed += u64::from(is_underdescribed);
    }

    pub fn into_warnings(self) -> Vec<Warning> {
        let is_share =
            |part: u64, whole: u64, percent: u64| part > 0 && part * 100 >= whole * percent;
        let mut warnings = Vec::from_iter(indexmap::IndexSet::<Warning>::from_iter(self.warnings));
        if let Some(first) = self.missing_split_files.first() {
            warnings.push(Warning::new(
                format!(
                    "{} split debug files are missing or of another build, such as {first}",
                    self.missing_split_files.len()
                ),
                "put the .dwo files, or the .dwp, beside the binary or in a --debug-dir, and ingest with --again",
            ));
        }
        if self.miscredited_stacks > 0 {
            let ids: String =
                self.missing_libraries.iter().map(|id| format!("; build id {id}")).collect();
            warnings.push(Warning::new(
                format!(
                    "a library that was not found begins {} of the stacks{ids}{}",
                    self.miscredited_stacks, self.unused_binaries
                ),
                "name your own libraries with --binary, and a folder of others with --debug-dir",
            ));
        }
        for library in &self.unnamed_libraries {
            warnings.push(Warning::new(
  format!("{library} allocates, but no --binary has its build id, so exports leave out its frames and credit its callers"),
  "if it is your own, name that very build with --binary, and ingest with --again",
 ));
        }
        // Every program has a few, from the start-up of its libraries.
        if self.stranded_stacks >= 10 && is_share(self.stranded_stacks, self.stacks, 30) {
            warnings.push(Warning::new(
                format!(
                    "{} of {} stacks end inside a library, which seems to lack frame pointers",
                    self.stranded_stacks, self.stacks
                ),
                "their callers are lost; build that library with -fno-omit-frame-pointer",
            ));
        }
        if is_share(self.broken_stacks, self.own_stacks, 30) {
            warnings.push(Warning::new(
                format!(
                    "{} of {} stacks break off early, so the program seems to lack frame pointers",
                    self.broken_stacks, self.own_stacks
                ),
                "build with -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer",
            ));
        }
        if is_share(self.underdescribed, self.own_addresses, 30) {
            warnings.push(Warning::new(
                format!(
                    "{} of the program's {} addresses have too little debug info for the compiler to match them",
                    self.underdescribed, self.own_addresses
                ),
                "build every file with -gmlt -fdebug-info-for-profiling, or with -g",
            ));
        }
        if self.deepest == DEFAULT_CALLERS && is_share(self.at_default_limit, self.stacks, 5) {
            warnings.push(Warning::new(
                format!(
                    "{} of {} stacks were cut at the runtime's limit of 30 frames",
                    self.at_default_limit, self.stacks
                ),
                "record with MEMPROF_OPTIONS=malloc_context_size=255",
            ));
        }
        warnings
    }
}
