//! The table function `_scan(source, first_run, last_run)`, which reads only the columns that a query uses.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use duckdb::core::{DataChunkHandle, LogicalTypeHandle};
use duckdb::vtab::{BindInfo, InitInfo, TableFunctionInfo, VTab};
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::snapshot::Snapshot;
use super::sources::{ColumnType, Division, SOURCES, Source};
use super::vectors::{Values, logical_type};
use super::{CallResult, lock};
use crate::error::Result;

/// How many sites or stacks a thread reads at a time.
const PAGE_ROWS: i64 = 1 << 14;
/// A guess, from which DuckDB decides which side of a join to keep in memory.
const USUAL_ROWS: u64 = 1000;

const NAMES: &str = "SELECT function_key, name FROM function";
const SHORT_NAMES: &str = "SELECT function_key, short_name FROM function";

/// The columns that follow from a stack's key: which of its functions each shows, and by what names.
const NAME_COLUMNS: [(&str, usize, &str); 3] =
    [("function", 0, NAMES), ("owner", 1, NAMES), ("short_owner", 1, SHORT_NAMES)];

/// The rows that one statement reads. A source ignores what it is not divided by.
#[derive(Clone, Copy)]
struct Page {
    run_id: i64,
    after_stack_key: i64,
}

/// What one call hands to DuckDB.
struct Chunk {
    columns: Vec<Values>,
    rows: usize,
}

enum Origin {
    /// A column of the statement.
    Selected(usize, ColumnType),
    /// As in [`NAME_COLUMNS`].
    StackFunction(usize, &'static str),
}

/// One use of `_scan` in a query.
pub struct Request {
    snapshot: Arc<Snapshot>,
    source: &'static Source,
    pages: VecDeque<Page>,
}

/// A request that is being answered. No statement stays open between two calls, so any number of
/// scans can share the connections.
pub struct Scan {
    sql: String,
    origins: Vec<Origin>,
    pages: Mutex<VecDeque<Page>>,
    chunks: Mutex<VecDeque<Chunk>>,
}

impl VTab for Scan {
    type BindData = Request;
    type InitData = Self;

    fn parameters() -> Option<Vec<LogicalTypeHandle>> {
        Some([ColumnType::Text, ColumnType::Integer, ColumnType::Integer].map(logical_type).into())
    }

    fn supports_pushdown() -> bool {
        true
    }

    fn bind(bind: &BindInfo) -> CallResult<Request> {
        // SAFETY: the function is registered with a value of this type, which outlives its calls.
        let snapshot = Arc::clone(unsafe { &*bind.get_extra_info::<Arc<Snapshot>>() });
        let name = Some(bind.get_parameter(0)).filter(|name| !name.is_null());
        let name = name.map(|name| name.to_string()).unwrap_or_default();
        let source = SOURCES.iter().find(|it| it.name == name).ok_or("there is no such source")?;
        for (name, kind) in &source.columns {
            bind.add_result_column(name, logical_type(*kind));
        }

        let wanted = bind.get_parameter(1).to_int64()..=bind.get_parameter(2).to_int64();
        let runs = snapshot.runs.iter().filter(|(id, _)| wanted.contains(id));
        let of_runs = runs.clone().map(|&(run_id, _)| Page { run_id, after_stack_key: 0 });
        let after = |after_stack_key| Page { run_id: 0, after_stack_key };
        let stacks = snapshot.last_stack_key;
        let (pages, rows) = match source.division {
            Division::Whole => ([after(0)].into(), USUAL_ROWS),
            Division::Runs => (of_runs.collect(), USUAL_ROWS * runs.count() as u64),
            Division::Sites => (of_runs.collect(), runs.map(|(_, sites)| sites).sum()),
            Division::Stacks => {
                ((0..stacks).step_by(PAGE_ROWS as usize).map(after).collect(), stacks as u64)
            }
        };
        bind.set_cardinality(rows, false);
        Ok(Request { snapshot, source, pages })
    }

