//! The command to record: where its program is, and what kind of program that is.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use memchr::memmem;
use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol};
use walkdir::{DirEntry, WalkDir};

use crate::base::guard::Guard;
use crate::base::shell::{self, find_executable};
use crate::error::{Error, Result};

/// The entry points of allocators that are linked in under names of their own, as Rust's are.
const PRIVATE_ALLOCATORS: [&str; 3] = ["mi_malloc_aligned", "_rjem_malloc", "tc_malloc"];
/// A hinted `operator new`, as the shim defines it.
const HINTED_NEW: &str = "_Znwm12__hot_cold_t";
const ELF_32_BIT: &[u8] = b"\x7fELF\x01";
const COUNTERS_SECTION: &str = "__llvm_prf_cnts";
/// Bounds the search for a child's program below a folder.
const MOST_FILES_SEARCHED: usize = 200_000;

pub struct Workload {
    /// The command as it was typed. There is at least one word.
    pub words: Vec<OsString>,
    pub path: PathBuf,
    pub executable: ExecutableFacts,
}

/// What a program's symbols and sections say about its allocator and instrumentation.
/// All false for a script, or for a file that cannot be read.
#[derive(Debug, Default)]
pub struct ExecutableFacts {
    pub is_elf: bool,
    pub has_memprof: bool,
    pub has_counters: bool,
    pub has_jemalloc: bool,
    pub has_own_allocator: bool,
    pub has_shim: bool,
    pub is_static: bool,
    pub is_go: bool,
    /// Whether it is 32-bit, or is linked to another C library than glibc.
    pub is_foreign: bool,
    /// Whether it runs as another user or group, for whom the loader preloads nothing.
    pub is_set_id: bool,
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
        gives_process_name(&self.path, name)
    }

    /// As it could be typed into a shell.
    pub fn command_line(&self) -> String {
        let words = self.words.iter().map(|word| shell::quote(&word.to_string_lossy()));
        Vec::from_iter(words).join(" ")
    }

    /// The program, and its arguments, of which a launcher's may be programs too.
    pub fn named_files(&self) -> impl Iterator<Item = PathBuf> {
        [self.path.clone()].into_iter().chain(self.words[1..].iter().map(PathBuf::from))
    }

    /// What is below the working directory and the program's own folder.
    pub fn files_nearby(&self) -> impl Iterator<Item = DirEntry> {
        let here = Path::new(".");
        let is_elsewhere = |folder: &&Path| folder.canonicalize().ok() != here.canonicalize().ok();
        let roots = [here].into_iter().chain(self.path.parent().filter(is_elsewhere));
        roots.flat_map(|root| WalkDir::new(root).into_iter().flatten().take(MOST_FILES_SEARCHED))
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

fn changes_identity(program: &Path) -> bool {
    let Ok(file) = program.metadata() else { return false };
    // SAFETY: these calls have no conditions.
    let (user, group) = unsafe { (libc::getuid(), libc::getgid()) };
    file.mode() & libc::S_ISUID != 0 && file.uid() != user
        || file.mode() & libc::S_ISGID != 0 && file.gid() != group
}

fn map(path: &Path) -> Option<Mmap> {
    // Opening a named pipe would wait for a writer.
    if !path.is_file() {
        return None;
    }
    // SAFETY: the map is only read, and a file that shrinks meanwhile ends in a clear error.
    Guard::open(path).and_then(|file| unsafe { Mmap::map(&file) }).ok()
}

/// False for a library. It reads no symbols, so it is quick enough for a whole folder.
pub fn is_program_with_counters(path: &Path) -> bool {
    let Some(bytes) = map(path) else { return false };
    ElfFile64::<LittleEndian>::parse(&*bytes).is_ok_and(|file| {
        let has = |section| file.section_by_name(section).is_some();
        has(COUNTERS_SECTION) && (has(".interp") || file.kind() == ObjectKind::Executable)
    })
}

impl ExecutableFacts {
    pub fn of(path: &Path) -> Self {
        let Some(bytes) = map(path) else { return Self::default() };
        let facts = match ElfFile64::parse(&*bytes) {
            Ok(file) => Self::of_elf(&file),
            Err(_) => Self { is_foreign: bytes.starts_with(ELF_32_BIT), ..Self::default() },
        };
        Self { is_set_id: facts.is_elf && changes_identity(path), ..facts }
    }

    fn of_elf(file: &ElfFile64<'_, LittleEndian>) -> Self {
        let loader = file.section_by_name(".interp").and_then(|section| section.data().ok());
        let mut has_private_allocator = false;
        let mut is_python = false;
        let mut facts = Self {
            is_elf: true,
            is_static: loader.is_none() && file.section_by_name(".text").is_some(),
            is_foreign: loader.is_some_and(|path| memmem::find(path, b"ld-musl").is_some()),
            has_counters: file.section_by_name(COUNTERS_SECTION).is_some(),
            is_go: file.section_by_name(".go.buildinfo").is_some(),
            ..Self::default()
        };
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            let name = symbol.name().unwrap_or_default();
            facts.has_memprof |= name == "__memprof_init";
            if symbol.is_definition() {
                facts.has_shim |= name == HINTED_NEW;
                facts.has_jemalloc |= name == "mallctl";
                facts.has_own_allocator |= name == "malloc";
                has_private_allocator |= PRIVATE_ALLOCATORS.contains(&name);
                is_python |= name == "Py_Initialize";
                // The loader has no loader itself, but the program that it starts is dynamic.
                facts.is_static &= name != "_rtld_global";
            }
        }
        // Python has mimalloc inside, and uses it only if it is told to.
        facts.has_own_allocator |= has_private_allocator && !is_python;
        facts
    }

    pub fn blind_spot(&self) -> Option<BlindSpot> {
        let (reason, remedy) = if self.is_go {
            ("is a Go program", "write a heap profile with Go's runtime/pprof, and ingest that")
        } else if self.has_memprof {
            ("has MemProf's allocator", "record it --with memprof")
        } else if self.is_static {
            ("is linked statically", "link it dynamically")
        } else if self.is_foreign {
            ("is 32-bit, or does not use glibc", "record a 64-bit build that does")
        } else if self.is_set_id {
            ("is set-uid or set-gid", "record a copy without that bit, as the user that it needs")
        } else if self.has_shim {
            ("gives its blocks to an allocator that takes hints", "record a build without the shim")
        } else if self.has_jemalloc {
            (
                "has jemalloc inside",
                "record it --with jemalloc, or link jemalloc as a shared library",
            )
        } else if self.has_own_allocator {
            ("has an allocator of its own", "build it with the C library's, or a shared one")
        } else {
            return None;
        };
        Some(BlindSpot { reason, remedy })
    }
}

/// Whether the kernel calls a process `name` that was started as `path`.
pub fn gives_process_name(path: &Path, name: &[u8]) -> bool {
    const LONGEST: usize = 15;
    path.file_name().is_some_and(|own| own.as_bytes().iter().take(LONGEST).eq(name))
}
