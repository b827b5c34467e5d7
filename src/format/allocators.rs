//! Recognizes the frames of a profiler or an allocator, with which some profilers begin each stack.
//!
//! An allocator may be linked into the program, and its stacks may come in any format. So all of
//! them are looked for in every profile, by names that a program's own functions are unlikely to have.

use std::path::Path;

use super::snapshot::{AllocatorFrames, Snapshot};
use super::text_dumps::{gperftools, jemalloc};
use super::{dhat, heaptrack};

const ALLOCATORS: [AllocatorFrames; 6] = [
    heaptrack::ALLOCATOR,
    dhat::ALLOCATOR,
    jemalloc::ALLOCATOR,
    gperftools::ALLOCATOR,
    MIMALLOC,
    GLIBC,
];

// These two write no profiles, and so have no folder.
const MIMALLOC: AllocatorFrames = AllocatorFrames {
    libraries: &["libmimalloc"],
    namespaces: &["mi_"],
    new_functions: &["mi_new", "mi_new_n", "mi_new_realloc", "mi_new_reallocn"],
    outer_prefixes: &[],
    // `_mi_` alone would match functions of MySQL too.
    inner_prefixes: &[
        "_mi_malloc_",
        "_mi_heap_",
        "_mi_page_malloc",
        "_mi_segment_",
        "_mi_arena_",
        "_mi_os_",
        "mi_heap_malloc",
    ],
};
const GLIBC: AllocatorFrames =
    AllocatorFrames { namespaces: &["__libc_"], ..AllocatorFrames::NONE };

const C_FUNCTIONS: [&str; 12] = [
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "aligned_alloc",
    "memalign",
    "posix_memalign",
    "valloc",
    "pvalloc",
    "mallocx",
    "rallocx",
    "xallocx",
];

/// Where in the allocator a function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AllocatorRole {
    /// Only the allocator itself calls it.
    Inner,
    /// The program calls it, or calls a function that reaches it by a tail call.
    Outer,
}

pub fn is_allocator_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    ALLOCATORS.iter().flat_map(|it| it.libraries).any(|prefix| name.starts_with(prefix))
}

fn without_namespace(name: &str) -> &str {
    let namespaces = ALLOCATORS.iter().flat_map(|it| it.namespaces);
    namespaces.fold(name, |name, prefix| name.strip_prefix(prefix).unwrap_or(name))
}

/// Whether programs call this function to get memory. `name` is demangled.
pub fn is_entry_point(name: &str) -> bool {
    C_FUNCTIONS.contains(&without_namespace(name)) || name.starts_with("operator new")
}

/// `None` for a function that is not known to be an allocator's. `name` is demangled.
pub fn role(name: &str, snapshot: &Snapshot) -> Option<AllocatorRole> {
    let bare = without_namespace(name);
    let begins = |prefix: &&str| name.starts_with(prefix) || bare.starts_with(prefix);
    let without_variant = name.trim_end_matches("_nothrow").trim_end_matches("_aligned");
    let is_outer = |it: &AllocatorFrames| {
        it.new_functions.contains(&without_variant) || it.outer_prefixes.iter().any(begins)
    };
    if is_entry_point(name) || ALLOCATORS.iter().any(is_outer) {
        return Some(AllocatorRole::Outer);
    }
    // Under another profiler, the same unwinder would be a part of the program.
    let is_unwinder = snapshot.unwinder_prefix.is_some_and(|prefix| name.starts_with(prefix));
    let is_inner = is_unwinder || ALLOCATORS.iter().flat_map(|it| it.inner_prefixes).any(begins);
    is_inner.then_some(AllocatorRole::Inner)
}
