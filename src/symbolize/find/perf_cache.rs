//! Where `perf record` keeps a copy of each binary that it saw, and `perf archive` unpacks to.

use std::env;
use std::path::PathBuf;

use crate::model::ids::BuildId;

/// The folder of one build. It holds `elf` for a binary, or `kallsyms` for the kernel.
pub fn folder_of(id: &BuildId) -> Option<PathBuf> {
    let chosen = env::var_os("PERF_BUILDID_DIR").map(PathBuf::from);
    let cache = chosen.or_else(|| Some(env::home_dir()?.join(".debug")))?;
    let digits = id.to_string();
    let (first, rest) = digits.split_at_checked(2)?;
    Some(cache.join(".build-id").join(first).join(rest))
}
