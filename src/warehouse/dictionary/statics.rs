//! The names of static functions whose symbols end in `.__uniq.N`.

use std::collections::BTreeSet;

use rusqlite::Connection;

use super::{naming, twins};
use crate::error::Result;
use crate::model::debug_info::FunctionInfo;
use crate::model::ids::Guid;
use crate::model::printed_name::{self, Namesakes};
use crate::names::demangle::demangle;
use crate::names::symbol::{self, UNIQUE_MARK};
use crate::warehouse::collect_rows;

/// Decides for each `_ZL1fv.__uniq.N` of this identifier whether it is C's `f` or C++'s `f()`.
/// Returns the key and the plain name of each function that it renames.
///
/// The symbol is the same in both languages, and an imported profile has nothing else. So it is C's
/// if a build without unique names has shown `f` in that module, and none has shown `_ZL1fv`.
pub fn settle_language(db: &Connection, identifier: &str) -> Result<Vec<(i64, String)>> {
    // A tag or the parameters may follow, and both sort before ")".
    let stored = naming::symbols_between(db, identifier, &format!("{identifier})"))?;
    let (unique, others): (Vec<_>, Vec<_>) = stored.iter().partition(|it| it.is_unique());
    let mut renamed = Vec::new();
    for function in unique {
        if symbol::c_identifier(&function.linkage_name) != Some(identifier) {
            continue;
        }
        let mangled = symbol::in_any_build(&function.linkage_name);
        let is_shown = |symbol: &str| {
            let mut in_module = others.iter().filter(|other| other.library == function.library);
            in_module.any(|other| symbol::canonical(&other.linkage_name) == symbol)
        };
        let has_cpp_types = || demangle(&mangled).0.contains([':', '&', '<']);
        let is_c = is_shown(identifier) && !is_shown(&mangled) && !has_cpp_types();
        let symbol = if is_c { identifier } else { &mangled };
        if Guid::canonical(symbol) != function.canonical {
            renamed.push((function.key, name_after(db, function.key, symbol)?));
        }
    }
    Ok(renamed)
}

/// Gives a function the name, language and canonical GUID of a symbol. Returns the name.
fn name_after(db: &Connection, function_key: i64, symbol: &str) -> Result<String> {
    let canonical = Guid::canonical(symbol);
    let (plain, language) = printed_name::plain(canonical, &FunctionInfo::named(symbol.to_owned()));
    let sql =
        "UPDATE function SET name = ?, language = ?, canonical_guid = ? WHERE function_key = ?";
    db.prepare_cached(sql)?.execute((&plain, language, canonical.0 as i64, function_key))?;
    Ok(plain)
}

/// The key and the symbol of each.
fn all(db: &Connection) -> Result<Vec<(i64, String)>> {
    let sql = "SELECT function_key, linkage_name FROM function WHERE instr(linkage_name, ?)";
    collect_rows(db, sql, [UNIQUE_MARK], |row| row.try_into())
}

/// Earlier releases took `f` and each `f.__uniq.N` for different functions. Renaming them changes
/// no sum, since two that one run has stay apart as twins.
pub fn rename_all(db: &Connection) -> Result<()> {
    let statics = all(db)?;
    let mut plain_names = BTreeSet::new();
    for (key, symbol) in &statics {
        plain_names.insert(name_after(db, *key, symbol)?);
    }
    let identifiers = statics.iter().filter_map(|(_, symbol)| symbol::c_identifier(symbol));
    for identifier in BTreeSet::from_iter(identifiers) {
        plain_names.extend(settle_language(db, identifier)?.into_iter().map(|(_, plain)| plain));
    }
    // The other symbols of these names may need their tags no longer.
    let mut namesakes = Namesakes::default();
    for plain in &plain_names {
        for symbol in naming::symbols_called(db, plain)?.iter().filter(|it| !it.is_rust) {
            naming::rename(db, symbol.key, plain)?;
            namesakes.add(plain, symbol.canonical);
        }
    }
    naming::tag(db, &namesakes)?;
    twins::tag(db, &plain_names, None, twins::RunsToSearch::All)
}

/// A user's wrapper pattern that is an earlier release's name for one of them gets today's name.
pub fn rename_patterns(db: &Connection) -> Result<()> {
    let sql = "UPDATE OR REPLACE wrapper_pattern
               SET pattern = (SELECT name FROM function WHERE function_key = ?)
               WHERE scope = 'function' AND pattern IN (?, ?, ?)";
    let mut update = db.prepare(sql)?;
    for (key, symbol) in all(db)? {
        let (plain, _) = demangle(&symbol);
        let [own, canonical] = [Guid::of_symbol(&symbol), Guid::canonical(&symbol)]
            .map(|guid| printed_name::tagged(&plain, guid));
        update.execute((key, symbol::canonical(&symbol), own, canonical))?;
    }
    Ok(())
}
