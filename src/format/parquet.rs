//! Tables of integers, texts and lists of integers, as zstd Parquet.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{Compression, Type as Physical, ZstdLevel};
use parquet::column::reader::ColumnReader;
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::ColumnDescriptor;

const GROUP_ROWS: usize = 1 << 17;
const ZSTD_LEVEL: i32 = 6;
/// No file may claim more, so that a small one cannot fill memory.
const MOST_VALUES: i64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Integer,
    Text,
    List,
}

/// A column that a table should have.
#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    pub name: &'a str,
    pub kind: Type,
    /// Whether older files lack it. It is NULL in each of their rows.
    pub may_be_absent: bool,
}

/// One column's values as Parquet keeps them.
///
/// NULLs and empty lists are not among the values. Instead, each slot has a definition level that
/// tells whether it holds a value, and in a list also a repetition level, which is 0 where a row begins.
#[derive(Debug, Default)]
struct Buffer {
    integers: Vec<i64>,
    texts: Vec<ByteArray>,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

/// Takes a cell for every column of each row. A column is given by its index in the writer's list.
pub struct Writer<'a, W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: &'a [Column<'a>],
    buffers: Vec<Buffer>,
    rows: usize,
}

impl<'a, W: Write + Send> Writer<'a, W> {
    pub fn new(out: W, columns: &'a [Column<'a>]) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_created_by(format!("memprof-db version {}", env!("CARGO_PKG_VERSION")))
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(ZSTD_LEVEL)?))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_dictionary_enabled(false);
        let mut schema = String::new();
        for Column { name, kind, .. } in columns {
            schema += &match kind {
                Type::Integer => format!("optional int64 {name};"),
                Type::Text => format!("optional binary {name} (STRING);"),
                Type::List => format!(
                    "required group {name} (LIST) {{ repeated group list {{ required int64 element; }} }}"
                ),
            };
            // A dictionary is no use for hashes, and hides the repeats in lists from zstd.
            properties = properties.set_column_dictionary_enabled(
                (*name).into(),
                *kind == Type::Text || name.ends_with("_guid"),
            );
        }
        let schema = Arc::new(parse_message_type(&format!("message row {{ {schema} }}"))?);
        let file = SerializedFileWriter::new(out, schema, Arc::new(properties.build()))?;
        Ok(Self {
            file,
            columns,
            buffers: columns.iter().map(|_| Buffer::default()).collect(),
            rows: 0,
        })
    }

    pub fn integer(&mut self, column: usize, value: Option<i64>) {
        self.buffers[column].integers.extend(value);
        self.buffers[column].definitions.push(value.is_some().into());
    }

    pub fn text(&mut self, column: usize, value: Option<&str>) {
        self.buffers[column].texts.extend(value.map(ByteArray::from));
        self.buffers[column].definitions.push(value.is_some().into());
    }

    pub fn list(&mut self, column: usize, values: &[i64]) {
        let buffer = &mut self.buffers[column];
        // An empty list takes one slot, without a value.
        let slots = values.len().max(1);
        buffer.integers.extend(values);
        buffer.definitions.extend(std::iter::repeat_n(i16::from(!values.is_empty()), slots));
        buffer.repetitions.extend((0..slots).map(|slot| i16::from(slot > 0)));
    }

    pub fn end_row(&mut self) -> Result<()> {
        self.rows += 1;
        if self.rows == GROUP_ROWS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for (column, buffer) in self.columns.iter().zip(&mut self.buffers) {
            let Some(mut out) = group.next_column()? else { break };
            let Buffer { integers, texts, definitions, repetitions } = std::mem::take(buffer);
            let definitions = Some(&definitions[..]);
            match column.kind {
                Type::Integer => out.typed::<Int64Type>().write_batch(&integers, definitions, None),
                Type::Text => out.typed::<ByteArrayType>().write_batch(&texts, definitions, None),
                Type::List => {
                    out.typed::<Int64Type>().write_batch(&integers, definitions, Some(&repetitions))
                }
            }?;
            out.close()?;
        }
        self.rows = 0;
        group.close()?;
        Ok(())
    }

    pub fn finish(mut self) -> Result<W> {
        if self.rows > 0 {
            self.flush()?;
        }
        self.file.into_inner()
    }
}

/// A whole table in memory.
#[derive(Debug)]
pub struct Table {
    pub rows: usize,
    columns: Vec<Cells>,
}

/// One column of a [`Table`].
#[derive(Debug)]
struct Cells {
    name: String,
    integers: Vec<i64>,
    texts: Vec<ByteArray>,
    /// Where each row's values begin, and where the last row's end. A NULL has no value.
    starts: Vec<u32>,
}

impl Cells {
    fn of_row(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }
}

/// Stands for a column's name, so that the name is looked up only once for all rows.
#[derive(Clone, Copy, Debug)]
pub struct ColumnIndex(usize);

impl Table {
    /// Panics unless the reader was asked for that column.
    pub fn column(&self, name: &str) -> ColumnIndex {
        let index = self.columns.iter().position(|cells| cells.name == name);
        ColumnIndex(index.expect("the table's definition has no such column"))
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.rows).map(|index| Row { table: self, index })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    table: &'a Table,
    index: usize,
}

