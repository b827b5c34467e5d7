//! Which code each process has where.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::address::Address;
use crate::model::sample::trace::Place;

#[derive(Clone, Copy, Debug, Default)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub offset: u64,
    pub file: u32,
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
}

impl Mappings {
    pub fn map(&mut self, process: i64, mapping: Mapping) {
        if mapping.start < mapping.end {
            Rc::make_mut(self.processes.entry(process).or_default()).insert(mapping);
            self.everyone.insert(mapping);
        }
    }

    pub fn fork(&mut self, child: i64, parent: i64) {
        let space = self.processes.get(&parent).cloned().unwrap_or_default();
        self.processes.insert(child, space);
        self.threads.remove(&child);
    }

    pub fn exec(&mut self, process: i64) {
        self.processes.insert(process, Rc::default());
    }

    pub fn add_thread(&mut self, process: i64, thread: i64) {
        self.threads.insert(thread, process);
    }

    /// The process that a process or thread id stands for, if an event has named it.
    pub fn process_of(&self, id: i64) -> Option<i64> {
        let process = self.threads.get(&id).copied();
        process.or_else(|| self.processes.contains_key(&id).then_some(id))
    }

    /// Translates the addresses of one sample.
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
