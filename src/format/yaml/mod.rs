//! Heap profiles as the YAML that `llvm-profdata show --memory` prints and `merge` takes.

mod events;
mod read;
mod write;

pub use read::read;
pub use write::{CallSiteStyle, write};

/// Whether text is meant as a heap profile, even if a key is misspelt.
pub fn is_likely<'a>(lines: impl Iterator<Item = &'a str> + Clone) -> bool {
    const KEYS: [&str; 6] = [
        "HeapProfileRecords",
        "DataAccessProfiles",
        "AllocSites",
        "CallSites",
        "Callstack",
        "MemInfoBlock",
    ];
    let is_key = |line: &str| {
        let line = line.trim_start_matches([' ', '\t', '-', '{', '"', '\'']);
        let mut rests = KEYS.iter().filter_map(|key| line.strip_prefix(key));
        rests.any(|rest| rest.trim_start_matches([' ', '"', '\'']).starts_with(':'))
    };
    let content =
        lines.clone().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    // That is how LLVM prints a profile without records.
    let is_empty_profile = content.skip_while(|line| *line == "---").eq(["{}", "..."]);
    is_empty_profile || lines.into_iter().any(is_key)
}
