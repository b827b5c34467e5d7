//! The stored names of functions, and the tags that keep namesakes apart.

use rusqlite::{Connection, OptionalExtension};

use crate::error::Result;
use crate::model::debug_info::FunctionInfo;
use crate::model::ids::Guid;
use crate::model::printed_name::{self, Namesakes};
use crate::model::sample::Names;
use crate::names::short_name;
use crate::names::symbol::UNIQUE_MARK;
use crate::names::tag::without_tag;
use crate::warehouse::{bits, collect_rows};

/// The functions that no run has named, apart from stand-ins.
pub fn nameless(db: &Connection) -> Result<Vec<Guid>> {
    let sql = "SELECT guid FROM function
               WHERE linkage_name IS NULL
                 AND function_key NOT IN (SELECT function_key FROM unresolved_address)";
    collect_rows(db, sql, [], |row| bits(row, "guid").map(Guid))
}

/// A function's readable name, and whether it is a wrapper.
pub fn describe(db: &Connection, function: Guid) -> Result<(String, bool)> {
    let mut select = db.prepare_cached("SELECT name, is_wrapper FROM function WHERE guid = ?")?;
    Ok(select.query_row([function.0 as i64], |row| row.try_into())?)
}

/// `None` if the warehouse lacks the function, or has only its GUID.
pub fn symbol_of(db: &Connection, function: Guid) -> Result<Option<String>> {
    let mut select = db.prepare_cached("SELECT linkage_name FROM function WHERE guid = ?")?;
    let symbol = select.query_row([function.0 as i64], |row| row.get::<_, Option<String>>(0));
    Ok(symbol.optional()?.flatten())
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
pub struct StoredSymbol {
    pub key: i64,
    pub name: String,
    pub linkage_name: String,
    pub library: Option<String>,
    pub canonical: Guid,
    pub is_rust: bool,
}

impl StoredSymbol {
    /// Whether it is that of a static function, with a hash of its file's path.
    pub fn is_unique(&self) -> bool {
        self.linkage_name.contains(UNIQUE_MARK)
    }
}

/// The stored symbols whose names sort from `first` to `last`.
pub fn symbols_between(db: &Connection, first: &str, last: &str) -> Result<Vec<StoredSymbol>> {
    let sql = "SELECT function_key, name, linkage_name, library, canonical_guid,
                      language IS 'rust' AS is_rust
               FROM function WHERE name BETWEEN ? AND ? AND linkage_name NOT NULL";
    collect_rows(db, sql, [first, last], |row| {
        Ok(StoredSymbol {
            key: row.get("function_key")?,
            name: row.get("name")?,
            linkage_name: row.get("linkage_name")?,
            library: row.get("library")?,
            canonical: Guid(bits(row, "canonical_guid")?),
            is_rust: row.get("is_rust")?,
        })
    })
}

/// The stored symbols of a plain name, with a tag or without.
pub fn symbols_called(db: &Connection, plain: &str) -> Result<Vec<StoredSymbol>> {
    // A tag begins with " #", which sorts just before " $".
    let mut stored = symbols_between(db, plain, &format!("{plain} $"))?;
    stored.retain(|other| without_tag(&other.name) == plain);
    Ok(stored)
}

/// Adds the `stored` symbols that have the plain name of a new one.
///
/// A Rust symbol's hash changes from build to build. So two of them are different functions only
/// if one run has both, and only a tag that this very symbol already has counts here.
pub fn add_stored_namesakes(
    stored: &[StoredSymbol],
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

/// Stores the short form of a function's name.
pub fn shorten(db: &Connection, function_key: i64, name: &str) -> Result<()> {
    let sql = "UPDATE function SET short_name = ? WHERE function_key = ?";
    db.prepare_cached(sql)?.execute((short_name::shortest(name), function_key))?;
    Ok(())
}

pub fn shorten_all(db: &Connection) -> Result<()> {
    let sql = "SELECT function_key, name FROM function";
    let names: Vec<(i64, String)> = collect_rows(db, sql, [], |row| row.try_into())?;
    names.iter().try_for_each(|(key, name)| shorten(db, *key, name))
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
