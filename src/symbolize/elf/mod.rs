//! An ELF file on disk, mapped into memory.

mod compressed;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt::Display;
use std::io::Read;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gimli::Reader;
use memmap2::{Mmap, UncheckedAdvice};
use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH, DT_SONAME, ET_EXEC, PF_X, PT_INTERP, PT_LOAD};
use object::read::elf::{Dyn, ElfFile64, FileHeader, ProgramHeader};
use object::{CompressedData, CompressionFormat, LittleEndian, Object, ObjectSection};
use walkdir::WalkDir;

use super::SymbolizeError;
use crate::base::guard::Guard;
use crate::error::{Error, Result};
use crate::model::ids::BuildId;

pub type ParsedElf<'a> = ElfFile64<'a, LittleEndian>;

pub const PAGE: u64 = 4096;

/// The magic, then the marks of 64 bits and little-endian order.
const IDENTIFICATION: [u8; 6] = *b"\x7fELF\x02\x01";

/// A range of code that the loader maps.
#[derive(Clone, Copy, Debug)]
pub struct CodeSegment {
    pub file_offset: u64,
    pub address: u64,
    pub size: u64,
}

#[derive(Debug)]
pub struct ElfFile {
    pub path: PathBuf,
    pub build_id: Option<BuildId>,
    pub has_debug_info: bool,
    /// False in a separate debug file.
    pub has_code: bool,
    pub is_executable: bool,
    /// False for a position-independent file.
    pub has_fixed_address: bool,
    pub segments: Vec<CodeSegment>,
    content_id: OnceLock<BuildId>,
    bytes: FileBytes,
    /// What is parsed in place of `bytes`, if their symbol tables are compressed.
    unpacked: Option<Vec<u8>>,
}

#[derive(Debug)]
enum FileBytes {
    Mapped(Mmap),
    Embedded(Vec<u8>),
}

impl Deref for FileBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Embedded(bytes) => bytes,
        }
    }
}

/// What DWARF 5's `.debug_sup` says. Both a debug file and the file that it shares have one.
struct SupplementNote<'a> {
    is_supplement: bool,
    name: &'a [u8],
    checksum: &'a [u8],
}

impl<'a> SupplementNote<'a> {
    fn of(file: &ParsedElf<'a>) -> Option<Self> {
        let bytes = file.section_by_name(".debug_sup")?.data().ok()?;
        let mut reader = gimli::EndianSlice::new(bytes, gimli::LittleEndian);
        let _version = reader.read_u16().ok()?;
        let is_supplement = reader.read_u8().ok()? != 0;
        let name = reader.read_null_terminated_slice().ok()?.slice();
        let length = reader.read_uleb128().ok()?;
        Some(Self { is_supplement, name, checksum: reader.slice().get(..length as usize)? })
    }
}

impl ElfFile {
    pub fn open(path: &Path) -> Result<Self> {
        let unreadable = |error| Error::read(path, error);
        // Opening a named pipe would wait for a writer.
        if !path.metadata().map_err(unreadable)?.is_file() {
            return Err(SymbolizeError::NotElf(path.to_owned()).into());
        }
        let file = Guard::open(path).map_err(unreadable)?;
        let mut start = [0; IDENTIFICATION.len()];
        if (&file).read_exact(&mut start).is_err() || start != IDENTIFICATION {
            return Err(SymbolizeError::NotElf(path.to_owned()).into());
        }
        // SAFETY: the map is only read. Linkers replace a binary; they do not rewrite it in place.
        let bytes = unsafe { Mmap::map(&file) }.map_err(unreadable)?;
        Self::of_bytes(path, FileBytes::Mapped(bytes)).map_err(|problem| {
            SymbolizeError::Damaged { path: path.to_owned(), problem: problem.to_string() }.into()
        })
    }

    /// `path` is what messages call it.
    pub fn in_memory(path: &Path, bytes: Vec<u8>) -> Option<Self> {
        Self::of_bytes(path, FileBytes::Embedded(bytes)).ok()
    }

