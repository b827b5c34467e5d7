//! Tells the frames of a profiler or an allocator, with which some profilers begin each stack.
//!
//! An allocator may be linked into the program, and its stacks may come in any format. So its
//! functions are known by names that a program's own are not likely to have.

use std::path::Path;

use super::frames::Described;
use crate::model::profilers::DHAT;

/// How their libraries' file names begin.
const LIBRARIES: [&str; 6] =
    ["libheaptrack_", "vgpreload_", "libjemalloc", "libtcmalloc", "libmimalloc", "libprofiler.so"];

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

/// What allocators put before the names of their functions. Rust's jemalloc has two of these.
const NAMESPACES: [&str; 5] = ["_rjem_", "je_", "tc_", "mi_", "__libc_"];

/// The C names of `operator new`. They are matched whole, since a program may have a `tc_new_session`.
const NEW_FUNCTIONS: [&str; 6] =
    ["tc_new", "tc_newarray", "mi_new", "mi_new_n", "mi_new_realloc", "mi_new_reallocn"];

/// How the other functions begin that a program calls, or that those jump to without leaving a frame.
const OUTER_PREFIXES: [&str; 8] = [
    // jemalloc
    "malloc_default",
    "do_rallocx",
    "newImpl<",
    "fallback_impl<",
    "fallbackNewImpl<",
    // gperftools and TCMalloc
    "tcmalloc::allocate_full_",
    "TCMallocInternal",
    "slow_alloc<tcmalloc::",
];

/// How the functions begin that only an allocator calls.
const INNER_PREFIXES: [&str; 22] = [
    // jemalloc
    "_rjem_",
    "je_prof_",
    "prof_backtrace",
    "prof_alloc_prep",
    "prof_tctx_create",
    "imalloc_",
    "irallocx_",
    "ixallocx_",
    // gperftools and TCMalloc
    "tcmalloc::",
    "MallocHook",
    "NewHook(void const*",
    "DoSampledAllocation(",
    "(anonymous namespace)::DoSampledAllocation(",
    // mimalloc. MySQL has functions that begin with `_mi_` too.
    "_mi_malloc_",
    "_mi_heap_",
    "_mi_page_malloc",
    "_mi_segment_",
    "_mi_arena_",
    "_mi_os_",
    "mi_heap_malloc",
    // The crate `dhat`
    "dhat::",
    "<dhat::",
];

/// What a function is to the allocator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Inner,
    /// One that the program calls, or that such a function jumps to.
    Outer,
}

pub fn is_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    LIBRARIES.iter().any(|prefix| name.starts_with(prefix))
}

fn without_namespace(name: &str) -> &str {
    NAMESPACES.iter().fold(name, |name, prefix| name.strip_prefix(prefix).unwrap_or(name))
}

/// Whether programs call this function to get memory. `name` is demangled.
pub fn is_entry_point(name: &str) -> bool {
    C_FUNCTIONS.contains(&without_namespace(name)) || name.starts_with("operator new")
}

fn is_new_function(name: &str) -> bool {
    NEW_FUNCTIONS.contains(&name.trim_end_matches("_nothrow").trim_end_matches("_aligned"))
}

/// `None` for a function that is not known to be the allocator's.
pub fn role(name: &str, profiler: &str) -> Option<Role> {
    let bare = without_namespace(name);
    let begins = |prefix: &&str| name.starts_with(prefix) || bare.starts_with(prefix);
    if is_entry_point(name) || is_new_function(name) || OUTER_PREFIXES.iter().any(begins) {
        return Some(Role::Outer);
    }
    // The crate `dhat` unwinds with this crate. Under another profiler, its allocations are its own.
    let is_unwinder = profiler == DHAT && name.starts_with("backtrace::");
    (is_unwinder || INNER_PREFIXES.iter().any(begins)).then_some(Role::Inner)
}

/// How many locations at the start of a stack are in the allocator.
///
/// No list has all of an allocator's inner functions, and some have no symbol. So a stack that
/// begins inside the allocator is cut at least up to the first outer function. jemalloc's all do.
pub fn depth(stack: &[u32], described: &[Described<'_>], profiler: &str) -> usize {
    let locations = stack.iter().map(|location| &described[*location as usize]);
    let begins_inside =
        profiler == "jemalloc" || locations.clone().next().is_some_and(|leaf| leaf.is_in_allocator);
    if !begins_inside {
        return 0;
    }
    let is_outer = |location: &Described<'_>| location.allocator_role == Some(Role::Outer);
    let inner = locations.clone().position(is_outer).unwrap_or(0);
    inner + locations.skip(inner).take_while(|location| location.is_in_allocator).count()
}

/// How many locations at the start of a stack the profile's own filter drops. As in pprof, a frame
/// goes with all that it calls, unless no frame that is kept calls it.
pub fn dropped_depth(stack: &[u32], described: &[Described<'_>]) -> usize {
    let locations = stack.iter().map(|location| &described[*location as usize]);
    let from_root = locations.enumerate().rev();
    let mut below_kept = from_root.skip_while(|(_, location)| location.has_dropped_frame);
    let outermost = below_kept.find(|(_, location)| location.has_dropped_frame);
    outermost.map_or(0, |(position, location)| position + usize::from(location.is_dropped))
}
