//! Reads the raw and the extensible binary form.

use super::sections::{self, *};
use super::{NEWEST_VERSION, RAW_MAGIC, VERSION};
use crate::format::bytes::{Cursor, Result, inflate};
use crate::format::error::FormatError;
use crate::model::ids::Guid;
use crate::model::sample::{
    Context, Location, MAX_DEPTH, Named, Record, SampleFrame, SampleProfile, add_to,
};

pub fn read_raw(file: &[u8]) -> Result<SampleProfile> {
    let mut reader = BinaryReader::default();
    let mut cursor = after_version(file)?;
    skip_summary(&mut cursor)?;
    reader.name_table(&mut cursor, 0)?;
    reader.functions(&mut cursor)?;
    Ok(reader.profile)
}

pub fn read_extensible(file: &[u8]) -> Result<SampleProfile> {
    const TABLE: &str = "the section table";
    let mut reader = BinaryReader::default();
    let mut table = after_version(file)?;
    // Each section is read once, so that a small file cannot name a large one again and again.
    let mut unclaimed = file.len() as u64;
    for _ in 0..table.count(TABLE_ENTRY_SIZE, TABLE)? {
        let kind = table.u64(TABLE)?;
        let flags = table.u64(TABLE)?;
        let offset = table.u64(TABLE)?;
        let size = table.u64(TABLE)?;
        let Some(title) = sections::title(kind) else { continue };
        if size == 0 {
            continue;
        }
        // A flag can change the section's layout, so reading on would give wrong data.
        let unknown = flags & !sections::known_flags(kind);
        if unknown != 0 {
            return Err(FormatError::newer(format!("flag {unknown:#x} of {title}")));
        }
        let mut stored = Cursor::new(file).ahead(offset, title)?.section(size, title)?;
        unclaimed = unclaimed.checked_sub(size).ok_or_else(|| {
            FormatError::damaged(offset as usize, format!("{title} overlaps another"))
        })?;
        let inflated;
        if flags & COMPRESSED != 0 {
            let plain_size = stored.uleb(title)?;
            let stream_size = stored.uleb(title)?;
            inflated = inflate(&mut stored, stream_size, plain_size, title)?;
            stored = Cursor::new(&inflated);
        }
        reader
            .section(kind, flags, &mut stored)
            .map_err(|cause| FormatError::Within { title, cause: Box::new(cause) })?;
    }
    Ok(reader.profile)
}

fn after_version(file: &[u8]) -> Result<Cursor<'_>> {
    let mut cursor = Cursor::new(file);
    cursor.bytes(RAW_MAGIC.len() as u64, "the magic number")?;
    match cursor.uleb("the version")? {
        VERSION..=NEWEST_VERSION => Ok(cursor),
        found @ ..VERSION => {
            Err(FormatError::Version { what: "sample profile", found, supported: "103 and 104" })
        }
        found => Err(FormatError::newer(format!("sample profile version {found}"))),
    }
}

/// The summary is not kept, since it can be computed from the records.
fn skip_summary(cursor: &mut Cursor<'_>) -> Result<()> {
    const WHAT: &str = "the summary";
    const TOTALS: u64 = 5;
    const NUMBERS_PER_CUTOFF: u64 = 3;
    for _ in 0..TOTALS {
        cursor.uleb(WHAT)?;
    }
    let cutoffs = cursor.uleb(WHAT)?;
    for _ in 0..cutoffs.saturating_mul(NUMBERS_PER_CUTOFF) {
        cursor.uleb(WHAT)?;
    }
    Ok(())
}

fn string<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str> {
    let offset = cursor.offset();
    let length = cursor.rest().iter().take_while(|byte| **byte != 0).count();
    let bytes = cursor.bytes(length as u64 + 1, "a name")?;
    str::from_utf8(&bytes[..length])
        .map_err(|_| FormatError::damaged(offset, "a name is not UTF-8"))
}

