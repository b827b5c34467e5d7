//! The tables that runs share: functions, frames, callsites and names, each stored once.

pub mod key_lists;
pub mod naming;

use rusqlite::{Connection, OptionalExtension, params};
use rustc_hash::FxHashMap;

use super::heap::attribution;
use crate::error::Result;
use crate::model::code::demangle::demangle;
use crate::model::code::names;
use crate::model::code::printed_name::{self, Namesakes};
use crate::model::heap::frame::Frame;
use crate::model::heap::run::{FunctionInfo, SourceLine};
use crate::model::ids::{BuildId, Guid, StackId};
use crate::model::sample::SampleFrame;

/// Hands out keys, and adds the rows that are missing. Good for one transaction.
pub struct Dictionary<'db> {
    db: &'db Connection,
    functions: FxHashMap<Guid, i64>,
    frames: FxHashMap<Frame, i64>,
    texts: FxHashMap<(&'static str, String), i64>,
    /// Functions that earlier runs knew less about, whose costs may now be attributed otherwise.
    changed_functions: Vec<i64>,
    /// The symbols that were described, and the stored ones that share a name with a new one.
    namesakes: Namesakes,
}

impl<'db> Dictionary<'db> {
    pub fn new(db: &'db Connection) -> Self {
        Self {
            db,
            functions: FxHashMap::default(),
            frames: FxHashMap::default(),
            texts: FxHashMap::default(),
            changed_functions: Vec::new(),
            namesakes: Namesakes::default(),
        }
    }

    pub fn build(&mut self, build_id: &BuildId) -> Result<i64> {
        self.text("build", "build_id", build_id.to_string())
    }

    pub fn allocator(&mut self, symbol: &str) -> Result<i64> {
        self.text("allocator", "name", demangle(symbol).0)
    }

    /// For a table that is a key and one unique text.
    fn text(&mut self, table: &'static str, column: &str, text: String) -> Result<i64> {
        let entry = (table, text);
        if let Some(key) = self.texts.get(&entry) {
            return Ok(*key);
        }
        let select = format!("SELECT rowid FROM {table} WHERE {column} = ?");
        let (key, _) = self.find_or_add(
            &select,
            &format!("INSERT INTO {table} VALUES (NULL, ?)"),
            [&entry.1],
        )?;
        self.texts.insert(entry, key);
        Ok(key)
    }

    /// Also says whether the row is new.
    fn find_or_add(
        &self,
        select: &str,
        insert: &str,
        values: impl rusqlite::Params + Copy,
    ) -> Result<(i64, bool)> {
        Ok(
            match self.db.prepare_cached(select)?.query_row(values, |row| row.get(0)).optional()? {
                Some(key) => (key, false),
                None => (self.db.prepare_cached(insert)?.insert(values)?, true),
            },
        )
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
        let key = match self.stored_function(guid, info)? {
            None => self.write_function(None, guid, info)?,
            Some((key, known)) => {
                let both = known.clone().or(info);
                let is_renamed = both.linkage_name != known.linkage_name
                    || both.linkage_name.is_none() && both.library != known.library;
                if is_renamed {
                    self.write_function(Some(key), guid, &both)?;
                } else if both != known {
                    let sql = "UPDATE function SET library = ?, is_own = ? WHERE function_key = ?";
                    self.db.prepare_cached(sql)?.execute((&both.library, both.is_own, key))?;
                    self.classify(key)?;
                }
                if is_renamed || both.library != known.library {
                    self.changed_functions.push(key);
                }
                key
            }
        };
        self.functions.insert(guid, key);
        Ok(key)
    }

    /// Also notes the name of a Rust function, which needs a tag if this run has a namesake of it.
    fn stored_function(
        &mut self,
        guid: Guid,
        info: &FunctionInfo,
    ) -> Result<Option<(i64, FunctionInfo)>> {
        let sql =
            "SELECT function_key, name, canonical_guid, linkage_name, language, library, is_own
                   FROM function WHERE guid = ?";
        let mut select = self.db.prepare_cached(sql)?;
        let mut rows = select.query([guid.0 as i64])?;
        let Some(row) = rows.next()? else { return Ok(None) };
        if row.get::<_, Option<String>>("language")?.as_deref() == Some("rust") {
            let name: String = row.get("name")?;
            let symbol = Guid(row.get::<_, i64>("canonical_guid")? as u64);
            self.namesakes.add(printed_name::without_tag(&name), symbol);
        }
        let known = FunctionInfo {
            linkage_name: row.get("linkage_name")?,
            library: row.get("library")?,
            is_own: row.get("is_own")?,
            unresolved: info.unresolved.clone(),
        };
        Ok(Some((row.get("function_key")?, known)))
    }

