//! The tables that runs share: functions, frames, callsites and names, each stored once.

pub mod cache;
pub mod key_lists;
pub mod naming;
pub mod statics;
pub mod summaries;
pub mod twins;
pub mod wrappers;

use std::collections::BTreeSet;

use rusqlite::{Connection, OptionalExtension, params};
use rustc_hash::{FxHashMap, FxHashSet};

use super::bits;
use crate::error::Result;
use crate::model::debug_info::{FunctionInfo, RunModule, SourceLine, UnresolvedAddress};
use crate::model::heap::frame::Frame;
use crate::model::ids::{BuildId, Guid, StackId};
use crate::model::printed_name::{self, Namesakes};
use crate::model::sample::SampleFrame;
use crate::names::demangle::demangle;
use crate::names::tag::without_tag;
use crate::names::wrappers::WrapperPattern;
use crate::names::{short_name, symbol};
use cache::DictionaryCache;
use summaries::Summaries;

/// Hands out keys, and adds the rows that are missing. It must not outlive its transaction.
pub struct Dictionary<'db> {
    db: &'db Connection,
    pub cache: &'db mut DictionaryCache,
    /// The keys of the functions that this run has.
    functions: FxHashMap<Guid, i64>,
    /// Functions that earlier runs knew less about, whose costs may now be attributed otherwise.
    changed_functions: Vec<i64>,
    /// The symbols that were described, and the stored ones that share a name with a new one.
    namesakes: Namesakes,
    /// The plain names of static functions that one build may have several of.
    twin_names: BTreeSet<String>,
    /// The identifiers of the functions that were added or renamed, if they may be C's.
    identifiers: BTreeSet<String>,
    /// The keys of the functions that were added or renamed.
    written: FxHashSet<i64>,
    /// Read when the first function needs them.
    wrapper_patterns: Option<Vec<WrapperPattern>>,
    /// By symbol and library. Without debug info, each address within a symbol is a function of its
    /// own, and all of those are named alike.
    names: FxHashMap<(String, Option<String>), DerivedName>,
}

/// The columns of `function` that are derived from its symbol and library.
#[derive(Clone)]
struct DerivedName {
    plain: String,
    short: String,
    language: Option<&'static str>,
    canonical: Guid,
    is_wrapper: bool,
}

impl<'db> Dictionary<'db> {
    pub fn new(db: &'db Connection, cache: &'db mut DictionaryCache) -> Self {
        Self {
            db,
            cache,
            functions: FxHashMap::default(),
            changed_functions: Vec::new(),
            namesakes: Namesakes::default(),
            twin_names: BTreeSet::new(),
            identifiers: BTreeSet::new(),
            written: FxHashSet::default(),
            wrapper_patterns: None,
            names: FxHashMap::default(),
        }
    }

    pub fn build(&mut self, build_id: &BuildId) -> Result<i64> {
        if let Some(key) = self.cache.builds.get(build_id) {
            return Ok(*key);
        }
        let key = self.text("build", "build_id", build_id.to_string())?;
        self.cache.builds.insert(build_id.clone(), key);
        Ok(key)
    }

    pub fn add_modules(&mut self, run_id: i64, modules: &[RunModule]) -> Result<()> {
        let sql = "INSERT INTO run_module (run_id, build_key, name, is_own) VALUES (?, ?, ?, ?)";
        for module in modules {
            let values = (run_id, self.build(&module.build_id)?, &module.name, module.is_own);
            self.db.prepare_cached(sql)?.execute(values)?;
        }
        Ok(())
    }

    pub fn allocator(&mut self, symbol: &str) -> Result<i64> {
        self.text("allocator", "name", demangle(symbol).0)
    }

    /// The key of a text, in a table that has just a key and one unique text.
    fn text(&mut self, table: &'static str, column: &str, text: String) -> Result<i64> {
        let entry = (table, text);
        if let Some(key) = self.cache.texts.get(&entry) {
            return Ok(*key);
        }
        let select = format!("SELECT rowid FROM {table} WHERE {column} = ?");
        let insert = format!("INSERT INTO {table} ({column}) VALUES (?)");
        let (key, _) = self.find_or_add(&select, &insert, [&entry.1])?;
        self.cache.texts.insert(entry, key);
        Ok(key)
    }

