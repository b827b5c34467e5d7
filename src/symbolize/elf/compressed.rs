//! Symbol tables that were compressed to save space.

use std::io::Read;

use lzma_rust2::XzReader;
use object::elf::{
    ELFCOMPRESS_ZLIB, ELFCOMPRESS_ZSTD, FileHeader64, SHF_COMPRESSED, SHT_STRTAB, SHT_SYMTAB,
    SectionHeader64,
};
use object::read::elf::{FileHeader, SectionHeader};
use object::{CompressedData, CompressionFormat, LittleEndian};

/// A compressed section that claims a higher ratio is taken for damaged. zlib's best is 1032.
const MAX_COMPRESSION_RATIO: u64 = 2048;
/// MiniDebugInfo holds little but the names of functions.
const MAX_EMBEDDED_BYTES: u32 = 256 << 20;

type ElfSectionHeader = SectionHeader64<LittleEndian>;
pub type DecompressError = Box<dyn std::error::Error>;

pub fn is_plausible(section: &CompressedData<'_>) -> bool {
    section.uncompressed_size / MAX_COMPRESSION_RATIO <= section.data.len() as u64
}

/// A copy of the file whose symbol and string tables are plain, unless they are so already.
///
/// `object` inflates other sections on request, but reads these in place.
pub fn with_plain_tables(file: &[u8]) -> Result<Option<Vec<u8>>, DecompressError> {
    let file_header = FileHeader64::<LittleEndian>::parse(file)?;
    let first_header = file_header.e_shoff(LittleEndian) as usize;
    let mut copy = None;
    for (index, header) in file_header.section_headers(LittleEndian, file)?.iter().enumerate() {
        let Some(table) = compressed_table(header, file)? else { continue };
        let copy = copy.get_or_insert_with(|| file.to_vec());
        let mut plain = *header;
        plain.sh_flags.set(LittleEndian, header.sh_flags(LittleEndian).without(SHF_COMPRESSED));
        plain.sh_offset.set(LittleEndian, copy.len() as u64);
        plain.sh_size.set(LittleEndian, table.uncompressed_size);
        let place = first_header + index * size_of::<ElfSectionHeader>();
        copy[place..][..size_of::<ElfSectionHeader>()].copy_from_slice(object::bytes_of(&plain));
        copy.extend_from_slice(&table.decompress()?);
        // Each table has passed the check of its ratio, but many headers could name the same bytes.
        if copy.len() as u64 / MAX_COMPRESSION_RATIO > file.len() as u64 {
            return Err("its symbol tables claim too many bytes".into());
        }
    }
    Ok(copy)
}

fn compressed_table<'a>(
    header: &ElfSectionHeader,
    file: &'a [u8],
) -> Result<Option<CompressedData<'a>>, DecompressError> {
    if ![SHT_SYMTAB, SHT_STRTAB].contains(&header.sh_type(LittleEndian)) {
        return Ok(None);
    }
    let Some((compression, ..)) = header.compression(LittleEndian, file)? else { return Ok(None) };
    let format = match compression.ch_type.get(LittleEndian) {
        ELFCOMPRESS_ZLIB => CompressionFormat::Zlib,
        ELFCOMPRESS_ZSTD => CompressionFormat::Zstandard,
        _ => return Err("its symbol table has an unknown compression".into()),
    };
    let data = header.data(LittleEndian, file)?.get(size_of_val(compression)..).unwrap_or_default();
    let table =
        CompressedData { format, data, uncompressed_size: compression.ch_size.get(LittleEndian) };
    if !is_plausible(&table) {
        return Err(format!("its symbol table claims {} bytes", table.uncompressed_size).into());
    }
    Ok(Some(table))
}

/// The ELF file in a `.gnu_debugdata` section, which is known as MiniDebugInfo.
pub fn embedded_file(section: &[u8]) -> Result<Vec<u8>, DecompressError> {
    let memory_limit_in_kib = MAX_EMBEDDED_BYTES / 1024;
    let reader = XzReader::new_mem_limit(section, true, memory_limit_in_kib);
    let mut file = Vec::new();
    reader.take(u64::from(MAX_EMBEDDED_BYTES) + 1).read_to_end(&mut file)?;
    if file.len() > MAX_EMBEDDED_BYTES as usize {
        return Err(format!("it holds more than {MAX_EMBEDDED_BYTES} bytes").into());
    }
    Ok(file)
}
