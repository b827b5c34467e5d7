//! Small facts that sums and answers look up: about a function, its lines, or a run.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::{Connection, OptionalExtension};
use rustc_hash::{FxHashMap, FxHashSet};

use super::heap::call_lists;
use super::{bits, collect_rows};
use crate::error::Result;
use crate::model::code::calls::Anchor;
use crate::model::debug_info::{FunctionInfo, SourceFile, UnresolvedAddress};
use crate::model::heap::mib::{Field, Mib};
use crate::model::ids::{BuildId, Guid};
use crate::model::measure::Measure;
use crate::model::runs::selection::SelectedRun;
use crate::model::stacks::{FramePosition, StackFunction};

/// A function as `run` has it, with the key of this one copy of its symbol.
pub fn function(db: &Connection, guid: Guid, run: &SelectedRun) -> Result<StackFunction> {
    let sql = "SELECT function_key, name, is_wrapper, library, is_own,
                      linkage_name IS NULL AND address NOT NULL AS is_bare_address
               FROM function LEFT JOIN unresolved_address USING (function_key)
               WHERE guid = ?";
    Ok(db.prepare_cached(sql)?.query_row([guid.0.cast_signed()], |row| {
        let (key, name, is_wrapper, library, is_own, is_bare_address) = row.try_into()?;
        Ok(StackFunction {
            name,
            is_wrapper,
            is_bare_address,
            module: if is_own { run.run.program.clone() } else { library },
            run_id: run.id,
            build_id: run.run.build_id.clone(),
            keys: vec![key],
            ..StackFunction::default()
        })
    })?)
}

/// What a function's name is made from.
pub fn function_info(db: &Connection, guid: Guid) -> Result<FunctionInfo> {
    let sql = "SELECT linkage_name, library, is_own, build_id, address, reason
               FROM function
               LEFT JOIN unresolved_address USING (function_key)
               LEFT JOIN build USING (build_key)
               WHERE guid = ?";
    Ok(db.prepare_cached(sql)?.query_row([guid.0.cast_signed()], |row| {
        let build_id: Option<String> = row.get("build_id")?;
        let address: Option<i64> = row.get("address")?;
        let reason: Option<String> = row.get("reason")?;
        let unresolved = address.zip(reason).map(|(address, reason)| UnresolvedAddress {
            build_id: build_id.and_then(|id| BuildId::new(&hex::decode(id).ok()?)),
            address: address as u64,
            reason,
        });
        Ok(FunctionInfo {
            linkage_name: row.get("linkage_name")?,
            library: row.get("library")?,
            is_own: row.get("is_own")?,
            unresolved,
        })
    })?)
}

/// The symbols that the views show under one name.
pub fn guids_named(db: &Connection, name: &str) -> Result<FxHashSet<Guid>> {
    let sql = "SELECT guid FROM function WHERE name = ?";
    collect_rows(db, sql, [name], |row| bits(row, "guid").map(Guid))
}

/// The functions whose symbols a run did not have, each with the library that it gave.
pub fn unnamed_functions(db: &Connection, run_id: i64) -> Result<FxHashMap<Guid, Option<String>>> {
    let sql = "SELECT guid, u.library
               FROM unnamed_function u JOIN function USING (function_key) WHERE run_id = ?";
    collect_rows(db, sql, [run_id], |row| Ok((Guid(bits(row, "guid")?), row.get("library")?)))
}

/// Where the builds of a run have each frame of a callsite, leaf first.
pub fn positions(db: &Connection, callsite_key: u32, run_id: i64) -> Result<Vec<FramePosition>> {
    let sql = include_str!("../../queries/internal/callsite_lines.sql");
    collect_rows(db, sql, (callsite_key, run_id), |row| {
        Ok(FramePosition {
            file: row.get("file")?,
            line: row.get("line")?,
            column: row.get("column_number")?,
            function_line: 0,
        })
    })
}

/// A profiled frame of a function, as one build has it.
pub struct ProfiledLine {
    pub line_offset: u32,
    pub column: u32,
    /// 0 for code that the compiler made up.
    pub line: u32,
    pub file: SourceFile,
    /// The file name of the program or library.
    pub module: Option<String>,
}

