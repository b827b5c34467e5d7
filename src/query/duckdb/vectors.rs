//! Reads and writes DuckDB's vectors, each of which holds one column of a few rows.

use std::sync::Arc;

use duckdb::core::{DataChunkHandle, FlatVector, Inserter, LogicalTypeHandle, LogicalTypeId};
use duckdb::ffi::duckdb_string_t;
use duckdb::types::DuckString;
use rusqlite::types::{FromSqlResult, ValueRef};
use rustc_hash::FxHashMap;

use super::snapshot::Texts;
use super::sources::ColumnType;

pub fn logical_type(kind: ColumnType) -> LogicalTypeHandle {
    LogicalTypeHandle::from(match kind {
        ColumnType::Integer => LogicalTypeId::Bigint,
        ColumnType::Real => LogicalTypeId::Double,
        ColumnType::Text => LogicalTypeId::Varchar,
    })
}

/// The values of a scalar function's argument. Panics unless it is a text.
pub fn texts_of(input: &DataChunkHandle, column: usize) -> Vec<Option<String>> {
    let vector = input.flat_vector(column);
    assert_eq!(vector.logical_type().id(), LogicalTypeId::Varchar);
    // SAFETY: the vector has this type and this many rows.
    let strings = unsafe { vector.as_slice_with_len::<duckdb_string_t>(input.len()) };
    let text = |mut string| DuckString::new(&mut string).as_str().into_owned();
    let rows = strings.iter().enumerate();
    rows.map(|(row, string)| (!vector.row_is_null(row as u64)).then(|| text(*string))).collect()
}

/// Values on their way into a vector.
pub enum Values {
    Booleans(Vec<Option<bool>>),
    Integers(Vec<Option<i64>>),
    Reals(Vec<Option<f64>>),
    /// All the texts in one, and where each ends.
    Texts(String, Vec<Option<usize>>),
    /// The keys of texts that many rows share.
    Shared(Arc<Texts>, Vec<u32>),
}

impl Values {
    pub fn new(kind: ColumnType) -> Self {
        match kind {
            ColumnType::Integer => Self::Integers(Vec::new()),
            ColumnType::Real => Self::Reals(Vec::new()),
            ColumnType::Text => Self::Texts(String::new(), Vec::new()),
        }
    }

    pub fn push(&mut self, value: ValueRef<'_>) -> FromSqlResult<()> {
        match self {
            Self::Booleans(values) => values.push(value.as_i64_or_null()?.map(|it| it != 0)),
            Self::Integers(values) => values.push(value.as_i64_or_null()?),
            Self::Reals(values) => values.push(rusqlite::types::FromSql::column_result(value)?),
            Self::Texts(all, ends) => ends.push(value.as_bytes_or_null()?.map(|bytes| {
                all.push_str(&String::from_utf8_lossy(bytes));
                all.len()
            })),
            Self::Shared(_, keys) => keys.push(value.as_i64()? as u32),
        }
        Ok(())
    }

    /// Panics unless the vector has their type, and room for them.
    pub fn write(&self, mut vector: FlatVector<'_>) {
        let (expected, count) = match self {
            Self::Booleans(values) => (LogicalTypeId::Boolean, values.len()),
            Self::Integers(values) => (LogicalTypeId::Bigint, values.len()),
            Self::Reals(values) => (LogicalTypeId::Double, values.len()),
            Self::Texts(_, ends) => (LogicalTypeId::Varchar, ends.len()),
            Self::Shared(_, keys) => (LogicalTypeId::Varchar, keys.len()),
        };
        assert!(vector.logical_type().id() == expected && count <= vector.capacity());
        // SAFETY: the type and the room were just checked.
        unsafe {
            match self {
                Self::Booleans(values) => write_plain(values, &mut vector),
                Self::Integers(values) => write_plain(values, &mut vector),
                Self::Reals(values) => write_plain(values, &mut vector),
                Self::Texts(all, ends) => write_texts(all, ends, &mut vector),
                Self::Shared(texts, keys) => write_shared(texts, keys, &mut vector),
            }
        }
    }
}

/// # Safety
/// The vector must hold values of type `T`, and have room for these.
unsafe fn write_plain<T: Copy>(values: &[Option<T>], vector: &mut FlatVector<'_>) {
    // SAFETY: the caller vouches for the type.
    let slots = unsafe { vector.as_mut_ptr::<T>() };
    for (row, value) in values.iter().enumerate() {
        match value {
            // SAFETY: the caller vouches for the room.
            Some(value) => unsafe { slots.add(row).write(*value) },
            None => vector.set_null(row),
        }
    }
}

fn write_texts(all: &str, ends: &[Option<usize>], vector: &mut FlatVector<'_>) {
    let mut start = 0;
    for (row, end) in ends.iter().enumerate() {
        match *end {
            Some(end) => vector.insert(row, &all[std::mem::replace(&mut start, end)..end]),
            None => vector.set_null(row),
        }
    }
}

/// Copies each text once. Its other rows point to that copy.
///
/// # Safety
/// The vector must hold texts, and have room for these.
unsafe fn write_shared(texts: &Texts, keys: &[u32], vector: &mut FlatVector<'_>) {
    // SAFETY: the caller vouches for the type.
    let slots = unsafe { vector.as_mut_ptr::<duckdb_string_t>() };
    let mut first_rows = FxHashMap::default();
    for (row, key) in keys.iter().enumerate() {
        let Some(Some(text)) = texts.get(*key as usize) else {
            vector.set_null(row);
            continue;
        };
        let first = *first_rows.entry(key).or_insert(row);
        if first == row {
            vector.insert(row, text);
        } else {
            // SAFETY: both rows are within the vector, which owns the text, and the first is written.
            unsafe { slots.add(row).write(slots.add(first).read()) }
        }
    }
}
