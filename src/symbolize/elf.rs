//! An ELF file on disk, mapped into memory.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{CompressedData, LittleEndian, Object, ObjectSection};

use super::SymbolizeError;
use crate::error::{Error, Result};
use crate::model::ids::BuildId;

pub type Parsed<'a> = ElfFile64<'a, LittleEndian>;

/// The magic, then the marks of 64 bits and little-endian order.
const IDENTIFICATION: [u8; 6] = *b"\x7fELF\x02\x01";
/// A compressed section that claims more than this is lying: zlib's best ratio is 1032.
const MAX_COMPRESSION_RATIO: u64 = 2048;

#[derive(Debug)]
pub struct ElfFile {
    pub path: PathBuf,
    pub build_id: Option<BuildId>,
    pub has_debug_info: bool,
    bytes: Mmap,
}

impl ElfFile {
    pub fn open(path: &Path) -> Result<Self> {
        let unreadable = |error| Error::read(path, error);
        // Opening a named pipe would wait for a writer.
        if !path.metadata().map_err(unreadable)?.is_file() {
            return Err(SymbolizeError::NotElf(path.to_owned()).into());
        }
        let file = File::open(path).map_err(unreadable)?;
        let mut start = [0; IDENTIFICATION.len()];
        if (&file).read_exact(&mut start).is_err() || start != IDENTIFICATION {
            return Err(SymbolizeError::NotElf(path.to_owned()).into());
        }
        // SAFETY: the map is only read. Linkers replace a binary; they do not rewrite it in place.
        let bytes = unsafe { Mmap::map(&file) }.map_err(unreadable)?;
        let mut elf = Self { path: path.to_owned(), build_id: None, has_debug_info: false, bytes };
        let parsed = elf.parse()?;
        let build_id =
            parsed.build_id().map_err(|error| elf.damaged(error))?.and_then(BuildId::new);
        let has_debug_info = parsed
            .section_by_name(".debug_info")
            .is_some_and(|section| section.file_range().is_some());
        (elf.build_id, elf.has_debug_info) = (build_id, has_debug_info);
        Ok(elf)
    }

    pub fn parse(&self) -> std::result::Result<Parsed<'_>, SymbolizeError> {
        Parsed::parse(&self.bytes[..]).map_err(|error| self.damaged(error))
    }

    /// The section's bytes, inflated if need be; empty if there is no such section.
    pub fn section<'a>(
        &self,
        parsed: &Parsed<'a>,
        name: &str,
    ) -> std::result::Result<Cow<'a, [u8]>, SymbolizeError> {
        let Some(section) = parsed.section_by_name(name) else {
            return Ok(Cow::Borrowed(&[]));
        };
        let damaged = |error| self.damaged(format!("section {name}: {error}"));
        let stored: CompressedData<'a> = section.compressed_data().map_err(damaged)?;
        if stored.uncompressed_size / MAX_COMPRESSION_RATIO > stored.data.len() as u64 {
            return Err(
                self.damaged(format!("section {name} claims {} bytes", stored.uncompressed_size))
            );
        }
        stored.decompress().map_err(damaged)
    }

    pub fn damaged(&self, problem: impl Display) -> SymbolizeError {
        SymbolizeError::Damaged { path: self.path.clone(), problem: problem.to_string() }
    }
}
