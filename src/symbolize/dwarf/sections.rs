//! The DWARF sections of a module: in its debug file, in the file that it shares with other
//! modules, and in the `.dwo` or `.dwp` files that were split off.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::SplitDwarfLoad;
use gimli::{LittleEndian, SectionId};
use typed_arena::Arena;

use crate::symbolize::SymbolizeError;
use crate::symbolize::elf::ElfFile;

pub type DwarfSlice<'a> = gimli::EndianSlice<'a, LittleEndian>;
pub type Dwarf<'a> = gimli::Dwarf<DwarfSlice<'a>>;
pub type Package<'a> = gimli::DwarfPackage<DwarfSlice<'a>>;

/// Owns the bytes that parsed sections borrow.
pub struct DwarfSections {
    pub file: Arc<ElfFile>,
    supplement: Option<Arc<ElfFile>>,
    /// What the module's `.dwp` may be called.
    package_names: Vec<String>,
    split_folders: Vec<PathBuf>,
    inflated: Arena<Vec<u8>>,
    split_files: Arena<ElfFile>,
}

impl DwarfSections {
    pub fn new(
        file: Arc<ElfFile>,
        supplement: Option<Arc<ElfFile>>,
        package_names: Vec<String>,
        split_folders: Vec<PathBuf>,
    ) -> Self {
        Self {
            file,
            supplement,
            package_names,
            split_folders,
            inflated: Arena::new(),
            split_files: Arena::new(),
        }
    }

    pub fn main(&self) -> Result<Dwarf<'_>, SymbolizeError> {
        let mut dwarf = Dwarf::load(self.loader(&self.file, name_if_needed)?)?;
        if let Some(file) = &self.supplement {
            dwarf.load_sup(self.loader(file, name_if_needed)?)?;
        }
        Ok(dwarf)
    }

    pub fn packages(&self) -> Vec<Package<'_>> {
        let mut paths = Vec::new();
        for folder in &self.split_folders {
            paths.extend(self.package_names.iter().map(|name| folder.join(name)));
        }
        paths.sort();
        paths.dedup();
        let load = |path: PathBuf| {
            let file = self.split_files.alloc(ElfFile::open(&path).ok()?);
            let mut load = self.loader(file, SectionId::dwo_name).ok()?;
            let empty = DwarfSlice::new(&[], LittleEndian);
            Package::load(|id| load(id).map_err(|_| gimli::Error::Io), empty).ok()
        };
        paths.into_iter().filter_map(load).collect()
    }

    /// The rest of a skeleton unit. A file of another build counts as missing.
    pub fn split_unit<'a>(
        &'a self,
        packages: &[Package<'a>],
        wanted: &SplitDwarfLoad<DwarfSlice<'a>>,
    ) -> Option<Dwarf<'a>> {
        let find_in =
            |package: &Package<'a>| package.find_cu(wanted.dwo_id, &wanted.parent).ok()?;
        if let Some(unit) = packages.iter().find_map(find_in) {
            return Some(unit);
        }
        let as_path = |text: DwarfSlice<'a>| Path::new(OsStr::from_bytes(text.slice()));
        let name = as_path(wanted.path?);
        let as_compiled = wanted.comp_dir.map_or(Path::new("."), as_path).join(name);
        let moved = self.split_folders.iter().flat_map(|folder| {
            [
                folder.join(&as_compiled),
                folder.join(name),
                folder.join(name.file_name().unwrap_or_default()),
            ]
        });
        let mut paths = [as_compiled.clone()].into_iter().chain(moved);
        paths.find_map(|path| self.split_file(&path, wanted))
    }

    /// The debug info in a `.dwo` file, if it has the wanted unit.
    fn split_file<'a>(
        &'a self,
        path: &Path,
        wanted: &SplitDwarfLoad<DwarfSlice<'a>>,
    ) -> Option<Dwarf<'a>> {
        let file = self.split_files.alloc(ElfFile::open(path).ok()?);
        let mut dwarf = Dwarf::load(self.loader(file, SectionId::dwo_name).ok()?).ok()?;
        dwarf.make_dwo(&wanted.parent);
        let mut headers = dwarf.units();
        // Type units may come first.
        while let Some(header) = headers.next().ok()? {
            if dwarf.unit(header).ok()?.dwo_id == Some(wanted.dwo_id) {
                return Some(dwarf);
            }
        }
        None
    }

    fn loader<'a>(
        &'a self,
        file: &'a ElfFile,
        name: fn(SectionId) -> Option<&'static str>,
    ) -> Result<impl FnMut(SectionId) -> Result<DwarfSlice<'a>, SymbolizeError>, SymbolizeError>
    {
        let parsed = file.parse()?;
        Ok(move |id| {
            let bytes = match name(id).map(|name| file.section(&parsed, name)).transpose()? {
                None => &[][..],
                Some(Cow::Borrowed(bytes)) => bytes,
                Some(Cow::Owned(bytes)) => self.inflated.alloc(bytes),
            };
            Ok(DwarfSlice::new(bytes, LittleEndian))
        })
    }
}

/// Names only the sections that we read. The others describe variables and macros, and can be
/// most of the bytes to inflate.
/// Split files are loaded whole, since a package's index points into every section.
fn name_if_needed(id: SectionId) -> Option<&'static str> {
    use SectionId::*;
    let is_needed = matches!(
        id,
        DebugAbbrev
            | DebugAddr
            | DebugAranges
            | DebugInfo
            | DebugLine
            | DebugLineStr
            | DebugRanges
            | DebugRngLists
            | DebugStr
            | DebugStrOffsets
    );
    is_needed.then(|| id.name())
}
