//! Warnings about what a profile cannot tell, however well it is read.

use super::binaries::Binaries;
use super::frames::Described;
use crate::base::ragged::Ragged;
use crate::error::Warning;
use crate::format::allocators::is_allocator_library;
use crate::format::snapshot::{Snapshot, Unloading};
use crate::ingest::raw::diagnosis::KEEP_LOADED;
use crate::model::heap::allocations::AllocationList;
use crate::model::heap::mib::Field;
use crate::symbolize::find::libraries::is_system_library;
use crate::symbolize::{OpenModule, Symbolizer};

/// A smaller percentage of the stacks, and of the bytes, changes no answer much.
const CUT_STACKS_PERCENT: u128 = 5;
/// The C library has fewer frames outside `main`.
const START_UP_FRAMES: usize = 4;

const TOOL_FOLDERS: [&str; 6] =
    ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/libexec"];
const MINOR_TOOL_BYTES: u128 = 1 << 20;

/// These call `realloc` for their own needs, in every program.
const RUNTIME_LIBRARIES: [&str; 5] = ["libc.", "libc-", "ld-", "libstdc++", "libc++"];

/// A profile whose stacks are still as the profiler wrote them.
pub struct Examined<'a> {
    pub snapshot: &'a Snapshot,
    pub stacks: &'a Ragged<u32>,
    pub allocations: &'a AllocationList,
    pub described: &'a [Described<'a>],
    pub binaries: &'a Binaries,
    pub symbolizer: &'a Symbolizer,
    /// Whether `record` ran the profiler.
    pub is_recorded: bool,
}

impl Examined<'_> {
    pub fn warnings(&self) -> Vec<Warning> {
        let all = [self.cut_stacks(), self.unloaded_plugins(), self.reallocations()];
        all.into_iter().flatten().collect()
    }

    /// Whether it is of a system tool that did little, as `sh` and `uname` do in any build.
    pub fn is_of_minor_tool(&self) -> bool {
        let program = self.snapshot.program.as_deref();
        let is_tool =
            program.is_some_and(|path| TOOL_FOLDERS.iter().any(|it| path.starts_with(it)));
        is_tool && self.sum(|_| true).1 < MINOR_TOOL_BYTES
    }

    /// The number of the stacks that pass a test, and their bytes.
    fn sum(&self, is_counted: impl Fn(&[u32]) -> bool) -> (u128, u128) {
        let mut count = 0;
        let mut bytes = 0;
        for (index, _) in self.stacks.iter().enumerate().filter(|(_, stack)| is_counted(stack)) {
            let mib = self.allocations.get(index).mib;
            let fields = [Field::TotalSize, Field::LiveBytes, Field::PeakBytes];
            count += 1;
            bytes += u128::from(fields.into_iter().find_map(|field| mib.get(field)).unwrap_or(0));
        }
        (count, bytes)
    }

    fn modules(&self) -> impl Iterator<Item = &OpenModule> {
        self.binaries.modules.iter().filter_map(|id| self.symbolizer.module(id))
    }

    fn cut_stacks(&self) -> Option<Warning> {
        let limit = self.snapshot.depth_limit.as_ref()?;
        let deepest = self.stacks.iter().map(<[u32]>::len).max()?;
        if !limit.depths.contains(&deepest) {
            return None;
        }
        // A stack that reaches `main`, or the start of a thread, is that deep by chance.
        let starts_up = |location: &u32| self.described[*location as usize].starts_up();
        let is_cut = |stack: &[u32]| {
            stack.len() == deepest && !stack.iter().rev().take(START_UP_FRAMES).any(starts_up)
        };
        let (cut, cut_bytes) = self.sum(is_cut);
        let (all, all_bytes) = self.sum(|_| true);
        let matters =
            |part: u128, whole: u128| part > 0 && part * 100 >= whole * CUT_STACKS_PERCENT;
        let (owner, remedy) = (limit.owner, limit.remedy);
        (matters(cut, all) || matters(cut_bytes, all_bytes)).then(|| {
            Warning::new(
                format!("{cut} of {all} stacks were cut at {owner} limit of {deepest} frames"),
                format!("owners are right, but inclusive amounts near main fall short; {remedy}"),
            )
        })
    }

    /// Profilers know one library for each address. The next plugin is often loaded where the last
    /// one was, and the two are then taken for one.
    fn unloaded_plugins(&self) -> Option<Warning> {
        match self.snapshot.unloading {
            Unloading::Tracked => return None,
            Unloading::TrackedUnderRecord if self.is_recorded => return None,
            _ => {}
        }
        let linked = self.symbolizer.linked_closure(self.binaries.main.as_ref()?);
        let paths = self.snapshot.modules.iter().map(|module| &module.path);
        let is_no_plugin =
            Vec::from_iter(paths.map(|path| is_allocator_library(path) || is_system_library(path)));
        let mut stays_loaded = Vec::new();
        for (location, place) in self.snapshot.locations.iter().zip(&self.binaries.places) {
            let is_linked = place.as_ref().is_some_and(|(id, _)| linked.contains(id));
            let by_path = location.module.is_some_and(|index| is_no_plugin[index as usize]);
            stays_loaded.push(is_linked || by_path);
        }
        // Past its outermost known frame, a stack may have words that are no addresses of code.
        let is_doubtful = |stack: &[u32]| {
            let from_root = stack.iter().rev().map(|location| stays_loaded[*location as usize]);
            from_root.skip_while(|stays| !stays).any(|stays| !stays)
        };
        let (_, bytes) = self.sum(is_doubtful);
        (bytes > 0 && self.modules().any(OpenModule::uses_dlclose)).then(|| {
            let problem = format!(
                "{bytes} bytes were allocated through libraries from dlopen, and the program calls \
                 dlclose: an unloaded library may have no name, or be taken for another at its address"
            );
            Warning::new(problem, KEEP_LOADED)
        })
    }

    /// The profiler's warning about `realloc`, if the program may have called that.
    fn reallocations(&self) -> Option<Warning> {
        let warning = self.snapshot.realloc_warning.as_ref()?;
        let is_runtime = |name: &str| RUNTIME_LIBRARIES.iter().any(|start| name.starts_with(start));
        let reallocates = |module: &OpenModule| {
            !module.name.as_deref().is_some_and(is_runtime)
                && (module.imports("realloc") || module.imports("reallocarray"))
        };
        let blocks = |index| self.allocations.get(index).mib.or_zero(Field::AllocCount);
        let is_possible = (0..self.stacks.len()).any(|index| blocks(index) > 1)
            && (self.binaries.main.is_none() || self.modules().any(reallocates));
        is_possible.then(|| warning.clone())
    }
}

pub fn nameless_program() -> Warning {
    Warning::new(
        "the program has no symbols, so its own functions are at best addresses, which change with each build",
        "record it unstripped, or name its debug file's folder with `IngestOptions::debug_dirs`",
    )
}

pub fn estimates(period: u64) -> Warning {
    Warning::new(
        format!("the amounts are estimates, from one sample for every {period} bytes"),
        "small owners may be missing or far off; a plain `record` counts every block",
    )
}