impl<'a> Row<'a> {
    pub fn list(self, column: ColumnIndex) -> &'a [i64] {
        let cells = &self.table.columns[column.0];
        &cells.integers[cells.of_row(self.index)]
    }

    pub fn integer(self, column: ColumnIndex) -> Option<i64> {
        self.list(column).first().copied()
    }

    /// The integer as an unsigned one, and 0 for NULL.
    pub fn bits(self, column: ColumnIndex) -> u64 {
        self.integer(column).unwrap_or(0) as u64
    }

    pub fn flag(self, column: ColumnIndex) -> bool {
        self.bits(column) != 0
    }

    pub fn text(self, column: ColumnIndex) -> Option<String> {
        let cells = &self.table.columns[column.0];
        let text = cells.texts[cells.of_row(self.index)].first()?;
        Some(String::from_utf8_lossy(text.data()).into_owned())
    }
}

pub struct Reader<R: ChunkReader + 'static> {
    file: SerializedFileReader<R>,
    /// The name of each wanted column, and its position in the file if it is there.
    positions: Vec<(String, Option<usize>)>,
}

impl Type {
    fn is_stored_as(self, stored: &ColumnDescriptor) -> bool {
        let physical = if self == Self::Text { Physical::BYTE_ARRAY } else { Physical::INT64 };
        let is_list = self == Self::List;
        stored.physical_type() == physical && stored.max_rep_level() == i16::from(is_list)
    }
}

impl<R: ChunkReader + 'static> Reader<R> {
    /// Reads just the footer, and finds the columns by name. Any others in the file are ignored.
    pub fn new(source: R, columns: &[Column<'_>]) -> Result<Self> {
        let file = SerializedFileReader::new(source)?;
        let stored = file.metadata().file_metadata().schema_descr().columns();
        let mut positions = Vec::new();
        for (number, &Column { name, kind, may_be_absent }) in (1..).zip(columns) {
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

    /// Whether the footer names the Parquet library as its writer, which [`Writer`] does not.
    pub fn has_default_writer_name(&self) -> bool {
        let writer = self.file.metadata().file_metadata().created_by();
        writer.is_some_and(|name| name.starts_with("parquet-rs"))
    }

    pub fn read(&self) -> Result<Table> {
        let rows = self.rows() as usize;
        let mut columns = Vec::new();
        for (name, position) in &self.positions {
            let name = name.clone();
            let Some(position) = *position else {
                // Such columns come last, so the others have shown that `rows` is true.
                let starts = vec![0; rows + 1];
                columns.push(Cells { name, integers: Vec::new(), texts: Vec::new(), starts });
                continue;
            };
            let buffer = self.read_column(position)?;
            let starts = self.row_starts(position, &buffer)?;
            columns.push(Cells { name, integers: buffer.integers, texts: buffer.texts, starts });
        }
        Ok(Table { rows, columns })
    }

    fn read_column(&self, position: usize) -> Result<Buffer> {
        let mut buffer = Buffer::default();
        let Buffer { integers, texts, definitions, repetitions } = &mut buffer;
        for group in 0..self.file.num_row_groups() {
            let group = self.file.get_row_group(group)?;
            let rows = group.metadata().num_rows().clamp(0, MOST_VALUES) as usize;
            match group.get_column_reader(position)? {
                ColumnReader::Int64ColumnReader(mut reader) => {
                    reader.read_records(rows, Some(definitions), Some(repetitions), integers)?;
                }
                ColumnReader::ByteArrayColumnReader(mut reader) => {
                    reader.read_records(rows, Some(definitions), None, texts)?;
                }
                // `new` has refused every other type.
                _ => {}
            }
        }
        Ok(buffer)
    }

    /// Turns a column's levels into [`Cells::starts`].
    fn row_starts(&self, position: usize, buffer: &Buffer) -> Result<Vec<u32>> {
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
        let rows = self.rows() as usize;
        if starts.len() != rows || next_value as usize != values {
            let problem = format!("column {} does not have the file's {rows} rows", position + 1);
            return Err(ParquetError::General(problem));
        }
        starts.push(next_value);
        Ok(starts)
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;

    use super::*;

    const ID: Column<'_> = Column { name: "id", kind: Type::Integer, may_be_absent: false };
    const NAME: Column<'_> = Column { name: "name", kind: Type::Text, ..ID };
    const PEAK: Column<'_> = Column { name: "peak", ..ID };

    fn id_and_name() -> File {
        let mut writer = Writer::new(tempfile::tempfile().unwrap(), &[ID, NAME]).unwrap();
        writer.integer(0, Some(7));
        writer.text(1, Some("seven"));
        writer.end_row().unwrap();
        writer.finish().unwrap()
    }

    #[test]
    fn columns_are_found_by_name_and_a_later_one_is_null() {
        let wanted = [NAME, Column { may_be_absent: true, ..PEAK }, ID];
        let table = Reader::new(id_and_name(), &wanted).unwrap().read().unwrap();
        let row = table.iter().next().unwrap();
        assert_eq!(row.integer(table.column("id")), Some(7));
        assert_eq!(row.text(table.column("name")).as_deref(), Some("seven"));
        assert_eq!(row.integer(table.column("peak")), None);
    }

    #[test]
    fn a_missing_or_mistyped_column_is_refused() {
        assert!(Reader::new(id_and_name(), &[ID]).is_ok());
        assert!(Reader::new(id_and_name(), &[ID, PEAK]).is_err());
        let mistyped = Column { kind: Type::Integer, may_be_absent: true, ..NAME };
        assert!(Reader::new(id_and_name(), &[ID, mistyped]).is_err());
    }
}
