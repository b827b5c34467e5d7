//! Spots the build and run settings that quietly spoil a raw profile.

use crate::error::Warning;
use crate::symbolize::SourceFrame;

/// The runtime's default `malloc_context_size`, less the address in the allocator.
const DEFAULT_CALLERS: usize = 29;

#[derive(Debug, Default)]
pub struct Diagnosis {
    /// Distinct addresses without a source position, in any module.
    pub unresolved: u64,
    own_addresses: u64,
    /// Own addresses whose function, or its first line, the debug info does not give.
    underdescribed: u64,
    /// Stacks that begin in the program's own code.
    own_stacks: u64,
    /// Those that end there too, or wander out of the program, before any limit.
    broken_stacks: u64,
    stacks: u64,
    at_default_limit: u64,
    deepest: usize,
}

impl Diagnosis {
    /// `callers` says of each address whether it is own code, and whether it is code at all.
    pub fn observe_stack(
        &mut self,
        mut callers: impl ExactSizeIterator<Item = (bool, bool)> + DoubleEndedIterator,
    ) {
        let depth = callers.len();
        self.stacks += 1;
        self.at_default_limit += u64::from(depth == DEFAULT_CALLERS);
        self.deepest = self.deepest.max(depth);
        if callers.next().is_some_and(|(is_own, _)| is_own) {
            // A whole stack goes on into the C library, which started the thread.
            let is_broken = callers.next_back().is_none_or(|(_, is_code)| !is_code);
            self.own_stacks += 1;
            self.broken_stacks += u64::from(is_broken);
        }
    }

    pub fn observe_chain(&mut self, chain: &[SourceFrame]) {
        self.own_addresses += 1;
        self.underdescribed += u64::from(chain.iter().all(|frame| frame.function_line == 0));
    }

    pub fn observe_unresolved(&mut self, is_own: bool) {
        self.unresolved += 1;
        self.own_addresses += u64::from(is_own);
        self.underdescribed += u64::from(is_own);
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let is_share =
            |part: u64, whole: u64, percent: u64| part > 0 && part * 100 >= whole * percent;
        let mut warnings = Vec::new();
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
