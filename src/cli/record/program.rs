//! The command to record: where its program is, and what kind of program that is.

use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Guard;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};

use crate::cli::messages::{Failure, shell_quoted};

/// What the C library searches when there is no `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";
/// The entry points of allocators that are linked in under names of their own, as Rust's are.
const PRIVATE_ALLOCATORS: [&str; 3] = ["mi_malloc_aligned", "_rjem_malloc", "tc_malloc"];
/// A hinted `operator new`, as the shim defines it.
const HINTED_NEW: &str = "_Znwm12__hot_cold_t";

pub struct Program {
    /// The command as it was typed. There is at least one word.
    pub words: Vec<OsString>,
    pub path: PathBuf,
    pub traits: Traits,
}

/// All false for a script, or for a file that cannot be read.
#[derive(Debug, Default)]
pub struct Traits {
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

impl Program {
    pub fn find(words: Vec<OsString>) -> Result<Self, Failure> {
        let word = words.first().cloned().unwrap_or_default();
        let path = find_executable(&word).ok_or_else(|| not_found(&word))?;
        Ok(Self { traits: Traits::of(&path), words, path })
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
        let words = self.words.iter().map(|word| shell_quoted(&word.to_string_lossy()));
        Vec::from_iter(words).join(" ")
    }

    /// The command, with no profiler yet.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.arg0(&self.words[0]).args(&self.words[1..]);
        command
    }
}

/// Where a shell would find this word, as an absolute path.
pub fn find_executable(word: &OsStr) -> Option<PathBuf> {
    let candidates = if word.as_bytes().contains(&b'/') {
        vec![PathBuf::from(word)]
    } else {
        let folders = std::env::var_os("PATH").unwrap_or_else(|| DEFAULT_PATH.into());
        std::env::split_paths(&folders).map(|folder| folder.join(word)).collect()
    };
    std::path::absolute(candidates.iter().find(|path| is_executable(path))?).ok()
}

fn is_executable(path: &Path) -> bool {
    let Ok(name) = CString::new(path.as_os_str().as_bytes()) else { return false };
    // SAFETY: `name` ends in a zero byte, and outlives the call.
    path.is_file() && unsafe { libc::access(name.as_ptr(), libc::X_OK) } == 0
}

fn not_found(word: &OsStr) -> Failure {
    let path = Path::new(word);
    let name = path.display();
    if is_executable(path) {
        Failure::new(format!("there is no command `{name}` on PATH"), format!("write ./{name}"))
    } else if path.exists() {
        Failure::new(format!("{name} is not an executable file"), "check its permissions")
    } else {
        let hint = "put the program and then its arguments after --, each as a word of its own";
        Failure::new(format!("there is no command `{name}`"), hint)
    }
}

impl Traits {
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
        let mut traits = Self {
            is_elf: true,
            is_static: file.section_by_name(".interp").is_none()
                && file.section_by_name(".text").is_some(),
            is_go: file.section_by_name(".go.buildinfo").is_some(),
            ..Self::default()
        };
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            let name = symbol.name().unwrap_or_default();
            traits.has_memprof |= name == "__memprof_init";
            if symbol.is_definition() {
                traits.has_shim |= name == HINTED_NEW;
                traits.has_jemalloc |= name == "mallctl";
                traits.has_own_allocator |= name == "malloc" || PRIVATE_ALLOCATORS.contains(&name);
            }
        }
        traits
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
