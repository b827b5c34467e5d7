//! Tables of integers, texts and lists of integers, as zstd Parquet.

use std::io::Write;
use std::sync::Arc;

use parquet::basic::{Compression, Type as Physical, ZstdLevel};
use parquet::column::reader::ColumnReader;
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

const GROUP_ROWS: usize = 1 << 17;
/// No file may claim more, so that a small one cannot fill memory.
const MOST_VALUES: i64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Integer,
    Text,
    List,
}

pub type Columns<'a> = [(&'a str, Type)];

#[derive(Debug, Default)]
struct Buffer {
    integers: Vec<i64>,
    texts: Vec<ByteArray>,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

/// Takes the cells of each row from left to right.
pub struct Writer<'a, W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: &'a Columns<'a>,
    buffers: Vec<Buffer>,
    rows: usize,
}

impl<'a, W: Write + Send> Writer<'a, W> {
    pub fn new(out: W, columns: &'a Columns<'a>) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_created_by(format!("memprof-db version {}", env!("CARGO_PKG_VERSION")))
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(6)?))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_dictionary_enabled(false);
        let mut schema = String::new();
        for (name, kind) in columns {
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
        let (buffer, slots) = (&mut self.buffers[column], values.len().max(1));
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
        for ((_, kind), buffer) in self.columns.iter().zip(&mut self.buffers) {
            let Some(mut column) = group.next_column()? else { break };
            let Buffer { integers, texts, definitions, repetitions } = std::mem::take(buffer);
            match kind {
                Type::Text => {
                    column.typed::<ByteArrayType>().write_batch(&texts, Some(&definitions), None)?
                }
                _ => column.typed::<Int64Type>().write_batch(
                    &integers,
                    Some(&definitions),
                    (*kind == Type::List).then_some(&repetitions),
                )?,
            };
            column.close()?;
        }
        self.rows = 0;
        group.close().map(drop)
    }

    pub fn finish(mut self) -> Result<W> {
        if self.rows > 0 {
            self.flush()?;
        }
        self.file.into_inner()
    }
}

/// A whole table in memory. The cells of a row are reached by the column's position.
#[derive(Debug, Default)]
pub struct Table {
    pub rows: usize,
    /// Each column's values, and where each row's begin. A NULL or an empty list has none.
    columns: Vec<(Buffer, Vec<u32>)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Row<'a>(&'a Table, usize);

impl<'a> Row<'a> {
    pub fn list(self, column: usize) -> &'a [i64] {
        let (buffer, starts) = &self.0.columns[column];
        &buffer.integers[starts[self.1] as usize..starts[self.1 + 1] as usize]
    }

    pub fn integer(self, column: usize) -> Option<i64> {
        self.list(column).first().copied()
    }

    /// Unsigned, and 0 for NULL.
    pub fn bits(self, column: usize) -> u64 {
        self.integer(column).unwrap_or(0) as u64
    }

    pub fn text(self, column: usize) -> Option<String> {
        let (buffer, starts) = &self.0.columns[column];
        let text = buffer.texts[starts[self.1] as usize..starts[self.1 + 1] as usize].first()?;
        Some(String::from_utf8_lossy(text.data()).into_owned())
    }
}

impl Table {
    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.rows).map(|row| Row(self, row))
    }
}

pub struct Reader<R: ChunkReader + 'static>(SerializedFileReader<R>);

impl<R: ChunkReader + 'static> Reader<R> {
    /// Reads just the footer. Fails unless the file begins with these columns.
    pub fn new(source: R, columns: &Columns<'_>) -> Result<Self> {
        let file = SerializedFileReader::new(source)?;
        let found = file.metadata().file_metadata().schema_descr().columns();
        for (position, (name, kind)) in columns.iter().enumerate() {
            let physical = if *kind == Type::Text { Physical::BYTE_ARRAY } else { Physical::INT64 };
            let fits = found.get(position).is_some_and(|column| {
                column.path().parts()[0] == *name
                    && column.physical_type() == physical
                    && column.max_rep_level() == i16::from(*kind == Type::List)
            });
            if !fits {
                return Err(ParquetError::General(format!(
                    "column {} is not `{name}`, so this is some other table",
                    position + 1
                )));
            }
        }
        let chunks = file.metadata().row_groups().iter().flat_map(|group| group.columns());
        match chunks.fold(0i64, |sum, chunk| sum.saturating_add(chunk.num_values().max(0))) {
            ..=MOST_VALUES => Ok(Self(file)),
            values => Err(ParquetError::General(format!(
                "it claims {values} values, past the limit of {MOST_VALUES}"
            ))),
        }
    }

    pub fn rows(&self) -> i64 {
        self.0.metadata().file_metadata().num_rows()
    }

    /// Whether the footer names the Parquet library as its writer, which [`Writer`] does not.
    pub fn has_default_writer_name(&self) -> bool {
        let writer = self.0.metadata().file_metadata().created_by();
        writer.is_some_and(|name| name.starts_with("parquet-rs"))
    }

    pub fn read(&self, columns: usize) -> Result<Table> {
        let mut table = Table { rows: self.rows() as usize, columns: Vec::new() };
        for column in 0..columns {
            let mut all = Buffer::default();
            for group in 0..self.0.num_row_groups() {
                let group = self.0.get_row_group(group)?;
                let rows = group.metadata().num_rows().clamp(0, MOST_VALUES) as usize;
                match group.get_column_reader(column)? {
                    ColumnReader::Int64ColumnReader(mut reader) => reader.read_records(
                        rows,
                        Some(&mut all.definitions),
                        Some(&mut all.repetitions),
                        &mut all.integers,
                    )?,
                    ColumnReader::ByteArrayColumnReader(mut reader) => reader.read_records(
                        rows,
                        Some(&mut all.definitions),
                        None,
                        &mut all.texts,
                    )?,
                    _ => Default::default(),
                };
            }
            let present =
                self.0.metadata().file_metadata().schema_descr().column(column).max_def_level();
            let (definitions, repetitions) =
                (std::mem::take(&mut all.definitions), std::mem::take(&mut all.repetitions));
            let values = all.integers.len() + all.texts.len();
            let (mut starts, mut next) = (Vec::new(), 0);
            for slot in 0..if present == 0 { values } else { definitions.len() } {
                starts
                    .extend(repetitions.get(slot).is_none_or(|level| *level == 0).then_some(next));
                next += u32::from(definitions.get(slot).is_none_or(|level| *level == present));
            }
            if (starts.len(), next as usize) != (table.rows, values) {
                return Err(ParquetError::General(format!(
                    "column {} does not have the file's {} rows",
                    column + 1,
                    table.rows
                )));
            }
            starts.push(next);
            table.columns.push((all, starts));
        }
        Ok(table)
    }
}
