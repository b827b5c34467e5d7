//! The names of a kernel's functions, from its list of symbols, where there is no `vmlinux`.

use std::path::Path;

use super::find::search::perf_cache_folder;
use crate::base::guard::Guard;
use crate::model::ids::BuildId;
use crate::model::sample::trace::Kernel;

const RUNNING_SYMBOLS: &str = "/proc/kallsyms";
const RUNNING_NOTES: &str = "/sys/kernel/notes";

/// Sorted by distance from the kernel's anchor symbol, which is the same wherever it was loaded.
pub struct KernelSymbols(Vec<(u64, Box<str>)>);

impl KernelSymbols {
    /// Takes perf's copy of the list, or that of the running kernel if this is the recorded one.
    pub fn find(kernel: &Kernel, build_id: Option<&BuildId>) -> Option<Self> {
        let running = Path::new(RUNNING_SYMBOLS);
        let Some(id) = build_id else {
            // Another kernel would hardly both start and end at the same addresses.
            return Self::read(running, kernel, |addresses| {
                let ends = [kernel.addresses.start, kernel.addresses.end];
                ends.iter().all(|end| addresses.contains(end))
            });
        };
        let is_running = |_: &[u64]| {
            let notes = Guard::read(Path::new(RUNNING_NOTES)).unwrap_or_default();
            hex::encode(notes).contains(&id.to_string())
        };
        perf_cache_folder(id)
            .and_then(|folder| Self::read(&folder.join("kallsyms"), kernel, |_| true))
            .or_else(|| Self::read(running, kernel, is_running))
    }

    /// `is_right` gets every address of the list, and says whether the list is of the recorded
    /// kernel.
    fn read(path: &Path, kernel: &Kernel, is_right: impl Fn(&[u64]) -> bool) -> Option<Self> {
        let bytes = Guard::read(path).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let lines = Vec::from_iter(text.lines().filter_map(parse_line));
        let (anchor, ..) = *lines.iter().find(|(.., name)| *name == kernel.anchor)?;
        // A user who may not know the addresses sees zeros.
        if anchor == 0 || !is_right(&Vec::from_iter(lines.iter().map(|(address, ..)| *address))) {
            return None;
        }
        let functions = lines.iter().filter(|(_, kind, _)| ["t", "T", "w", "W"].contains(kind));
        let mut symbols: Vec<(u64, Box<str>)> = functions
            .filter_map(|(address, _, name)| Some((address.checked_sub(anchor)?, (*name).into())))
            .collect();
        symbols.sort_by_key(|(distance, _)| *distance);
        Some(Self(symbols))
    }

    pub fn at(&self, distance: u64) -> Option<&str> {
        let after = self.0.partition_point(|(start, _)| *start <= distance);
        self.0[..after].last().map(|(_, name)| &**name)
    }
}

/// `ADDRESS KIND NAME`
fn parse_line(line: &str) -> Option<(u64, &str, &str)> {
    let mut words = line.split_ascii_whitespace();
    Some((u64::from_str_radix(words.next()?, 16).ok()?, words.next()?, words.next()?))
}
