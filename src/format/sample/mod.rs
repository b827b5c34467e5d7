//! Sample profiles as text, as raw binary, and as extensible binary.
//!
//! The two binary forms share how a function is encoded. The extensible one puts that in one
//! section among several.

mod binary_read;
mod binary_write;
pub mod order;
mod sections;
mod text_read;
mod text_write;

use super::error::FormatError;

pub use binary_read::{read_extensible, read_raw};
pub use binary_write::{ExtensibleStyle, write_extensible, write_raw};
pub use text_read::{is_likely_text, opens_text, read_text};
pub use text_write::write_text;

pub const RAW_MAGIC: [u8; 9] = *b"\xff\xe5\xd0\xb1\xf4\xc9\x94\xa8\x53";
pub const EXTENSIBLE_MAGIC: [u8; 9] = *b"\x84\xe4\xd0\xb1\xf4\xc9\x94\xa8\x53";
/// What every release reads, and writes by default.
const VERSION: u64 = 103;
/// LLVM 23 writes this on request, with the layout of 103.
const NEWEST_VERSION: u64 = 104;
/// LLVM's readers refuse a line offset above this.
pub const MAX_LINE_OFFSET: u32 = 0xFFFF;

/// Why a file whose magic number ends in this byte is not read.
pub fn unknown_form(form: u8) -> FormatError {
    match form {
        2 => FormatError::CompactSamples,
        _ => FormatError::newer(format!("sample profile form {form}")),
    }
}
