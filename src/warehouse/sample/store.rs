//! Writes one sample run into the tables, inside the caller's transaction.

use std::collections::hash_map::Entry;

use rayon::prelude::*;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params};
use rustc_hash::FxHashMap;

use super::costs;
use crate::base::ragged::Ragged;
use crate::error::Result;
use crate::model::heap::run::FunctionInfo;
use crate::model::ids::Guid;
use crate::model::sample::{Names, Record, SampleFrame, SampleProfile, context_id, leaf_of};
use crate::warehouse::dictionary::{Dictionary, key_lists};
use crate::warehouse::file::bulk;

struct Row<'a> {
    record: &'a Record,
    self_samples: u64,
    is_inlinee: bool,
}

/// `revealed` are names that the profile itself lacks. Returns how many contexts the run has, and
/// how many of those were new to the warehouse.
pub fn store(
    db: &Connection,
    run_id: i64,
    profile: &SampleProfile,
    revealed: &Names,
) -> Result<(usize, usize)> {
    let mut dictionary = Dictionary::new(db);
    let (mut function_keys, mut has_names) = (FxHashMap::default(), true);
    for function in profile.functions() {
        has_names &= profile.names.get(function).is_some();
        let name = profile.names.get(function).or(revealed.get(function));
        let info = name.map(|name| FunctionInfo::named(name.to_owned())).unwrap_or_default();
        function_keys.insert(function, dictionary.describe_function(function, &info)?);
        if name.is_none() {
            dictionary.add_unnamed(run_id, function, None)?;
        }
    }
    dictionary.settle_names()?;

    let (mut paths, mut rows) = (Ragged::default(), Vec::new());
    profile.walk_samples(|path, record, self_samples| {
        paths.push(path.iter().copied());
        rows.push(Row {
            record,
            self_samples,
            is_inlinee: path.len() > 1 && !profile.flags.is_context_sensitive,
        });
    });
    let (keys, new_contexts) = store_contexts(db, &mut dictionary, &paths)?;
    let rows: Vec<(i64, &Row<'_>)> =
        keys.into_iter().map(|(key, index)| (key, &rows[index])).collect();
    store_records(db, run_id, &rows, &function_keys)?;

    let samples = rows.iter().fold(0u64, |sum, (_, row)| sum.saturating_add(row.self_samples));
    let (flags, symbols) =
        (profile.flags, serde_json::Value::from_iter(profile.symbols.iter().cloned()));
    let values = params![
        run_id,
        flags.is_context_sensitive,
        flags.is_probe_based,
        flags.is_preinlined,
        flags.is_flow_sensitive,
        flags.is_partial,
        has_names,
        rows.len() as i64,
        samples as i64,
        symbols.to_string(),
    ];
    db.execute("INSERT INTO sample_run VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
    costs::store(db, run_id, profile)?;
    Ok((rows.len(), new_contexts))
}

/// Returns the keys in ascending order, each with the index of its path, and how many are new.
fn store_contexts(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    paths: &Ragged<SampleFrame>,
) -> Result<(Vec<(i64, usize)>, usize)> {
    let mut ids: Vec<(u64, usize)> =
        (0..paths.len()).into_par_iter().map(|index| (context_id(&paths[index]), index)).collect();
    ids.par_sort_unstable();
    let (keys, new) = key_lists::KnownKeys::default().assign(
        db,
        "sample_context",
        "context_id",
        ids.iter().map(|(id, _)| *id),
    )?;

    let (mut pieces, mut leaf_keys) = (FxHashMap::<SampleFrame, Vec<u8>>::default(), Vec::new());
    for path in new.iter().map(|&position| &paths[ids[position].1]) {
        leaf_keys.push(dictionary.function(leaf_of(path))?);
        for &caller in &path[..path.len() - 1] {
            if let Entry::Vacant(piece) = pieces.entry(caller) {
                piece.insert(format!("{},", dictionary.sample_frame(caller)?).into_bytes());
            }
        }
    }
    let mut text = Vec::new();
    bulk::insert(
        db,
        "sample_context",
        &["context_key", "context_id", "function_key", "callers"],
        new.iter().zip(leaf_keys),
        |row, (&position, leaf_key)| {
            let (id, path) = (ids[position].0, &paths[ids[position].1]);
            text.clear();
            key_lists::encode(&mut text, |text| {
                path[..path.len() - 1].iter().for_each(|caller| text.extend(&pieces[caller]))
            });
            row.push(keys[position])?;
            row.push(ValueRef::Text(&key_lists::hex(id)))?;
            row.push(leaf_key)?;
            row.push(ValueRef::Text(&text))
        },
    )?;

    let mut keys: Vec<(i64, usize)> =
        keys.into_iter().zip(ids.into_iter().map(|(_, index)| index)).collect();
    keys.par_sort_unstable();
    Ok((keys, new.len()))
}

fn store_records(
    db: &Connection,
    run_id: i64,
    rows: &[(i64, &Row<'_>)],
    function_keys: &FxHashMap<Guid, i64>,
) -> Result<()> {
    bulk::insert(
        db,
        "sample_record",
        &["run_id", "context_key", "total", "head", "checksum", "attributes", "self_samples"],
        rows,
        |values, (key, Row { record, self_samples, is_inlinee })| {
            values.push_all([run_id, *key, record.total as i64])?;
            values.push_bits((!is_inlinee).then_some(record.head))?;
            values.push_all([
                record.checksum as i64,
                record.attributes.into(),
                *self_samples as i64,
            ])
        },
    )?;
    let lines = rows.iter().flat_map(|(key, row)| {
        row.record.lines.iter().map(|(line, samples)| {
            [run_id, *key, line.offset.into(), line.discriminator.into(), *samples as i64]
        })
    });
    let columns = ["run_id", "context_key", "line_offset", "discriminator", "samples"];
    bulk::insert_integers(db, "sample_line", &columns, lines)?;
    let targets = rows.iter().flat_map(|(key, row)| {
        let both = (0..).zip([&row.record.targets, &row.record.vtables]);
        both.flat_map(move |(is_vtable, counts)| {
            counts.iter().map(move |((line, name), samples)| {
                [
                    run_id,
                    *key,
                    is_vtable,
                    line.offset.into(),
                    line.discriminator.into(),
                    function_keys[name],
                    *samples as i64,
                ]
            })
        })
    });
    let columns = [
        "run_id",
        "context_key",
        "is_vtable",
        "line_offset",
        "discriminator",
        "function_key",
        "samples",
    ];
    bulk::insert_integers(db, "sample_target", &columns, targets)
}
