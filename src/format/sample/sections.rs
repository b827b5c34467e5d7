//! The section types and flags of the extensible binary form.

/// An entry of the section table is a type, flags, an offset and a size.
pub const TABLE_ENTRY_SIZE: usize = 4 * 8;

pub const SUMMARY: u64 = 1;
pub const NAMES: u64 = 2;
pub const SYMBOLS: u64 = 3;
pub const OFFSETS: u64 = 4;
pub const METADATA: u64 = 5;
pub const CONTEXTS: u64 = 6;
pub const FUNCTIONS: u64 = 32;

pub const COMPRESSED: u64 = 1;
pub const WITHOUT_INLINEES: u64 = 2;

// The high half of the flags means something else in each type of section.
pub const SUMMARY_PARTIAL: u64 = 1 << 32;
pub const SUMMARY_CONTEXT_SENSITIVE: u64 = 2 << 32;
pub const SUMMARY_FLOW_SENSITIVE: u64 = 4 << 32;
pub const SUMMARY_PREINLINED: u64 = 16 << 32;
pub const SUMMARY_VTABLES: u64 = 32 << 32;
pub const NAMES_MD5: u64 = 1 << 32;
pub const NAMES_FIXED_WIDTH: u64 = 2 << 32;
pub const NAMES_UNIQUE_SUFFIX: u64 = 4 << 32;
pub const OFFSETS_ORDERED: u64 = 1 << 32;
pub const METADATA_CHECKSUMS: u64 = 1 << 32;
pub const METADATA_ATTRIBUTES: u64 = 2 << 32;

pub fn known_flags(section: u64) -> u64 {
    let own = match section {
        SUMMARY => {
            SUMMARY_PARTIAL
                | SUMMARY_CONTEXT_SENSITIVE
                | SUMMARY_FLOW_SENSITIVE
                | SUMMARY_PREINLINED
                | SUMMARY_VTABLES
        }
        NAMES => NAMES_MD5 | NAMES_FIXED_WIDTH | NAMES_UNIQUE_SUFFIX,
        OFFSETS => OFFSETS_ORDERED,
        METADATA => METADATA_CHECKSUMS | METADATA_ATTRIBUTES,
        _ => 0,
    };
    COMPRESSED | WITHOUT_INLINEES | own
}

/// `None` for a type that readers skip.
pub fn title(section: u64) -> Option<&'static str> {
    Some(match section {
        SUMMARY => "the summary section",
        NAMES => "the name table section",
        SYMBOLS => "the symbol list section",
        OFFSETS => "the function offset section",
        METADATA => "the metadata section",
        CONTEXTS => "the context table section",
        FUNCTIONS => "the function section",
        _ => return None,
    })
}
