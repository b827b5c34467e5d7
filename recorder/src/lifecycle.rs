//! The start and the end of a process.

use core::arch::asm;
use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::allocation::record;
use crate::file::File;
use crate::layout::{kind, state};
use crate::next::{self, Strings};
use crate::system::{self, Descriptor, Full, Text, keeping_errno};
use crate::thread::Thread;
use crate::{exec, setup};

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    /// Frees what the C library keeps for itself. It exists for leak checkers.
    fn __libc_freeres();
    static mut __libc_single_threaded: bool;
}

/// It is kept for the files of forks, since a program may overwrite its arguments.
struct Program {
    /// As `layout::kind::COMMAND` has it. Arguments that do not fit are left out.
    command: Text<{ 16 << 10 }>,
    suppressions: Option<&'static CStr>,
}

struct Shared(UnsafeCell<Program>);

// SAFETY: it is used only under the recorder's lock.
unsafe impl Sync for Shared {}

static PROGRAM: Shared =
    Shared(UnsafeCell::new(Program { command: Text::new(), suppressions: None }));

/// The process that started this program. Any other is a fork.
static FIRST_PID: AtomicU64 = AtomicU64::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn(c_int, Strings, Strings) = on_start;

extern "C" fn on_start(_: c_int, arguments: Strings, environment: Strings) {
    setup::ensure();
    FIRST_PID.store(system::pid(), Relaxed);
    exec::hide_added_entry(environment);
    let suppressions = default_suppressions();
    let thread = Thread::current();
    record(thread, |recorder| {
        // SAFETY: we hold the lock, and the kernel has given the path and the arguments.
        unsafe {
            let program = &mut *PROGRAM.0.get();
            program.suppressions = suppressions;
            let path = libc::getauxval(libc::AT_EXECFN) as *const c_char;
            let mut words = [&path].into_iter().chain(exec::entries(arguments));
            words.try_for_each(|word| {
                program.command.push(CStr::from_ptr(*word).to_bytes_with_nul())
            });
        }
        describe_program(&mut recorder.heap.file)
    });
    // This is registered before the handler that runs all destructors, and so runs after it.
    // SAFETY: both handlers stay loaded.
    thread.while_busy(|| unsafe {
        on_exit(on_end, null_mut());
        libc::pthread_atfork(None, None, Some(on_fork));
    });
}

/// Called under the lock. Before the constructor has run, there is nothing to say.
pub fn describe_program(file: &mut File) -> Result<(), Full> {
    // SAFETY: the caller holds the lock.
    let program = unsafe { &*PROGRAM.0.get() };
    if !program.command.as_bytes().is_empty() {
        file.append_bytes(kind::COMMAND, &[program.command.as_bytes()])?;
    }
    if let Some(suppressions) = program.suppressions {
        file.append_bytes(kind::SUPPRESSIONS, &[suppressions.to_bytes()])?;
    }
    Ok(())
}

fn default_suppressions() -> Option<&'static CStr> {
    type Function = unsafe extern "C" fn() -> *const c_char;
    let address: usize;
    // SAFETY: a weak symbol is null unless the program defines it, as a function that returns a
    // constant text. Stable Rust cannot declare one.
    unsafe {
        asm!(
            ".weak __lsan_default_suppressions",
            "mov {}, [rip + __lsan_default_suppressions@GOTPCREL]",
            out(reg) address,
        );
        let text = core::mem::transmute::<usize, Option<Function>>(address)?();
        (!text.is_null()).then(|| CStr::from_ptr(text))
    }
}

/// Makes the child's file at once, since it may soon give up the right to.
extern "C" fn on_fork() {
    let thread = Thread::current();
    thread.forget_samples();
    if !thread.is_busy() {
        record(thread, |_| Ok(()));
    }
}

extern "C" fn on_end(status: c_int, _: *mut c_void) {
    let thread = Thread::current();
    if thread.is_busy() {
        return;
    }
    // A child of `vfork` shares its parent's file.
    let has_own_blocks = record(thread, |recorder| {
        let heap = &mut recorder.heap;
        Ok(heap.file.header().pid == system::pid() && heap.blocks.iter().next().is_some())
    });
    if has_own_blocks == Some(true) && is_only_thread() && !may_have_inherited_locks() {
        thread.last_block.set(0);
        // SAFETY: no other code runs from here on.
        unsafe { __libc_freeres() };
    }
    note_exit(status);
}

/// A lock that another thread held at a fork stays locked in the child.
fn may_have_inherited_locks() -> bool {
    system::pid() != FIRST_PID.load(Relaxed) && has_had_threads()
}

/// Whether this process, or one from which it was forked, has started a second thread.
pub fn has_had_threads() -> bool {
    // SAFETY: the C library changes it only while there is one thread.
    unsafe { !__libc_single_threaded }
}

fn is_only_thread() -> bool {
    /// A folder has two links, and one for each folder in it.
    const LINKS_WITH_ONE_THREAD: u64 = 3;
    // SAFETY: all zeros is a valid status, which the call only writes.
    keeping_errno(|| unsafe {
        let mut status: libc::stat = core::mem::zeroed();
        let path = c"/proc/self/task".as_ptr();
        libc::syscall(libc::SYS_newfstatat, libc::AT_FDCWD, path, &raw mut status, 0);
        status.st_nlink == LINKS_WITH_ONE_THREAD
    })
}

#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    setup::ensure();
    if !Thread::current().is_busy() {
        note_exit(status);
    }
    // SAFETY: it takes any status.
    unsafe { next::EXIT.get()(status) }
}

#[unsafe(no_mangle)]
extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}

fn note_exit(status: c_int) {
    record(Thread::current(), |recorder| {
        let heap = &mut recorder.heap;
        if heap.file.header().pid != system::pid() {
            return Ok(());
        }
        let now = heap.tick()?;
        heap.count_live_lifetimes(now);
        heap.note_own_bytes();
        let header = heap.file.header();
        header.max_rss = max_rss().unwrap_or(0);
        header.exit_status = u64::from(status as u8);
        header.state = state::EXITED;
        Ok(())
    });
}

/// `getrusage` would include the program that this one has replaced.
fn max_rss() -> Option<u64> {
    let status = Descriptor::open(c"/proc/self/status", libc::O_RDONLY)?;
    status.find_line(&mut [0; 1024], |line| {
        let kibibytes = line.strip_prefix(b"VmHWM:")?.strip_suffix(b"kB")?.trim_ascii();
        Some(str::from_utf8(kibibytes).ok()?.parse::<u64>().ok()? * 1024)
    })
}
