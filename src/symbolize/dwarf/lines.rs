//! What `addr2line` does not report of a line table: the checksums of files, the lines of functions
//! that the linker folded into one, discriminators, and the column of code on line 0.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::path::PathBuf;

use gimli::{ColumnType, FileEntry, LineProgramHeader};
use rustc_hash::{FxHashMap, FxHashSet};

use super::sections::DwarfSlice;
use super::{DwarfIndex, UnitRef};

pub fn path<'a>(
    unit: UnitRef<'_, 'a>,
    header: &LineProgramHeader<DwarfSlice<'a>>,
    file: &FileEntry<DwarfSlice<'a>>,
) -> Option<String> {
    // Folder 0 is the one of the compilation, with which the path starts anyway.
    let folder = if file.directory_index() == 0 { None } else { file.directory(header) };
    let folder = folder.and_then(|folder| unit.attr_string(folder).ok());
    let name = unit.attr_string(file.path_name()).ok()?;
    let parts = [unit.comp_dir, folder, Some(name)].into_iter().flatten();
    let path: PathBuf = parts.map(|part| part.to_string_lossy().into_owned()).collect();
    Some(path.to_string_lossy().into_owned())
}

/// What the line table says of a range of addresses.
#[derive(Clone, Debug, Default)]
pub struct LineRow {
    addresses: Range<u64>,
    pub line: u32,
    pub column: u32,
    pub discriminator: u32,
}

impl LineRow {
    /// Its addresses are empty, since it ends where the next row begins.
    fn of(row: &gimli::LineRow) -> Self {
        Self {
            addresses: row.address()..row.address(),
            line: row.line().map_or(0, |line| line.get() as u32),
            column: match row.column() {
                ColumnType::Column(column) => column.get() as u32,
                ColumnType::LeftEdge => 0,
            },
            discriminator: row.discriminator() as u32,
        }
    }
}

#[derive(Debug, Default)]
pub struct LineTable {
    /// In ascending order.
    rows: Vec<LineRow>,
    /// Whether several sequences of rows begin at one address.
    has_folded: bool,
}

impl LineTable {
    pub fn read(unit: UnitRef<'_, '_>, is_kept: impl Fn(&LineRow) -> bool) -> gimli::Result<Self> {
        let mut table = Self::default();
        let Some(program) = unit.line_program.clone() else { return Ok(table) };
        let mut rows = program.rows();
        let mut sequence_starts = FxHashSet::default();
        let mut is_discarded = false;
        let mut open: Option<LineRow> = None;
        while let Some((_, row)) = rows.next_row()? {
            if let Some(mut previous) = open.take() {
                previous.addresses.end = row.address();
                if !previous.addresses.is_empty() && !is_discarded && is_kept(&previous) {
                    table.rows.push(previous);
                }
            } else {
                // A sequence starts. The linker leaves the functions that it discards at address 0.
                is_discarded = row.address() == 0;
                table.has_folded |= !is_discarded && !sequence_starts.insert(row.address());
            }
            open = (!row.end_sequence()).then(|| LineRow::of(row));
        }
        table.rows.sort_by_key(|row| row.addresses.start);
        Ok(table)
    }

