//! The functions of some stacks. Copies of a symbol share a name, and count as one.

use indexmap::IndexMap;
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::error::Result;
use crate::model::ids::Guid;
use crate::warehouse::runs::selection::SelectedRun;

#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub is_wrapper: bool,
    /// The library that holds it, or else the program of its run.
    pub(super) module: Option<String>,
    /// The latest run that has it.
    pub(super) run_id: i64,
    /// The keys of its copies.
    pub(super) keys: Vec<i64>,
}

pub struct Functions<'db> {
    db: &'db Connection,
    by_name: IndexMap<String, Function, FxBuildHasher>,
    index_of_guid: FxHashMap<Guid, u32>,
}

impl<'db> Functions<'db> {
    pub fn new(db: &'db Connection) -> Self {
        Self { db, by_name: IndexMap::default(), index_of_guid: FxHashMap::default() }
    }

    /// The index of a function that `run` has.
    pub fn index(&mut self, guid: Guid, run: &SelectedRun) -> Result<u32> {
        if let Some(index) = self.index_of_guid.get(&guid) {
            return Ok(*index);
        }
        let sql =
            "SELECT function_key, name, is_wrapper, library, is_own FROM function WHERE guid = ?";
        let (key, name, is_wrapper, library, is_own): (i64, String, bool, Option<String>, bool) =
            self.db.prepare_cached(sql)?.query_row([guid.0 as i64], |row| row.try_into())?;
        let entry = self.by_name.entry(name.clone());
        let index = entry.index() as u32;
        let module = if is_own { run.run.program.clone() } else { library };
        let function = Function { name, is_wrapper, module, run_id: run.id, keys: Vec::new() };
        entry.or_insert(function).keys.push(key);
        self.index_of_guid.insert(guid, index);
        Ok(index)
    }

    pub fn finish(self) -> Vec<Function> {
        self.by_name.into_values().collect()
    }
}
