//! The columns of a stack that follow from its functions' names and the wrapper patterns.

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::model::costs;
use crate::model::ids::PathId;
use crate::model::path_id::{PathHash, PathStep};
use crate::warehouse::collect_rows;

/// What is derived for a stack, or for some of its frames in a row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    pub leaf_key: Option<i64>,
    pub owner: Option<Owner>,
    path: PathHash,
}

#[derive(Clone, Copy, Debug)]
pub struct Owner {
    pub function_key: i64,
    /// `None` in a sample context.
    pub frame_key: Option<i64>,
    is_wrapper: bool,
}

impl Summary {
    /// The columns of `call_stack` that [`Self::cells`] fills.
    pub const COLUMNS: [&str; 4] = ["leaf_key", "owner_key", "owner_frame_key", "path_id"];

    pub fn join<'a>(leaf_first: impl Iterator<Item = &'a Self> + Clone) -> Self {
        Self {
            leaf_key: leaf_first.clone().find_map(|part| part.leaf_key),
            owner: costs::owner(leaf_first.clone().filter_map(|it| it.owner), |it| it.is_wrapper),
            path: leaf_first.fold(PathHash::default(), |path, part| path.called_by(part.path)),
        }
    }

    pub fn path_id(&self) -> PathId {
        self.path.id()
    }

    pub fn cells(&self) -> [Option<i64>; Self::COLUMNS.len()] {
        [
            self.leaf_key,
            self.owner.map(|owner| owner.function_key),
            self.owner.and_then(|owner| owner.frame_key),
            Some(self.path_id().0.cast_signed()),
        ]
    }
}

/// Those of stored functions and callsites, by key. They hold until a function changes.
#[derive(Debug, Default)]
pub struct Summaries {
    functions: FxHashMap<i64, Summary>,
    callsites: FxHashMap<i64, Summary>,
}

impl Summaries {
    pub fn of_function(&mut self, db: &Connection, key: i64) -> Result<Summary> {
        if let Some(known) = self.functions.get(&key) {
            return Ok(*known);
        }
        let sql = "SELECT name, library, is_wrapper, linkage_name IS NULL AND address NOT NULL
                   FROM function LEFT JOIN unresolved_address USING (function_key)
                   WHERE function_key = ?";
        let (name, library, is_wrapper, is_bare_address): (String, Option<String>, _, bool) =
            db.prepare_cached(sql)?.query_row([key], |row| row.try_into())?;
        let step = match is_bare_address {
            true => PathStep::Module(library.as_deref()),
            false => PathStep::Function(&name),
        };
        let owner = Some(Owner { function_key: key, frame_key: None, is_wrapper });
        let summary = Summary { leaf_key: Some(key), owner, path: step.hash() };
        self.functions.insert(key, summary);
        Ok(summary)
    }

    pub fn of_callsite(&mut self, db: &Connection, key: i64) -> Result<Summary> {
        if let Some(known) = self.callsites.get(&key) {
            return Ok(*known);
        }
        let sql = "SELECT frame_key, function_key FROM callsite_frame JOIN frame USING (frame_key)
                   WHERE callsite_key = ? ORDER BY position";
        let chain: Vec<(i64, i64)> = collect_rows(db, sql, [key], |row| row.try_into())?;
        let mut frames = Vec::new();
        for (frame_key, function_key) in chain {
            let function = self.of_function(db, function_key)?;
            let owner = function.owner.map(|owner| Owner { frame_key: Some(frame_key), ..owner });
            frames.push(Summary { owner, ..function });
        }
        let summary = Summary::join(frames.iter());
        self.callsites.insert(key, summary);
        Ok(summary)
    }
}