    /// A row of zeros if it has none for the address.
    pub fn at(&self, address: u64) -> LineRow {
        let after = self.rows.partition_point(|row| row.addresses.start <= address);
        let row = self.rows[..after].last().filter(|row| row.addresses.contains(&address));
        row.cloned().unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub struct FoldedRow {
    address: u64,
    pub file: Option<String>,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug)]
struct Sequence {
    end: u64,
    rows: Vec<FoldedRow>,
}

/// The lines of functions that the linker folded into one, as with `--icf=all`.
///
/// Each of them keeps its own sequence of rows at the same addresses, and a frame needs the line
/// from the function that it is named after. The key is their first address.
#[derive(Debug, Default)]
struct FoldedLines(BTreeMap<u64, Vec<Sequence>>);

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
                let LineRow { line, column, .. } = LineRow::of(row);
                let file = row.file(header).and_then(|file| path(unit, header, file));
                rows.push(FoldedRow { address: row.address(), file, line, column });
            }
            folded.0.entry(sequence.start).or_default().push(Sequence { end: sequence.end, rows });
        }
        Ok(folded)
    }

    /// Nothing ties a sequence to its function, but it opens on or just below the declaration.
    /// Of equally near ones the first is taken, since that is the one which linkers keep.
    fn row(&self, address: u64, function_line: u32) -> Option<&FoldedRow> {
        let (_, sequences) = self.0.range(..=address).next_back()?;
        let distance = |sequence: &&Sequence| {
            sequence.rows.first().map_or(u32::MAX, |row| row.line.wrapping_sub(function_line))
        };
        let own =
            sequences.iter().filter(|sequence| address < sequence.end).min_by_key(distance)?;
        own.rows[..own.rows.partition_point(|row| row.address <= address)].last()
    }
}

/// What one more pass over a unit's line table finds.
#[derive(Debug, Default)]
pub struct LineDetails {
    /// Only the rows of line 0, since `addr2line` has the others.
    line_zero: LineTable,
    folded: FoldedLines,
    /// The MD5 of each file, by its path.
    checksums: FxHashMap<String, [u8; 16]>,
}

impl LineDetails {
    fn read(unit: UnitRef<'_, '_>) -> gimli::Result<Self> {
        let line_zero = LineTable::read(unit, |row| row.line == 0 && row.column != 0)?;
        let mut details = Self { line_zero, ..Self::default() };
        if details.line_zero.has_folded {
            details.folded = FoldedLines::read(unit)?;
        }
        let header = unit.line_program.as_ref().map(|program| program.header());
        if let Some(header) = header.filter(|header| header.file_has_md5()) {
            for file in header.file_names() {
                details.checksums.extend(path(unit, header, file).map(|path| (path, *file.md5())));
            }
        }
        Ok(details)
    }
}

impl<'a> DwarfIndex<'a> {
    /// The unit that holds the lines of this one: those of a split unit stay with its skeleton.
    pub(super) fn with_lines<'u>(
        &'u self,
        unit: UnitRef<'u, 'a>,
    ) -> gimli::Result<Option<UnitRef<'u, 'a>>> {
        if unit.dwo_id.is_none() {
            return Ok(Some(unit));
        }
        let skeleton = self.own_units()?.iter().find(|skeleton| skeleton.dwo_id == unit.dwo_id);
        Ok(skeleton.map(|skeleton| skeleton.unit_ref(&self.dwarf)))
    }

    fn with_line_details<T>(
        &self,
        unit: UnitRef<'_, 'a>,
        look_up: impl FnOnce(&LineDetails) -> T,
    ) -> gimli::Result<T> {
        let mut cache = self.line_details.borrow_mut();
        let details = match cache.entry(std::ptr::from_ref(unit.unit).addr()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let with_lines = self.with_lines(unit)?;
                new.insert(with_lines.map(LineDetails::read).transpose()?.unwrap_or_default())
            }
        };
        Ok(look_up(details))
    }

    /// The row of the function that is declared on `function_line`, if several share `address`.
    pub(super) fn folded_row(
        &self,
        unit: UnitRef<'_, 'a>,
        address: u64,
        function_line: u32,
    ) -> gimli::Result<Option<FoldedRow>> {
        self.with_line_details(unit, |details| details.folded.row(address, function_line).cloned())
    }

    pub(super) fn column_on_line_zero(
        &self,
        unit: UnitRef<'_, 'a>,
        address: u64,
    ) -> gimli::Result<u32> {
        self.with_line_details(unit, |details| details.line_zero.at(address).column)
    }

    pub(super) fn file_md5(
        &self,
        unit: UnitRef<'_, 'a>,
        file: Option<&str>,
    ) -> gimli::Result<Option<[u8; 16]>> {
        self.with_line_details(unit, |details| details.checksums.get(file?).copied())
    }
}
