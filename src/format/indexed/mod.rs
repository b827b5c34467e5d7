//! The indexed profile that clang reads: a container, with a MemProf section inside.
//!
//! Container and section have independent version numbers. All offsets count from the
//! start of the file, so a section has to be laid out for the place where it will stand.

mod container;
mod hash_table;
mod radix;
mod write;

pub use write::write;

/// The two version numbers of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Versions {
    pub container: u32,
    pub section: u32,
}

/// The schema ids of the histogram's size and address. Counts are never stored, so both are 0.
const HISTOGRAM_FIELDS: [(u64, usize); 2] = [(26, 4), (27, 8)];

fn put_words(
    out: &mut impl std::io::Write,
    words: impl IntoIterator<Item = u64>,
) -> std::io::Result<()> {
    words.into_iter().try_for_each(|word| out.write_all(&word.to_le_bytes()))
}