/// The profiled frames of a function, in the builds of a run.
pub fn function_lines(
    db: &Connection,
    function_key: i64,
    run_id: i64,
) -> Result<Vec<ProfiledLine>> {
    let sql = include_str!("../../queries/internal/function_lines.sql");
    collect_rows(db, sql, [function_key, run_id], |row| {
        let (line_offset, line, column, recorded, md5, build_id, module) = row.try_into()?;
        let file = SourceFile { recorded, build_id, md5 };
        Ok(ProfiledLine { line_offset, column, line, file, module })
    })
}

/// Every call that a function has in a run's build, if those were listed.
pub fn calls(db: &Connection, function_key: i64, run_id: i64) -> Result<Option<BTreeSet<Anchor>>> {
    let sql = "SELECT anchors FROM run_module CROSS JOIN call_list USING (build_key)
               WHERE run_id = ? AND function_key = ?";
    let mut select = db.prepare_cached(sql)?;
    let encoded: Option<Vec<u8>> =
        select.query_row([run_id, function_key], |row| row.get(0)).optional()?;
    Ok(encoded.map(|bytes| call_lists::decode(&bytes)))
}

/// The number of stacks or sample contexts of every run.
pub fn stack_counts(db: &Connection) -> Result<BTreeMap<i64, u64>> {
    let sql = "SELECT run_id, contexts FROM heap_totals
               UNION ALL SELECT run_id, contexts FROM sample_runs";
    collect_rows(db, sql, [], |row| Ok((row.get("run_id")?, bits(row, "contexts")?)))
}

/// The sum of the totals of some runs, which does not saturate.
pub fn total(db: &Connection, measure: Measure, run_ids: &[i64]) -> Result<f64> {
    let sql = "SELECT total(amount) FROM measured_runs
               WHERE measure = ? AND run_id IN (SELECT value FROM json_each(?))";
    let run_ids = serde_json::Value::from(run_ids).to_string();
    Ok(db.query_row(sql, [measure.to_string(), run_ids], |row| row.get(0))?)
}

/// The [`CLASS_FIELDS`] of the sites where libstdc++'s own copy of `std::string` allocates. In a copy
/// that was compiled with the program, the leaf is the allocator's function instead.
pub fn library_string_sites(db: &Connection, run_id: i64) -> Result<Vec<Mib>> {
    let columns =
        CLASS_FIELDS.map(|field| format!("CAST(coalesce({}, 0) AS INTEGER)", field.column()));
    let sql = format!(
        "SELECT {} FROM alloc_sites
         WHERE run_id = ? AND total_lifetime_access_density IS NOT NULL
           AND replace(function, '__cxx11::', '') GLOB 'std::basic_string<*'",
        columns.join(", ")
    );
    let mut statement = db.prepare_cached(&sql)?;
    let sites = statement.query_map([run_id], |row| {
        let mut mib = Mib::default();
        for (column, field) in CLASS_FIELDS.into_iter().enumerate() {
            mib.set(field, row.get::<_, i64>(column)? as u64);
        }
        Ok(mib)
    })?;
    Ok(sites.collect::<rusqlite::Result<_>>()?)
}

/// The bytes of a context, and the statistics that decide whether it is cold.
pub const CLASS_FIELDS: [Field; 4] =
    [Field::TotalSize, Field::AllocCount, Field::TotalLifetime, Field::TotalLifetimeAccessDensity];

/// Visits the `context_id` and the [`CLASS_FIELDS`] of each site, if the run has lifetimes.
pub fn for_each_context(
    db: &Connection,
    run_id: i64,
    mut visit: impl FnMut(i64, Mib),
) -> Result<()> {
    let mut select = db.prepare_cached(include_str!("../../queries/internal/context_sums.sql"))?;
    let mut rows = select.query([run_id])?;
    while let Some(row) = rows.next()? {
        let mut mib = Mib::default();
        for (column, field) in CLASS_FIELDS.into_iter().enumerate() {
            mib.put(field, row.get::<_, Option<i64>>(column)?.map(i64::cast_unsigned));
        }
        visit(row.get(CLASS_FIELDS.len())?, mib);
    }
    Ok(())
}
