//! What the cache holds of a warehouse: each run, and apart from them the frames of the stacks.
//!
//! Runs share most of their stacks, so copying the frames with each run would be most of the work.
//! A range of stacks passes for a run, and like a run it gets a new name when it changes.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension};

use crate::base::hash::short_blake3;
use crate::error::Result;
use crate::format::parquet::ParquetTable;
use crate::parquet::tables::{self, TableDefinition};
use crate::parquet::warehouse_rows::WarehouseRows;
use crate::warehouse::collect_rows;

/// No view reads a run's own rows of these.
const UNREAD_TABLES: [&str; 5] =
    ["functions", "source_lines", "labels", "call_lists", "declared_sites"];
const STACKS_PER_PART: i64 = 1 << 17;

#[derive(Clone, Copy)]
enum Part {
    Run(i64),
    /// The stacks from this key on.
    Stacks(i64),
}

pub struct Parts {
    pub names: Vec<String>,
    parts: BTreeMap<String, Part>,
    sites_without_frames: TableDefinition,
    stacks: TableDefinition,
    stack_count: TableDefinition,
}

impl Parts {
    pub fn of(db: &Connection, catalog: &[TableDefinition]) -> Result<Self> {
        let run_ids = catalog.iter().find(|table| table.name == "run_ids");
        let sql = &run_ids.expect("the catalog lists the runs").sql;
        let runs: BTreeMap<i64, String> =
            collect_rows(db, sql, [None::<i64>], |row| Ok((row.get("run_id")?, row.get("run")?)))?;
        let stack_parts = stack_parts(db, &runs)?;
        let run_parts = runs.into_iter().map(|(id, name)| (name, Part::Run(id)));
        let parts = Vec::from_iter(run_parts.chain(stack_parts));

        let sites = tables::named("alloc_sites");
        let columns = sites.columns.iter().map(|column| column.name);
        let columns = columns.filter(|name| !["callsites", "timeline"].contains(name));
        let columns = Vec::from_iter(columns).join(", ");
        let all_sites = sites.sql.trim_end().trim_end_matches(';');
        let range = format!("stack_key BETWEEN ?1 AND ?1 + {STACKS_PER_PART} - 1");
        Ok(Self {
            names: parts.iter().map(|(name, _)| name.clone()).collect(),
            parts: parts.into_iter().collect(),
            sites_without_frames: with_query(sites, format!("SELECT {columns} FROM ({all_sites})")),
            stacks: with_query(sites, format!(
                "SELECT id_bits(stack_id) AS stack_id, s.callsites || coalesce(t.callsites, '') AS callsites
                 FROM call_stack s LEFT JOIN stack_trunk t USING (trunk_key) WHERE {range}"
            )),
            stack_count: with_query(tables::named("run"), format!(
                "SELECT 'heap' AS kind, count(*) AS contexts FROM call_stack WHERE {range}"
            )),
        })
    }

    pub fn stack_names(&self) -> impl Iterator<Item = &String> {
        self.names.iter().filter(|name| matches!(self.parts[*name], Part::Stacks(_)))
    }

    pub fn read(
        &self,
        rows: &WarehouseRows<'_>,
        part: &str,
        table: &TableDefinition,
    ) -> rusqlite::Result<ParquetTable> {
        match (self.parts[part], table.name) {
            (Part::Run(id), "alloc_sites") => rows.read(&self.sites_without_frames, Some(id)),
            (Part::Run(id), name) if !UNREAD_TABLES.contains(&name) => rows.read(table, Some(id)),
            (Part::Stacks(first), "alloc_sites") => rows.read(&self.stacks, Some(first)),
            (Part::Stacks(first), "run") => rows.read(&self.stack_count, Some(first)),
            _ => Ok(ParquetTable::new(&table.columns)),
        }
    }
}

fn with_query(table: &TableDefinition, sql: String) -> TableDefinition {
    TableDefinition { name: table.name, columns: table.columns.clone(), sql }
}

/// Stacks are only added at the end, and only a prune takes any away. So the stacks of a range follow
/// from its last one, the run that brought it, and the runs that are gone.
fn stack_parts(db: &Connection, runs: &BTreeMap<i64, String>) -> Result<Vec<(String, Part)>> {
    let sql = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'run'";
    let last_run_id: i64 = db.query_row(sql, [], |row| row.get(0))?;
    let pruned = (1..=last_run_id).filter(|id| !runs.contains_key(id));
    let pruned = short_blake3(&Vec::from_iter(pruned.flat_map(i64::to_le_bytes)));

    let sql = "SELECT stack_key, (
                 SELECT min(run_id) FROM run CROSS JOIN alloc_site a USING (run_id)
                 WHERE a.stack_key = call_stack.stack_key
               )
               FROM call_stack WHERE stack_key < ? ORDER BY stack_key DESC LIMIT 1";
    let mut last_below = db.prepare(sql)?;
    let mut parts = Vec::new();
    let mut end = i64::MAX;
    while let Some((key, first_run_id)) =
        last_below.query_row([end], |row| <(i64, Option<i64>)>::try_from(row)).optional()?
    {
        end = key - key.rem_euclid(STACKS_PER_PART);
        let first_run = first_run_id.and_then(|id| runs.get(&id)).map_or("", String::as_str);
        parts.push((format!("stacks-{key}-{pruned:x}-{first_run}"), Part::Stacks(end)));
    }
    parts.reverse();
    Ok(parts)
}
