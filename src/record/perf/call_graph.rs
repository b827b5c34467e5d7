//! How perf is to find callers, and which way suits a program.

use std::collections::BTreeSet;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use object::{Object, ObjectSymbol};

use crate::record::workload::ExecutableFacts;
use crate::symbolize::find::libraries;
use crate::symbolize::{ElfFile, FileTables};

/// The most of a stack that fits in a sample.
const MOST_STACK_BYTES: u32 = 65528;

/// How the names of the languages' own libraries start. Few systems build them with frame
/// pointers, and every program needs them, so they do not count.
const RUNTIMES: [&str; 11] = [
    "ld-",
    "libc.",
    "libm.",
    "libdl.",
    "librt.",
    "libpthread.",
    "libgcc_s.",
    "libstdc++.",
    "libc++.",
    "libc++abi.",
    "libunwind.",
];

/// A program that calls one of these may leave its work to code that its file does not name.
const LAUNCHING_FUNCTIONS: [&str; 13] = [
    "execl",
    "execle",
    "execlp",
    "execv",
    "execve",
    "execvp",
    "execvpe",
    "fexecve",
    "posix_spawn",
    "posix_spawnp",
    "system",
    "popen",
    "dlopen",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallGraph {
    FramePointers,
    Dwarf { stack_bytes: Option<u32> },
}

impl FromStr for CallGraph {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = text.strip_prefix("dwarf,").and_then(|digits| digits.parse().ok());
        match (text, size) {
            ("fp", _) => Ok(Self::FramePointers),
            _ if !cfg!(target_arch = "x86_64") => Err("this processor has only fp".to_owned()),
            ("dwarf", _) | (_, Some(1..=MOST_STACK_BYTES)) => Ok(Self::Dwarf { stack_bytes: size }),
            _ => Err(format!("write fp, dwarf, or dwarf,BYTES with at most {MOST_STACK_BYTES}")),
        }
    }
}

impl CallGraph {
    /// Frame pointers if they give the program's true callers, since they cost far less.
    pub fn suiting(program: &Path) -> Self {
        let facts = ExecutableFacts::of(program);
        let can_unwind = cfg!(target_arch = "x86_64") && (facts.is_elf || !facts.is_foreign);
        // Go always keeps them, and has no `.eh_frame` to say so.
        let has_them = !can_unwind
            || facts.is_go
            || ElfFile::open(program).is_ok_and(|file| !launches(&file) && all_keep_them(file));
        if has_them { Self::FramePointers } else { Self::Dwarf { stack_bytes: None } }
    }
}

fn launches(program: &ElfFile) -> bool {
    program.parse().is_ok_and(|parsed| {
        let mut names = parsed.dynamic_symbols().filter_map(|symbol| symbol.name().ok());
        names.any(|name| LAUNCHING_FUNCTIONS.contains(&name))
    })
}

/// Whether the program and the libraries that it needs keep frame pointers.
fn all_keep_them(program: ElfFile) -> bool {
    let mut seen = BTreeSet::new();
    let mut waiting = vec![program];
    while let Some(file) = waiting.pop() {
        for path in libraries::candidates(&file) {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if !RUNTIMES.iter().any(|start| name.starts_with(start)) && seen.insert(name) {
                waiting.extend(ElfFile::open(&path).ok());
            }
        }
        if !FileTables::new(Arc::new(file)).is_some_and(|tables| tables.keeps_frame_pointers()) {
            return false;
        }
    }
    true
}
