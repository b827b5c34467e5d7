//! Reads the tables of a run from a warehouse, by the queries in `parquet_tables.sql`.

use std::cell::RefCell;

use rusqlite::functions::FunctionFlags;
use rusqlite::types::FromSqlError;
use rusqlite::{Connection, OptionalExtension};
use rustc_hash::FxHashMap;

use super::counter_rows;
use super::tables::TableDefinition;
use crate::error::Result;
use crate::format::parquet::{ColumnType, ParquetColumn, ParquetTable};
use crate::model::code::calls::Anchor;
use crate::warehouse::counter::layouts;
use crate::warehouse::counter::load::Loader;
use crate::warehouse::dictionary::key_lists;
use crate::warehouse::heap::call_lists;

/// Adds the SQL functions that `parquet_tables.sql` calls. That file describes them.
fn add_functions(db: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_DETERMINISTIC;
    db.create_scalar_function("id_bits", 1, flags, |call| {
        let hex = call.get_raw(0).as_str()?;
        Ok(u64::from_str_radix(hex, 16).ok().map(u64::cast_signed))
    })?;
    let add_anchor_part = |name: &str, part: fn(Anchor) -> u64| {
        db.create_scalar_function(name, 1, flags, move |call| {
            let anchors = call_lists::decode(call.get_raw(0).as_blob()?);
            Ok(serde_json::Value::from_iter(anchors.into_iter().map(part)).to_string())
        })
    };
    add_anchor_part("anchor_offsets", |((offset, _), _)| offset.into())?;
    add_anchor_part("anchor_columns", |((_, column), _)| column.into())?;
    add_anchor_part("anchor_callees", |(_, callee)| callee.0)
}

/// Maps the warehouse's row keys to content ids. Each is looked up once, when it is first needed.
struct IdCache {
    /// The query that gives the id for a key.
    sql: &'static str,
    known: RefCell<FxHashMap<i64, Option<i64>>>,
}

impl IdCache {
    fn new(sql: &'static str) -> Self {
        Self { sql, known: RefCell::default() }
    }

    fn of(&self, db: &Connection, key: i64) -> rusqlite::Result<Option<i64>> {
        let mut known = self.known.borrow_mut();
        if let Some(&id) = known.get(&key) {
            return Ok(id);
        }
        let id = db.prepare_cached(self.sql)?.query_row([key], |row| row.get(0)).optional()?;
        known.insert(key, id);
        Ok(id)
    }
}

pub struct WarehouseRows<'a> {
    db: &'a Connection,
    callsite_ids: IdCache,
    guids: IdCache,
    counters: RefCell<Loader>,
    /// For each table that was read, the position in its query of each column that the query has.
    positions: RefCell<FxHashMap<&'static str, Vec<Option<usize>>>>,
}

impl<'a> WarehouseRows<'a> {
    pub fn new(db: &'a Connection) -> Result<Self> {
        add_functions(db)?;
        let callsite_ids =
            IdCache::new("SELECT id_bits(callsite_id) FROM callsite WHERE callsite_key = ?");
        let guids = IdCache::new("SELECT guid FROM function WHERE function_key = ?");
        Ok(Self {
            db,
            callsite_ids,
            guids,
            counters: RefCell::default(),
            positions: RefCell::default(),
        })
    }

    /// Reads a table of one run.
    pub fn read(&self, definition: &TableDefinition, run_id: i64) -> Result<ParquetTable> {
        if definition.name == counter_rows::TABLE {
            let guids = layouts::dictionary_guids(self.db, run_id)?;
            if !guids.is_empty() {
                let profile = self.counters.borrow_mut().load(self.db, run_id)?;
                return Ok(counter_rows::table(definition, &profile, &guids));
            }
        }
        Ok(self.query(definition, run_id)?)
    }

