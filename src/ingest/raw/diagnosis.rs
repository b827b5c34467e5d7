//! Warns of build and run settings that spoil a raw profile without any error.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::forks::Repeated;
use crate::error::Warning;
use crate::format::addresses::{ProfilerTraits, StackTotal};
use crate::model::ids::BuildId;
use crate::symbolize::{Miss, OpenModule, SourceFrame};

/// Every program has a few small blocks that the C library keeps for itself, such as for `stdout`.
const NEGLIGIBLE_BYTES: u64 = 16 << 10;
/// A fault in at least this percentage of the stacks or addresses is put down to a setting, and not
/// to chance.
const SYSTEMATIC_PERCENT: u8 = 30;
/// Fewer stacks than this that never leave a library matter only if they hold
/// [`LIBRARY_ONLY_BYTES_PERCENT`] of the bytes.
const MANY_LIBRARY_ONLY_STACKS: u64 = 10;
const LIBRARY_ONLY_BYTES_PERCENT: u8 = 1;
/// A smaller percentage of the stacks may be exactly as deep as the limit by chance.
const CUT_STACKS_PERCENT: u8 = 5;

pub const KEEP_LOADED: &str = "keep libraries loaded while you record: link them with \
    -Wl,-z,nodelete, or pass RTLD_NODELETE";

/// Where an address of a stack lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    Own,
    Library,
    MissingLibrary,
    /// In no code at all, as when the profiler followed a register that held no frame pointer.
    Garbage,
}

#[derive(Debug, Default)]
pub struct Diagnosis {
    profiler: ProfilerTraits,
    /// Warnings from earlier steps. The same one may come from each dump.
    pub warnings: Vec<Warning>,
    pub missing_split_files: BTreeSet<String>,
    /// Distinct addresses without a source position, in any module.
    pub unresolved: u64,
    own_addresses: u64,
    /// Own addresses whose function, or its first line, the debug info does not give.
    underdescribed: u64,
    /// Stacks whose leaf is in the program's own code.
    own_stacks: u64,
    /// How many of `own_stacks` have only one frame, or end in garbage.
    broken_stacks: u64,
    /// Stacks whose leaf is in a library that was not found, and that have a caller in own code.
    miscredited_stacks: u64,
    missing_libraries: BTreeSet<String>,
    /// Describes the named libraries that the process did not load.
    pub unused_binaries: String,
    /// Libraries that allocate, and are neither the system's nor named as the program's own.
    pub unnamed_libraries: BTreeSet<String>,
    /// Stacks that never reach the program's own code.
    library_only_stacks: u64,
    library_only_bytes: u64,
    /// Bytes that were allocated by code that was unloaded before the profile was written.
    unloaded_bytes: u64,
    /// Bytes of stacks with an unknown address above a library. That is either unloaded code, or
    /// garbage because the library lacks frame pointers.
    unloaded_or_garbage_bytes: u64,
    /// Bytes that were allocated through `dlopen`ed libraries, in a program that also calls
    /// `dlclose`.
    doubtful_plugin_bytes: u64,
    repeated: Repeated,
    bytes: u64,
    stacks: u64,
    /// The most callers in any stack, and how many stacks have that many.
    deepest: usize,
    deepest_stacks: u64,
}

impl Diagnosis {
    pub fn new(profiler: ProfilerTraits) -> Self {
        Self { profiler, ..Self::default() }
    }

    pub fn observe_stack(
        &mut self,
        callers: impl ExactSizeIterator<Item = Caller> + DoubleEndedIterator + Clone,
        total: StackTotal,
    ) {
        let depth = callers.len();
        self.stacks += 1;
        add_bytes(&mut self.bytes, total);
        if depth > self.deepest {
            self.deepest = depth;
            self.deepest_stacks = 0;
        }
        self.deepest_stacks += u64::from(depth == self.deepest);
        let Some(leaf) = callers.clone().next() else { return };
        let is_own = |caller| caller == Caller::Own;

        self.observe_garbage(callers.clone(), total);
        match leaf {
            Caller::Own => {
                // A whole stack goes on into the C library, which started the thread.
                self.own_stacks += 1;
                self.broken_stacks +=
                    u64::from(depth == 1 || callers.clone().next_back() == Some(Caller::Garbage));
            }
            Caller::Library | Caller::MissingLibrary if callers.clone().any(is_own) => {
                self.miscredited_stacks += u64::from(leaf == Caller::MissingLibrary);
            }
            // While the libraries start up, no code of the program is running.
            Caller::Library | Caller::MissingLibrary if !total.is_start_up => {
                self.library_only_stacks += 1;
                add_bytes(&mut self.library_only_bytes, total);
            }
            _ => {}
        }
    }