fn narrow(cursor: &mut Cursor<'_>, what: &'static str) -> Result<u32> {
    let offset = cursor.offset();
    u32::try_from(cursor.uleb(what)?)
        .map_err(|_| FormatError::damaged(offset, format!("{what} overflows 32 bits")))
}

fn location(cursor: &mut Cursor<'_>) -> Result<Location> {
    Ok(Location {
        offset: narrow(cursor, "a line offset")?,
        discriminator: narrow(cursor, "a discriminator")?,
    })
}

fn entry<'t, T>(cursor: &mut Cursor<'_>, table: &'t [T], what: &'static str) -> Result<&'t T> {
    let offset = cursor.offset();
    let index = cursor.uleb(what)?;
    table.get(index as usize).ok_or_else(|| {
        FormatError::damaged(
            offset,
            format!("{what} is {index}, past its table of {}", table.len()),
        )
    })
}

fn check_depth(depth: u64) -> Result<()> {
    FormatError::check_limit("the depth of nested calls", depth, MAX_DEPTH as u64)
}

#[derive(Default)]
struct BinaryReader {
    profile: SampleProfile,
    names: Vec<Guid>,
    contexts: Vec<Context>,
    has_vtables: bool,
}

impl BinaryReader {
    fn section(&mut self, kind: u64, flags: u64, cursor: &mut Cursor<'_>) -> Result<()> {
        match kind {
            SUMMARY => self.summary(cursor, flags)?,
            NAMES => self.name_table(cursor, flags)?,
            CONTEXTS => self.context_table(cursor)?,
            FUNCTIONS => self.functions(cursor)?,
            METADATA => self.metadata_section(cursor, flags)?,
            SYMBOLS => {
                while !cursor.is_empty() {
                    self.profile.symbols.insert(string(cursor)?.to_owned());
                }
            }
            // The offsets serve only a compiler that loads single functions.
            _ => return Ok(()),
        }
        if !cursor.is_empty() {
            return Err(FormatError::damaged(cursor.offset(), "bytes follow its last entry"));
        }
        Ok(())
    }

    fn summary(&mut self, cursor: &mut Cursor<'_>, flags: u64) -> Result<()> {
        // Its flags decide how the functions are encoded.
        if !self.profile.records.is_empty() {
            return Err(FormatError::damaged(cursor.offset(), "it comes after the functions"));
        }
        let profile = &mut self.profile.flags;
        profile.is_partial = flags & SUMMARY_PARTIAL != 0;
        profile.is_flow_sensitive = flags & SUMMARY_FLOW_SENSITIVE != 0;
        profile.is_preinlined = flags & SUMMARY_PREINLINED != 0;
        profile.is_context_sensitive = flags & SUMMARY_CONTEXT_SENSITIVE != 0;
        self.has_vtables = flags & SUMMARY_VTABLES != 0;
        skip_summary(cursor)
    }

    fn metadata_section(&mut self, cursor: &mut Cursor<'_>, flags: u64) -> Result<()> {
        self.profile.flags.is_probe_based = flags & METADATA_CHECKSUMS != 0;
        while !cursor.is_empty() {
            let key = self.key(cursor)?;
            let mut record = self.profile.records.get_mut(&key).map(std::mem::take);
            self.metadata(cursor, flags, record.as_mut(), 1)?;
            if let Some(record) = record {
                self.profile.records.insert(key, record);
            }
        }
        Ok(())
    }

    fn name_table(&mut self, cursor: &mut Cursor<'_>, flags: u64) -> Result<()> {
        self.names.clear();
        for _ in 0..cursor.uleb("the number of names")? {
            let name = if flags & NAMES_FIXED_WIDTH != 0 {
                Guid(cursor.u64("a name")?)
            } else if flags & NAMES_MD5 != 0 {
                Guid(cursor.uleb("a name")?)
            } else {
                self.profile.names.add(string(cursor)?)
            };
            self.names.push(name);
        }
        Ok(())
    }

