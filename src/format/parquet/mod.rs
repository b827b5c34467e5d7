//! Tables of integers, texts and lists of either, as zstd Parquet.

mod read;
mod run_tables;
mod table;
mod write;

use parquet::data_type::ByteArray;

pub use read::ParquetReader;
pub use run_tables::RunTables;
pub use table::{ColumnIndex, ParquetRow, ParquetTable};
pub use write::ParquetWriter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    Integer,
    Text,
    List,
    TextList,
}

impl ColumnType {
    fn holds_texts(self) -> bool {
        matches!(self, Self::Text | Self::TextList)
    }

    fn is_list(self) -> bool {
        matches!(self, Self::List | Self::TextList)
    }
}

/// A column that a table should have.
#[derive(Clone, Copy, Debug)]
pub struct ParquetColumn<'a> {
    pub name: &'a str,
    pub kind: ColumnType,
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

#[cfg(test)]
mod tests {
    use std::fs::File;

    use super::*;

    const ID: ParquetColumn<'_> =
        ParquetColumn { name: "id", kind: ColumnType::Integer, may_be_absent: false };
    const NAME: ParquetColumn<'_> = ParquetColumn { name: "name", kind: ColumnType::Text, ..ID };
    const PEAK: ParquetColumn<'_> = ParquetColumn { name: "peak", ..ID };

    fn id_and_name() -> File {
        let mut table = ParquetTable::new(&[ID, NAME]);
        table.push_integers(table.column("id"), [7]);
        table.push_text(table.column("name"), Some("seven"));
        let mut writer = ParquetWriter::new(tempfile::tempfile().unwrap(), &[ID, NAME]).unwrap();
        writer.append(&table, &[0], None).unwrap();
        writer.finish().unwrap()
    }

    #[test]
    fn columns_are_found_by_name_and_a_later_one_is_null() {
        let wanted = [NAME, ParquetColumn { may_be_absent: true, ..PEAK }, ID];
        let table = ParquetReader::new(id_and_name(), &wanted).unwrap().read(0..1).unwrap();
        let row = table.iter().next().unwrap();
        assert_eq!(row.integer(table.column("id")), Some(7));
        assert_eq!(row.text(table.column("name")).as_deref(), Some("seven"));
        assert_eq!(row.integer(table.column("peak")), None);
    }

    #[test]
    fn a_missing_or_mistyped_column_is_refused() {
        assert!(ParquetReader::new(id_and_name(), &[ID]).is_ok());
        assert!(ParquetReader::new(id_and_name(), &[ID, PEAK]).is_err());
        let mistyped = ParquetColumn { kind: ColumnType::Integer, may_be_absent: true, ..NAME };
        assert!(ParquetReader::new(id_and_name(), &[ID, mistyped]).is_err());
    }
}
