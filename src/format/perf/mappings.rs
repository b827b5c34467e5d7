//! Which code each process has where.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::address::Address;
use super::event::PerfEvent;
use super::line;
use crate::model::sample::trace::{
    KERNEL_PATH, Kernel, MappedFile, SampleNote, Trace, TraceAddress,
};

/// The process id of the kernel's mappings, which every process has.
pub const KERNEL_PROCESS: i64 = -1;
const PAGE: u64 = 4 << 10;
const HUGE_PAGE: u64 = 2 << 20;

#[derive(Clone, Copy, Debug, Default)]
struct CodeMapping {
    start: u64,
    end: u64,
    offset: u64,
    file: u32,
}

impl CodeMapping {
    fn offset_of(&self, address: u64) -> u64 {
        self.offset.wrapping_add(address.wrapping_sub(self.start))
    }

    /// The same file at the same place, over other addresses.
    fn stretched(&self, start: u64, end: u64) -> Self {
        Self { start, end, offset: self.offset_of(start), file: self.file }
    }

    /// The part of the anonymous mapping `copy` that holds this one's code, if any does.
    ///
    /// To run from huge pages, a program copies its code to anonymous memory, and puts that where
    /// the code was. A JIT compiler may get the place of an unloaded library too, but hardly in the
    /// same shape.
    fn moved_to(&self, copy: &Self, file: &MappedFile) -> Option<Self> {
        let is_huge = copy.start.is_multiple_of(HUGE_PAGE) && copy.end.is_multiple_of(HUGE_PAGE);
        let is_same_place = (copy.start, copy.end) == (self.start, self.end);
        let (start, end) = (self.start.max(copy.start), self.end.min(copy.end));
        let starts_in_file = self.start.saturating_sub(copy.start) <= self.offset;
        if !file.is_binary() {
            None
        } else if is_same_place || (is_huge && starts_in_file) {
            Some(self.stretched(copy.start, copy.end))
        } else {
            (start < end && file.is_named_like_program()).then(|| self.stretched(start, end))
        }
    }
}

/// The mappings of one process, by their start. None of them overlap.
#[derive(Clone, Debug, Default)]
struct AddressSpace(BTreeMap<u64, CodeMapping>);

impl AddressSpace {
    /// Cuts back or splits the older mappings that the new one overlaps.
    fn insert(&mut self, new: CodeMapping) {
        let before_end = self.0.range(..new.end).rev().map(|(_, old)| *old);
        for old in Vec::from_iter(before_end.take_while(|old| old.end > new.start)) {
            self.0.remove(&old.start);
            if old.start < new.start {
                self.0.insert(old.start, CodeMapping { end: new.start, ..old });
            }
            if old.end > new.end {
                let offset = old.offset_of(new.end);
                self.0.insert(new.end, CodeMapping { start: new.end, offset, ..old });
            }
        }
        self.0.insert(new.start, new);
    }

    fn find(&self, address: u64) -> Option<CodeMapping> {
        let (_, found) = self.0.range(..=address).next_back()?;
        (address < found.end).then_some(*found)
    }

    /// The mappings that overlap this one, or border on it.
    fn touching(&self, other: CodeMapping) -> impl Iterator<Item = CodeMapping> {
        let up_to_end = self.0.range(..=other.end).rev().map(|(_, mapping)| *mapping);
        up_to_end.take_while(move |mapping| mapping.end >= other.start)
    }
}

#[derive(Debug, Default)]
pub struct Mappings {
    processes: FxHashMap<i64, Rc<AddressSpace>>,
    /// The process of each thread, for samples that have only a `tid`.
    threads: FxHashMap<i64, i64>,
    /// For samples without a process id, and for children whose fork is not in the script.
    everyone: AddressSpace,
    /// The latest file with each path.
    files: FxHashMap<Vec<u8>, u32>,
    /// For an anonymous file that holds a binary's code: that binary, and what to add to an offset.
    copies: FxHashMap<u32, (u32, u64)>,
    /// The processes that have just called `exec`, with their new names. The next file that each
    /// maps is its program.
    starting: FxHashMap<i64, String>,
    /// How many events were applied.
    pub events: u64,
}