    fn context_table(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.contexts.clear();
        for _ in 0..cursor.uleb("the number of contexts")? {
            let offset = cursor.offset();
            let depth = cursor.uleb("a context")?;
            check_depth(depth)?;
            let frame =
                |_| Ok(SampleFrame { function: self.name(cursor)?, location: location(cursor)? });
            let context: Context = (0..depth).map(frame).collect::<Result<_>>()?;
            if context.last().is_none_or(|leaf| leaf.location != Location::default()) {
                return Err(FormatError::damaged(
                    offset,
                    "a context is empty, or its last frame has a location",
                ));
            }
            self.contexts.push(context);
        }
        Ok(())
    }

    fn name(&self, cursor: &mut Cursor<'_>) -> Result<Guid> {
        entry(cursor, &self.names, "the index of a name").copied()
    }

    fn key(&self, cursor: &mut Cursor<'_>) -> Result<Context> {
        if self.profile.flags.is_context_sensitive {
            entry(cursor, &self.contexts, "the index of a context").cloned()
        } else {
            Ok([SampleFrame::leaf(self.name(cursor)?)].into())
        }
    }

    fn functions(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        while !cursor.is_empty() {
            let head = cursor.uleb("a head count")?;
            let key = self.key(cursor)?;
            let entry = self.profile.records.entry(key);
            let index = entry.index();
            let mut record = std::mem::take(entry.or_default());
            record.head = record.head.saturating_add(head);
            self.record(cursor, &mut record, 1)?;
            self.profile.records[index] = record;
        }
        Ok(())
    }

    fn record(&self, cursor: &mut Cursor<'_>, record: &mut Record, depth: u64) -> Result<()> {
        check_depth(depth)?;
        record.total = record.total.saturating_add(cursor.uleb("a total")?);
        for _ in 0..cursor.uleb("the number of lines")? {
            let line = location(cursor)?;
            add_to(&mut record.lines, line, cursor.uleb("a count")?);
            self.counted_names(cursor, line, &mut record.targets)?;
        }
        for _ in 0..cursor.uleb("the number of inlinees")? {
            if self.profile.flags.is_context_sensitive {
                return Err(FormatError::damaged(cursor.offset(), "a context has an inlinee"));
            }
            let key = (location(cursor)?, self.name(cursor)?);
            self.record(cursor, record.inlinees.entry(key).or_default(), depth + 1)?;
        }
        if self.has_vtables {
            for _ in 0..cursor.uleb("the number of vtable lines")? {
                let line = location(cursor)?;
                self.counted_names(cursor, line, &mut record.vtables)?;
            }
        }
        Ok(())
    }

    fn counted_names(
        &self,
        cursor: &mut Cursor<'_>,
        line: Location,
        counts: &mut Named<u64>,
    ) -> Result<()> {
        for _ in 0..cursor.uleb("the number of targets")? {
            add_to(counts, (line, self.name(cursor)?), cursor.uleb("a count")?);
        }
        Ok(())
    }

    /// Metadata of a record that the file does not have is skipped.
    fn metadata(
        &self,
        cursor: &mut Cursor<'_>,
        flags: u64,
        record: Option<&mut Record>,
        depth: u64,
    ) -> Result<()> {
        check_depth(depth)?;
        let mut absent = Record::default();
        let record = record.unwrap_or(&mut absent);
        if flags & METADATA_CHECKSUMS != 0 {
            record.checksum = cursor.uleb("a checksum")?;
        }
        if flags & METADATA_ATTRIBUTES != 0 {
            record.attributes = narrow(cursor, "a set of attributes")?;
        }
        if !self.profile.flags.is_context_sensitive {
            for _ in 0..cursor.uleb("the number of inlinees")? {
                let key = (location(cursor)?, self.name(cursor)?);
                self.metadata(
                    cursor,
                    flags,
                    record.inlinees.get_mut(&key).map(Box::as_mut),
                    depth + 1,
                )?;
            }
        }
        Ok(())
    }
}
