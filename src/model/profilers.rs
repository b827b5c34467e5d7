//! The names of the profilers that get special treatment, as the column `runs.profiler` has them.

/// The profiler of every heap format of LLVM.
pub const MEMPROF: &str = "memprof";
/// Our own recorder.
pub const BUILTIN: &str = "builtin";
pub const HEAPTRACK: &str = "heaptrack";
pub const DHAT: &str = "dhat";
pub const PERF: &str = "perf";
