//! Reads chosen columns of chosen row groups.

use std::ops::Range;

use parquet::basic::Type as Physical;
use parquet::column::reader::ColumnReader;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::table::{ColumnCells, ParquetTable};
use super::{Buffer, ColumnType, ParquetColumn};

/// No file may claim more, so that a small one cannot fill memory.
const MOST_VALUES: i64 = 1 << 30;

pub struct ParquetReader<R: ChunkReader + 'static> {
    file: SerializedFileReader<R>,
    /// The name of each wanted column, and its position in the file if it is there.
    positions: Vec<(String, Option<usize>)>,
}

impl ColumnType {
    fn is_stored_as(self, stored: &ColumnDescriptor) -> bool {
        let physical = if self.holds_texts() { Physical::BYTE_ARRAY } else { Physical::INT64 };
        stored.physical_type() == physical && stored.max_rep_level() == i16::from(self.is_list())
    }
}

impl<R: ChunkReader + 'static> ParquetReader<R> {
    /// Reads just the footer, and finds the columns by name. Any others in the file are ignored.
    pub fn new(source: R, columns: &[ParquetColumn<'_>]) -> Result<Self> {
        let file = SerializedFileReader::new(source)?;
        let stored = file.metadata().file_metadata().schema_descr().columns();
        let mut positions = Vec::new();
        for (number, &ParquetColumn { name, kind, may_be_absent }) in (1..).zip(columns) {
            let position = stored.iter().position(|column| column.path().parts()[0] == name);
            let fits = position.map_or(may_be_absent, |found| kind.is_stored_as(&stored[found]));
            if !fits {
                let problem =
                    format!("column {number} is not `{name}`, so this is some other table");
                return Err(ParquetError::General(problem));
            }
            positions.push((name.to_owned(), position));
        }
        let chunks = file.metadata().row_groups().iter().flat_map(|group| group.columns());
        let values = chunks.map(|chunk| chunk.num_values().max(0)).fold(0, i64::saturating_add);
        if values > MOST_VALUES {
            let problem = format!("it claims {values} values, past the limit of {MOST_VALUES}");
            return Err(ParquetError::General(problem));
        }
        Ok(Self { file, positions })
    }

    pub fn rows(&self) -> i64 {
        self.file.metadata().file_metadata().num_rows()
    }

    /// Whether the footer names the Parquet library as its writer, which [`ParquetWriter`] does not.
    pub fn has_default_writer_name(&self) -> bool {
        let writer = self.file.metadata().file_metadata().created_by();
        writer.is_some_and(|name| name.starts_with("parquet-rs"))
    }

    /// Whether the file has more than the wanted columns.
    pub fn has_other_columns(&self) -> bool {
        let found = self.positions.iter().filter(|(_, position)| position.is_some()).count();
        self.file.metadata().file_metadata().schema_descr().num_columns() > found
    }

    pub fn groups(&self) -> Range<usize> {
        0..self.file.num_row_groups()
    }

    fn rows_of(&self, group: usize) -> usize {
        self.file.metadata().row_group(group).num_rows().clamp(0, MOST_VALUES) as usize
    }

    /// The rows of these row groups.
    pub fn read(&self, groups: Range<usize>) -> Result<ParquetTable> {
        let groups = groups.start..groups.end.min(self.groups().end);
        let rows = groups.clone().map(|group| self.rows_of(group)).sum();
        let mut columns = Vec::new();
        for (name, position) in &self.positions {
            let Some(position) = *position else {
                // Such columns come last, so the others have shown that `rows` is true.
                columns.push(ColumnCells::nulls(name, rows));
                continue;
            };
            let buffer = self.read_column(position, groups.clone())?;
            let starts = self.row_starts(position, &buffer, rows)?;
            let Buffer { integers, texts, .. } = buffer;
            columns.push(ColumnCells { name: name.clone(), integers, texts, starts });
        }
        Ok(ParquetTable { columns })
    }

    fn read_column(&self, position: usize, groups: Range<usize>) -> Result<Buffer> {
        let mut buffer = Buffer::default();
        let Buffer { integers, texts, definitions, repetitions } = &mut buffer;
        for group in groups {
            let rows = self.rows_of(group);
            match self.file.get_row_group(group)?.get_column_reader(position)? {
                ColumnReader::Int64ColumnReader(mut reader) => {
                    reader.read_records(rows, Some(definitions), Some(repetitions), integers)?;
                }
                ColumnReader::ByteArrayColumnReader(mut reader) => {
                    reader.read_records(rows, Some(definitions), Some(repetitions), texts)?;
                }
                // `new` has refused every other type.
                _ => {}
            }
        }
        Ok(buffer)
    }

    /// Turns a column's levels into [`ColumnCells::starts`].
    fn row_starts(&self, position: usize, buffer: &Buffer, rows: usize) -> Result<Vec<u32>> {
        let schema = self.file.metadata().file_metadata().schema_descr();
        let level_of_value = schema.column(position).max_def_level();
        let values = buffer.integers.len() + buffer.texts.len();
        // A column that cannot be NULL has no levels at all.
        let slots = if level_of_value == 0 { values } else { buffer.definitions.len() };
        let mut starts = Vec::new();
        let mut next_value = 0;
        for slot in 0..slots {
            if buffer.repetitions.get(slot).is_none_or(|level| *level == 0) {
                starts.push(next_value);
            }
            if buffer.definitions.get(slot).is_none_or(|level| *level == level_of_value) {
                next_value += 1;
            }
        }
        if starts.len() != rows || next_value as usize != values {
            let problem = format!("column {} does not have the file's {rows} rows", position + 1);
            return Err(ParquetError::General(problem));
        }
        starts.push(next_value);
        Ok(starts)
    }
}