    /// A column that the query lacks is NULL.
    fn query(&self, definition: &TableDefinition, run_id: i64) -> rusqlite::Result<ParquetTable> {
        let mut table = ParquetTable::new(&definition.columns);
        let mut select = self.db.prepare_cached(&definition.sql)?;
        let mut known = self.positions.borrow_mut();
        let positions = known.entry(definition.name).or_insert_with(|| {
            definition.columns.iter().map(|column| select.column_index(column.name).ok()).collect()
        });
        let mut sources = Vec::new();
        for ((index, column), position) in table.columns().zip(&definition.columns).zip(positions) {
            sources.extend(position.map(|position| (position, index, ColumnEncoding::of(column))));
        }
        let mut keys = Vec::new();
        let mut ids = Vec::new();
        let mut rows = select.query([run_id])?;
        while let Some(row) = rows.next()? {
            for &(position, column, encoding) in &sources {
                let value = row.get_ref(position)?;
                match encoding {
                    ColumnEncoding::Integer => table.push_integers(column, value.as_i64_or_null()?),
                    ColumnEncoding::Text => table.push_text(column, value.as_str_or_null()?),
                    ColumnEncoding::FunctionKey => {
                        let guid = value.as_i64_or_null()?.map(|key| self.guids.of(self.db, key));
                        table.push_integers(column, guid.transpose()?.flatten());
                    }
                    ColumnEncoding::CallsiteKeys => {
                        key_lists::parse(value.as_bytes()?, &mut keys);
                        for &key in &keys {
                            ids.push(self.callsite_ids.of(self.db, key.into())?.unwrap_or(0));
                        }
                        table.push_integers(column, ids.drain(..));
                    }
                    ColumnEncoding::Texts => {
                        let texts: Vec<String> = serde_json::from_slice(value.as_bytes()?)
                            .map_err(|error| FromSqlError::Other(error.into()))?;
                        table.push_text(column, texts.iter().map(String::as_str));
                    }
                    ColumnEncoding::Numbers => {
                        // Some of these arrays hold signed numbers, and others unsigned ones.
                        let words = value.as_str_or_null()?.unwrap_or_default();
                        let numbers = words.split(['[', ',', ']']).flat_map(str::parse::<i128>);
                        table.push_integers(column, numbers.map(|number| number as i64));
                    }
                }
            }
            table.end_row();
        }
        Ok(table)
    }
}

/// The form in which a query gives a column.
#[derive(Clone, Copy)]
enum ColumnEncoding {
    Integer,
    Text,
    /// The key of a function, which the file has as its GUID.
    FunctionKey,
    /// A JSON array of the warehouse's keys, which the file has as ids.
    CallsiteKeys,
    /// A JSON array of strings.
    Texts,
    /// Any other JSON arrays, which the file has as one list.
    Numbers,
}

impl ColumnEncoding {
    fn of(column: &ParquetColumn<'_>) -> Self {
        match column.kind {
            ColumnType::Integer if matches!(column.name, "leaf_guid" | "owner_guid") => {
                Self::FunctionKey
            }
            ColumnType::Integer => Self::Integer,
            ColumnType::Text => Self::Text,
            ColumnType::List if column.name == "callsites" => Self::CallsiteKeys,
            ColumnType::List => Self::Numbers,
            ColumnType::TextList => Self::Texts,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parquet::tables::TABLES;
    use crate::warehouse::{Warehouse, collect_rows};

    /// A scan for each run would make an export take the number of runs times the whole history.
    #[test]
    fn the_rows_of_a_run_are_found_without_a_scan() {
        let check = |db: &Connection| {
            add_functions(db)?;
            for table in TABLES.iter() {
                let sql = format!("EXPLAIN QUERY PLAN {}", table.sql);
                let plan: Vec<String> = collect_rows(db, &sql, [1], |row| row.get("detail"))?;
                let is_slow = |step: &String| {
                    step.contains("SCAN") && !step.contains("VIRTUAL TABLE")
                        || step.contains("AUTOMATIC")
                        || step.contains("BLOOM FILTER ON")
                };
                assert!(!plan.iter().any(is_slow), "{}: {plan:#?}", table.name);
            }
            Ok(())
        };
        Warehouse::temporary().unwrap().with_snapshot(check).unwrap();
    }
}
