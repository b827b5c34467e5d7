//! The indexed profile that clang reads: a container, with a MemProf section inside.
//!
//! Container and section have independent version numbers. All offsets count from the
//! start of the file, so a section has to be laid out for the place where it will stand.

mod container;
mod data_access;
mod hash_table;
mod radix;
mod read;
mod schema;
mod write;

pub use container::{Container, MAGIC};
pub use read::read;
pub use write::{write, write_into};

/// The two version numbers of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Versions {
    pub container: u32,
    pub section: u32,
}

fn put_words(
    out: &mut impl std::io::Write,
    words: impl IntoIterator<Item = u64>,
) -> std::io::Result<()> {
    words.into_iter().try_for_each(|word| out.write_all(&word.to_le_bytes()))
}
