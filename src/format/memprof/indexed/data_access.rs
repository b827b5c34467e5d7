//! The data access profile at the end of a version 4 section.
//!
//! It starts with all its strings in one blob: the string table, then the known cold symbols.

use std::io;

use indexmap::IndexSet;

use crate::format::bytes::{self, Cursor, Result, put_words};
use crate::format::error::FormatError;
use crate::model::heap::data_access::{DataAccessProfile, Datum};

const WHAT: &str = "the data access profile";
const SEPARATOR: &str = "\x01";
/// A record has an id, a flag, a count and a number of locations.
const SMALLEST_RECORD: usize = 8 + 1 + 8 + 8;
/// A location is the index of a file's name, and a line.
const LOCATION_SIZE: usize = 8 + 4;
/// Each use of a string copies it, so a small file could claim a great deal of text.
const MAX_COPIED_BYTES: u64 = 1 << 30;

pub fn encode(profile: &DataAccessProfile) -> io::Result<Vec<u8>> {
    let mut table = IndexSet::<&str>::new();
    let mut records = Vec::new();
    for (datum, accesses) in &profile.sampled {
        let (id, is_literal) = match datum {
            Datum::Symbol(name) => (table.insert_full(name).0 as u64, 0),
            Datum::Literal(hash) => (*hash, 1),
        };
        put_words(&mut records, [id])?;
        records.push(is_literal);
        put_words(&mut records, [accesses.count, accesses.locations.len() as u64])?;
        for (file, line) in &accesses.locations {
            put_words(&mut records, [table.insert_full(file).0 as u64])?;
            records.extend(line.to_le_bytes());
        }
    }
    let cold: Vec<&str> = profile.cold_symbols().collect();
    let strings = table.iter().chain(&cold).copied().collect::<Vec<_>>().join(SEPARATOR);
    let mut blob = Vec::new();
    if !strings.is_empty() {
        bytes::put_uleb(&mut blob, strings.len() as u64);
        // A compressed size of 0 says that the strings are stored as they are.
        bytes::put_uleb(&mut blob, 0);
        blob.extend(strings.bytes());
    }

    let mut out = Vec::new();
    put_words(&mut out, [table.len(), cold.len(), blob.len()].map(|count| count as u64))?;
    out.extend(blob);
    out.resize(out.len().next_multiple_of(8), 0);
    put_words(&mut out, [profile.cold_literals().count() as u64])?;
    put_words(&mut out, profile.cold_literals())?;
    put_words(&mut out, [profile.sampled.len() as u64])?;
    out.extend(records);
    Ok(out)
}

pub fn decode(mut cursor: Cursor<'_>) -> Result<DataAccessProfile> {
    let start = cursor.offset();
    let damaged = |problem: &str| FormatError::damaged(start, format!("{WHAT} {problem}"));
    let table_size = cursor.u64(WHAT)?;
    let cold_count = cursor.u64(WHAT)?;
    let text = String::from_utf8(read_blob(&mut cursor)?)
        .map_err(|_| damaged("has a name that is not UTF-8"))?;
    let string_count = if text.is_empty() { 0 } else { text.split(SEPARATOR).count() };
    if table_size.checked_add(cold_count) != Some(string_count as u64) {
        return Err(damaged("has another number of strings than it claims"));
    }
    let strings: Vec<&str> = text.split(SEPARATOR).take(string_count).collect();
    let (table, cold) = strings.split_at(table_size as usize);
    let mut copied = 0;
    let mut string = |index: u64| {
        let text =
            table.get(index as usize).ok_or_else(|| damaged("names a string past its table"))?;
        copied += text.len() as u64;
        FormatError::check_limit("the text of the data access profile", copied, MAX_COPIED_BYTES)?;
        Ok(text.to_string())
    };

    let mut profile = DataAccessProfile::default();
    profile.known_cold.extend(cold.iter().map(|name| Datum::Symbol(name.to_string())));
    let literals = cursor.words(WHAT)?.iter();
    profile.known_cold.extend(literals.map(|hash| Datum::Literal(u64::from_le_bytes(*hash))));
    for _ in 0..cursor.count(SMALLEST_RECORD, WHAT)? {
        let id = cursor.u64(WHAT)?;
        let is_literal = cursor.bytes(1, WHAT)? != [0];
        let count = cursor.u64(WHAT)?;
        let datum = if is_literal { Datum::Literal(id) } else { Datum::Symbol(string(id)?) };
        let mut locations = Vec::new();
        for _ in 0..cursor.count(LOCATION_SIZE, WHAT)? {
            let file = string(cursor.u64(WHAT)?)?;
            let line = cursor.u32(WHAT)?;
            locations.push((file, line));
        }
        profile.add(datum, count, locations);
    }
    Ok(profile)
}

/// Reads the blob of strings, with its size and its padding, and inflates it if need be.
fn read_blob(cursor: &mut Cursor<'_>) -> Result<Vec<u8>> {
    let blob_size = cursor.u64(WHAT)?;
    let mut blob = cursor.section(blob_size, WHAT)?;
    cursor.bytes(blob_size.next_multiple_of(8) - blob_size, WHAT)?;
    if blob.is_empty() {
        return Ok(Vec::new());
    }
    let size = blob.uleb(WHAT)?;
    let compressed_size = blob.uleb(WHAT)?;
    if compressed_size == 0 {
        Ok(blob.bytes(size, WHAT)?.to_vec())
    } else {
        bytes::inflate(&mut blob, compressed_size, size, WHAT)
    }
}