    /// Garbage comes only at the outer end of a stack. An address outside all code that is the
    /// leaf, or that has own code among its callers, was in a library that has since been unloaded.
    fn observe_garbage(&mut self, mut callers: impl Iterator<Item = Caller>, total: StackTotal) {
        let callee = callers.by_ref().take_while(|caller| *caller != Caller::Garbage).last();
        let has_own_caller = callers.any(|caller| caller == Caller::Own);
        match callee {
            None => add_bytes(&mut self.unloaded_bytes, total),
            Some(Caller::Own) if has_own_caller => add_bytes(&mut self.unloaded_bytes, total),
            Some(_) if has_own_caller => add_bytes(&mut self.unloaded_or_garbage_bytes, total),
            Some(_) => {}
        }
    }

    pub fn observe_doubtful_plugin(&mut self, total: StackTotal) {
        add_bytes(&mut self.doubtful_plugin_bytes, total);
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
                "`IngestOptions::debug_dirs` names a folder of debug files; frames without one \
                 are not exported",
            ));
        }
    }

    pub fn observe_uninstrumented(&mut self) {
        self.warnings.push(Warning::new(
            "the program is not instrumented, so the run has no access counts, and nothing in it \
             is cold",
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

    pub fn into_warnings(mut self) -> Vec<Warning> {
        let distinct: IndexSet<Warning> = std::mem::take(&mut self.warnings).into_iter().collect();
        let mut warnings = Vec::from_iter(distinct);
        warnings.extend(self.missing_split_files_warning());
        warnings.extend(self.missing_library_warning());
        warnings.extend(self.unnamed_libraries.iter().map(|name| unnamed_library_warning(name)));
        warnings.extend(self.library_only_warning());
        warnings.extend(self.unloaded_warning());
        warnings.extend(self.doubtful_plugin_warning());
        warnings.extend(self.repeated_warning());
        warnings.extend(self.broken_stacks_warning());
        warnings.extend(self.underdescribed_warning());
        warnings.extend(self.cut_stacks_warning());
        warnings
    }

    pub fn missing_split_files_warning(&self) -> Option<Warning> {
        let first = self.missing_split_files.first()?;
        let count = self.missing_split_files.len();
        Some(Warning::new(
            format!("{count} split debug files are missing or of another build, such as {first}"),
            "put the .dwo files, or the .dwp, beside the binary or in a folder of \
             `IngestOptions::debug_dirs`, and ingest \
             with `IngestOptions::again`",
        ))
    }

    fn missing_library_warning(&self) -> Option<Warning> {
        if self.miscredited_stacks == 0 {
            return None;
        }
        let ids: String =
            self.missing_libraries.iter().map(|id| format!("; build id {id}")).collect();
        let problem = format!(
            "a library that was not found begins {} of the stacks{ids}{}",
            self.miscredited_stacks, self.unused_binaries
        );
        let hint = "name your own libraries with `IngestOptions::binaries`, and a folder of \
            others with `IngestOptions::debug_dirs`";
        Some(Warning::new(problem, hint))
    }

    fn library_only_warning(&self) -> Option<Warning> {
        let hint = self.profiler.frame_pointer_hint?;
        let are_many = self.library_only_stacks >= MANY_LIBRARY_ONLY_STACKS
            && is_share(self.library_only_stacks, self.stacks, SYSTEMATIC_PERCENT);
        let are_large = self.library_only_bytes > NEGLIGIBLE_BYTES
            && is_share(self.library_only_bytes, self.bytes, LIBRARY_ONLY_BYTES_PERCENT);
        if !are_many && !are_large {
            return None;
        }
        let problem = format!(
            "{} of {} stacks end inside a library, which seems to lack frame pointers, so it owns \
             {} of {} bytes in place of its callers",
            self.library_only_stacks, self.stacks, self.library_only_bytes, self.bytes
        );
        Some(Warning::new(problem, hint))
    }

    fn unloaded_warning(&self) -> Option<Warning> {
        let mut bytes = self.unloaded_bytes;
        if self.library_only_stacks == 0 {
            bytes = bytes.saturating_add(self.unloaded_or_garbage_bytes);
        }
        if bytes == 0 {
            return None;
        }
        let problem = format!(
            "{bytes} bytes were allocated through code that was unloaded before the profile was \
             written, as by dlclose; its frames are unresolved"
        );
        Some(Warning::new(problem, KEEP_LOADED))
    }

    fn doubtful_plugin_warning(&self) -> Option<Warning> {
        if self.doubtful_plugin_bytes == 0 {
            return None;
        }
        let problem = format!(
            "{} bytes are credited to libraries from dlopen, but the program calls dlclose, so \
             they may be of an unloaded library at the same address",
            self.doubtful_plugin_bytes
        );
        Some(Warning::new(problem, KEEP_LOADED))
    }

    fn repeated_warning(&self) -> Option<Warning> {
        let amount = match (self.repeated.bytes, self.repeated.possible_bytes) {
            (0, 0) => return None,
            (bytes, 0) => format!("{bytes} bytes"),
            (0, possible) => format!("up to {possible} bytes"),
            (bytes, possible) => format!("{bytes} bytes, and up to {possible} more,"),
        };
        let problem = format!(
            "{amount} seem to be in an earlier dump too, as after a fork or \
             __memprof_profile_dump(); sums count them again"
        );
        let hint = "a child's profile holds all that was allocated before the fork; end children \
            with _exit to keep only the parent's";
        Some(Warning::new(problem, hint))
    }

    fn broken_stacks_warning(&self) -> Option<Warning> {
        let follows_frame_pointers = self.profiler.frame_pointer_hint.is_some();
        let are_many = is_share(self.broken_stacks, self.own_stacks, SYSTEMATIC_PERCENT);
        if !follows_frame_pointers || !are_many {
            return None;
        }
        let problem = format!(
            "{} of {} stacks break off early, so the program seems to lack frame pointers",
            self.broken_stacks, self.own_stacks
        );
        let hint = "build with -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer";
        Some(Warning::new(problem, hint))
    }

    fn underdescribed_warning(&self) -> Option<Warning> {
        if !is_share(self.underdescribed, self.own_addresses, SYSTEMATIC_PERCENT) {
            return None;
        }
        let problem = format!(
            "{} of the program's {} addresses have too little debug info for the compiler to \
             match them",
            self.underdescribed, self.own_addresses
        );
        let hint = "build every file with -gmlt -fdebug-info-for-profiling, or with -g";
        Some(Warning::new(problem, hint))
    }

    fn cut_stacks_warning(&self) -> Option<Warning> {
        let limit = self.profiler.depth_limit?;
        // The limit counts the address in the allocator, which is no caller.
        let is_at_limit = self.deepest + 1 == limit.addresses;
        if !is_at_limit || !is_share(self.deepest_stacks, self.stacks, CUT_STACKS_PERCENT) {
            return None;
        }
        let problem = format!(
            "{} of {} stacks were cut at the runtime's limit of {} frames",
            self.deepest_stacks, self.stacks, limit.addresses
        );
        Some(Warning::new(problem, limit.hint))
    }
}

fn unnamed_library_warning(library: &str) -> Warning {
    let problem = format!(
        "{library} allocates, but none of the given binaries has its build id, so exports leave out its frames \
         and credit its callers"
    );
    let hint = "if it is your own, name that very build with `IngestOptions::binaries`, and \
        ingest with `IngestOptions::again`";
    Warning::new(problem, hint)
}

fn add_bytes(sum: &mut u64, total: StackTotal) {
    *sum = sum.saturating_add(total.bytes);
}

fn is_share(part: u64, whole: u64, percent: u8) -> bool {
    part > 0 && u128::from(part) * 100 >= u128::from(whole) * u128::from(percent)
}