    /// Returns the row's key, and whether the row is new. Both statements take the same values.
    fn find_or_add(
        &self,
        select: &str,
        insert: &str,
        values: impl rusqlite::Params + Copy,
    ) -> Result<(i64, bool)> {
        let found = self.db.prepare_cached(select)?.query_row(values, |row| row.get(0));
        match found.optional()? {
            Some(key) => Ok((key, false)),
            None => Ok((self.db.prepare_cached(insert)?.insert(values)?, true)),
        }
    }

    pub fn function(&mut self, guid: Guid) -> Result<i64> {
        match self.functions.get(&guid) {
            Some(key) => Ok(*key),
            None => self.describe_function(guid, &FunctionInfo::default()),
        }
    }

    /// Stores whatever `info` adds to what is known about a function.
    /// [`Self::settle_names`] must follow the last of these.
    pub fn describe_function(&mut self, guid: Guid, info: &FunctionInfo) -> Result<i64> {
        let key = match self.cache.function_knowing(guid, info) {
            Some(key) => key,
            None => self.store_function(guid, info)?,
        };
        self.functions.insert(guid, key);
        Ok(key)
    }

    fn store_function(&mut self, guid: Guid, info: &FunctionInfo) -> Result<i64> {
        self.cache.forget_function(guid);
        let Some(stored) = StoredFunction::load(self.db, guid)? else {
            return self.write_function(None, guid, info);
        };
        let may_need_tag = self.note_name(&stored);
        let known = FunctionInfo { unresolved: info.unresolved.clone(), ..stored.info };
        let both = known.clone().or(info);
        if both != known {
            self.update_function(stored.key, guid, &known, &both)?;
        } else if !may_need_tag {
            self.cache.functions.insert(guid, (stored.key, known));
        }
        Ok(stored.key)
    }

    fn update_function(
        &mut self,
        key: i64,
        guid: Guid,
        known: &FunctionInfo,
        both: &FunctionInfo,
    ) -> Result<()> {
        self.cache.summaries = Summaries::default();
        let has_new_library = both.library != known.library;
        // A function without a symbol is named after its library.
        let is_renamed = both.linkage_name != known.linkage_name
            || (both.linkage_name.is_none() && has_new_library);
        if is_renamed {
            self.write_function(Some(key), guid, both)?;
        } else {
            let sql = "UPDATE function SET library = ?, is_own = ? WHERE function_key = ?";
            self.db.prepare_cached(sql)?.execute((&both.library, both.is_own, key))?;
            self.classify(key)?;
        }
        if is_renamed || has_new_library {
            self.changed_functions.push(key);
        }
        Ok(())
    }

    /// A Rust or static function needs a tag if one run has another of its name. This notes the
    /// name for [`Self::settle_names`], and says whether it is such a function.
    fn note_name(&mut self, function: &StoredFunction) -> bool {
        let plain = without_tag(&function.name);
        if function.is_rust {
            self.namesakes.add(plain, function.canonical);
        }
        let symbol = function.info.linkage_name.as_ref();
        let is_static = symbol.is_some_and(|symbol| symbol.contains(symbol::UNIQUE_MARK));
        if is_static {
            self.twin_names.insert(plain.to_owned());
        }
        function.is_rust || is_static
    }

    /// Tags namesakes and twins. `run_id` is the run that has the described functions, if one has
    /// them all.
    pub fn settle_names(&mut self, run_id: Option<i64>) -> Result<()> {
        let changes_before = self.db.total_changes();
        let has_renamed_stored = self.settle_languages()? || !self.changed_functions.is_empty();
        // A new tag changes no stored cost, since no earlier run has two functions of that name.
        naming::tag(self.db, &std::mem::take(&mut self.namesakes))?;
        let in_run = FxHashSet::from_iter(self.functions.values().copied());
        let runs_to_search = match run_id {
            _ if has_renamed_stored => twins::RunsToSearch::All,
            Some(run_id) if !self.written.is_empty() => twins::RunsToSearch::BuildOf(run_id),
            _ => twins::RunsToSearch::None,
        };
        let new_run = run_id.map(|run_id| (run_id, &in_run));
        twins::tag(self.db, &std::mem::take(&mut self.twin_names), new_run, runs_to_search)?;
        if self.db.total_changes() != changes_before {
            self.cache.forget_names();
        }
        Ok(())
    }

    /// The keys of the stored functions that got a new name or library. The owners and costs of
    /// the earlier runs that have them must be derived again.
    pub fn into_changed_functions(self) -> Vec<i64> {
        self.changed_functions
    }

