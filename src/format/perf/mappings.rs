//! Which code each process has where.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::address::Address;
use super::event::Event;
use super::line;
use crate::model::sample::trace::{KERNEL_PATH, Kernel, Place, Remark, Trace};

/// The process id of the kernel's mappings, which every process has.
const KERNEL_PROCESS: i64 = -1;

#[derive(Clone, Copy, Debug, Default)]
struct Mapping {
    start: u64,
    end: u64,
    offset: u64,
    file: u32,
}

impl Mapping {
    fn offset_of(&self, address: u64) -> u64 {
        self.offset.wrapping_add(address - self.start)
    }
}

/// The mappings of one process, by their start. None of them overlap.
#[derive(Clone, Debug, Default)]
struct Space(BTreeMap<u64, Mapping>);

impl Space {
    /// Cuts back or splits the older mappings that the new one overlaps.
    fn insert(&mut self, new: Mapping) {
        let before_end = self.0.range(..new.end).rev().map(|(_, old)| *old);
        for old in Vec::from_iter(before_end.take_while(|old| old.end > new.start)) {
            self.0.remove(&old.start);
            if old.start < new.start {
                self.0.insert(old.start, Mapping { end: new.start, ..old });
            }
            if old.end > new.end {
                let offset = old.offset_of(new.end);
                self.0.insert(new.end, Mapping { start: new.end, offset, ..old });
            }
        }
        self.0.insert(new.start, new);
    }

    fn find(&self, address: u64) -> Option<Mapping> {
        let (_, found) = self.0.range(..=address).next_back()?;
        (address < found.end).then_some(*found)
    }
}

#[derive(Debug, Default)]
pub struct Mappings {
    processes: FxHashMap<i64, Rc<Space>>,
    /// The process of each thread, for samples that have only a `tid`.
    threads: FxHashMap<i64, i64>,
    /// For samples without a process id, and for children whose fork is not in the script.
    everyone: Space,
    /// The latest file with each path.
    files: FxHashMap<Vec<u8>, u32>,
    /// How many events were applied.
    pub events: u64,
}

impl Mappings {
    pub fn apply(&mut self, event: Event, trace: &mut Trace) {
        self.events += 1;
        match event {
            Event::Map { process, start, size, mut offset, mut file } => {
                let end = start.saturating_add(size);
                // The kernel's path ends in a symbol, and its offset is that symbol's address.
                if let Some(anchor) = file.path.strip_prefix(KERNEL_PATH) {
                    let anchor_address = if offset == 0 { start } else { offset };
                    let addresses = anchor_address..end;
                    trace.kernel = Some(Kernel { anchor: anchor.to_owned(), addresses });
                    file.path = KERNEL_PATH.to_owned();
                    offset = start.wrapping_sub(anchor_address);
                }
                let path = file.path.clone().into_bytes();
                let file = trace.files.insert_full(file).0 as u32;
                self.files.insert(path, file);
                self.map(process, Mapping { start, end, offset, file });
            }
            Event::Fork { child, parent } => self.fork(child, parent),
            Event::Exec { process } => {
                self.processes.insert(process, Rc::default());
            }
            Event::Thread { process, thread } => {
                self.threads.insert(thread, process);
            }
            Event::Lost(count) => trace.tally.add(Remark::Lost, count),
            Event::Other => {}
        }
    }

    fn map(&mut self, process: i64, mapping: Mapping) {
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

    /// Translates an address where no event can be missing, so that no other process is asked.
    pub fn place_exactly(&self, process: i64, address: u64) -> Place {
        let find = |process| self.processes.get(&process)?.find(address);
        match find(process).or_else(|| find(KERNEL_PROCESS)) {
            Some(found) => Place::Mapped(found.file, found.offset_of(address)),
            None => Place::Unmapped(address),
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
    pub fn placer(&self, process: Option<i64>) -> impl FnMut(Address) -> Place {
        let own = process.and_then(|process| self.processes.get(&process));
        let own = own.map_or(&self.everyone, Rc::as_ref);
        let mut last = Mapping::default();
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
                    Place::Mapped(file.unwrap_or(found.file), found.offset_of(value))
                }
                (None, Some(file)) => Place::Linked(file, value),
                (None, None) => Place::Unmapped(value),
            }
        }
    }
}
