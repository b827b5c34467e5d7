//! The lists of names in raw and indexed files.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::format::bytes::{Cursor, Result, inflate};
use crate::format::error::FormatError;
use crate::format::limits::{NAME_BYTES, NAMES};
use crate::model::ids::Guid;

#[derive(Default)]
pub struct Names {
    text: Vec<u8>,
    places: FxHashMap<Guid, Range<usize>>,
}

impl Names {
    /// The section has a list from each object file, which may be compressed.
    pub fn read(mut cursor: Cursor<'_>) -> Result<Self> {
        const WHAT: &str = "a list of names";
        const SEPARATOR: u8 = 1;
        let mut names = Self::default();
        while !cursor.is_empty() {
            let offset = cursor.offset();
            let size = cursor.uleb(WHAT)?;
            let compressed = cursor.uleb(WHAT)?;
            let mut start = names.text.len();
            NAME_BYTES
                .check(start.saturating_add(size as usize))
                .map_err(|error| FormatError::damaged(offset, error.to_string()))?;
            match compressed {
                0 => names.text.extend_from_slice(cursor.bytes(size, WHAT)?),
                _ => names.text.extend(inflate(&mut cursor, compressed, size, WHAT)?),
            }
            while start < names.text.len() {
                let rest = &names.text[start..];
                let end = start + memchr::memchr(SEPARATOR, rest).unwrap_or(rest.len());
                if start < end {
                    names.index(start..end);
                    NAMES.check(names.places.len())?;
                }
                start = end + 1;
            }
            cursor.skip_zeros()?;
        }
        Ok(names)
    }

    pub fn add(&mut self, name: &[u8]) -> Guid {
        let start = self.text.len();
        self.text.extend_from_slice(name);
        self.index(start..self.text.len())
    }

    fn index(&mut self, place: Range<usize>) -> Guid {
        let guid = Guid::of_name(&self.text[place.clone()]);
        self.places.insert(guid, place);
        guid
    }

    pub fn get(&self, guid: Guid) -> Option<&[u8]> {
        Some(&self.text[self.places.get(&guid)?.clone()])
    }

    pub fn all(&self) -> impl Iterator<Item = &[u8]> {
        self.places.values().map(|place| &self.text[place.clone()])
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }
}
