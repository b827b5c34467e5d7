//! Writes one sample run into the tables, inside the caller's transaction.

use std::collections::hash_map::Entry;

use rayon::prelude::*;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params};
use rustc_hash::FxHashMap;

use super::{amounts, costs, estimate};
use crate::base::ragged::Ragged;
use crate::error::Result;
use crate::model::heap::frame::Frame;
use crate::model::ids::Guid;
use crate::model::sample::run::SampleRun;
use crate::model::sample::{Record, SampleFrame, context_id, leaf_of};
use crate::warehouse::Added;
use crate::warehouse::checksum::Checksum;
use crate::warehouse::dictionary::Dictionary;
use crate::warehouse::dictionary::key_lists::{self, KnownKeys};
use crate::warehouse::dictionary::summaries::Summary;
use crate::warehouse::file::bulk;

/// A row of `sample_record`, with the record whose lines and targets go with it.
struct RecordRow<'a> {
    record: &'a Record,
    self_samples: u64,
    is_inlinee: bool,
}

/// A row and its context key.
type KeyedRow<'a> = (i64, &'a RecordRow<'a>);

pub fn store(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    run_id: i64,
    run: &SampleRun,
) -> Result<Added> {
    let profile = &run.profile;
    dictionary.add_modules(run_id, &run.modules)?;
    let function_keys = store_functions(dictionary, run_id, run)?;
    for (build_id, first_lines) in &run.first_lines {
        for (&function, line) in first_lines.iter().filter(|it| function_keys.contains_key(it.0)) {
            let start = Frame { function, line_offset: 0, column: 0, is_inline: false };
            dictionary.add_source_line(build_id, start, line)?;
        }
    }

    let mut paths = Ragged::default();
    let mut rows = Vec::new();
    profile.walk_samples(|path, record, self_samples| {
        paths.push(path.iter().copied());
        rows.push(RecordRow { record, self_samples, is_inlinee: profile.is_inlinee(path) });
    });
    let ids: Vec<u64> = (0..paths.len()).into_par_iter().map(|at| context_id(&paths[at])).collect();
    let (keys, new_contexts) = store_contexts(db, dictionary, &paths, &ids)?;
    let mut key_of_record = vec![0; keys.len()];
    keys.iter().for_each(|(key, index)| key_of_record[*index] = *key);
    let mut checksum = Checksum::default();
    for (id, row) in ids.iter().zip(&rows) {
        checksum.add_record(*id, row.record, row.is_inlinee);
    }
    amounts::store(db, run_id, &run.amounts, &key_of_record, &mut checksum)?;
    let rows: Vec<KeyedRow<'_>> =
        keys.into_iter().map(|(key, index)| (key, &rows[index])).collect();
    store_records(db, run_id, &rows)?;
    store_lines(db, run_id, &rows)?;
    store_targets(db, run_id, &rows, &function_keys)?;

    let has_names = function_keys.keys().all(|function| profile.names.get(*function).is_some());
    store_run(db, run_id, run, has_names, &rows)?;
    costs::store(db, dictionary.cache, run_id, profile, &run.amounts)?;
    if let Some(estimate) = &run.estimate {
        estimate::store(db, run_id, estimate)?;
    }
    checksum.store(db, run_id)?;
    Ok(Added { run_id, contexts: rows.len(), new_contexts })
}

/// Returns the key of every function that the profile mentions.
fn store_functions(
    dictionary: &mut Dictionary<'_>,
    run_id: i64,
    run: &SampleRun,
) -> Result<FxHashMap<Guid, i64>> {
    let mut keys = FxHashMap::default();
    for function in run.profile.functions() {
        let mut info = run.functions.get(&function).cloned().unwrap_or_default();
        if let Some(name) = run.profile.names.get(function) {
            info.linkage_name = Some(name.to_owned());
        }
        keys.insert(function, dictionary.describe_function(function, &info)?);
        if info.linkage_name.is_none() {
            dictionary.add_unnamed(run_id, function, None)?;
        }
    }
    dictionary.settle_names(Some(run_id))?;
    Ok(keys)
}

fn store_run(
    db: &Connection,
    run_id: i64,
    SampleRun { profile, hosts, amounts, .. }: &SampleRun,
    has_names: bool,
    rows: &[KeyedRow<'_>],
) -> Result<()> {
    let sql = "INSERT INTO sample_run (run_id, is_context_sensitive, is_probe_based, is_preinlined,
                                       is_flow_sensitive, is_partial, has_names, contexts, samples,
                                       symbols, hosts, has_samples)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let samples = rows.iter().fold(0u64, |sum, (_, row)| sum.saturating_add(row.self_samples));
    let symbols = serde_json::Value::from_iter(profile.symbols.iter().cloned());
    let values = params![
        run_id,
        profile.flags.is_context_sensitive,
        profile.flags.is_probe_based,
        profile.flags.is_preinlined,
        profile.flags.is_flow_sensitive,
        profile.flags.is_partial,
        has_names,
        rows.len() as i64,
        samples as i64,
        symbols.to_string(),
        serde_json::Value::from_iter(hosts.iter().map(|guid| guid.0.cast_signed())).to_string(),
        amounts.has_samples(),
    ];
    db.execute(sql, values)?;
    Ok(())
}

