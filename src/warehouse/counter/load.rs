//! Reads counter runs from the tables.

use std::sync::Arc;

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use super::{block, layouts};
use crate::base::ragged::Ragged;
use crate::error::Result;
use crate::model::counter::layout::Layout;
use crate::model::counter::profile::{CounterProfile, TemporalTrace};
use crate::model::ids::Guid;
use crate::warehouse::damaged;

/// Keeps the layouts that it has read, so it must not outlive its transaction.
#[derive(Debug, Default)]
pub struct Loader {
    layouts: FxHashMap<i64, Arc<Layout>>,
}

/// A run's rows, which any thread can decode.
pub struct StoredCounts {
    run_id: i64,
    layout: Arc<Layout>,
    traces_seen: i64,
    traces: String,
    block_numbers: Vec<usize>,
    /// The three columns of each block in turn.
    columns: Ragged<u8>,
}

impl StoredCounts {
    pub fn decode(self) -> Result<CounterProfile> {
        let unreadable =
            || damaged(format!("the counts of run {} do not fit its functions", self.run_id));
        let mut profile = CounterProfile::empty(self.layout);
        profile.traces_seen = self.traces_seen.cast_unsigned();
        let traces: Vec<(u64, usize, Vec<u64>)> =
            serde_json::from_str(&self.traces).map_err(|_| unreadable())?;
        profile.traces.extend(traces.into_iter().map(|(weight, _, guids)| TemporalTrace {
            weight,
            functions: guids.into_iter().map(Guid).collect(),
        }));
        for (at, number) in self.block_numbers.into_iter().enumerate() {
            let columns = [0, 1, 2].map(|column| &self.columns[3 * at + column]);
            block::decode(columns, number, &mut profile).ok_or_else(unreadable)?;
        }
        Ok(profile)
    }
}

impl Loader {
    pub fn load(&mut self, db: &Connection, run_id: i64) -> Result<CounterProfile> {
        self.read(db, run_id)?.decode()
    }

    pub fn read(&mut self, db: &Connection, run_id: i64) -> Result<StoredCounts> {
        let sql = "SELECT layout_key, traces_seen, traces FROM counter_run WHERE run_id = ?";
        let (layout_key, traces_seen, traces) =
            db.prepare_cached(sql)?.query_row([run_id], |row| row.try_into())?;
        let layout = self.layout(db, layout_key)?;
        let mut block_numbers = Vec::new();
        let mut columns = Ragged::default();
        for_each_block(db, run_id, |number, texts| {
            block_numbers.push(number);
            for text in texts {
                columns.push_with(|bytes| bytes.extend_from_slice(text));
            }
            Ok(())
        })?;
        Ok(StoredCounts { run_id, layout, traces_seen, traces, block_numbers, columns })
    }

    fn layout(&mut self, db: &Connection, layout_key: i64) -> Result<Arc<Layout>> {
        if let Some(layout) = self.layouts.get(&layout_key) {
            return Ok(Arc::clone(layout));
        }
        let layout = Arc::new(layouts::load(db, layout_key)?);
        self.layouts.insert(layout_key, Arc::clone(&layout));
        Ok(layout)
    }
}

/// Visits the number and the columns of each, in order.
pub fn for_each_block(
    db: &Connection,
    run_id: i64,
    mut visit: impl FnMut(usize, [&[u8]; 3]) -> Result<()>,
) -> Result<()> {
    let sql = "SELECT block, functions, bitmaps, targets FROM counter_block
               WHERE run_id = ? ORDER BY block";
    let mut select = db.prepare_cached(sql)?;
    let mut rows = select.query([run_id])?;
    while let Some(row) = rows.next()? {
        let text = |column: usize| -> rusqlite::Result<_> { Ok(row.get_ref(column)?.as_bytes()?) };
        visit(row.get::<_, u32>(0)? as usize, [text(1)?, text(2)?, text(3)?])?;
    }
    Ok(())
}
