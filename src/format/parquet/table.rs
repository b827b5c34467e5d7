//! A table in memory, column by column.

use std::ops::Range;

use parquet::data_type::ByteArray;

use super::ParquetColumn;

#[derive(Debug)]
pub struct ParquetTable {
    pub(super) columns: Vec<ColumnCells>,
}

/// One column of a [`ParquetTable`].
#[derive(Debug)]
pub(super) struct ColumnCells {
    pub name: String,
    pub integers: Vec<i64>,
    pub texts: Vec<ByteArray>,
    /// Where each row's values begin, and where the last row's end. A NULL has no value.
    pub starts: Vec<u32>,
}

impl ColumnCells {
    pub fn nulls(name: &str, rows: usize) -> Self {
        let starts = vec![0; rows + 1];
        Self { name: name.to_owned(), integers: Vec::new(), texts: Vec::new(), starts }
    }

    pub fn of_row(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    fn slice(&self, rows: Range<usize>) -> Self {
        let first = self.starts[rows.start];
        let values = first as usize..self.starts[rows.end] as usize;
        Self {
            name: self.name.clone(),
            // A column has only one of these two.
            integers: self.integers.get(values.clone()).unwrap_or_default().to_vec(),
            texts: self.texts.get(values).unwrap_or_default().to_vec(),
            starts: self.starts[rows.start..=rows.end].iter().map(|start| start - first).collect(),
        }
    }
}

/// Stands for a column's name, so that the name is looked up only once for all rows.
#[derive(Clone, Copy, Debug)]
pub struct ColumnIndex(usize);

impl ParquetTable {
    /// Without rows. To add one, push a cell to each column.
    pub fn new(columns: &[ParquetColumn<'_>]) -> Self {
        Self { columns: columns.iter().map(|column| ColumnCells::nulls(column.name, 0)).collect() }
    }

    /// Panics unless the table was made or read with that column.
    pub fn column(&self, name: &str) -> ColumnIndex {
        let index = self.columns.iter().position(|cells| cells.name == name);
        ColumnIndex(index.expect("the table's definition has no such column"))
    }

    /// In the order in which the table was made or read.
    pub fn columns(&self) -> impl Iterator<Item = ColumnIndex> + use<> {
        (0..self.columns.len()).map(ColumnIndex)
    }

    /// Takes a list, one integer, or none for NULL.
    pub fn push_integers(&mut self, column: ColumnIndex, values: impl IntoIterator<Item = i64>) {
        let cells = &mut self.columns[column.0];
        cells.integers.extend(values);
        cells.starts.push(cells.integers.len() as u32);
    }

    /// Takes a list, one text, or none for NULL.
    pub fn push_text<'a>(&mut self, column: ColumnIndex, texts: impl IntoIterator<Item = &'a str>) {
        let cells = &mut self.columns[column.0];
        cells.texts.extend(texts.into_iter().map(ByteArray::from));
        cells.starts.push(cells.texts.len() as u32);
    }

    /// Takes a cell of another table's row.
    pub fn push_copy(&mut self, column: ColumnIndex, row: ParquetRow<'_>, source: ColumnIndex) {
        let (cells, source) = (&mut self.columns[column.0], &row.table.columns[source.0]);
        let values = source.of_row(row.index);
        // A column has only one of these two.
        cells.integers.extend(source.integers.get(values.clone()).unwrap_or_default());
        cells.texts.extend_from_slice(source.texts.get(values).unwrap_or_default());
        cells.starts.push((cells.integers.len() + cells.texts.len()) as u32);
    }

    /// Makes the cells NULL that the last row lacks.
    pub fn end_row(&mut self) {
        let longest = self.columns.iter().map(|cells| cells.starts.len()).max().unwrap_or(0);
        for cells in &mut self.columns {
            cells.starts.resize(longest, (cells.integers.len() + cells.texts.len()) as u32);
        }
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |cells| cells.starts.len() - 1)
    }

    /// Its cells and the elements of its lists.
    pub fn size(&self) -> usize {
        self.columns
            .iter()
            .map(|cells| (cells.integers.len() + cells.texts.len()).max(self.rows()))
            .sum()
    }

    pub fn row(&self, index: usize) -> ParquetRow<'_> {
        ParquetRow { table: self, index }
    }

    pub fn iter(&self) -> impl Iterator<Item = ParquetRow<'_>> {
        (0..self.rows()).map(|index| self.row(index))
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self { columns: self.columns.iter().map(|cells| cells.slice(rows.clone())).collect() }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ParquetRow<'a> {
    table: &'a ParquetTable,
    index: usize,
}

impl<'a> ParquetRow<'a> {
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

    pub fn bytes(self, column: ColumnIndex) -> Option<&'a [u8]> {
        let cells = &self.table.columns[column.0];
        cells.texts[cells.of_row(self.index)].first().map(ByteArray::data)
    }

    pub fn texts(self, column: ColumnIndex) -> impl ExactSizeIterator<Item = String> + 'a {
        let cells = &self.table.columns[column.0];
        let texts = cells.texts[cells.of_row(self.index)].iter();
        texts.map(|text| String::from_utf8_lossy(text.data()).into_owned())
    }

    pub fn text(self, column: ColumnIndex) -> Option<String> {
        self.texts(column).next()
    }
}
