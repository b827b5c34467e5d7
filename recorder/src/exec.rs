//! Follows a process into the programs that it starts.
//!
//! Mostly the environment does that, through `LD_PRELOAD`. If a program passes on an environment
//! without the recorder, an entry is added, which the new program removes again before it can see it.
//! Each start is noted in the file, so that `record` can name a program that left no profile.
//!
//! These functions may run in a child of `vfork`, which shares its parent's memory. So they take
//! none but the stack's.

use core::arch::naked_asm;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr::null;
use core::sync::atomic::Ordering::Relaxed;

use crate::allocation::record;
use crate::file::Position;
use crate::layout::{LIBRARY_NAME, kind, state};
use crate::lifecycle::has_had_threads;
use crate::next::{self, Spawn, Strings};
use crate::setup::{self, Path};
use crate::system::{self, Text, keeping_errno};
use crate::thread::Thread;

const PREFIX: &[u8] = b"LD_PRELOAD=";
/// In an entry that was added, this comes between the folder and the library's name.
pub const ADDED_MARK: &[u8] = b"./";
/// A larger environment is passed on as it is.
const MAX_ENTRIES: usize = 512;

type Entry = Text<1024>;

unsafe extern "C" {
    static mut environ: Strings;
}

/// The entries of a list that ends with a null pointer.
///
/// # Safety
/// It must be such a list, or null.
pub unsafe fn entries<'a>(list: Strings) -> &'a [*const c_char] {
    if list.is_null() {
        return &[];
    }
    // SAFETY: the caller promises the end.
    unsafe {
        let count = (0..).take_while(|index| !(*list.add(*index)).is_null()).count();
        core::slice::from_raw_parts(list, count)
    }
}

/// The libraries that an entry of the environment preloads.
fn preloaded<'a>(entry: &*const c_char) -> Option<impl Iterator<Item = &'a [u8]>> {
    // SAFETY: the entries of an environment are C strings.
    let value = unsafe { CStr::from_ptr(*entry) }.to_bytes().strip_prefix(PREFIX)?;
    Some(value.split(|byte| b": ".contains(byte)).filter(|path| !path.is_empty()))
}

fn is_ours(path: &[u8]) -> bool {
    path.starts_with(setup::folder()) && path.ends_with(LIBRARY_NAME.as_bytes())
}

pub fn hide_added_entry(environment: Strings) {
    let library = setup::library().to_bytes();
    let was_added = library.len() > setup::folder().len() + LIBRARY_NAME.len();
    // SAFETY: the kernel has made this list, on the stack.
    unsafe {
        if let [others @ .., last] = entries(environment)
            && was_added
            && preloaded(last).is_some_and(|mut paths| paths.next() == Some(library))
        {
            *environment.cast_mut().add(others.len()) = null();
        }
    }
}

/// The entry that a new program's environment needs at its end, where it overrides any other.
///
/// If the library is gone, or this user may not read it, the entry leaves it out. The loader would
/// otherwise complain on the program's standard error.
fn needed_entry(environment: &[*const c_char]) -> Option<Entry> {
    let current = || environment.iter().rev().find_map(preloaded).into_iter().flatten();
    let library = Path::of(&[setup::folder(), ADDED_MARK, LIBRARY_NAME.as_bytes()])?;
    let path = library.as_c_str().as_ptr();
    // SAFETY: the path ends with a NUL.
    let can_load =
        keeping_errno(|| unsafe { libc::syscall(libc::SYS_access, path, libc::R_OK) == 0 });
    if can_load == current().any(is_ours) {
        return None;
    }
    let ours = Some(library.as_bytes()).filter(|_| can_load);
    let mut entry = Entry::of(&[PREFIX])?;
    for (index, path) in ours.into_iter().chain(current().filter(|it| !is_ours(it))).enumerate() {
        entry.push(if index > 0 { b":" } else { b"" })?;
        entry.push(path)?;
    }
    Some(entry)
}

fn with_environment<T>(environment: Strings, start: impl FnOnce(Strings) -> T) -> T {
    #[inline(never)]
    fn with_entry<T>(old: &[*const c_char], entry: &Entry, start: impl FnOnce(Strings) -> T) -> T {
        let is_outdated = |entry| preloaded(entry).is_some_and(|mut paths| paths.any(is_ours));
        let added = [entry.as_c_str().as_ptr()];
        let mut new = [null(); MAX_ENTRIES];
        for (slot, entry) in
            new.iter_mut().zip(old.iter().filter(|it| !is_outdated(it)).chain(&added))
        {
            *slot = *entry;
        }
        start(new.as_ptr())
    }

    setup::ensure();
    // SAFETY: the program has passed this as an environment.
    let old = unsafe { entries(environment) };
    match needed_entry(old) {
        Some(entry) if old.len() + 2 <= MAX_ENTRIES => with_entry(old, &entry, start),
        _ => start(environment),
    }
}

fn file_count() -> u64 {
    setup::counters().map_or(0, |counters| counters.files.load(Relaxed))
}

/// Notes that a process starts a program, and returns where the note has the process's id.
fn note_child(pid: u64, first_file: u64, path: *const c_char) -> Option<Position> {
    let thread = Thread::current();
    if thread.is_busy() || path.is_null() {
        return None;
    }
    // SAFETY: the program has passed this as a path.
    let path = unsafe { CStr::from_ptr(path) }.to_bytes();
    record(thread, |recorder| {
        let heap = &mut recorder.heap;
        heap.tick()?;
        let parts = [&pid.to_le_bytes(), &first_file.to_le_bytes(), path];
        let position = heap.file.append_bytes(kind::CHILD, &parts)?;
        if heap.file.header().pid == pid {
            heap.file.header().state = state::REPLACED;
        }
        Ok(position)
    })
}

