//! Tells the frames of a profiler or an allocator, with which some profilers begin each stack.

use std::path::Path;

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

/// How the names of functions begin, in an allocator that is linked into the program.
fn inner_prefixes(profiler: &str) -> &'static [&'static str] {
    match profiler {
        "jemalloc" => {
            &["je_", "_rjem_", "prof_", "imalloc", "irallocx", "malloc_default", "newImpl"]
        }
        "gperftools" | "tcmalloc" => &["tc_", "tcmalloc::", "TCMallocInternal", "MallocHook"],
        "dhat" => &["dhat::", "<dhat::", "backtrace::"],
        _ => &[],
    }
}

pub fn is_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    LIBRARIES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether programs call this function to get memory. `name` is demangled.
pub fn is_entry_point(name: &str) -> bool {
    C_FUNCTIONS.contains(&name) || name.starts_with("operator new")
}

pub fn is_function(name: &str, profiler: &str) -> bool {
    is_entry_point(name) || inner_prefixes(profiler).iter().any(|prefix| name.starts_with(prefix))
}