    /// Tags namesakes, and derives owners and costs again in the runs that new names concern.
    pub fn settle_names(&mut self) -> Result<()> {
        // A tag alone changes no sum: no earlier run has two functions of the untagged name.
        naming::tag(self.db, &std::mem::take(&mut self.namesakes))?;
        attribution::refresh(self.db, &std::mem::take(&mut self.changed_functions))
    }

    /// Records that a run has a function, but not its symbol.
    pub fn add_unnamed(&mut self, run_id: i64, guid: Guid, library: Option<&str>) -> Result<()> {
        let sql = "INSERT INTO unnamed_function (run_id, function_key, library) VALUES (?, ?, ?)";
        let values = (run_id, self.function(guid)?, library);
        self.db.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    fn classify(&self, key: i64) -> Result<()> {
        let sql = "UPDATE function SET is_wrapper = (SELECT is_wrapper FROM _wrappers WHERE function_key = ?1)
                   WHERE function_key = ?1";
        self.db.prepare_cached(sql)?.execute([key])?;
        Ok(())
    }

    fn write_function(&mut self, key: Option<i64>, guid: Guid, info: &FunctionInfo) -> Result<i64> {
        // Sample exports rely on a real function's symbol hashing to its GUID.
        let is_cut =
            |symbol: &str| info.unresolved.is_none() && Guid::of_name(symbol.as_bytes()) != guid;
        let symbol = info
            .linkage_name
            .as_deref()
            .map(|symbol| if is_cut(symbol) { names::canonical(symbol) } else { symbol });
        let (name, language) = printed_name::plain(guid, info);
        let canonical = symbol.map_or(guid, Guid::of_symbol);
        if symbol.is_some() {
            self.namesakes.add(&name, canonical);
            naming::add_stored_namesakes(self.db, &name, canonical, &mut self.namesakes)?;
        }
        let values = params![
            key,
            guid.0 as i64,
            canonical.0 as i64,
            name,
            symbol,
            language,
            info.library,
            info.is_own
        ];
        let key = self
            .db
            .prepare_cached("REPLACE INTO function VALUES (?, ?, ?, 0, ?, ?, ?, ?, ?)")?
            .insert(values)?;
        if let Some(address) = &info.unresolved {
            let build = address.build_id.as_ref().map(|id| self.build(id)).transpose()?;
            let values = params![key, build, address.address as i64, address.reason];
            self.db
                .prepare_cached("REPLACE INTO unresolved_address VALUES (?, ?, ?, ?)")?
                .execute(values)?;
        }
        self.classify(key)?;
        Ok(key)
    }

    fn frame(&mut self, frame: Frame) -> Result<i64> {
        if let Some(key) = self.frames.get(&frame) {
            return Ok(*key);
        }
        let values =
            (self.function(frame.function)?, frame.line_offset, frame.column, frame.is_inline);
        let (key, _) = self.find_or_add(
            "SELECT frame_key FROM frame WHERE (function_key, line_offset, column_number, is_inline) = (?, ?, ?, ?)",
            "INSERT INTO frame VALUES (NULL, ?, ?, ?, ?)",
            values,
        )?;
        self.frames.insert(frame, key);
        Ok(key)
    }

    pub fn sample_frame(&mut self, frame: SampleFrame) -> Result<i64> {
        let values =
            (self.function(frame.function)?, frame.location.offset, frame.location.discriminator);
        let (key, _) = self.find_or_add(
  "SELECT frame_key FROM sample_frame WHERE (function_key, line_offset, discriminator) = (?, ?, ?)",
  "INSERT INTO sample_frame VALUES (NULL, ?, ?, ?)",
  values,
 )?;
        Ok(key)
    }

    pub fn callsite(&mut self, frames: &[Frame]) -> Result<i64> {
        let (key, is_new) = self.find_or_add(
            "SELECT callsite_key FROM callsite WHERE callsite_id = ?",
            "INSERT INTO callsite VALUES (NULL, ?)",
            [&StackId::of_frames(frames.iter().copied()).to_string()],
        )?;
        for (position, frame) in (0..).zip(frames).filter(|_| is_new) {
            let values = [key, position, self.frame(*frame)?];
            self.db
                .prepare_cached("INSERT INTO callsite_frame VALUES (?, ?, ?)")?
                .execute(values)?;
        }
        Ok(key)
    }

    pub fn add_source_line(
        &mut self,
        build_id: &BuildId,
        frame: Frame,
        source: &SourceLine,
    ) -> Result<()> {
        let file = self.text("source_file", "path", source.file.clone())?;
        let values = (self.frame(frame)?, self.build(build_id)?, file, source.line);
        self.db
            .prepare_cached("INSERT OR IGNORE INTO source_line VALUES (?, ?, ?, ?)")?
            .execute(values)?;
        Ok(())
    }
}
