//! Writes tables, one after another, into one file.

use std::io::Write;
use std::sync::Arc;

use parquet::basic::{Compression, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::table::{ColumnCells, ParquetTable};
use super::{Buffer, ColumnType, ParquetColumn};

const MOST_GROUP_ROWS: usize = 1 << 17;
/// Tables share a row group only up to this size, since a reader decodes a group whole.
const MOST_SHARED_ROWS: usize = 1 << 14;
const ZSTD_LEVEL: i32 = 1;

pub struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    /// The rows of the next group, for each column.
    buffers: Vec<(ColumnType, Buffer)>,
    rows: usize,
}

impl<W: Write + Send> ParquetWriter<W> {
    pub fn new(out: W, columns: &[ParquetColumn<'_>]) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_created_by(format!("memprof-db version {}", env!("CARGO_PKG_VERSION")))
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(ZSTD_LEVEL)?))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_dictionary_enabled(false);
        let mut schema = String::new();
        for ParquetColumn { name, kind, .. } in columns {
            schema += &match kind {
                ColumnType::Integer => format!("optional int64 {name};"),
                ColumnType::Text => format!("optional binary {name} (STRING);"),
                ColumnType::List => list_of(name, "int64 element"),
                ColumnType::TextList => list_of(name, "binary element (STRING)"),
            };
            // A dictionary is no use for hashes, and hides the repeats in lists from zstd.
            properties = properties.set_column_dictionary_enabled(
                (*name).into(),
                *kind == ColumnType::Text || name.ends_with("_guid"),
            );
        }
        let schema = Arc::new(parse_message_type(&format!("message row {{ {schema} }}"))?);
        let file = SerializedFileWriter::new(out, schema, Arc::new(properties.build()))?;
        let buffers = columns.iter().map(|column| (column.kind, Buffer::default())).collect();
        Ok(Self { file, buffers, rows: 0 })
    }

    /// Adds these `rows` of a table, which has the file's columns in their order. If it lacks the
    /// last of them, that one holds `tag`.
    pub fn append(
        &mut self,
        table: &ParquetTable,
        rows: &[usize],
        tag: Option<&str>,
    ) -> Result<()> {
        let tag = tag.map(ByteArray::from);
        for some in rows.chunks(MOST_GROUP_ROWS) {
            if self.rows + some.len() > MOST_SHARED_ROWS {
                self.flush()?;
            }
            for (index, (kind, buffer)) in self.buffers.iter_mut().enumerate() {
                match table.columns.get(index) {
                    Some(cells) => buffer.add(*kind, cells, some),
                    None => buffer.repeat(tag.as_ref(), some.len()),
                }
            }
            self.rows += some.len();
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for (kind, buffer) in &mut self.buffers {
            let Some(mut out) = group.next_column()? else { break };
            let Buffer { integers, texts, definitions, repetitions } = std::mem::take(buffer);
            let definitions = Some(&definitions[..]);
            let repetitions = kind.is_list().then_some(&repetitions[..]);
            if kind.holds_texts() {
                out.typed::<ByteArrayType>().write_batch(&texts, definitions, repetitions)?;
            } else {
                out.typed::<Int64Type>().write_batch(&integers, definitions, repetitions)?;
            }
            out.close()?;
        }
        group.close()?;
        Ok(())
    }

    pub fn finish(mut self) -> Result<W> {
        self.flush()?;
        self.file.into_inner()
    }
}

fn list_of(name: &str, element: &str) -> String {
    format!("required group {name} (LIST) {{ repeated group list {{ required {element}; }} }}")
}

impl Buffer {
    fn add(&mut self, kind: ColumnType, cells: &ColumnCells, rows: &[usize]) {
        self.integers.reserve(cells.integers.len());
        self.definitions.reserve(cells.integers.len().max(rows.len()));
        for &row in rows {
            let values = cells.of_row(row);
            let further = values.len().saturating_sub(1);
            // An empty list, like a NULL, takes one slot without a value.
            self.definitions.push((!values.is_empty()).into());
            match kind {
                ColumnType::Integer => self.integers.extend(cells.integers[values].first()),
                ColumnType::List => self.integers.extend_from_slice(&cells.integers[values]),
                ColumnType::Text | ColumnType::TextList => {
                    self.texts.extend_from_slice(&cells.texts[values]);
                }
            }
            if kind.is_list() {
                self.definitions.extend(std::iter::repeat_n(1, further));
                self.repetitions.push(0);
                self.repetitions.extend(std::iter::repeat_n(1, further));
            }
        }
    }

    fn repeat(&mut self, text: Option<&ByteArray>, rows: usize) {
        self.texts.extend(std::iter::repeat_n(text, rows).flatten().cloned());
        self.definitions.extend(std::iter::repeat_n(i16::from(text.is_some()), rows));
    }
}