    fn init(init: &InitInfo) -> CallResult<Self> {
        // SAFETY: `bind` returned a value of this type, which outlives the query.
        let Request { snapshot, source, pages } = unsafe { &*init.get_bind_data::<Request>() };
        init.set_max_threads(snapshot.threads().min(pages.len()).max(1) as u64);

        let has_stack_key = matches!(source.division, Division::Sites | Division::Stacks);
        let mut selected = Vec::from_iter(has_stack_key.then(|| "stack_key".to_owned()));
        let mut origins = Vec::new();
        for index in init.get_column_indices() {
            let (name, kind) =
                source.columns.get(index as usize).ok_or("there is no such column")?;
            origins.push(match NAME_COLUMNS.iter().find(|it| has_stack_key && it.0 == *name) {
                Some((_, function, names)) => Origin::StackFunction(*function, names),
                None => {
                    selected.push(format!("\"{name}\""));
                    Origin::Selected(selected.len() - 1, *kind)
                }
            });
        }
        let filter = match source.division {
            Division::Whole => String::new(),
            Division::Runs => "WHERE run_id = ?1".to_owned(),
            Division::Sites => {
                format!("WHERE run_id = ?1 AND stack_key > ?2 ORDER BY stack_key LIMIT {PAGE_ROWS}")
            }
            Division::Stacks => format!("WHERE stack_key > ?2 AND stack_key <= ?2 + {PAGE_ROWS}"),
        };
        let sql = format!("SELECT {} FROM ({}) {filter}", selected.join(", "), source.sql);
        Ok(Self { sql, origins, pages: pages.clone().into(), chunks: Mutex::default() })
    }

    fn func(call: &TableFunctionInfo<Self>, output: &mut DataChunkHandle) -> CallResult<()> {
        let (request, scan) = (call.get_bind_data(), call.get_init_data());
        let chunk = scan.next_chunk(request, output.flat_vector(0).capacity())?;
        for (index, values) in chunk.iter().flat_map(|chunk| &chunk.columns).enumerate() {
            values.write(output.flat_vector(index));
        }
        output.set_len(chunk.map_or(0, |chunk| chunk.rows));
        Ok(())
    }
}

impl Scan {
    /// `None` ends only this thread's part. One that is still reading hands over its own chunks.
    fn next_chunk(&self, request: &Request, capacity: usize) -> Result<Option<Chunk>> {
        loop {
            if let Some(chunk) = lock(&self.chunks).pop_front() {
                return Ok(Some(chunk));
            }
            let Some(page) = lock(&self.pages).pop_front() else { return Ok(None) };
            let chunks = request.snapshot.read(|db| self.read(db, request, page, capacity))?;
            lock(&self.chunks).extend(chunks);
        }
    }

    fn read(
        &self,
        db: &Connection,
        Request { snapshot, source, .. }: &Request,
        page: Page,
        capacity: usize,
    ) -> Result<Vec<Chunk>> {
        let has_stack_key = matches!(source.division, Division::Sites | Division::Stacks);
        let mut select = db.prepare_cached(&self.sql)?;
        let parameters = &[page.run_id, page.after_stack_key][..select.parameter_count()];
        let mut rows = select.query(rusqlite::params_from_iter(parameters))?;
        let mut chunks = Vec::new();
        let mut chunk = self.empty_chunk(db, snapshot)?;
        let mut stack_key = 0;
        while let Some(row) = rows.next()? {
            if has_stack_key {
                stack_key = row.get(0)?;
            }
            for (origin, values) in self.origins.iter().zip(&mut chunk.columns) {
                let value = match *origin {
                    Origin::Selected(index, _) => row.get_ref(index)?,
                    Origin::StackFunction(which, _) => {
                        ValueRef::Integer(snapshot.stack_functions(db, stack_key)?[which].into())
                    }
                };
                values.push(value).map_err(rusqlite::Error::from)?;
            }
            chunk.rows += 1;
            if chunk.rows == capacity {
                chunks.push(std::mem::replace(&mut chunk, self.empty_chunk(db, snapshot)?));
            }
        }
        chunks.extend((chunk.rows > 0).then_some(chunk));
        let count: usize = chunks.iter().map(|chunk| chunk.rows).sum();
        if source.division == Division::Sites && count as i64 == PAGE_ROWS {
            lock(&self.pages).push_front(Page { after_stack_key: stack_key, ..page });
        }
        Ok(chunks)
    }

    fn empty_chunk(&self, db: &Connection, snapshot: &Snapshot) -> Result<Chunk> {
        let columns = self.origins.iter().map(|origin| match *origin {
            Origin::Selected(_, kind) => Ok(Values::new(kind)),
            Origin::StackFunction(_, names) => {
                Ok(Values::Shared(snapshot.texts(db, names)?, Vec::new()))
            }
        });
        Ok(Chunk { columns: columns.collect::<Result<_>>()?, rows: 0 })
    }
}
