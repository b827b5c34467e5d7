//! The call lists of each build. A later run adds functions, and may add to their lists.

use std::collections::BTreeSet;

use rusqlite::{Connection, OptionalExtension};

use crate::error::Result;
use crate::model::code::calls::{Anchor, BuildCalls, CallList, CallLists};
use crate::model::ids::Guid;
use crate::warehouse::checksum::Checksum;
use crate::warehouse::dictionary::Dictionary;
use crate::warehouse::{bits, collect_rows};

/// An anchor is stored as a line offset, a column and a callee, all little-endian.
const ANCHOR_BYTES: usize = 2 + 4 + 8;

fn encode(anchors: &BTreeSet<Anchor>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(ANCHOR_BYTES * anchors.len());
    for ((line_offset, column), callee) in anchors {
        bytes.extend((*line_offset as u16).to_le_bytes());
        bytes.extend(column.to_le_bytes());
        bytes.extend(callee.0.to_le_bytes());
    }
    bytes
}

pub fn decode(bytes: &[u8]) -> BTreeSet<Anchor> {
    let (anchors, _) = bytes.as_chunks();
    anchors.iter().map(decode_anchor).collect()
}

fn decode_anchor(bytes: &[u8; ANCHOR_BYTES]) -> Anchor {
    let [offset0, offset1, column0, column1, column2, column3, callee @ ..] = *bytes;
    let line_offset = u16::from_le_bytes([offset0, offset1]);
    let column = u32::from_le_bytes([column0, column1, column2, column3]);
    ((line_offset.into(), column), Guid(u64::from_le_bytes(callee)))
}

pub fn store(db: &Connection, dictionary: &mut Dictionary<'_>, calls: &BuildCalls) -> Result<()> {
    for (build_id, lists) in calls {
        let build_key = dictionary.build(build_id)?;
        let sql = "SELECT calls_checksum FROM build WHERE build_key = ?";
        // The stored checksum is updated, since one that is computed anew would hide damage.
        let mut checksum = match db.query_row(sql, [build_key], |row| row.get(0))? {
            Some(stored) => Checksum(stored),
            None => Checksum::of_stored_call_lists(db, build_key)?,
        };
        for (function, list) in lists {
            if dictionary.cache.call_lists.get(&(build_key, *function)) == Some(list) {
                continue;
            }
            store_list(db, [build_key, dictionary.function(*function)?], list, &mut checksum)?;
            dictionary.cache.call_lists.insert((build_key, *function), list.clone());
        }
        db.execute(
            "UPDATE build SET calls_checksum = ? WHERE build_key = ?",
            [checksum.0, build_key],
        )?;
    }
    Ok(())
}

fn store_list(
    db: &Connection,
    keys: [i64; 2],
    list: &CallList,
    checksum: &mut Checksum,
) -> Result<()> {
    let [build_key, function_key] = keys;
    let sql = "SELECT line, anchors FROM call_list WHERE (build_key, function_key) = (?, ?)";
    let known: Option<(u32, Vec<u8>)> =
        db.prepare_cached(sql)?.query_row(keys, |row| row.try_into()).optional()?;
    let mut anchors = encode(&list.anchors);
    if let Some((known_line, known)) = known {
        if known != anchors {
            anchors = encode(&(&decode(&known) | &list.anchors));
        }
        if known == anchors {
            return Ok(());
        }
        checksum.add_call_list(-1, function_key, known_line, &known);
    }
    let line = list.line.unwrap_or(0);
    checksum.add_call_list(1, function_key, line, &anchors);
    let sql = "REPLACE INTO call_list (build_key, function_key, line, anchors) VALUES (?, ?, ?, ?)";
    db.prepare_cached(sql)?.execute((build_key, function_key, line, anchors))?;
    Ok(())
}

/// The ids of the builds that are a run's own code.
pub fn own_builds(db: &Connection, run_id: i64) -> Result<Vec<String>> {
    let sql = "SELECT build_id FROM run_modules WHERE run_id = ? AND is_own ORDER BY build_id";
    collect_rows(db, sql, [run_id], |row| row.get("build_id"))
}

pub fn load(db: &Connection, build_id: &str) -> Result<CallLists> {
    let sql = "SELECT guid, line, anchors
               FROM call_list JOIN build USING (build_key) JOIN function USING (function_key)
               WHERE build_id = ?";
    let lists = collect_rows(db, sql, [build_id], |row| {
        let anchors = decode(row.get_ref("anchors")?.as_blob()?);
        Ok((Guid(bits(row, "guid")?), CallList { line: row.get("line")?, anchors }))
    })?;
    Ok(CallLists(lists))
}
