//! The column of code on line 0, which `addr2line` leaves out and LLVM keeps.

use std::collections::hash_map::Entry;
use std::ops::Range;

use super::sections::Reader;
use super::{Index, UnitRef};

/// The addresses whose line is 0, with their columns.
pub type LineZeroRows = Vec<(Range<u64>, u32)>;

impl<'a> Index<'a> {
    pub(super) fn column_on_line_zero(
        &self,
        unit: UnitRef<'_, 'a>,
        address: u64,
    ) -> gimli::Result<u32> {
        let Some(program) = self.line_program(unit.unit)? else { return Ok(0) };
        let mut cache = self.line_zero.borrow_mut();
        let rows = match cache.entry(program.header().offset().0) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(line_zero_rows(program.clone())?),
        };
        // Discarded functions all start at 0, so the latest start is the real one.
        let covering = rows.iter().filter(|(addresses, _)| addresses.contains(&address));
        Ok(covering.max_by_key(|(addresses, _)| addresses.start).map_or(0, |(_, column)| *column))
    }
}

fn line_zero_rows(
    program: gimli::IncompleteLineProgram<Reader<'_>>,
) -> gimli::Result<LineZeroRows> {
    let mut rows = program.rows();
    let mut found = Vec::new();
    // A row ends where the next begins, so it waits here for that address.
    let mut open = None;
    while let Some((_, row)) = rows.next_row()? {
        if let Some((start, column)) = open.take() {
            found.push((start..row.address(), column));
        }
        if row.line().is_none()
            && !row.end_sequence()
            && let gimli::ColumnType::Column(column) = row.column()
        {
            open = Some((row.address(), column.get() as u32));
        }
    }
    Ok(found)
}