/// Returns the keys in ascending order, each with the index of its path, and how many are new.
fn store_contexts(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    paths: &Ragged<SampleFrame>,
    ids: &[u64],
) -> Result<(Vec<(i64, usize)>, usize)> {
    let mut by_id: Vec<(u64, usize)> = ids.iter().copied().zip(0..).collect();
    by_id.par_sort_unstable();
    let ids = by_id.iter().map(|(id, _)| *id);
    let (keys, new) = KnownKeys::default().assign(db, "sample_context", "context_id", ids)?;

    let new_contexts = new.iter().map(|&position| {
        let (id, index) = by_id[position];
        NewContext { key: keys[position], id, path: &paths[index] }
    });
    insert_contexts(db, dictionary, new_contexts)?;

    let indexes = by_id.into_iter().map(|(_, index)| index);
    let mut by_key: Vec<(i64, usize)> = keys.into_iter().zip(indexes).collect();
    by_key.par_sort_unstable();
    Ok((by_key, new.len()))
}

struct NewContext<'a> {
    key: i64,
    id: u64,
    /// Outermost first, and never empty.
    path: &'a [SampleFrame],
}

impl NewContext<'_> {
    fn callers(&self) -> &[SampleFrame] {
        &self.path[..self.path.len() - 1]
    }
}

/// What the contexts with one calling frame share.
struct StoredCaller {
    /// The frame's key as an element of a JSON array.
    element: Vec<u8>,
    summary: Summary,
}

fn insert_contexts<'a>(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    contexts: impl Iterator<Item = NewContext<'a>> + Clone,
) -> Result<()> {
    let mut known = FxHashMap::<SampleFrame, StoredCaller>::default();
    let mut leaves = Vec::new();
    for context in contexts.clone() {
        let key = dictionary.function(leaf_of(context.path))?;
        leaves.push((key, dictionary.cache.summaries.of_function(db, key)?));
        for &caller in context.callers() {
            if let Entry::Vacant(new) = known.entry(caller) {
                let element = format!("{},", dictionary.sample_frame(caller)?).into_bytes();
                let key = dictionary.function(caller.function)?;
                new.insert(StoredCaller {
                    element,
                    summary: dictionary.cache.summaries.of_function(db, key)?,
                });
            }
        }
    }

    let columns = ["context_key", "context_id", "function_key", "owner_key", "path_id", "callers"];
    let rows = contexts.zip(leaves);
    let mut callers = Vec::new();
    let mut text = Vec::new();
    bulk::insert(db, "sample_context", &columns, rows, |values, (context, (leaf_key, leaf))| {
        callers.clear();
        callers.extend(context.callers().iter().map(|caller| &known[caller]));
        text.clear();
        key_lists::encode(&mut text, |text| {
            callers.iter().for_each(|caller| text.extend_from_slice(&caller.element));
        });
        let summaries = callers.iter().rev().map(|caller| &caller.summary);
        let (owner_key, path_id) =
            costs::derived_cells(&Summary::join([&leaf].into_iter().chain(summaries)));
        values.push(context.key)?;
        values.push(ValueRef::Text(&key_lists::hex(context.id)))?;
        values.push(leaf_key)?;
        values.push(owner_key)?;
        values.push(path_id)?;
        values.push(ValueRef::Text(&text))
    })
}

fn store_records(db: &Connection, run_id: i64, rows: &[KeyedRow<'_>]) -> Result<()> {
    let columns =
        ["run_id", "context_key", "total", "head", "checksum", "attributes", "self_samples"];
    bulk::insert(db, "sample_record", &columns, rows, |values, (key, row)| {
        let record = row.record;
        values.push_all([run_id, *key, record.total as i64])?;
        values.push_bits(if row.is_inlinee { None } else { Some(record.head) })?;
        values.push_all([record.checksum as i64, record.attributes.into(), row.self_samples as i64])
    })
}

fn store_lines(db: &Connection, run_id: i64, rows: &[KeyedRow<'_>]) -> Result<()> {
    let columns = ["run_id", "context_key", "line_offset", "discriminator", "samples"];
    let lines = rows.iter().flat_map(|(key, row)| {
        row.record.lines.iter().map(|(line, samples)| {
            [run_id, *key, line.offset.into(), line.discriminator.into(), *samples as i64]
        })
    });
    bulk::insert_integers(db, "sample_line", &columns, lines)
}

fn store_targets(
    db: &Connection,
    run_id: i64,
    rows: &[KeyedRow<'_>],
    function_keys: &FxHashMap<Guid, i64>,
) -> Result<()> {
    let columns = [
        "run_id",
        "context_key",
        "is_vtable",
        "line_offset",
        "discriminator",
        "function_key",
        "samples",
    ];
    let targets = rows.iter().flat_map(|(key, row)| {
        let calls = row.record.targets.iter().map(|target| (*key, false, target));
        let vtables = row.record.vtables.iter().map(|target| (*key, true, target));
        calls.chain(vtables)
    });
    bulk::insert(db, "sample_target", &columns, targets, |values, (key, is_vtable, target)| {
        let ((line, function), samples) = target;
        values.push_all([run_id, key, is_vtable.into()])?;
        values.push_all([line.offset.into(), line.discriminator.into()])?;
        values.push_all([function_keys[function], *samples as i64])
    })
}
