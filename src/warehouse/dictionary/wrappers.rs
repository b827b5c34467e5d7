//! Keeps the column `is_wrapper` of functions in line with the stored patterns.

use rusqlite::{Connection, Params};

use crate::error::Result;
use crate::names::wrappers::{WrapperCandidate, WrapperPattern};
use crate::warehouse::collect_rows;

const FUNCTIONS: &str = "SELECT function_key, is_wrapper, name, language, library,
                                CASE WHEN linkage_name IS NULL THEN reason END
                         FROM function LEFT JOIN unresolved_address USING (function_key)";

pub fn patterns(db: &Connection) -> Result<Vec<WrapperPattern>> {
    collect_rows(db, "SELECT scope, pattern, is_builtin FROM wrapper_pattern", [], |row| {
        let (scope, pattern, is_builtin) = row.try_into()?;
        Ok(WrapperPattern { scope, pattern, is_builtin })
    })
}

/// Applies the patterns to one function, and says whether that changed it.
pub fn classify(db: &Connection, patterns: &[WrapperPattern], function_key: i64) -> Result<bool> {
    let sql = format!("{FUNCTIONS} WHERE function_key = ?");
    let changed = misclassified_among(db, patterns, &sql, [function_key])?;
    flip(db, &changed)?;
    Ok(!changed.is_empty())
}

/// Applies the patterns to every function, and returns the keys of those that changed.
pub fn classify_all(db: &Connection) -> Result<Vec<i64>> {
    let changed = misclassified(db)?;
    flip(db, &changed)?;
    Ok(changed)
}

/// The keys of the functions whose `is_wrapper` is not what the patterns say.
pub fn misclassified(db: &Connection) -> Result<Vec<i64>> {
    misclassified_among(db, &patterns(db)?, FUNCTIONS, [])
}

fn misclassified_among(
    db: &Connection,
    patterns: &[WrapperPattern],
    sql: &str,
    params: impl Params,
) -> Result<Vec<i64>> {
    let keys: Vec<Option<i64>> = collect_rows(db, sql, params, |row| {
        let (key, is_wrapper, name, language, library, unresolved_reason): (_, bool, _, _, _, _) =
            row.try_into()?;
        let function = WrapperCandidate { name, language, library, unresolved_reason };
        Ok((function.is_wrapper(patterns) != is_wrapper).then_some(key))
    })?;
    Ok(keys.into_iter().flatten().collect())
}

fn flip(db: &Connection, function_keys: &[i64]) -> Result<()> {
    for key in function_keys {
        let sql = "UPDATE function SET is_wrapper = NOT is_wrapper WHERE function_key = ?";
        db.prepare_cached(sql)?.execute([key])?;
    }
    Ok(())
}
