//! Stores and loads what an imported heap profile says beyond its contexts.

use std::collections::BTreeMap;

use rusqlite::{Connection, params};

use crate::error::Result;
use crate::model::heap::data_access::{DataAccessProfile, Datum};
use crate::model::heap::run::Declared;
use crate::model::ids::Guid;
use crate::warehouse::dictionary::Dictionary;
use crate::warehouse::{bits, collect_rows, damaged};

/// The run's stacks and calls must be stored already.
pub fn store(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    run_id: i64,
    declared: &Declared,
    callsite_keys: &[i64],
) -> Result<()> {
    let sql = "INSERT INTO declared_site SELECT ?, stack_key, ? FROM call_stack WHERE stack_id = ?";
    for (stack, function) in &declared.alloc_sites {
        db.prepare_cached(sql)?.execute((
            run_id,
            dictionary.function(*function)?,
            stack.to_string(),
        ))?;
    }
    for ((function, callsite), callees) in &declared.call_sites {
        let (function, callsite) =
            (dictionary.function(*function)?, callsite_keys[*callsite as usize]);
        for callee in callees {
            let values = [run_id, function, callsite, dictionary.function(*callee)?];
            db.prepare_cached("INSERT INTO declared_callee VALUES (?, ?, ?, ?)")?
                .execute(values)?;
        }
    }
    let DataAccessProfile { sampled, known_cold } = &declared.data_accesses;
    let sampled = sampled.iter().map(|(datum, accesses)| (datum, Some(accesses)));
    let all = sampled.chain(known_cold.iter().map(|datum| (datum, None)));
    for (position, (datum, accesses)) in (0i64..).zip(all) {
        let (symbol, hash) = match datum {
            Datum::Symbol(name) => (Some(name), None),
            Datum::Literal(hash) => (None, Some(*hash as i64)),
        };
        let locations = accesses.iter().flat_map(|accesses| &accesses.locations);
        let locations =
            serde_json::Value::from_iter(locations.map(|place| serde_json::json!(place)));
        let count = accesses.map(|accesses| accesses.count as i64);
        db.prepare_cached("INSERT INTO data_access VALUES (?, ?, ?, ?, ?, ?)")?
            .execute(params![run_id, position, symbol, hash, count, locations.to_string()])?;
    }
    Ok(())
}

/// Stack keys, each with a function whose record held it.
pub fn alloc_sites(db: &Connection, run_id: i64) -> Result<Vec<(i64, Guid)>> {
    let sql = "SELECT stack_key, guid FROM _export_declared_sites WHERE run_id = ?";
    collect_rows(db, sql, [run_id], |row| Ok((row.get(0)?, Guid(bits(row, 1)?))))
}

/// The callees of each (function, callsite key).
pub fn call_sites(db: &Connection, run_id: i64) -> Result<BTreeMap<(Guid, u32), Vec<Guid>>> {
    let sql = "SELECT guid, callsite_key, callee_guid FROM _export_declared_calls WHERE run_id = ?";
    let rows: Vec<(i64, u32, Option<i64>)> = collect_rows(db, sql, [run_id], |row| row.try_into())?;
    let mut calls = BTreeMap::<_, Vec<Guid>>::new();
    for (function, callsite, callee) in rows {
        let callees = calls.entry((Guid(function as u64), callsite)).or_default();
        callees.extend(callee.map(|guid| Guid(guid as u64)));
    }
    Ok(calls)
}

pub fn data_accesses(db: &Connection, run_id: i64) -> Result<DataAccessProfile> {
    let sql = "SELECT symbol, coalesce(literal_hash, 0), access_count, locations FROM data_access
               WHERE run_id = ? ORDER BY position";
    let rows: Vec<(Option<String>, i64, Option<i64>, String)> =
        collect_rows(db, sql, [run_id], |row| row.try_into())?;
    let mut profile = DataAccessProfile::default();
    for (symbol, hash, count, locations) in rows {
        let datum = symbol.map_or(Datum::Literal(hash as u64), Datum::Symbol);
        let locations: Vec<(String, u32)> = serde_json::from_str(&locations)
            .map_err(|error| damaged(format!("a data access of run {run_id}: {error}")))?;
        match count {
            Some(count) => profile.add(datum, count as u64, locations),
            None => drop(profile.known_cold.insert(datum)),
        }
    }
    Ok(profile)
}
