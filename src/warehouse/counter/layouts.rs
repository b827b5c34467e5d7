//! Stores and loads what the runs of an instrumented build share.

use std::borrow::Cow;

use md5::{Digest, Md5};
use rusqlite::{Connection, OptionalExtension};
use rustc_hash::FxHashMap;

use super::block::FUNCTIONS_PER_BLOCK;
use crate::error::Result;
use crate::model::counter::layout::{CountedFunction, Layout};
use crate::model::counter::style::Style;
use crate::model::debug_info::FunctionInfo;
use crate::model::ids::Guid;
use crate::names::demangle::demangle;
use crate::names::symbol::{self, UNIQUE_MARK};
use crate::warehouse::dictionary::Dictionary;
use crate::warehouse::file::bulk;
use crate::warehouse::{bits, collect_rows, damaged};

const FUNCTION_COLUMNS: [&str; 12] = [
    "layout_key",
    "block",
    "slot",
    "function_key",
    "guid",
    "hash",
    "counters",
    "bitmap_bytes",
    "call_sites",
    "size_sites",
    "vtable_sites",
    "name",
];

pub fn find(db: &Connection, layout: &Layout) -> Result<Option<i64>> {
    let mut select = db.prepare_cached("SELECT layout_key FROM counter_layout WHERE digest = ?")?;
    Ok(select.query_row([&layout.digest()[..]], |row| row.get(0)).optional()?)
}

/// Stores a new layout, which the run `run_id` is the first to have. Returns its key.
pub fn store(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    run_id: i64,
    layout: &Layout,
) -> Result<i64> {
    let binary_ids = serde_json::Value::from_iter(layout.binary_ids().iter().map(hex::encode));
    let values = (&layout.digest()[..], layout.style().to_bits() as i64, binary_ids.to_string());
    let sql = "INSERT INTO counter_layout (digest, style, binary_ids) VALUES (?, ?, ?)";
    let layout_key = db.prepare_cached(sql)?.insert(values)?;

    let mut keys = Vec::new();
    for (function, symbol) in layout.functions().iter().zip(symbols(layout)) {
        keys.push(if symbol.is_empty() {
            dictionary.function(function.guid)?
        } else {
            dictionary.describe_function(Guid::of_symbol(&symbol), &FunctionInfo::named(symbol))?
        });
    }
    dictionary.settle_names(Some(run_id))?;
    let rows = layout.functions().iter().enumerate();
    bulk::insert(db, "counter_function", &FUNCTION_COLUMNS, rows, |values, (index, function)| {
        let (block, slot) = (index / FUNCTIONS_PER_BLOCK, index % FUNCTIONS_PER_BLOCK);
        values.push_all([layout_key, block as i64, slot as i64, keys[index]])?;
        values.push_all([function.guid.0, function.hash].map(u64::cast_signed))?;
        values.push_all([function.counters, function.bitmap_bytes].map(i64::from))?;
        values.push_all(function.value_sites.map(i64::from))?;
        values.push(layout.name(index))
    })?;

    let sql = "INSERT INTO counter_vtable (layout_key, guid, name, demangled) VALUES (?, ?, ?, ?)";
    for name in layout.vtable_names() {
        let (demangled, _) = demangle(symbol::split_file(&String::from_utf8_lossy(name)).1);
        let values = (layout_key, Guid::of_name(name).0 as i64, name, demangled);
        db.prepare_cached(sql)?.execute(values)?;
    }
    Ok(layout_key)
}

/// The symbol by which heap and sample runs know each function. Static functions that share one
/// get the suffix of `-funique-internal-linkage-names`, and so become twins.
fn symbols(layout: &Layout) -> Vec<String> {
    let names = (0..layout.functions().len()).map(|it| String::from_utf8_lossy(layout.name(it)));
    let names: Vec<Cow<'_, str>> = names.collect();
    let parts = Vec::from_iter(names.iter().map(|name| symbol::split_file(name)));
    let mut files = FxHashMap::<&str, Vec<&str>>::default();
    for (file, symbol) in &parts {
        files.entry(symbol).or_default().push(file);
    }
    let unique = |&(file, symbol): &(&str, &str)| {
        let is_shared = !file.is_empty() && files[symbol].iter().any(|other| *other != file);
        // Rust copies a function into each unit that uses it.
        if !is_shared || demangle(symbol).1 == Some("rust") {
            return symbol.to_owned();
        }
        let path_hash = u128::from_be_bytes(Md5::digest(file).into());
        format!("{}{UNIQUE_MARK}{path_hash}", symbol::canonical(symbol))
    };
    parts.iter().map(unique).collect()
}

/// The GUID that each function of a run has in `function`. It is empty unless that is a counter run.
pub fn dictionary_guids(db: &Connection, run_id: i64) -> Result<Vec<i64>> {
    let sql = "SELECT fn.guid
               FROM counter_run CROSS JOIN counter_function USING (layout_key)
               CROSS JOIN function fn USING (function_key)
               WHERE run_id = ? ORDER BY block, slot";
    collect_rows(db, sql, [run_id], |row| row.get(0))
}

/// Fails unless the rows give the digest that the layout was stored under.
pub fn load(db: &Connection, layout_key: i64) -> Result<Layout> {
    let sql = "SELECT digest, style, binary_ids FROM counter_layout WHERE layout_key = ?";
    let (digest, style, binary_ids): (Vec<u8>, i64, String) =
        db.query_row(sql, [layout_key], |row| row.try_into())?;
    let mut layout = Layout::new(Style::from_bits(style.cast_unsigned()));
    for id in serde_json::from_str::<Vec<&str>>(&binary_ids).unwrap_or_default() {
        layout.add_binary_id(&hex::decode(id).unwrap_or_default());
    }
    let sql =
        "SELECT guid, hash, counters, bitmap_bytes, call_sites, size_sites, vtable_sites, name
               FROM counter_function WHERE layout_key = ? ORDER BY block, slot";
    collect_rows::<_, ()>(db, sql, [layout_key], |row| {
        let function = CountedFunction {
            guid: Guid(bits(row, 0)?),
            hash: bits(row, 1)?,
            counters: row.get(2)?,
            bitmap_bytes: row.get(3)?,
            value_sites: [row.get(4)?, row.get(5)?, row.get(6)?],
        };
        layout.add_function(row.get_ref(7)?.as_blob()?, function);
        Ok(())
    })?;
    let sql = "SELECT name FROM counter_vtable WHERE layout_key = ?";
    let vtables: Vec<Vec<u8>> = collect_rows(db, sql, [layout_key], |row| row.get(0))?;
    vtables.iter().for_each(|name| layout.add_vtable_name(name));

    // The digest covers the names only through their GUIDs.
    let is_named_right = |(index, function): (usize, &CountedFunction)| {
        layout.name(index).is_empty() || Guid::of_name(layout.name(index)) == function.guid
    };
    if digest != layout.digest() || !layout.functions().iter().enumerate().all(is_named_right) {
        return Err(damaged("the functions of an instrumented build are not as ingested"));
    }
    Ok(layout)
}
