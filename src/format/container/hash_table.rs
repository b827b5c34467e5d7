//! LLVM's on-disk chained hash table.
//!
//! The payload holds the buckets' entries back to back, and the index after it holds each
//! bucket's offset.

use std::io::{self, Write};

use crate::format::bytes::{Cursor, Result, little_endian, put_words};
use crate::format::error::FormatError;

pub trait Key<'a>: Copy {
    fn from_bytes(bytes: &'a [u8]) -> Option<Self>;
    fn to_bytes(self) -> impl AsRef<[u8]>;
    fn hash(self) -> u64;
}

/// A GUID or an id, which is its own hash.
impl Key<'_> for u64 {
    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self::from_le_bytes)
    }

    fn to_bytes(self) -> impl AsRef<[u8]> {
        self.to_le_bytes()
    }

    fn hash(self) -> u64 {
        self
    }
}

/// Whether entries state the length of their key. Only the v2 stack table does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyLength {
    Written,
    Implied,
}

/// Where in the file the two parts of a table begin.
#[derive(Clone, Copy, Debug, Default)]
pub struct TableOffsets {
    pub payload: u64,
    pub index: u64,
}

/// The key and data of every entry, in file order.
pub fn entries<'a, K: Key<'a>>(
    file: &'a [u8],
    offsets: TableOffsets,
    key_length: KeyLength,
    what: &'static str,
) -> Result<Vec<(K, Cursor<'a>)>> {
    let mut index = Cursor::new(file).ahead(offsets.index, what)?;
    let buckets = index.u64(what)?;
    let count = index.u64(what)?;
    index.array(buckets, 8, what)?;
    let mut payload =
        Cursor::new(file).section(offsets.index, what)?.ahead(offsets.payload, what)?;
    let mut entries = Vec::new();
    while (entries.len() as u64) < count {
        for _ in 0..little_endian(payload.bytes(2, what)?) {
            let offset = payload.offset();
            let hash = payload.u64(what)?;
            let key_size = if key_length == KeyLength::Written { payload.u64(what)? } else { 8 };
            let data_size = payload.u64(what)?;
            let key = K::from_bytes(payload.up_to(key_size, what)?.rest());
            let Some(key) = key.filter(|key| key.hash() == hash) else {
                return Err(FormatError::damaged(offset, format!("{what} has no valid entry")));
            };
            entries.push((key, payload.section(data_size, what)?));
        }
    }
    if entries.len() as u64 != count || payload.bytes(8, what).is_ok() {
        let problem = format!("{what} holds more than its {count} entries");
        return Err(FormatError::damaged(offsets.index as usize, problem));
    }
    Ok(entries)
}

#[derive(Clone, Copy, Debug)]
pub struct TableEntry<T, K = u64> {
    pub key: K,
    pub data_len: u64,
    pub item: T,
}

/// A table whose every offset is known before a byte of it is written.
#[derive(Debug)]
pub struct TablePlan<T, K = u64> {
    pub payload_offset: u64,
    pub index_offset: u64,
    padding: usize,
    key_length: KeyLength,
    /// In bucket order, each key once.
    entries: Vec<TableEntry<T, K>>,
    bucket_offsets: Vec<u64>,
}

impl<'a, T, K: Key<'a>> TablePlan<T, K> {
    /// Of entries with the same key, one is kept.
    pub fn new(
        payload_offset: u64,
        key_length: KeyLength,
        mut entries: Vec<TableEntry<T, K>>,
    ) -> Self {
        entries.sort_unstable_by_key(|entry| entry.key.hash());
        entries.dedup_by_key(|entry| entry.key.hash());
        let buckets = match entries.len() {
            ..=2 => 1,
            count => (count * 4 / 3 + 1).next_power_of_two(),
        };
        let bucket = |entry: &TableEntry<T, K>| entry.key.hash() as usize & (buckets - 1);
        entries.sort_by_key(bucket);

        // An entry begins with its hash, perhaps its key's length, its data's length and its key.
        let entry_header = if key_length == KeyLength::Written { 24 } else { 16 };
        let size = |entry: &TableEntry<T, K>| {
            entry_header + entry.key.to_bytes().as_ref().len() as u64 + entry.data_len
        };
        let mut bucket_offsets = vec![0; buckets];
        let mut end = payload_offset;
        for in_bucket in entries.chunk_by(|a, b| bucket(a) == bucket(b)) {
            bucket_offsets[bucket(&in_bucket[0])] = end;
            end += 2 + in_bucket.iter().map(size).sum::<u64>();
        }
        let index_offset = end.next_multiple_of(8);
        let padding = (index_offset - end) as usize;
        Self { payload_offset, index_offset, padding, key_length, entries, bucket_offsets }
    }

    pub fn end(&self) -> u64 {
        self.index_offset + 8 * (2 + self.bucket_offsets.len() as u64)
    }

    /// `write_data` must write exactly the entry's `data_len` bytes.
    pub fn write<W: Write>(
        &self,
        out: &mut W,
        mut write_data: impl FnMut(&mut W, &T) -> io::Result<()>,
    ) -> io::Result<()> {
        let buckets = self.bucket_offsets.len() as u64;
        for in_bucket in
            self.entries.chunk_by(|a, b| (a.key.hash() ^ b.key.hash()) & (buckets - 1) == 0)
        {
            let count = u16::try_from(in_bucket.len()).map_err(|_| {
                io::Error::other("more than 65535 function GUIDs fall into one hash bucket")
            })?;
            out.write_all(&count.to_le_bytes())?;
            for entry in in_bucket {
                let key = entry.key.to_bytes();
                put_words(out, [entry.key.hash()])?;
                if self.key_length == KeyLength::Written {
                    put_words(out, [key.as_ref().len() as u64])?;
                }
                put_words(out, [entry.data_len])?;
                out.write_all(key.as_ref())?;
                write_data(out, &entry.item)?;
            }
        }
        out.write_all(&[0; 8][..self.padding])?;
        put_words(out, [buckets, self.entries.len() as u64])?;
        put_words(out, self.bucket_offsets.iter().copied())
    }
}
