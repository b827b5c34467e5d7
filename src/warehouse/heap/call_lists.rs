//! The call lists of each build. A later run adds functions, and may add to their lists.

use std::collections::BTreeSet;

use rusqlite::{Connection, OptionalExtension};

use crate::error::Result;
use crate::model::code::calls::{Anchor, BuildCalls, CallList, CallLists};
use crate::model::ids::Guid;
use crate::warehouse::dictionary::Dictionary;
use crate::warehouse::{bits, collect_rows};

fn encode(anchors: &BTreeSet<Anchor>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(14 * anchors.len());
    for ((offset, column), callee) in anchors {
        bytes.extend(
            (*offset as u16)
                .to_le_bytes()
                .into_iter()
                .chain(column.to_le_bytes())
                .chain(callee.0.to_le_bytes()),
        );
    }
    bytes
}

pub fn decode(bytes: &[u8]) -> BTreeSet<Anchor> {
    let anchor = |&[a, b, c, d, e, f, ref callee @ ..]: &[u8; 14]| {
        (
            (u16::from_le_bytes([a, b]).into(), u32::from_le_bytes([c, d, e, f])),
            Guid(u64::from_le_bytes(*callee)),
        )
    };
    bytes.as_chunks().0.iter().map(anchor).collect()
}

pub fn store(db: &Connection, dictionary: &mut Dictionary<'_>, calls: &BuildCalls) -> Result<()> {
    let mut select = db
        .prepare_cached("SELECT anchors FROM call_list WHERE (build_key, function_key) = (?, ?)")?;
    let mut replace = db.prepare_cached("REPLACE INTO call_list VALUES (?, ?, ?, ?)")?;
    for (build_id, lists) in calls {
        let build = dictionary.build(build_id)?;
        for (function, list) in lists {
            let (function, mut anchors) = (dictionary.function(*function)?, encode(&list.anchors));
            let known: Option<Vec<u8>> =
                select.query_row([build, function], |row| row.get(0)).optional()?;
            if let Some(known) = known.as_ref().filter(|known| **known != anchors) {
                anchors = encode(&(&decode(known) | &list.anchors));
            }
            if known.as_ref() != Some(&anchors) {
                replace.execute((build, function, list.line.unwrap_or(0), anchors))?;
            }
        }
    }
    Ok(())
}

/// The ids of the builds that are a run's own code.
pub fn own_builds(db: &Connection, run_id: i64) -> Result<Vec<String>> {
    collect_rows(
        db,
        "SELECT build_id FROM run_modules WHERE run_id = ? AND is_own ORDER BY 1",
        [run_id],
        |row| row.get(0),
    )
}

pub fn load(db: &Connection, build_id: &str) -> Result<CallLists> {
    let sql = "SELECT guid, line, anchors FROM call_list JOIN build USING (build_key) JOIN function USING (function_key) WHERE build_id = ?";
    let read = |row: &rusqlite::Row<'_>| {
        Ok((
            Guid(bits(row, 0)?),
            CallList { line: row.get(1)?, anchors: decode(row.get_ref(2)?.as_blob()?) },
        ))
    };
    collect_rows(db, sql, [build_id], read).map(CallLists)
}