impl Mappings {
    pub fn apply(&mut self, event: PerfEvent, trace: &mut Trace) {
        self.events += 1;
        match event {
            PerfEvent::Map { process, mut start, size, mut offset, mut file } => {
                let end = start.saturating_add(size);
                // The kernel's path ends in a symbol, and its offset is that symbol's address.
                if let Some(anchor) = file.path.strip_prefix(KERNEL_PATH) {
                    let anchor_address = if offset == 0 { start } else { offset };
                    let addresses = anchor_address..end;
                    trace.kernel = Some(Kernel { anchor: anchor.to_owned(), addresses });
                    file.path = KERNEL_PATH.to_owned();
                    file.is_in_kernel = true;
                    // Old versions of perf have it start among the addresses of programs.
                    if (start..end).contains(&anchor_address) {
                        start = start.max(anchor_address / PAGE * PAGE);
                    }
                    offset = start.wrapping_sub(anchor_address);
                }
                let path = file.path.clone().into_bytes();
                let file = trace.files.insert_full(file).0 as u32;
                self.files.insert(path, file);
                let users = trace.users.entry(file).or_default();
                users.processes.insert(process);
                users.started_as.extend(self.starting.remove(&process));
                let mapping = CodeMapping { start, end, offset, file };
                let moved = self.moved_code(process, mapping, trace);
                self.map(process, mapping);
                moved.into_iter().for_each(|code| self.map(process, code));
            }
            PerfEvent::Fork { child, parent } if child.process != parent.process => {
                self.fork(child.process, parent.process);
            }
            PerfEvent::Named { task, name, is_exec: true } => {
                self.starting.insert(task.process, name);
                self.processes.insert(task.process, Rc::default());
            }
            PerfEvent::Fork { child: task, .. } | PerfEvent::Named { task, .. } => {
                self.threads.insert(task.thread, task.process);
            }
            PerfEvent::Exit(task) => {
                trace.ended.extend((task.thread == task.process).then_some(task.process));
            }
            PerfEvent::Lost(count) => trace.tally.add(SampleNote::Lost, count),
            PerfEvent::Other => {}
        }
    }

    /// The code of binaries that is in anonymous memory once `new` is mapped. If perf attaches
    /// after the move, it sees only the copy and what is left of the file, in either order.
    fn moved_code(&mut self, process: i64, new: CodeMapping, trace: &Trace) -> Vec<CodeMapping> {
        let file = |mapping: CodeMapping| &trace.files[mapping.file as usize];
        let mut moved = Vec::new();
        for old in self.processes.get(&process).into_iter().flat_map(|space| space.touching(new)) {
            let (code, copy) = if file(new).is_anonymous() {
                (old, new)
            } else if file(old).is_anonymous() && old.end == new.start {
                (new, old)
            } else {
                continue;
            };
            if let Some(code) = code.moved_to(&copy, file(code)) {
                let shift = code.offset.wrapping_sub(copy.offset_of(code.start));
                self.copies.insert(copy.file, (code.file, shift));
                moved.push(code);
            }
        }
        moved
    }

    fn map(&mut self, process: i64, mapping: CodeMapping) {
        if mapping.start < mapping.end {
            Rc::make_mut(self.processes.entry(process).or_default()).insert(mapping);
            self.everyone.insert(mapping);
        }
    }

    fn fork(&mut self, child: i64, parent: i64) {
        let space = self.processes.get(&parent).cloned().unwrap_or_default();
        self.processes.insert(child, space);
        self.threads.remove(&child);
    }

    /// The index of the file that was last mapped from this path.
    pub fn file_at(&self, path: &[u8]) -> Option<u32> {
        self.files.get(path).copied()
    }

    /// Translates an address that a script gives as an offset in a file.
    pub fn place_offset(&self, file: u32, offset: u64) -> TraceAddress {
        let (file, shift) = self.copies.get(&file).copied().unwrap_or((file, 0));
        TraceAddress::Mapped(file, offset.wrapping_add(shift))
    }

    /// Translates an address of `perf.data`. That has all events, so other processes' mappings are
    /// ignored.
    pub fn place_exactly(&self, process: i64, address: u64) -> TraceAddress {
        let find = |process| self.processes.get(&process)?.find(address);
        match find(process).or_else(|| find(KERNEL_PROCESS)) {
            Some(found) => TraceAddress::Mapped(found.file, found.offset_of(address)),
            None => TraceAddress::Unmapped(address),
        }
    }

    /// The process that a process or thread id stands for, if an event has named it.
    fn process_of(&self, id: i64) -> Option<i64> {
        let process = self.threads.get(&id).copied();
        process.or_else(|| self.processes.contains_key(&id).then_some(id))
    }

    /// The process that a script's columns name. The last fitting number is taken, since one in
    /// the command's name comes before the id.
    pub fn process_in(&self, columns: &[u8]) -> Option<i64> {
        line::process_ids(columns).filter_map(|id| self.process_of(id)).last()
    }

    /// Translates the addresses of one sample of a script.
    pub fn placer(&self, process: Option<i64>) -> impl FnMut(Address) -> TraceAddress {
        let own = process.and_then(|process| self.processes.get(&process));
        let own = own.map_or(&self.everyone, Rc::as_ref);
        let mut last = CodeMapping::default();
        // The next address is usually in the mapping of the last.
        move |Address { file, value }| {
            let found = if (last.start..last.end).contains(&value) {
                Some(last)
            } else if let Some(found) = own.find(value) {
                last = found;
                Some(found)
            } else {
                self.everyone.find(value)
            };
            match (found, file) {
                (Some(found), _) => {
                    TraceAddress::Mapped(file.unwrap_or(found.file), found.offset_of(value))
                }
                (None, Some(file)) => TraceAddress::Linked(file, value),
                (None, None) => TraceAddress::Unmapped(value),
            }
        }
    }
}