    /// Returns whether it has renamed a function of earlier runs.
    fn settle_languages(&mut self) -> Result<bool> {
        let mut has_renamed_stored = false;
        for identifier in std::mem::take(&mut self.identifiers) {
            for (key, plain) in statics::settle_language(self.db, &identifier)? {
                for symbol in naming::symbols_called(self.db, &plain)? {
                    self.namesakes.add(&plain, symbol.canonical);
                }
                naming::shorten(self.db, key, &plain)?;
                self.twin_names.insert(plain);
                self.classify(key)?;
                let is_stored = !self.written.contains(&key);
                if is_stored {
                    self.changed_functions.push(key);
                }
                has_renamed_stored |= is_stored;
            }
        }
        Ok(has_renamed_stored)
    }

    /// Records that a run has a function, but not its symbol.
    pub fn add_unnamed(&mut self, run_id: i64, guid: Guid, library: Option<&str>) -> Result<()> {
        let sql = "INSERT INTO unnamed_function (run_id, function_key, library) VALUES (?, ?, ?)";
        let values = (run_id, self.function(guid)?, library);
        self.db.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    /// Decides by the patterns whether the function is a wrapper, and says whether that is a change.
    fn classify(&mut self, key: i64) -> Result<bool> {
        let patterns = match &mut self.wrapper_patterns {
            Some(patterns) => patterns,
            unread => unread.insert(wrappers::patterns(self.db)?),
        };
        wrappers::classify(self.db, patterns, key)
    }

    /// Replaces the row with this key, or adds one if there is no key.
    fn write_function(&mut self, key: Option<i64>, guid: Guid, info: &FunctionInfo) -> Result<i64> {
        let symbol = symbol_to_store(guid, info);
        let shared_symbol = symbol.filter(|_| info.unresolved.is_some());
        let name_key = shared_symbol.map(|symbol| (symbol.to_owned(), info.library.clone()));
        if let Some(known) = name_key.as_ref().and_then(|it| self.names.get(it)).cloned() {
            return self.write_row(key, guid, info, &known);
        }
        let (plain, language) = printed_name::plain(guid, info);
        let canonical = symbol.map_or(guid, Guid::canonical);
        if let Some(symbol) = symbol {
            self.note_new_symbol(symbol, &plain, canonical)?;
        }
        let short = short_name::shortest(&plain);
        let mut name = DerivedName { plain, short, language, canonical, is_wrapper: false };
        let key = self.write_row(key, guid, info, &name)?;
        name.is_wrapper = self.classify(key)?;
        self.names.extend(name_key.map(|it| (it, name)));
        Ok(key)
    }

    /// Notes what [`Self::settle_names`] needs to tell the symbol from others of its name.
    fn note_new_symbol(&mut self, symbol: &str, plain: &str, canonical: Guid) -> Result<()> {
        let stored = naming::symbols_called(self.db, plain)?;
        self.namesakes.add(plain, canonical);
        naming::add_stored_namesakes(&stored, plain, canonical, &mut self.namesakes);
        if symbol.contains(symbol::UNIQUE_MARK)
            || stored.iter().any(naming::StoredSymbol::is_unique)
        {
            self.twin_names.insert(plain.to_owned());
        }
        self.identifiers.extend(symbol::c_identifier(symbol).map(str::to_owned));
        Ok(())
    }

    fn write_row(
        &mut self,
        key: Option<i64>,
        guid: Guid,
        info: &FunctionInfo,
        name: &DerivedName,
    ) -> Result<i64> {
        let values = params![
            key,
            guid.0 as i64,
            name.canonical.0 as i64,
            name.plain,
            symbol_to_store(guid, info),
            name.language,
            info.library,
            info.is_own,
            name.is_wrapper,
            name.short
        ];
        let sql = "REPLACE INTO function (function_key, guid, canonical_guid, name, linkage_name,
                                          language, library, is_own, is_wrapper, short_name)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let key = self.db.prepare_cached(sql)?.insert(values)?;
        self.written.insert(key);
        if let Some(address) = &info.unresolved {
            self.write_stand_in(key, address)?;
        }
        Ok(key)
    }

