//! Names for the functions that the warehouse knows only by their GUID.

use rusqlite::Connection;

use super::dictionary::Dictionary;
use super::{attribution, bits, collect_rows};
use crate::error::Result;
use crate::model::heap_run::FunctionInfo;
use crate::model::ids::Guid;

pub fn nameless(db: &Connection) -> Result<Vec<Guid>> {
    let sql = "SELECT guid FROM function
               WHERE linkage_name IS NULL AND function_key NOT IN (SELECT function_key FROM unresolved_address)";
    collect_rows(db, sql, [], |row| bits(row, 0).map(Guid))
}

pub fn reveal(db: &Connection, names: Vec<(Guid, String)>) -> Result<()> {
    let mut dictionary = Dictionary::new(db);
    for (guid, symbol) in names {
        dictionary.describe_function(guid, &FunctionInfo::named(symbol))?;
    }
    attribution::refresh(db, &dictionary.changed_functions)
}

/// A function's readable name, and whether it is a wrapper.
pub fn describe(db: &Connection, function: Guid) -> Result<(String, bool)> {
    Ok(db
        .prepare_cached("SELECT name, is_wrapper FROM function WHERE guid = ?")?
        .query_row([function.0 as i64], |row| row.try_into())?)
}
