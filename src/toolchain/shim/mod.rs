//! The C++ that hands clang's hints to an allocator: a common part, and a part for each allocator.

const COMMON: &str = include_str!("common.cpp");
/// What the header of every shim says.
const MARK: &str = "Written by `memprof-db shim`";

pub struct HintAllocator {
    /// Also the name of its library.
    pub name: &'static str,
    backend: &'static str,
}

pub const JEMALLOC: HintAllocator =
    HintAllocator { name: "jemalloc", backend: include_str!("jemalloc.cpp") };
pub const MIMALLOC: HintAllocator =
    HintAllocator { name: "mimalloc", backend: include_str!("mimalloc.cpp") };

pub fn source(allocator: &HintAllocator) -> String {
    COMMON.replace("@ALLOCATOR@", allocator.name).replace("@BACKEND@", allocator.backend)
}

/// Whether [`source`] wrote this text, in this release or another.
pub fn is_shim(text: &[u8]) -> bool {
    memchr::memmem::find(text, MARK.as_bytes()).is_some()
}
