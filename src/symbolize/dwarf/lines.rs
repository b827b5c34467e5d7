//! What `addr2line` does not report of a line table: the checksums of files, the lines of functions
//! that the linker folded into one, and the column of code on line 0.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::path::PathBuf;

use gimli::{ColumnType, FileEntry, LineProgramHeader};
use rustc_hash::{FxHashMap, FxHashSet};

use super::sections::DwarfSlice;
use super::{DwarfIndex, UnitRef};

/// The MD5 of each file, by its path.
pub type Checksums = FxHashMap<String, [u8; 16]>;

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

impl<'a> DwarfIndex<'a> {
    /// The unit itself, or for a split one its skeleton.
    pub(super) fn with_lines<'u>(
        &'u self,
        unit: UnitRef<'u, 'a>,
    ) -> gimli::Result<Option<UnitRef<'u, 'a>>> {
        Ok(match unit.dwo_id {
            Some(_) => self.skeleton(unit.unit)?.map(|unit| unit.unit_ref(&self.dwarf)),
            None => Some(unit),
        })
    }

    pub(super) fn file_md5(
        &self,
        unit: UnitRef<'_, 'a>,
        file: Option<&str>,
    ) -> gimli::Result<Option<[u8; 16]>> {
        let Some((unit, file)) = self.with_lines(unit)?.zip(file) else { return Ok(None) };
        let header = unit.unit.line_program.as_ref().map(|program| program.header());
        let Some(header) = header.filter(|header| header.file_has_md5()) else { return Ok(None) };
        let mut cache = self.checksums.borrow_mut();
        let checksums = cache.entry(header.offset().0).or_insert_with(|| {
            let files = header.file_names().iter();
            files.filter_map(|file| Some((path(unit, header, file)?, *file.md5()))).collect()
        });
        Ok(checksums.get(file).copied())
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
                rows.push(FoldedRow {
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
    /// The addresses whose line is 0, with their columns.
    line_zero: Vec<(Range<u64>, u32)>,
    folded: FoldedLines,
}

impl LineDetails {
    fn read(unit: UnitRef<'_, '_>) -> gimli::Result<Self> {
        let mut details = Self::default();
        let Some(program) = unit.line_program.clone() else { return Ok(details) };
        let mut rows = program.rows();
        let mut sequence_starts = FxHashSet::default();
        let mut is_in_sequence = false;
        let mut has_folded = false;
        // A row ends where the next begins, so the last one is kept until that address is known.
        let mut open = None;
        while let Some((_, row)) = rows.next_row()? {
            if !is_in_sequence && row.address() != 0 {
                has_folded |= !sequence_starts.insert(row.address());
            }
            is_in_sequence = !row.end_sequence();
            if let Some((start, column)) = open.take() {
                details.line_zero.push((start..row.address(), column));
            }
            if row.line().is_none()
                && is_in_sequence
                && let ColumnType::Column(column) = row.column()
            {
                open = Some((row.address(), column.get() as u32));
            }
        }
        if has_folded {
            details.folded = FoldedLines::read(unit)?;
        }
        Ok(details)
    }
}

impl<'a> DwarfIndex<'a> {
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
        self.with_line_details(unit, |details| {
            let rows = details.line_zero.iter();
            // Discarded functions all start at 0, so the latest start is the real one.
            let covering = rows.filter(|(addresses, _)| addresses.contains(&address));
            covering.max_by_key(|(addresses, _)| addresses.start).map_or(0, |(_, column)| *column)
        })
    }
}
