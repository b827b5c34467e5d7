//! The command to record: where its program is, and what kind of program that is.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};

use crate::base::guard::Guard;
use crate::base::shell::{self, find_executable};
use crate::error::{Error, Result};

/// The entry points of allocators that are linked in under names of their own, as Rust's are.
const PRIVATE_ALLOCATORS: [&str; 3] = ["mi_malloc_aligned", "_rjem_malloc", "tc_malloc"];
/// A hinted `operator new`, as the shim defines it.
const HINTED_NEW: &str = "_Znwm12__hot_cold_t";

pub struct Workload {
    /// The command as it was typed. There is at least one word.
    pub words: Vec<OsString>,
    pub path: PathBuf,
    pub executable: ExecutableFacts,
}

/// What a program's symbols and sections say about its allocator.
/// All false for a script, or for a file that cannot be read.
#[derive(Debug, Default)]
pub struct ExecutableFacts {
    pub is_elf: bool,
    pub has_memprof: bool,
    pub has_jemalloc: bool,
    pub has_own_allocator: bool,
    pub has_shim: bool,
    pub is_static: bool,
    pub is_go: bool,
}

/// Why replacing `malloc` shows little or nothing of a program.
pub struct BlindSpot {
    pub reason: &'static str,
    pub remedy: &'static str,
}

impl Workload {
    pub fn find(words: Vec<OsString>) -> Result<Self> {
        let word = words.first().cloned().unwrap_or_default();
        let path = find_executable(&word).ok_or_else(|| not_found(&word))?;
        Ok(Self { executable: ExecutableFacts::of(&path), words, path })
    }

    pub fn name(&self) -> String {
        self.words[0].to_string_lossy().into_owned()
    }

    /// The last part of the first word.
    pub fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The name of the file that symbolic links lead to.
    pub fn real_file_name(&self) -> Option<String> {
        Some(self.path.canonicalize().ok()?.file_name()?.to_string_lossy().into_owned())
    }

    /// Whether the kernel gives a process this name when it starts the program.
    pub fn has_process_name(&self, name: &[u8]) -> bool {
        const LONGEST: usize = 15;
        self.path.file_name().is_some_and(|own| own.as_bytes().iter().take(LONGEST).eq(name))
    }

    /// As it could be typed into a shell.
    pub fn command_line(&self) -> String {
        let words = self.words.iter().map(|word| shell::quote(&word.to_string_lossy()));
        Vec::from_iter(words).join(" ")
    }

    /// The command, with no profiler yet.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.arg0(&self.words[0]).args(&self.words[1..]);
        command
    }
}

fn not_found(word: &OsStr) -> Error {
    let path = Path::new(word);
    let name = path.display();
    if find_executable(Path::new(".").join(word)).is_some() {
        Error::argument(format!("there is no command `{name}` on PATH"), format!("write ./{name}"))
    } else if path.exists() {
        Error::argument(format!("{name} is not an executable file"), "check its permissions")
    } else {
        let hint = "put the program and then its arguments after --, each as a word of its own";
        Error::argument(format!("there is no command `{name}`"), hint)
    }
}

impl ExecutableFacts {
    pub fn of(path: &Path) -> Self {
        // Opening a named pipe would wait for a writer.
        if !path.is_file() {
            return Self::default();
        }
        // SAFETY: the map is only read, and a file that shrinks meanwhile ends in a clear error.
        let mapped = Guard::open(path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
        let Ok(bytes) = mapped else { return Self::default() };
        ElfFile64::parse(&*bytes).map(|file| Self::of_elf(&file)).unwrap_or_default()
    }

    fn of_elf(file: &ElfFile64<'_, LittleEndian>) -> Self {
        let mut facts = Self {
            is_elf: true,
            is_static: file.section_by_name(".interp").is_none()
                && file.section_by_name(".text").is_some(),
            is_go: file.section_by_name(".go.buildinfo").is_some(),
            ..Self::default()
        };
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            let name = symbol.name().unwrap_or_default();
            facts.has_memprof |= name == "__memprof_init";
            if symbol.is_definition() {
                facts.has_shim |= name == HINTED_NEW;
                facts.has_jemalloc |= name == "mallctl";
                facts.has_own_allocator |= name == "malloc" || PRIVATE_ALLOCATORS.contains(&name);
            }
        }
        facts
    }

    pub fn blind_spot(&self) -> Option<BlindSpot> {
        let (reason, remedy) = if self.is_go {
            ("is a Go program", "write a heap profile with Go's runtime/pprof, and ingest that")
        } else if self.has_memprof {
            ("has MemProf's allocator", "record it --with memprof")
        } else if self.is_static {
            ("is linked statically", "link it dynamically")
        } else if self.has_shim {
            ("gives its blocks to an allocator that takes hints", "record a build without the shim")
        } else if self.has_own_allocator {
            ("has an allocator of its own", "build it with the C library's malloc")
        } else {
            return None;
        };
        Some(BlindSpot { reason, remedy })
    }
}
