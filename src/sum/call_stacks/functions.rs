//! The functions of some stacks. Copies of a symbol share a name, and count as one.

use std::collections::hash_map::Entry;

use indexmap::IndexMap;
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::moves::Shifts;
use crate::error::Result;
use crate::model::ids::Guid;
use crate::model::path_id::Step;
use crate::model::runs::selection::SelectedRun;

#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub is_wrapper: bool,
    /// Whether it stands in for an address that has no symbol.
    is_bare_address: bool,
    /// Whether lines of an older build were placed in it by a guess.
    pub has_guessed_lines: bool,
    /// The build of the latest run that has it.
    pub(super) build_id: Option<String>,
    /// The library that holds it, or else the program of its run.
    pub(super) module: Option<String>,
    /// The latest run that has it.
    pub(super) run_id: i64,
    /// The keys of its copies.
    pub(super) keys: Vec<i64>,
}

impl Function {
    /// What it counts as in a path that is matched with those of other builds.
    pub fn step(&self) -> Step<'_> {
        if self.is_bare_address {
            Step::Module(self.module.as_deref())
        } else {
            Step::Function(&self.name)
        }
    }
}

pub struct Functions<'db> {
    db: &'db Connection,
    by_name: IndexMap<String, Function, FxBuildHasher>,
    index_of_guid: FxHashMap<Guid, u32>,
    /// By function and run.
    shifts: FxHashMap<(u32, i64), Shifts>,
}

impl<'db> Functions<'db> {
    pub fn new(db: &'db Connection) -> Self {
        Self {
            db,
            by_name: IndexMap::default(),
            index_of_guid: FxHashMap::default(),
            shifts: FxHashMap::default(),
        }
    }

    /// The index of a function that `run` has.
    pub fn index(&mut self, guid: Guid, run: &SelectedRun) -> Result<u32> {
        if let Some(index) = self.index_of_guid.get(&guid) {
            return Ok(*index);
        }
        let sql = "SELECT function_key, name, is_wrapper, library, is_own,
                          linkage_name IS NULL AND address NOT NULL
                   FROM function LEFT JOIN unresolved_address USING (function_key)
                   WHERE guid = ?";
        let (key, name, is_wrapper, library, is_own, is_bare_address) =
            self.db.prepare_cached(sql)?.query_row([guid.0 as i64], |row| row.try_into())?;
        let entry = self.by_name.entry(String::clone(&name));
        let index = entry.index() as u32;
        let module = if is_own { run.run.program.clone() } else { library };
        let function = Function {
            name,
            is_wrapper,
            is_bare_address,
            has_guessed_lines: false,
            build_id: run.run.build_id.clone(),
            module,
            run_id: run.id,
            keys: Vec::new(),
        };
        entry.or_insert(function).keys.push(key);
        self.index_of_guid.insert(guid, index);
        Ok(index)
    }

    /// Where a line that a heap run has in a function is now.
    pub fn current_offset(&mut self, index: u32, offset: u32, run: &SelectedRun) -> Result<u32> {
        let function = &mut self.by_name[index as usize];
        if function.run_id == run.id {
            return Ok(offset);
        }
        let shifts = match self.shifts.entry((index, run.id)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(free) => free.insert(Shifts::since(self.db, function, run)?),
        };
        let current = shifts.apply(offset);
        function.has_guessed_lines |= current != offset && function.build_id != run.run.build_id;
        Ok(current)
    }

    /// A sample run keeps nothing by which to tell whether its lines have moved.
    pub fn note_sampled(&mut self, index: u32, run: &SelectedRun) {
        let function = &mut self.by_name[index as usize];
        function.has_guessed_lines |= function.build_id != run.run.build_id;
    }

    pub fn finish(self) -> Vec<Function> {
        self.by_name.into_values().collect()
    }
}
