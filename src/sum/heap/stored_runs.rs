//! Gives undrift what the warehouse knows about the selected runs.

use std::collections::BTreeSet;

use rusqlite::Connection;

use super::Wanted;
use crate::error::Result;
use crate::model::code::calls::CallLists;
use crate::model::heap::frame::Frame;
use crate::model::heap::records::HeapRecords;
use crate::model::ids::Guid;
use crate::model::runs::selection::SelectedRun;
use crate::pgo::undrift::StoredRuns;
use crate::sum::rows::RowSource;
use crate::warehouse::dictionary::naming;
use crate::warehouse::heap::{call_lists, load};

pub struct InWarehouse<'a> {
    pub db: &'a Connection,
    pub runs: &'a [SelectedRun],
    pub rows: &'a RowSource,
}

impl StoredRuns for InWarehouse<'_> {
    fn run_ids(&self) -> Vec<i64> {
        self.runs.iter().map(|run| run.id).collect()
    }

    fn own_builds(&self, run_id: i64) -> Result<Vec<String>> {
        call_lists::own_builds(self.db, run_id)
    }

    fn call_lists(&self, build_id: &str) -> Result<CallLists> {
        call_lists::load(self.db, build_id)
    }

    fn sum(&self, run_ids: &[i64]) -> Result<HeapRecords> {
        let mut runs = self.runs.to_vec();
        runs.retain(|run| run_ids.contains(&run.id));
        // The sum that is exported gives the same warnings.
        Ok(super::sum(self.db, &runs, self.rows, Wanted::LEAST, None, None, &mut Vec::new())?
            .records)
    }

    fn frames(&self, run_ids: &[i64]) -> Result<Vec<Frame>> {
        let mut keys = BTreeSet::new();
        for &run_id in run_ids {
            keys.extend(load::callsites(self.db, run_id)?.into_iter().map(|(key, _)| key));
        }
        let mut frames = Vec::new();
        for key in keys {
            frames.extend(load::chain(self.db, key)?);
        }
        Ok(frames)
    }

    fn name(&self, function: Guid) -> Result<String> {
        Ok(naming::describe(self.db, function)?.0)
    }

    fn symbol(&self, function: Guid) -> Result<Option<String>> {
        naming::symbol_of(self.db, function)
    }

    fn is_wrapper(&self, function: Guid) -> Result<bool> {
        Ok(naming::describe(self.db, function)?.1)
    }
}
