//! The profilers that rules single out, as the column `runs.profiler` names them.

/// The profiler of every heap format of LLVM.
pub const MEMPROF: &str = "memprof";
pub const DHAT: &str = "dhat";
pub const PERF: &str = "perf";
