//! Stores and loads what an imported heap profile says beyond its contexts.

use std::collections::BTreeMap;

use rusqlite::{Connection, params};

use crate::error::Result;
use crate::model::heap::data_access::{DataAccessProfile, Datum};
use crate::model::heap::run::Declared;
use crate::model::ids::Guid;
use crate::warehouse::dictionary::Dictionary;
use crate::warehouse::{bits, collect_rows, damaged};

/// The run's stacks must be stored already.
pub fn store(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    run_id: i64,
    declared: &Declared,
    callsite_keys: &[i64],
) -> Result<()> {
    let sql = "INSERT INTO declared_site (run_id, stack_key, function_key)
               SELECT ?, stack_key, ? FROM call_stack WHERE stack_id = ?";
    for (stack_id, function) in &declared.alloc_sites {
        let values = (run_id, dictionary.function(*function)?, stack_id.to_string());
        db.prepare_cached(sql)?.execute(values)?;
    }

    let call_sql =
        "INSERT INTO declared_call (run_id, function_key, callsite_key) VALUES (?, ?, ?)";
    let sql = "INSERT INTO declared_callee (run_id, function_key, callsite_key, callee_key)
               VALUES (?, ?, ?, ?)";
    for ((function, callsite), callees) in &declared.call_sites {
        let function_key = dictionary.function(*function)?;
        let callsite_key = callsite_keys[*callsite as usize];
        db.prepare_cached(call_sql)?.execute([run_id, function_key, callsite_key])?;
        for callee in callees {
            let values = [run_id, function_key, callsite_key, dictionary.function(*callee)?];
            db.prepare_cached(sql)?.execute(values)?;
        }
    }
    store_data_accesses(db, run_id, &declared.data_accesses)
}

/// A datum that is known to be cold has no count.
fn store_data_accesses(db: &Connection, run_id: i64, profile: &DataAccessProfile) -> Result<()> {
    let sql = "INSERT INTO data_access (run_id, position, symbol, literal_hash, access_count,
                                        locations)
               VALUES (?, ?, ?, ?, ?, ?)";
    let sampled = profile.sampled.iter().map(|(datum, accesses)| (datum, Some(accesses)));
    let known_cold = profile.known_cold.iter().map(|datum| (datum, None));
    for (position, (datum, accesses)) in (0i64..).zip(sampled.chain(known_cold)) {
        let (symbol, hash) = match datum {
            Datum::Symbol(name) => (Some(name), None),
            Datum::Literal(hash) => (None, Some(*hash as i64)),
        };
        let locations = accesses.iter().flat_map(|accesses| &accesses.locations);
        let locations =
            serde_json::Value::from_iter(locations.map(|place| serde_json::json!(place)));
        let count = accesses.map(|accesses| accesses.count as i64);
        let values = params![run_id, position, symbol, hash, count, locations.to_string()];
        db.prepare_cached(sql)?.execute(values)?;
    }
    Ok(())
}

/// Stack keys, each with a function whose record held it.
pub fn alloc_sites(db: &Connection, run_id: i64) -> Result<Vec<(i64, Guid)>> {
    let sql = "SELECT stack_key, guid FROM _export_declared_sites WHERE run_id = ?";
    collect_rows(db, sql, [run_id], |row| Ok((row.get("stack_key")?, Guid(bits(row, "guid")?))))
}

/// The callees of each (function, callsite key).
pub fn call_sites(db: &Connection, run_id: i64) -> Result<BTreeMap<(Guid, u32), Vec<Guid>>> {
    let sql = "SELECT guid, callsite_key, callee_guid FROM _export_declared_calls WHERE run_id = ?";
    let rows: Vec<(i64, u32, Option<i64>)> = collect_rows(db, sql, [run_id], |row| row.try_into())?;
    let mut calls = BTreeMap::<_, Vec<Guid>>::new();
    for (function, callsite, callee) in rows {
        let callees = calls.entry((Guid(function as u64), callsite)).or_default();
        if let Some(callee) = callee {
            callees.push(Guid(callee as u64));
        }
    }
    Ok(calls)
}

pub fn data_accesses(db: &Connection, run_id: i64) -> Result<DataAccessProfile> {
    let sql = "SELECT symbol, coalesce(literal_hash, 0) AS hash, access_count, locations
               FROM data_access WHERE run_id = ? ORDER BY position";
    let mut select = db.prepare_cached(sql)?;
    let mut rows = select.query([run_id])?;
    let mut profile = DataAccessProfile::default();
    while let Some(row) = rows.next()? {
        let datum = match row.get("symbol")? {
            Some(symbol) => Datum::Symbol(symbol),
            None => Datum::Literal(bits(row, "hash")?),
        };
        let count: Option<i64> = row.get("access_count")?;
        let locations: String = row.get("locations")?;
        let locations: Vec<(String, u32)> = serde_json::from_str(&locations)
            .map_err(|error| damaged(format!("a data access of run {run_id}: {error}")))?;
        match count {
            Some(count) => profile.add(datum, count as u64, locations),
            None => {
                profile.known_cold.insert(datum);
            }
        }
    }
    Ok(profile)
}