    /// The link-time address of the code at an offset in the file.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let distance = offset
                .checked_sub(segment.file_offset)
                .filter(|distance| *distance < segment.size)?;
            segment.address.checked_add(distance)
        })
    }

    pub fn bytes_from(&self, offset: u64) -> &[u8] {
        self.bytes.get(offset as usize..).unwrap_or_default()
    }

    /// How much of its debug info is read in place, which is none if that is compressed.
    pub fn mapped_debug_bytes(&self) -> usize {
        let range = self
            .parse()
            .ok()
            .and_then(|parsed| parsed.section_by_name(".debug_info")?.compressed_file_range().ok());
        let plain = range.filter(|range| range.format == CompressionFormat::None);
        plain.map_or(0, |range| range.uncompressed_size as usize)
    }

    /// Gives back the memory of what was read. It is read again if it is needed.
    pub fn release_pages(&self) {
        if let FileBytes::Mapped(map) = &self.bytes {
            // SAFETY: the map was never written to, so each page comes back as it was.
            // If the kernel declines, the pages merely stay.
            let _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }

    fn of_bytes(
        path: &Path,
        bytes: FileBytes,
    ) -> std::result::Result<Self, compressed::DecompressError> {
        let unpacked = compressed::with_plain_tables(&bytes)?;
        let parsed = ParsedElf::parse(unpacked.as_deref().unwrap_or(&bytes))?;
        // A file that `dwz -5` shares has a checksum where that of plain `dwz` has a build id.
        let note = SupplementNote::of(&parsed).filter(|note| note.is_supplement);
        let build_id = note.map(|note| note.checksum).or(parsed.build_id()?);
        let has_bytes = |name| {
            parsed.section_by_name(name).is_some_and(|section| section.file_range().is_some())
        };
        let headers = parsed.elf_program_headers();
        let code = headers.iter().filter(|header| {
            header.p_type(LittleEndian) == PT_LOAD && header.p_flags(LittleEndian).contains(PF_X)
        });
        let segments = code.map(|header| CodeSegment {
            file_offset: header.p_offset(LittleEndian),
            address: header.p_vaddr(LittleEndian),
            size: header.p_memsz(LittleEndian),
        });
        let has_fixed_address = parsed.elf_header().e_type(LittleEndian) == ET_EXEC;
        Ok(Self {
            path: path.to_owned(),
            build_id: build_id.and_then(BuildId::new),
            has_debug_info: has_bytes(".debug_info"),
            has_code: has_bytes(".text"),
            is_executable: has_fixed_address
                || headers.iter().any(|header| header.p_type(LittleEndian) == PT_INTERP),
            has_fixed_address,
            segments: segments.collect(),
            content_id: OnceLock::new(),
            bytes,
            unpacked,
        })
    }

    /// The MiniDebugInfo of a stripped file: another ELF file, with the symbols that were stripped.
    pub fn embedded(&self) -> std::result::Result<Option<Self>, SymbolizeError> {
        let section = self.section(&self.parse()?, ".gnu_debugdata")?;
        if section.is_empty() {
            return Ok(None);
        }
        let file = compressed::embedded_file(&section)
            .and_then(|bytes| Self::of_bytes(&self.path, FileBytes::Embedded(bytes)));
        file.map(Some).map_err(|problem| self.damaged(format!("section .gnu_debugdata: {problem}")))
    }

    /// The name and the id of the file into which `dwz` moved a part of the debug info.
    pub fn supplement(&self) -> Option<(&[u8], BuildId)> {
        let parsed = self.parse().ok()?;
        let (name, id) = match SupplementNote::of(&parsed) {
            Some(note) if !note.is_supplement => (note.name, note.checksum),
            _ => parsed.gnu_debugaltlink().ok()??,
        };
        Some((name, BuildId::new(id)?))
    }

    /// Whether the file is long enough to hold all of its sections.
    pub fn is_whole(&self) -> bool {
        self.parse().is_ok_and(|parsed| parsed.sections().all(|section| section.data().is_ok()))
    }

    /// The programs, libraries and debug files in a folder, down to `depth` levels.
    pub fn all_in(folder: &Path, depth: usize) -> impl Iterator<Item = Self> + use<> {
        let walk = WalkDir::new(folder).max_depth(depth).follow_links(true);
        let entries = walk.sort_by(|a, b| a.file_name().cmp(b.file_name())).into_iter().flatten();
        let files = entries.filter_map(|entry| Self::open(entry.path()).ok());
        files.filter(|file| !file.segments.is_empty())
    }

    /// The build id, or else a hash of the file in its place.
    pub fn identity(&self) -> &BuildId {
        let hash = || self.content_id.get_or_init(|| BuildId::of_content(&self.bytes));
        self.build_id.as_ref().unwrap_or_else(hash)
    }

    /// Whether `id` is its identity. To stay cheap, this never hashes the file: one without a
    /// build id matches only after a call of [`Self::identity`].
    pub fn is(&self, id: &BuildId) -> bool {
        self.build_id.as_ref().or(self.content_id.get()) == Some(id)
    }

    /// The checksum by which `.gnu_debuglink` identifies a debug file.
    pub fn checksum(&self) -> u32 {
        crc32fast::hash(&self.bytes)
    }

    pub fn file_name(&self) -> Option<String> {
        Some(self.path.file_name()?.to_string_lossy().into_owned())
    }

    /// Where the file really is, which is where its relative links start.
    pub fn folder(&self) -> PathBuf {
        let real = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        real.parent().unwrap_or(Path::new(".")).to_owned()
    }

    /// Says for a message which build id the file has.
    pub fn describe(&self) -> String {
        match &self.build_id {
            Some(id) => format!("{} has build id {id}", self.path.display()),
            None => format!("{} has no build id", self.path.display()),
        }
    }

    pub fn parse(&self) -> std::result::Result<ParsedElf<'_>, SymbolizeError> {
        ParsedElf::parse(self.unpacked.as_deref().unwrap_or(&self.bytes))
            .map_err(|error| self.damaged(error))
    }

    /// The section's bytes, inflated if need be; empty if there is no such section.
    pub fn section<'a>(
        &self,
        parsed: &ParsedElf<'a>,
        name: &str,
    ) -> std::result::Result<Cow<'a, [u8]>, SymbolizeError> {
        let Some(section) = parsed.section_by_name(name) else {
            return Ok(Cow::Borrowed(&[]));
        };
        let damaged = |error| self.damaged(format!("section {name}: {error}"));
        let stored: CompressedData<'a> = section.compressed_data().map_err(damaged)?;
        if !compressed::is_plausible(&stored) {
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

/// What a file's dynamic section tells the loader.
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
