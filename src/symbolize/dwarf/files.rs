//! The source files that a unit's line table lists.

use std::path::PathBuf;

use gimli::{FileEntry, LineProgramHeader};
use rustc_hash::FxHashMap;

use super::sections::Reader;
use super::{Index, UnitRef};

/// The MD5 of each file, by its path.
pub type Checksums = FxHashMap<String, [u8; 16]>;

pub fn path<'a>(
    unit: UnitRef<'_, 'a>,
    header: &LineProgramHeader<Reader<'a>>,
    file: &FileEntry<Reader<'a>>,
) -> Option<String> {
    // Folder 0 is the one of the compilation, with which the path starts anyway.
    let folder = if file.directory_index() == 0 { None } else { file.directory(header) };
    let folder = folder.and_then(|folder| unit.attr_string(folder).ok());
    let name = unit.attr_string(file.path_name()).ok()?;
    let parts = [unit.comp_dir, folder, Some(name)].into_iter().flatten();
    let path: PathBuf = parts.map(|part| part.to_string_lossy().into_owned()).collect();
    Some(path.to_string_lossy().into_owned())
}

impl<'a> Index<'a> {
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
