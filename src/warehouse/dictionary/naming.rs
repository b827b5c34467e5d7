//! The stored names of functions: revealing them, keeping namesakes apart, and deriving them anew.

use rusqlite::{Connection, OptionalExtension};

use super::{Dictionary, statics};
use crate::error::Result;
use crate::model::debug_info::FunctionInfo;
use crate::model::ids::Guid;
use crate::model::printed_name::{self, Namesakes};
use crate::model::sample::Names;
use crate::names::recorded_name;
use crate::names::symbol::UNIQUE_MARK;
use crate::names::tag::without_tag;
use crate::warehouse::heap::attribution;
use crate::warehouse::{bits, collect_rows, upkeep};

/// Raise this with each change to the demangler, or to how owners and costs follow from names.
const RULES_VERSION: i64 = 3;

/// The functions that no run has named, apart from stand-ins.
pub fn nameless(db: &Connection) -> Result<Vec<Guid>> {
    let sql = "SELECT guid FROM function
               WHERE linkage_name IS NULL
                 AND function_key NOT IN (SELECT function_key FROM unresolved_address)";
    collect_rows(db, sql, [], |row| bits(row, "guid").map(Guid))
}

pub fn reveal(db: &Connection, names: Vec<(Guid, String)>) -> Result<()> {
    let mut dictionary = Dictionary::new(db);
    for (guid, symbol) in names {
        dictionary.describe_function(guid, &FunctionInfo::named(symbol))?;
    }
    dictionary.settle_names(None)
}

/// A function's readable name, and whether it is a wrapper.
pub fn describe(db: &Connection, function: Guid) -> Result<(String, bool)> {
    let mut select = db.prepare_cached("SELECT name, is_wrapper FROM function WHERE guid = ?")?;
    Ok(select.query_row([function.0 as i64], |row| row.try_into())?)
}

/// The readable name of a function that the warehouse may not have, but `names` may.
pub fn readable(db: &Connection, function: Guid, names: &Names) -> Result<String> {
    let mut select = db.prepare_cached("SELECT name FROM function WHERE guid = ?")?;
    let stored = select.query_row([function.0 as i64], |row| row.get(0)).optional()?;
    Ok(stored.unwrap_or_else(|| {
        let linkage_name = names.get(function).map(str::to_owned);
        printed_name::plain(function, &FunctionInfo { linkage_name, ..Default::default() }).0
    }))
}

/// A stored function that has a symbol.
pub struct Symbol {
    pub key: i64,
    pub name: String,
    pub linkage_name: String,
    pub canonical: Guid,
    pub is_rust: bool,
}

impl Symbol {
    /// Whether it is that of a static function, with a hash of its file's path.
    pub fn is_unique(&self) -> bool {
        self.linkage_name.contains(UNIQUE_MARK)
    }
}

/// The stored symbols of a plain name, with a tag or without.
pub fn symbols_called(db: &Connection, plain: &str) -> Result<Vec<Symbol>> {
    // A tag begins with " #", which sorts just before " $".
    let sql =
        "SELECT function_key, name, linkage_name, canonical_guid, language IS 'rust' AS is_rust
               FROM function
               WHERE name BETWEEN ?1 AND ?1 || ' $' AND linkage_name NOT NULL";
    let mut stored: Vec<Symbol> = collect_rows(db, sql, [plain], |row| {
        Ok(Symbol {
            key: row.get("function_key")?,
            name: row.get("name")?,
            linkage_name: row.get("linkage_name")?,
            canonical: Guid(bits(row, "canonical_guid")?),
            is_rust: row.get("is_rust")?,
        })
    })?;
    stored.retain(|other| without_tag(&other.name) == plain);
    Ok(stored)
}

/// Adds the `stored` symbols that have the plain name of a new one.
///
/// A Rust symbol's hash changes from build to build. So two of them are different functions only
/// if one run has both, and only a tag that this very symbol already has counts here.
pub fn add_stored_namesakes(
    stored: &[Symbol],
    plain: &str,
    symbol: Guid,
    namesakes: &mut Namesakes,
) {
    let tagged = printed_name::tagged(plain, symbol);
    let has_tag = stored.iter().any(|other| other.name == tagged);
    for other in stored {
        if !other.is_rust || (has_tag && other.name != plain) {
            namesakes.add(plain, other.canonical);
        }
    }
}

pub fn rename(db: &Connection, function_key: i64, name: &str) -> Result<()> {
    let sql = "UPDATE function SET name = ?1 WHERE function_key = ?2 AND name <> ?1";
    db.prepare_cached(sql)?.execute((name, function_key))?;
    Ok(())
}

