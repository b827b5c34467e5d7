//! The measures and tags of a profile of whole call stacks.

use std::io::Write;

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::Result;
use crate::model::measure::{Measure, Unit};
use crate::model::sample::amounts::{Amounts, RowKey, Tags};
use crate::warehouse::checksum::Checksum;
use crate::warehouse::dictionary::key_lists;
use crate::warehouse::file::bulk;
use crate::warehouse::{collect_rows, damaged};

/// The default is first.
pub fn store_totals(
    db: &Connection,
    run_id: i64,
    totals: impl IntoIterator<Item = (Measure, u64)>,
) -> Result<()> {
    let sql =
        "INSERT INTO sample_measure (run_id, position, name, unit, total) VALUES (?, ?, ?, ?, ?)";
    for (position, (measure, total)) in (0..).zip(totals) {
        let values = (run_id, position, measure.name(), measure.unit().name(), total as i64);
        db.prepare_cached(sql)?.execute(values)?;
    }
    Ok(())
}

/// `context_keys` has the key of each of the profile's records. The rows are added to `checksum`.
pub fn store(
    db: &Connection,
    run_id: i64,
    amounts: &Amounts,
    context_keys: &[i64],
    checksum: &mut Checksum,
) -> Result<()> {
    let totals = amounts.measures().iter().copied().zip(amounts.totals().iter().copied());
    store_totals(db, run_id, totals)?;
    let mut insert = db.prepare_cached("INSERT INTO tag_set (run_id, tags) VALUES (?, ?)")?;
    let mut tag_set_keys = Vec::new();
    for tags in &amounts.tag_sets {
        tag_set_keys.push(insert.insert((run_id, serde_json::json!(tags).to_string()))?);
    }
    let mut rows = Vec::from_iter(amounts.rows().map(|(row, values)| {
        let context_key = context_keys[row.record as usize];
        ([run_id, context_key, row.line_offset.into(), tag_set_keys[row.tags as usize]], values)
    }));
    rows.sort_unstable_by_key(|(key, _)| *key);
    for ([_, key @ ..], values) in &rows {
        checksum.add_amounts(*key, values);
    }
    let columns = ["run_id", "context_key", "line_offset", "tag_set_key", "amounts"];
    let mut text = Vec::new();
    bulk::insert(db, "sample_amount", &columns, rows, |cells, (key, values)| {
        text.clear();
        key_lists::encode(&mut text, |text| {
            // Writing to memory cannot fail.
            values.iter().for_each(|value| drop(write!(text, "{value},")));
        });
        cells.push_all(key)?;
        cells.push(ValueRef::Text(&text))
    })
}

/// The default is first. A run from one of LLVM's formats has none.
pub fn measures(db: &Connection, run_id: i64) -> Result<Vec<Measure>> {
    let sql = "SELECT name, unit FROM sample_measure WHERE run_id = ? ORDER BY position";
    collect_rows(db, sql, [run_id], |row| {
        let (name, unit): (String, String) = row.try_into()?;
        Ok(Measure::of_profile(&name, Unit::named(&unit)))
    })
}

pub fn tags(db: &Connection, tag_set_key: i64) -> Result<Tags> {
    let sql = "SELECT tags FROM tag_set WHERE tag_set_key = ?";
    let text: String = db.prepare_cached(sql)?.query_row([tag_set_key], |row| row.get(0))?;
    serde_json::from_str(&text).map_err(|error| damaged(format!("tag set {tag_set_key}: {error}")))
}

/// A row of `sample_amount`.
pub struct StoredRow<'a> {
    pub context_key: i64,
    pub line_offset: u32,
    pub tag_set_key: i64,
    /// For each of the run's measures.
    pub values: &'a [u64],
}

/// In ascending order of context key. `width` is the number of the run's measures.
pub fn for_each_row(
    db: &Connection,
    run_id: i64,
    width: usize,
    mut visit: impl FnMut(StoredRow<'_>) -> Result<()>,
) -> Result<()> {
    let sql = "SELECT context_key, line_offset, tag_set_key, amounts FROM sample_amount
               WHERE run_id = ? ORDER BY context_key";
    let mut select = db.prepare_cached(sql)?;
    let mut rows = select.query([run_id])?;
    while let Some(row) = rows.next()? {
        let text = row.get_ref(3)?.as_bytes().map_err(rusqlite::Error::from)?;
        let values = serde_json::from_slice::<Vec<u64>>(text).ok().filter(|it| it.len() == width);
        let values =
            &values.ok_or_else(|| damaged(format!("an amount of run {run_id} is unreadable")))?;
        let (context_key, line_offset, tag_set_key) = (row.get(0)?, row.get(1)?, row.get(2)?);
        visit(StoredRow { context_key, line_offset, tag_set_key, values })?;
    }
    Ok(())
}

/// The keys of the run's contexts whose function or owner has one of these names.
pub fn charged_to(db: &Connection, run_id: i64, names: &[&str]) -> Result<FxHashSet<i64>> {
    let sql = "WITH named AS (
                 SELECT function_key FROM function WHERE name IN (SELECT value FROM json_each(?2)))
               SELECT context_key FROM sample_record CROSS JOIN sample_context USING (context_key)
               WHERE run_id = ?1 AND (+function_key IN named OR +owner_key IN named)";
    let names = serde_json::Value::from(names).to_string();
    collect_rows(db, sql, (run_id, names), |row| row.get(0))
}

/// Its rows refer to the records of the profile that [`super::load::load`] gives.
pub fn load(db: &Connection, run_id: i64) -> Result<Amounts> {
    let mut amounts = Amounts::new(measures(db, run_id)?);
    let sql = "SELECT context_key FROM sample_record WHERE run_id = ? ORDER BY context_key";
    let context_keys: Vec<i64> = collect_rows(db, sql, [run_id], |row| row.get(0))?;
    let mut tags_of_key = FxHashMap::<i64, u32>::default();
    for_each_row(db, run_id, amounts.measures().len(), |row| {
        let Ok(record) = context_keys.binary_search(&row.context_key) else {
            return Err(damaged(format!(
                "sample context {} has amounts but no record",
                row.context_key
            )));
        };
        let tags = match tags_of_key.get(&row.tag_set_key) {
            Some(known) => *known,
            None => amounts.add_tags(tags(db, row.tag_set_key)?),
        };
        tags_of_key.insert(row.tag_set_key, tags);
        amounts
            .add(RowKey { record: record as u32, line_offset: row.line_offset, tags }, row.values);
        Ok(())
    })?;
    Ok(amounts)
}
