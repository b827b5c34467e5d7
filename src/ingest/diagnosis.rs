//! Spots the build and run settings that quietly spoil a raw profile.

use std::collections::BTreeSet;

use super::raw::forks::Repeated;
use crate::error::Warning;
use crate::format::memprof::raw::Context;
use crate::model::heap::mib::Field;
use crate::model::ids::BuildId;
use crate::symbolize::{Miss, OpenModule, SourceFrame};

/// The runtime's default `malloc_context_size`, less the address in the allocator.
const DEFAULT_CALLERS: usize = 29;
/// Every program has a few small blocks that the C library keeps for itself, such as for `stdout`.
const NEGLIGIBLE_BYTES: u64 = 16 << 10;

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
    stranded_bytes: u64,
    /// Allocated by code that was gone when the profile was written.
    unloaded_bytes: u64,
    /// The same, unless the library that it seems to have called lacks frame pointers.
    unloaded_or_debris_bytes: u64,
    /// Allocated through plugins of a program that unloads some.
    doubtful_plugin_bytes: u64,
    repeated: Repeated,
    bytes: u64,
    stacks: u64,
    at_default_limit: u64,
    deepest: usize,
}

impl Diagnosis {
    pub fn observe_stack(
        &mut self,
        callers: impl ExactSizeIterator<Item = Caller> + DoubleEndedIterator + Clone,
        context: &Context<'_>,
    ) {
        let depth = callers.len();
        self.stacks += 1;
        add_bytes(&mut self.bytes, context);
        self.at_default_limit += u64::from(depth == DEFAULT_CALLERS);
        self.deepest = self.deepest.max(depth);
        let Some(leaf) = callers.clone().next() else { return };
        let is_own = |caller| caller == Caller::Own;

        self.observe_debris(callers.clone(), context);
        match leaf {
            Caller::Own => {
                // A whole stack goes on into the C library, which started the thread.
                self.own_stacks += 1;
                self.broken_stacks +=
                    u64::from(depth == 1 || callers.clone().next_back() == Some(Caller::Debris));
            }
            Caller::Library | Caller::MissingLibrary if callers.clone().any(is_own) => {
                self.miscredited_stacks += u64::from(leaf == Caller::MissingLibrary);
            }
            // While the libraries start up, no code of the program is running.
            Caller::Library | Caller::MissingLibrary if !context.is_start_up() => {
                self.stranded_stacks += 1;
                add_bytes(&mut self.stranded_bytes, context);
            }
            _ => {}
        }
    }

    /// Debris ends a stack. What begins one, or was called by own code, has been code itself.
    fn observe_debris(&mut self, mut callers: impl Iterator<Item = Caller>, context: &Context<'_>) {
        let callee = callers.by_ref().take_while(|caller| *caller != Caller::Debris).last();
        let has_own_caller = callers.any(|caller| caller == Caller::Own);
        match callee {
            None => add_bytes(&mut self.unloaded_bytes, context),
            Some(Caller::Own) if has_own_caller => add_bytes(&mut self.unloaded_bytes, context),
            Some(_) if has_own_caller => add_bytes(&mut self.unloaded_or_debris_bytes, context),
            Some(_) => {}
        }
    }

    pub fn observe_doubtful_plugin(&mut self, context: &Context<'_>) {
        add_bytes(&mut self.doubtful_plugin_bytes, context);
    }

    pub fn observe_repeated(&mut self, dump: Repeated) {
        let sum = &mut self.repeated;
        sum.bytes = sum.bytes.saturating_add(dump.bytes);
        sum.possible_bytes = sum.possible_bytes.saturating_add(dump.possible_bytes);
    }

    pub fn observe_module(&mut self, id: &BuildId, module: &OpenModule) {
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

    /// Warns of bytes whose owner the profile does not give, or gives more than once.
    fn misattributions(&self) -> Vec<Warning> {
        const KEEP_LOADED: &str = "keep libraries loaded while you record: link them with -Wl,-z,nodelete, or pass RTLD_NODELETE";
        let mut warnings = Vec::new();
        let has_many_stranded =
            self.stranded_stacks >= 10 && is_share(self.stranded_stacks, self.stacks, 30);
        let has_large_stranded =
            self.stranded_bytes > NEGLIGIBLE_BYTES && is_share(self.stranded_bytes, self.bytes, 1);
        if has_many_stranded || has_large_stranded {
            warnings.push(Warning::new(
                format!(
                    "{} of {} stacks end inside a library, which seems to lack frame pointers, so it owns {} of {} bytes in place of its callers",
                    self.stranded_stacks, self.stacks, self.stranded_bytes, self.bytes
                ),
                "record with MEMPROF_OPTIONS=fast_unwind_on_malloc=0, which is several times slower, or build that library with -fno-omit-frame-pointer",
            ));
        }
        let mut unloaded_bytes = self.unloaded_bytes;
        if self.stranded_stacks == 0 {
            unloaded_bytes = unloaded_bytes.saturating_add(self.unloaded_or_debris_bytes);
        }
        if unloaded_bytes > 0 {
            warnings.push(Warning::new(
                format!(
                    "{unloaded_bytes} bytes were allocated through code that was unloaded before the profile was written, as by dlclose; its frames are unresolved"
                ),
                KEEP_LOADED,
            ));
        }
        if self.doubtful_plugin_bytes > 0 {
            warnings.push(Warning::new(
                format!(
                    "{} bytes are credited to libraries from dlopen, but the program calls dlclose, so they may be of an unloaded library at the same address",
                    self.doubtful_plugin_bytes
                ),
                KEEP_LOADED,
            ));
        }
        let amount = match (self.repeated.bytes, self.repeated.possible_bytes) {
            (0, 0) => return warnings,
            (bytes, 0) => format!("{bytes} bytes"),
            (0, possible) => format!("up to {possible} bytes"),
            (bytes, possible) => format!("{bytes} bytes, and up to {possible} more,"),
        };
        warnings.push(Warning::new(
            format!("{amount} seem to be in an earlier dump too, as after a fork or __memprof_profile_dump(); sums count them again"),
            "a child's profile holds all that was allocated before the fork; end children with _exit to keep only the parent's",
        ));
        warnings
    }

    pub fn into_warnings(self) -> Vec<Warning> {
        let misattributions = self.misattributions();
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
        warnings.extend(misattributions);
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

fn add_bytes(sum: &mut u64, context: &Context<'_>) {
    *sum = sum.saturating_add(context.get(Field::TotalSize));
}

fn is_share(part: u64, whole: u64, percent: u8) -> bool {
    part > 0 && u128::from(part) * 100 >= u128::from(whole) * u128::from(percent)
}
