//! Which code each process has where.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::model::trace::Place;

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

/// By start, and without overlaps.
#[derive(Clone, Debug, Default)]
struct Space(BTreeMap<u64, Mapping>);

impl Space {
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
        self.0
            .range(..=address)
            .next_back()
            .map(|(_, found)| *found)
            .filter(|found| address < found.end)
    }
}

#[derive(Debug, Default)]
pub struct Mappings {
    processes: FxHashMap<i64, Rc<Space>>,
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
    }

    pub fn exec(&mut self, process: i64) {
        self.processes.insert(process, Rc::default());
    }

    pub fn knows(&self, process: i64) -> bool {
        self.processes.contains_key(&process)
    }

    pub fn is_empty(&self) -> bool {
        self.processes.is_empty()
    }

    /// Translates the addresses of one sample.
    pub fn placer(&self, process: Option<i64>) -> impl FnMut(u64) -> Place {
        let own = process.and_then(|process| self.processes.get(&process));
        let own = own.map_or(&self.everyone, Rc::as_ref);
        let mut last = Mapping::default();
        move |address| {
            let found = match (last.start..last.end).contains(&address) {
                true => Some(last),
                false => own.find(address).inspect(|found| last = *found),
            };
            match found.or_else(|| self.everyone.find(address)) {
                Some(found) => Place::Mapped(found.file, found.offset_of(address)),
                None => Place::Unmapped(address),
            }
        }
    }
}