/// `call` returns only if it fails.
fn exec(path: *const c_char, environment: Strings, call: impl FnOnce(Strings) -> c_int) -> c_int {
    with_environment(environment, |environment| {
        let note = note_child(system::pid(), file_count(), path);
        let result = call(environment);
        if let Some(position) = note {
            record(Thread::current(), |recorder| {
                let file = &mut recorder.heap.file;
                if core::mem::take(file.word(position)) == file.header().pid {
                    file.header().state = state::RUNNING;
                }
                Ok(())
            });
        }
        result
    })
}

// SAFETY, for each call of a next function below: it gets the program's own arguments, and a valid
// environment.

#[unsafe(export_name = "execve")]
extern "C" fn exported_execve(path: *const c_char, words: Strings, environment: Strings) -> c_int {
    execve(path, words, environment)
}

fn execve(path: *const c_char, arguments: Strings, environment: Strings) -> c_int {
    exec(path, environment, |it| unsafe { next::EXECVE.get()(path, arguments, it) })
}

#[unsafe(export_name = "execvpe")]
extern "C" fn exported_execvpe(name: *const c_char, words: Strings, environment: Strings) -> c_int {
    execvpe(name, words, environment)
}

fn execvpe(name: *const c_char, arguments: Strings, environment: Strings) -> c_int {
    exec(name, environment, |it| unsafe { next::EXECVPE.get()(name, arguments, it) })
}

#[unsafe(no_mangle)]
extern "C" fn execv(path: *const c_char, arguments: Strings) -> c_int {
    execve(path, arguments, unsafe { environ })
}

#[unsafe(no_mangle)]
extern "C" fn execvp(name: *const c_char, arguments: Strings) -> c_int {
    execvpe(name, arguments, unsafe { environ })
}

#[unsafe(no_mangle)]
extern "C" fn fexecve(file: c_int, arguments: Strings, environment: Strings) -> c_int {
    let name = unsafe { entries(arguments) }.first().copied().unwrap_or(c"".as_ptr());
    exec(name, environment, |it| unsafe { next::FEXECVE.get()(file, arguments, it) })
}

#[unsafe(no_mangle)]
extern "C" fn execveat(
    folder: c_int,
    path: *const c_char,
    arguments: Strings,
    environment: Strings,
    flags: c_int,
) -> c_int {
    exec(path, environment, |it| unsafe {
        next::EXECVEAT.get()(folder, path, arguments, it, flags)
    })
}

/// Exports a function with a path and any number of arguments, which stable Rust cannot define.
/// It pushes those that came in registers next to those on the stack, which makes them one list.
macro_rules! export_with_list {
    ($symbol:literal, |$path:ident, $arguments:ident| $body:expr) => {
        const _: () = {
            extern "C" fn body($path: *const c_char, $arguments: Strings) -> c_int {
                $body
            }

            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            extern "C" fn entry() {
                naked_asm!(
                    "pop r11",
                    "push r9; push r8; push rcx; push rdx; push rsi",
                    "mov rsi, rsp",
                    "push r11",
                    "call {}",
                    "pop r11",
                    "add rsp, 40",
                    "push r11",
                    "ret",
                    sym body,
                )
            }
        };
    };
}

export_with_list!("execl", |path, arguments| execve(path, arguments, unsafe { environ }));
export_with_list!("execlp", |name, arguments| execvpe(name, arguments, unsafe { environ }));
export_with_list!("execle", |path, arguments| {
    // The environment follows the null pointer that ends the arguments.
    execve(path, arguments, unsafe { *arguments.add(entries(arguments).len() + 1) }.cast())
});

macro_rules! export_spawn {
    ($name:ident, $next:path) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name(
            result: *mut libc::pid_t,
            path: *const c_char,
            actions: usize,
            attributes: usize,
            arguments: Strings,
            environment: Strings,
        ) -> c_int {
            with_environment(environment, |environment| {
                let first_file = file_count();
                let mut own = 0;
                let pid = if result.is_null() { &raw mut own } else { result };
                let spawn: Spawn = $next.get();
                let status =
                    unsafe { spawn(pid, path, actions, attributes, arguments, environment) };
                if status == 0 {
                    note_child(unsafe { *pid } as u64, first_file, path);
                }
                status
            })
        }
    };
}

export_spawn!(posix_spawn, next::POSIX_SPAWN);
export_spawn!(posix_spawnp, next::POSIX_SPAWNP);

#[unsafe(export_name = "system")]
extern "C" fn run_in_shell(command: *const c_char) -> c_int {
    with_own_environment(|| unsafe { next::SYSTEM.get()(command) })
}

#[unsafe(no_mangle)]
extern "C" fn popen(command: *const c_char, mode: *const c_char) -> *mut c_void {
    with_own_environment(|| unsafe { next::POPEN.get()(command, mode) })
}

/// `system` and `popen` pass on the process's own environment, so that is replaced during the call.
/// With a second thread, which may be using it, that is not safe.
fn with_own_environment<T>(start: impl FnOnce() -> T) -> T {
    setup::ensure();
    if has_had_threads() {
        return start();
    }
    // SAFETY: this is the only thread, and the new list lasts until the old one is back.
    unsafe {
        let own = environ;
        with_environment(own, |environment| {
            environ = environment;
            let result = start();
            environ = own;
            result
        })
    }
}
