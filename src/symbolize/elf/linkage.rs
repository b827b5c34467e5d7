//! What a file's dynamic section tells the loader.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use object::LittleEndian;
use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH, DT_SONAME};
use object::read::elf::Dyn;

use super::ElfFile;

#[derive(Default)]
pub struct Linkage<'a> {
    /// The names by which other files ask for this one.
    pub names: Vec<&'a OsStr>,
    /// The names of the libraries that it needs.
    pub needed: Vec<&'a OsStr>,
    /// Where to look for them. Each entry is a list of folders, separated by colons.
    pub search_paths: Vec<&'a OsStr>,
}

impl ElfFile {
    /// `None` if the file has no dynamic section that can be read.
    pub fn linkage(&self) -> Option<Linkage<'_>> {
        let parsed = self.parse().ok()?;
        let sections = parsed.elf_section_table();
        let (entries, string_section) = sections.dynamic(LittleEndian, parsed.data()).ok()??;
        let strings = sections.strings(LittleEndian, parsed.data(), string_section).ok()?;
        let mut linkage = Linkage::default();
        for entry in entries {
            let list = match entry.d_tag(LittleEndian) {
                DT_SONAME => &mut linkage.names,
                DT_NEEDED => &mut linkage.needed,
                DT_RPATH | DT_RUNPATH => &mut linkage.search_paths,
                _ => continue,
            };
            if let Ok(text) = entry.string(LittleEndian, strings) {
                list.push(OsStr::from_bytes(text));
            }
        }
        Some(linkage)
    }
}
