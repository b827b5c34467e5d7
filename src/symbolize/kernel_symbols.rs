//! The names of the functions of a kernel and its modules, from its list of symbols.

use std::collections::BTreeMap;
use std::path::Path;

use super::elf::PAGE;
use super::find::search::perf_cache_folder;
use crate::base::guard::Guard;
use crate::model::ids::BuildId;
use crate::model::sample::trace::{Kernel, MappedFile, Trace};

const RUNNING_SYMBOLS: &str = "/proc/kallsyms";
const RUNNING_NOTES: &str = "/sys/kernel/notes";

/// Sorted by distance from a start, which is the same wherever the code was loaded.
type Functions = Vec<(u64, Box<str>)>;

pub struct KernelSymbols {
    /// They start at the anchor symbol.
    kernel: Functions,
    /// By name. Each module starts with the page of its first function.
    modules: BTreeMap<String, Functions>,
}

impl KernelSymbols {
    /// Takes the list of the running kernel if this is the recorded one, or else perf's copy.
    pub fn find(trace: &Trace) -> Option<Self> {
        let kernel = trace.kernel.as_ref()?;
        let build_id =
            trace.files.iter().filter(|it| it.is_kernel()).find_map(|it| it.build_id.as_ref());
        let running = Path::new(RUNNING_SYMBOLS);
        let running = match build_id {
            Some(id) if has_build_id(RUNNING_NOTES, id) => Self::read(running, kernel, |_| true),
            Some(_) => None,
            // Another kernel would hardly both start and end at the same addresses.
            None => Self::read(running, kernel, |addresses| {
                let ends = [kernel.addresses.start, kernel.addresses.end];
                ends.iter().all(|end| addresses.contains(end))
            }),
        };
        let Some(mut symbols) = running else {
            return Self::read(&perf_cache_folder(build_id?)?.join("kallsyms"), kernel, |_| true);
        };
        // Another build of a module may have been loaded since.
        for file in &trace.files {
            if let Some((name, id)) = file.kernel_module().zip(file.build_id.as_ref())
                && !has_build_id(&format!("/sys/module/{name}/notes/.note.gnu.build-id"), id)
            {
                symbols.modules.remove(&name);
            }
        }
        Some(symbols)
    }

    /// `is_right` gets every address of the list, and says whether the list is of the recorded
    /// kernel.
    fn read(path: &Path, kernel: &Kernel, is_right: impl Fn(&[u64]) -> bool) -> Option<Self> {
        let bytes = Guard::read(path).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let mut lines = Vec::from_iter(text.lines().filter_map(SymbolLine::parse));
        let anchor = lines.iter().find(|line| line.name == kernel.anchor)?.address;
        // A user who may not know the addresses sees zeros.
        if anchor == 0 || !is_right(&Vec::from_iter(lines.iter().map(|line| line.address))) {
            return None;
        }
        lines.retain(|line| line.is_function && line.address >= anchor);
        lines.sort_by_key(|line| line.address);
        let mut modules = BTreeMap::<&str, Vec<&SymbolLine>>::new();
        for line in &lines {
            line.module.into_iter().for_each(|name| modules.entry(name).or_default().push(line));
        }
        let modules = modules.into_iter().map(|(name, lines)| {
            let start = lines[0].address / PAGE * PAGE;
            (name.to_owned(), lines.iter().map(|line| line.counted_from(start)).collect())
        });
        Some(Self {
            kernel: lines.iter().map(|line| line.counted_from(anchor)).collect(),
            modules: modules.collect(),
        })
    }

    /// The function at this offset, if the file is the kernel or one of its modules.
    pub fn at(&self, file: &MappedFile, offset: u64) -> Option<&str> {
        let functions = if file.is_kernel() {
            &self.kernel
        } else {
            self.modules.get(&file.kernel_module()?)?
        };
        let after = functions.partition_point(|(start, _)| *start <= offset);
        functions[..after].last().map(|(_, name)| &**name)
    }
}

fn has_build_id(notes: &str, id: &BuildId) -> bool {
    hex::encode(Guard::read(Path::new(notes)).unwrap_or_default()).contains(&id.to_string())
}

/// `ADDRESS KIND NAME`, and perhaps `[MODULE]`.
struct SymbolLine<'a> {
    address: u64,
    is_function: bool,
    name: &'a str,
    module: Option<&'a str>,
}

impl<'a> SymbolLine<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.split_ascii_whitespace();
        Some(Self {
            address: u64::from_str_radix(words.next()?, 16).ok()?,
            is_function: ["t", "T", "w", "W"].contains(&words.next()?),
            name: words.next()?,
            module: words.next().map(|word| word.trim_matches(['[', ']'])),
        })
    }

    fn counted_from(&self, start: u64) -> (u64, Box<str>) {
        (self.address - start, self.name.into())
    }
}
