//! Lines of functions that the linker folded into one, as with `--icf=all`.
//!
//! Each of them keeps its own sequence of rows in the line table, at the same addresses. A frame
//! needs the line from the function that it is named after.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use gimli::ColumnType;

use super::files::path;
use super::{Index, UnitRef};

#[derive(Clone, Debug)]
pub struct Row {
    address: u64,
    pub file: Option<String>,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug)]
struct Sequence {
    end: u64,
    rows: Vec<Row>,
}

/// The sequences of one unit that share their first address, by that address and in file order.
#[derive(Debug, Default)]
pub struct FoldedLines(BTreeMap<u64, Vec<Sequence>>);

impl FoldedLines {
    fn read(unit: UnitRef<'_, '_>) -> gimli::Result<Self> {
        let mut folded = Self::default();
        let Some(program) = unit.line_program.clone() else { return Ok(folded) };
        let (program, mut sequences) = program.sequences()?;
        // The linker leaves the functions that it discards at address 0.
        sequences.retain(|sequence| sequence.start != 0);
        sequences.sort_by_key(|sequence| sequence.start);
        let shared = sequences.chunk_by(|a, b| a.start == b.start).filter(|group| group.len() > 1);
        for sequence in shared.flatten() {
            let mut encoded = program.resume_from(sequence);
            let mut rows = Vec::new();
            while let Some((header, row)) = encoded.next_row()? {
                rows.push(Row {
                    address: row.address(),
                    file: row.file(header).and_then(|file| path(unit, header, file)),
                    line: row.line().map_or(0, |line| line.get() as u32),
                    column: match row.column() {
                        ColumnType::Column(column) => column.get() as u32,
                        ColumnType::LeftEdge => 0,
                    },
                });
            }
            folded.0.entry(sequence.start).or_default().push(Sequence { end: sequence.end, rows });
        }
        Ok(folded)
    }

    /// Nothing ties a sequence to its function, but it opens on or just below the declaration.
    /// Of equally near ones the first is taken, since that is the one which linkers keep.
    fn row(&self, address: u64, function_line: u32) -> Option<&Row> {
        let (_, sequences) = self.0.range(..=address).next_back()?;
        let distance = |sequence: &&Sequence| {
            sequence.rows.first().map_or(u32::MAX, |row| row.line.wrapping_sub(function_line))
        };
        let own =
            sequences.iter().filter(|sequence| address < sequence.end).min_by_key(distance)?;
        own.rows[..own.rows.partition_point(|row| row.address <= address)].last()
    }
}

impl<'a> Index<'a> {
    /// The row of the function that is declared on `function_line`, if several share `address`.
    pub(super) fn folded_row(
        &self,
        unit: UnitRef<'_, 'a>,
        address: u64,
        function_line: u32,
    ) -> gimli::Result<Option<Row>> {
        let mut cache = self.folded.borrow_mut();
        let lines = match cache.entry(std::ptr::from_ref(unit.unit).addr()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let with_lines = self.with_lines(unit)?;
                new.insert(with_lines.map(FoldedLines::read).transpose()?.unwrap_or_default())
            }
        };
        Ok(lines.row(address, function_line).cloned())
    }
}