/// Gives a tag to each symbol that needs one, and returns the keys of the functions that got it.
pub fn tag(db: &Connection, namesakes: &Namesakes) -> Result<Vec<i64>> {
    let sql =
        "UPDATE function SET name = ? WHERE name = ? AND canonical_guid = ? RETURNING function_key";
    let mut tagged = Vec::new();
    for (plain, symbol) in namesakes.clashes() {
        let values = (printed_name::tagged(plain, symbol), plain, symbol.0 as i64);
        let keys: Vec<i64> = collect_rows(db, sql, values, |row| row.get("function_key"))?;
        tagged.extend(keys);
    }
    Ok(tagged)
}

/// Whether an earlier release may have derived some of the names, owners and costs.
pub fn is_outdated(db: &Connection) -> Result<bool> {
    Ok(stored_version(db)? < RULES_VERSION)
}

fn stored_version(db: &Connection) -> Result<i64> {
    Ok(db.query_row("SELECT coalesce(max(version), 0) FROM derivation", [], |row| row.get(0))?)
}

/// Brings what an earlier release derived in line with today's rules, so that runs compare.
pub fn derive_anew(db: &Connection) -> Result<()> {
    if !is_outdated(db)? {
        return Ok(());
    }
    // Each step is taken only if it is due, since the runs that it concerns are summed again.
    let mut changed = Vec::new();
    if stored_version(db)? < 1 {
        changed.extend(rename_all(db)?);
        changed.extend(partly_measured(db)?);
    }
    if stored_version(db)? < 2 {
        tell_languages(db)?;
        db.execute_batch(include_str!("../../../schema/wrapper_patterns_2.sql"))?;
    }
    statics::rename_all(db)?;
    statics::rename_patterns(db)?;
    if stored_version(db)? < 3 {
        db.execute_batch(include_str!("../../../schema/wrapper_patterns_3.sql"))?;
    }
    changed.extend(upkeep::classify_wrappers(db)?);
    attribution::refresh(db, &changed)?;
    db.execute("DELETE FROM derivation", [])?;
    db.execute("INSERT INTO derivation (version) VALUES (?)", [RULES_VERSION])?;
    Ok(())
}

/// Only YAML, or a sum of it, can have a measure in just some of its stacks.
fn partly_measured(db: &Connection) -> Result<Vec<i64>> {
    let sql = "SELECT DISTINCT function_key FROM function_cost JOIN run USING (run_id)
               WHERE format IN ('yaml', 'fleet merge')";
    collect_rows(db, sql, [], |row| row.get("function_key"))
}

/// Version 1 knew a language only by its mangling.
fn tell_languages(db: &Connection) -> Result<()> {
    let sql = "SELECT function_key, linkage_name FROM function
               WHERE linkage_name NOT NULL AND language IS NULL";
    let functions: Vec<(i64, String)> = collect_rows(db, sql, [], |row| row.try_into())?;
    let mut update = db.prepare("UPDATE function SET language = ? WHERE function_key = ?")?;
    for (key, name) in functions {
        if let Some(language) = recorded_name::language(&name) {
            update.execute((language, key))?;
        }
    }
    Ok(())
}

/// Returns the keys of the functions whose name changed.
fn rename_all(db: &Connection) -> Result<Vec<i64>> {
    let sql = "SELECT function_key, name, linkage_name FROM function WHERE linkage_name NOT NULL";
    let functions: Vec<(i64, String, String)> = collect_rows(db, sql, [], |row| row.try_into())?;
    let mut update = db.prepare(
        "UPDATE function SET name = ?, language = ?, canonical_guid = ? WHERE function_key = ?",
    )?;
    let mut changed = Vec::new();
    let mut namesakes = Namesakes::default();
    for (key, old_name, symbol) in functions {
        let canonical = Guid::canonical(&symbol);
        let (plain, language) = printed_name::plain(canonical, &FunctionInfo::named(symbol));
        update.execute((&plain, language, canonical.0 as i64, key))?;
        if language != Some("rust") {
            namesakes.add(&plain, canonical);
        }
        if plain != old_name {
            changed.push(key);
        }
    }
    let sql = include_str!("../../../queries/internal/rust_namesakes.sql");
    let rust_namesakes: Vec<(String, Guid)> = collect_rows(db, sql, [], |row| {
        Ok((row.get("name")?, Guid(bits(row, "canonical_guid")?)))
    })?;
    for (plain, symbol) in rust_namesakes {
        namesakes.add(&plain, symbol);
    }
    changed.extend(tag(db, &namesakes)?);
    Ok(changed)
}
