//! The data access profile at the end of a version 4 section.
//!
//! It starts with all its strings in one blob: the string table, then the known cold symbols.

use std::io;

use indexmap::IndexSet;

use super::put_words;
use crate::format::bytes::{self, Cursor, Result};
use crate::format::error::FormatError;
use crate::model::heap::data_access::{DataAccessProfile, Datum};

const WHAT: &str = "the data access profile";
const SEPARATOR: &str = "\x01";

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
        // A compressed size of 0 says that the strings are stored as they are.
        [strings.len() as u64, 0].into_iter().for_each(|size| bytes::put_uleb(&mut blob, size));
        blob.extend(strings.bytes());
    }

    let mut out = Vec::new();
    put_words(&mut out, [table.len(), cold.len(), blob.len()].map(|count| count as u64))?;
    out.extend(blob);
    out.resize(out.len().next_multiple_of(8), 0);
    put_words(&mut out, [profile.cold_literals().count() as u64])?;
    put_words(&mut out, profile.cold_literals().chain([profile.sampled.len() as u64]))?;
    out.extend(records);
    Ok(out)
}

pub fn decode(mut cursor: Cursor<'_>) -> Result<DataAccessProfile> {
    let start = cursor.offset();
    let damaged = |problem: &str| FormatError::damaged(start, format!("{WHAT} {problem}"));
    let (table_size, cold_count, blob_size) =
        (cursor.u64(WHAT)?, cursor.u64(WHAT)?, cursor.u64(WHAT)?);
    let mut blob = cursor.section(blob_size, WHAT)?;
    cursor.bytes(blob_size.next_multiple_of(8) - blob_size, WHAT)?;
    let mut text = Vec::new();
    if !blob.is_empty() {
        text = match (blob.uleb(WHAT)?, blob.uleb(WHAT)?) {
            (size, 0) => blob.bytes(size, WHAT)?.to_vec(),
            (size, compressed) => bytes::inflate(&mut blob, compressed, size, WHAT)?,
        };
    }
    let text = String::from_utf8(text).map_err(|_| damaged("has a name that is not UTF-8"))?;
    let strings = text.split(SEPARATOR).filter(|_| !text.is_empty());
    if table_size.checked_add(cold_count) != Some(strings.clone().count() as u64) {
        return Err(damaged("has another number of strings than it claims"));
    }
    let strings: Vec<&str> = strings.collect();
    let (table, cold) = strings.split_at(table_size as usize);
    // Each use of a string copies it, so their sum is limited like a file's size.
    let mut copied = 0;
    let mut string = |index: u64| {
        let text =
            table.get(index as usize).ok_or_else(|| damaged("names a string past its table"))?;
        copied += text.len() as u64;
        FormatError::check_limit("the text of the data access profile", copied, 1 << 30)?;
        Ok(text.to_string())
    };

    let mut profile = DataAccessProfile::default();
    profile.known_cold.extend(cold.iter().map(|name| Datum::Symbol(name.to_string())));
    let literals = cursor.words(WHAT)?.iter();
    profile.known_cold.extend(literals.map(|hash| Datum::Literal(u64::from_le_bytes(*hash))));
    for _ in 0..cursor.count(25, WHAT)? {
        let (id, is_literal, count) =
            (cursor.u64(WHAT)?, cursor.bytes(1, WHAT)?, cursor.u64(WHAT)?);
        let datum = if is_literal == [0] { Datum::Symbol(string(id)?) } else { Datum::Literal(id) };
        let locations = (0..cursor.count(12, WHAT)?)
            .map(|_| Ok((string(cursor.u64(WHAT)?)?, cursor.u32(WHAT)?)))
            .collect::<Result<Vec<_>>>()?;
        profile.add(datum, count, locations);
    }
    Ok(profile)
}
