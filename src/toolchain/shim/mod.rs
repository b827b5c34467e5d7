//! The C++ that hands clang's hints to an allocator: a common part, and a part for each allocator.

const COMMON: &str = include_str!("common.cpp");
/// What the header of every shim says.
const MARK: &str = "Written by `memprof-db shim`";

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum HintAllocator {
    Jemalloc,
    Mimalloc,
}

impl HintAllocator {
    /// Also the name of its library.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

pub fn source(allocator: HintAllocator) -> String {
    let backend = match allocator {
        HintAllocator::Jemalloc => include_str!("jemalloc.cpp"),
        HintAllocator::Mimalloc => include_str!("mimalloc.cpp"),
    };
    COMMON.replace("@ALLOCATOR@", &allocator.name()).replace("@BACKEND@", backend)
}

/// Whether [`source`] wrote this text, in this release or another.
pub fn is_shim(text: &[u8]) -> bool {
    memchr::memmem::find(text, MARK.as_bytes()).is_some()
}
