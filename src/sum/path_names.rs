//! Names the functions of call paths as the selected runs alone would, so that an export is the same
//! from any warehouse.

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::model::debug_info::{FunctionInfo, UnresolvedAddress};
use crate::model::ids::{BuildId, Guid};
use crate::model::paths::Line;
use crate::model::printed_name::{self, Namesakes};
use crate::warehouse::collect_rows;

/// What the runs so far say about a function's name.
#[derive(Debug, Default)]
struct Known {
    has_symbol: bool,
    library: Option<String>,
}

pub struct PathNames<'db> {
    db: &'db Connection,
    functions: FxHashMap<Guid, Known>,
}

impl<'db> PathNames<'db> {
    pub fn new(db: &'db Connection) -> Self {
        Self { db, functions: FxHashMap::default() }
    }

    pub fn add_run(
        &mut self,
        run_id: i64,
        functions: impl IntoIterator<Item = Guid>,
    ) -> Result<()> {
        let sql = "SELECT guid, u.library
                   FROM unnamed_function u JOIN function USING (function_key) WHERE run_id = ?";
        let unnamed: FxHashMap<Guid, Option<String>> =
            collect_rows(self.db, sql, [run_id], |row| {
                Ok((Guid(row.get::<_, i64>("guid")?.cast_unsigned()), row.get("library")?))
            })?;
        for function in functions {
            let known = self.functions.entry(function).or_default();
            match unnamed.get(&function) {
                None => known.has_symbol = true,
                // The greatest name wins, so that the order of the runs does not matter.
                Some(library) => known.library = known.library.take().max(library.clone()),
            }
        }
        Ok(())
    }

    /// Gives each function a line that has its name and symbol, but no place in a file.
    pub fn finish(self) -> Result<FxHashMap<Guid, Line>> {
        let mut lines = FxHashMap::default();
        let mut namesakes = Namesakes::default();
        let mut symbols = Vec::new();
        for (guid, known) in self.functions {
            let mut info = stored(self.db, guid)?;
            if !known.has_symbol {
                info.linkage_name = None;
                info.library = known.library;
            }
            let name = printed_name::exported(guid, &info);
            if let Some(symbol) = info.linkage_name.as_deref().map(Guid::of_symbol) {
                namesakes.add(&name, symbol);
                symbols.push((guid, symbol));
            }
            let symbol = info.linkage_name.unwrap_or_else(|| name.clone());
            lines.insert(guid, Line::of_function(name, symbol));
        }
        // Only now is it known which names several symbols share, and so need a tag.
        for (guid, symbol) in symbols {
            if let Some(line) = lines.get_mut(&guid) {
                line.function = namesakes.name(&line.function, symbol);
            }
        }
        Ok(lines)
    }
}

/// What a function's name is made from.
fn stored(db: &Connection, function: Guid) -> Result<FunctionInfo> {
    let sql = "SELECT linkage_name, library, is_own, build_id, address, reason
               FROM function
               LEFT JOIN unresolved_address USING (function_key)
               LEFT JOIN build USING (build_key)
               WHERE guid = ?";
    Ok(db.prepare_cached(sql)?.query_row([function.0 as i64], |row| {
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
