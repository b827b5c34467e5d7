//! Finds the callers in the copy of the stack that a sample of `--call-graph dwarf` has.

use rustc_hash::FxHashMap;

use super::stack_copy::StackCopy;
use crate::error::Warning;
use crate::format::perf::MAX_ENTRIES;
use crate::format::perf::mappings::Mappings;
use crate::format::unwind_tables::cfi::{Registers, Rule};
use crate::format::unwind_tables::{FindTables, UnwindTables};
use crate::model::sample::trace::{Trace, TraceAddress};

/// From this share of the samples on, a warning says that stacks were deeper than their copies.
const COMMON_PERCENT: u64 = 5;

pub struct StackUnwinder<'a> {
    find_tables: FindTables<'a>,
    /// By the index of the file.
    tables: FxHashMap<u32, Option<Box<dyn UnwindTables>>>,
    /// By file, offset, and whether that is exact.
    rules: FxHashMap<(u32, u64, bool), Option<Rule>>,
    /// The latest stack. The buffer is kept between samples.
    addresses: Vec<u64>,
    samples: u64,
    too_deep: u64,
    foreign: u64,
}

impl<'a> StackUnwinder<'a> {
    pub fn new(find_tables: FindTables<'a>) -> Self {
        Self {
            find_tables,
            tables: FxHashMap::default(),
            rules: FxHashMap::default(),
            addresses: Vec::new(),
            samples: 0,
            too_deep: 0,
            foreign: 0,
        }
    }

    /// The program's frames, as the kernel would give them: the address at which it was
    /// interrupted, and then the return addresses.
    pub fn unwind(
        &mut self,
        copy: &StackCopy<'_>,
        process: i64,
        mappings: &Mappings,
        trace: &mut Trace,
    ) -> &[u64] {
        self.addresses.clear();
        self.samples += 1;
        let Some(mut frame) = copy.innermost_frame() else {
            self.foreign += 1;
            return &self.addresses;
        };
        self.addresses.push(frame.address);
        let mut is_exact = true;
        while self.addresses.len() < MAX_ENTRIES
            && let TraceAddress::Mapped(file, offset) =
                mappings.place_exactly(process, frame.address)
            && let Some(rule) = self.rule(file, offset, is_exact, trace)
            && let Some(caller) = self.step(rule, frame, copy)
        {
            is_exact = rule.is_signal_frame();
            if is_exact && let [_, .., trampoline] = &mut self.addresses[..] {
                // A handler returns to the start of this function, with no call before it.
                *trampoline = trampoline.wrapping_add(1);
            }
            // Callers are looked up one byte before their addresses.
            self.addresses.push(caller.address.wrapping_add(1));
            frame = caller;
        }
        &self.addresses
    }

    fn step(
        &mut self,
        mut rule: Rule,
        frame: Registers,
        copy: &StackCopy<'_>,
    ) -> Option<Registers> {
        if self.addresses.len() == 1 {
            rule = rule.with_register(frame.sp, |number| copy.dwarf_register(number))?;
        }
        let caller = rule.step(frame, |address| {
            // In an epilogue, tables still place the frame pointer where it was popped from.
            if address < frame.sp {
                return Some(frame.bp);
            }
            let word = copy.word(address);
            self.too_deep += u64::from(word.is_none() && copy.is_full && !rule.is_signal_frame());
            word
        })?;
        // A signal's handler can have a stack of its own.
        (caller.sp > frame.sp || rule.is_signal_frame()).then_some(caller)
    }

    /// `None` in a binary that is not at hand, where a guess would skip callers unnoticed.
    fn rule(&mut self, file: u32, offset: u64, is_exact: bool, trace: &mut Trace) -> Option<Rule> {
        *self.rules.entry((file, offset, is_exact)).or_insert_with(|| {
            let mapped = &trace.files[file as usize];
            let tables = self.tables.entry(file).or_insert_with(|| {
                let tables = (self.find_tables)(mapped);
                trace.unwound_with.insert(file, tables.as_ref().map(|it| it.build_id().clone()));
                tables
            });
            match tables {
                Some(tables) => Some(tables.rule(offset, is_exact)),
                // Compilers of code at run time mostly keep frame pointers.
                None => (!mapped.is_binary()).then_some(Rule::GUESS),
            }
        })
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if let percent @ COMMON_PERCENT.. = 100 * self.too_deep / self.samples.max(1) {
            warnings.push(Warning::new(
                format!(
                    "{percent}% of the stacks are deeper than what perf copied of them, so they \
                     lack their outermost callers"
                ),
                "record with --call-graph dwarf,65528, which copies the most, or build with frame \
                 pointers",
            ));
        }
        if self.foreign > 0 {
            warnings.push(Warning::new(
                format!(
                    "{} samples have no callers, since only the DWARF stacks of x86-64 programs \
                     are unwound",
                    self.foreign
                ),
                "record with frame pointers",
            ));
        }
        warnings
    }
}