    fn write_stand_in(&mut self, function_key: i64, address: &UnresolvedAddress) -> Result<()> {
        let build_key = address.build_id.as_ref().map(|id| self.build(id)).transpose()?;
        let sql = "REPLACE INTO unresolved_address (function_key, build_key, address, reason)
                   VALUES (?, ?, ?, ?)";
        let values = params![function_key, build_key, address.address as i64, address.reason];
        self.db.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    fn frame(&mut self, frame: Frame) -> Result<i64> {
        if let Some(key) = self.cache.frames.get(&frame) {
            return Ok(*key);
        }
        let select = "SELECT frame_key FROM frame
                      WHERE (function_key, line_offset, column_number, is_inline) = (?, ?, ?, ?)";
        let insert = "INSERT INTO frame (function_key, line_offset, column_number, is_inline)
                      VALUES (?, ?, ?, ?)";
        let function_key = self.function(frame.function)?;
        let values = (function_key, frame.line_offset, frame.column, frame.is_inline);
        let (key, _) = self.find_or_add(select, insert, values)?;
        self.cache.frames.insert(frame, key);
        Ok(key)
    }

    pub fn sample_frame(&mut self, frame: SampleFrame) -> Result<i64> {
        if let Some(key) = self.cache.sample_frames.get(&frame) {
            return Ok(*key);
        }
        let select = "SELECT frame_key FROM sample_frame
                      WHERE (function_key, line_offset, discriminator) = (?, ?, ?)";
        let insert = "INSERT INTO sample_frame (function_key, line_offset, discriminator)
                      VALUES (?, ?, ?)";
        let function_key = self.function(frame.function)?;
        let values = (function_key, frame.location.offset, frame.location.discriminator);
        let (key, _) = self.find_or_add(select, insert, values)?;
        self.cache.sample_frames.insert(frame, key);
        Ok(key)
    }

    pub fn callsite(&mut self, chain: &[Frame]) -> Result<i64> {
        if let Some(key) = self.cache.callsites.get(chain) {
            return Ok(*key);
        }
        let (key, is_new) = self.find_or_add(
            "SELECT callsite_key FROM callsite WHERE callsite_id = ?",
            "INSERT INTO callsite (callsite_id) VALUES (?)",
            [&StackId::of_frames(chain.iter().copied()).to_string()],
        )?;
        if is_new {
            let sql = "INSERT INTO callsite_frame (callsite_key, position, frame_key)
                       VALUES (?, ?, ?)";
            for (position, frame) in (0..).zip(chain) {
                let values = [key, position, self.frame(*frame)?];
                self.db.prepare_cached(sql)?.execute(values)?;
            }
        }
        self.cache.callsites.insert(chain.to_vec(), key);
        Ok(key)
    }

    pub fn add_source_line(
        &mut self,
        build_id: &BuildId,
        frame: Frame,
        source: &SourceLine,
    ) -> Result<()> {
        let build_key = self.build(build_id)?;
        if !self.cache.source_lines.insert((build_key, frame)) {
            return Ok(());
        }
        let file = self.text("source_file", "path", source.file.clone())?;
        let md5 = source.file_md5.map(hex::encode);
        let values = (self.frame(frame)?, build_key, file, source.line, md5);
        let sql =
            "INSERT OR IGNORE INTO source_line (frame_key, build_key, file_key, line, file_md5)
                   VALUES (?, ?, ?, ?, ?)";
        self.db.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }
}

/// A row of `function`.
struct StoredFunction {
    key: i64,
    name: String,
    canonical: Guid,
    is_rust: bool,
    info: FunctionInfo,
}

impl StoredFunction {
    fn load(db: &Connection, guid: Guid) -> Result<Option<Self>> {
        let sql = "SELECT function_key, name, canonical_guid, language IS 'rust' AS is_rust,
                          linkage_name, library, is_own
                   FROM function WHERE guid = ?";
        let found = db.prepare_cached(sql)?.query_row([guid.0.cast_signed()], |row| {
            Ok(Self {
                key: row.get("function_key")?,
                name: row.get("name")?,
                canonical: Guid(bits(row, "canonical_guid")?),
                is_rust: row.get("is_rust")?,
                info: FunctionInfo {
                    linkage_name: row.get("linkage_name")?,
                    library: row.get("library")?,
                    is_own: row.get("is_own")?,
                    unresolved: None,
                },
            })
        });
        Ok(found.optional()?)
    }
}

/// Sample exports rely on a real function's stored symbol hashing to its GUID. So a suffix that the
/// GUID does not cover is cut. A stand-in's GUID comes from its address, so its symbol stays whole.
fn symbol_to_store(guid: Guid, info: &FunctionInfo) -> Option<&str> {
    let symbol = info.linkage_name.as_deref()?;
    if info.unresolved.is_none() && Guid::of_name(symbol.as_bytes()) != guid {
        return Some(symbol::canonical(symbol));
    }
    Some(symbol)
}
