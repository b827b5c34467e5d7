//! Memory, files and time, straight from the kernel.
//!
//! Files are opened by system call, since the C library's `open` is a point at which a thread can
//! be cancelled, and another preloaded library may have replaced it.

use core::alloc::{GlobalAlloc, Layout};
use core::ffi::{CStr, c_int, c_void};
use core::ptr::{NonNull, null_mut};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const PAGE: usize = 4096;

/// There is no more memory, or no more room in the file.
pub struct Full;

impl From<alloc::collections::TryReserveError> for Full {
    fn from(_: alloc::collections::TryReserveError) -> Self {
        Self
    }
}

impl From<hashbrown::TryReserveError> for Full {
    fn from(_: hashbrown::TryReserveError) -> Self {
        Self
    }
}

/// The allocator of the recorder's tables. They are few and large, so each gets pages of its own.
pub struct Pages;

/// How many bytes [`Pages`] has handed out.
pub static TABLE_BYTES: AtomicUsize = AtomicUsize::new(0);

// SAFETY: pages are aligned for every type here, and belong to nobody else.
unsafe impl GlobalAlloc for Pages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Ok(pages) = map_private(layout.size()) else { return null_mut() };
        // A hash table touches all its pages, in no order. So large ones pay, and one call is quicker
        // than a fault for each.
        for advice in [libc::MADV_HUGEPAGE, libc::MADV_POPULATE_WRITE] {
            advise(pages.as_ptr(), layout.size(), advice);
        }
        TABLE_BYTES.fetch_add(layout.size(), Relaxed);
        pages.as_ptr().cast()
    }

    unsafe fn dealloc(&self, pages: *mut u8, layout: Layout) {
        TABLE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller gives these pages up.
        unsafe { libc::munmap(pages.cast(), layout.size()) };
    }
}

/// Zeroed memory that a forked child does not inherit.
pub fn map_private(size: usize) -> Result<NonNull<c_void>, Full> {
    let pages = map(size, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)?;
    advise(pages.as_ptr(), size, libc::MADV_DONTFORK);
    Ok(pages)
}

fn map(size: usize, flags: c_int, descriptor: c_int) -> Result<NonNull<c_void>, Full> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the kernel picks an address that is free.
    mapped(unsafe { libc::mmap(null_mut(), size, access, flags, descriptor, 0) })
}

/// Checks what `mmap` or `mremap` returned.
pub fn mapped(pages: *mut c_void) -> Result<NonNull<c_void>, Full> {
    NonNull::new(pages).filter(|_| pages != libc::MAP_FAILED).ok_or(Full)
}

/// Whether the kernel took the advice.
pub fn advise(pages: *mut c_void, size: usize, advice: c_int) -> bool {
    // SAFETY: no advice that is given here changes the content in this process.
    unsafe { libc::madvise(pages, size, advice) == 0 }
}

/// Whether the word at this aligned address can be read.
pub fn is_readable(address: u64) -> bool {
    // The kernel reads the set of signals before it refuses the operation. Sandboxes allow this call.
    const NO_OPERATION: c_int = -1;
    // SAFETY: the call always fails, and so changes nothing.
    let result = unsafe { libc::syscall(libc::SYS_rt_sigprocmask, NO_OPERATION, address, 0, 8) };
    result == -1 && errno() == libc::EINVAL
}

pub fn errno() -> c_int {
    // SAFETY: each thread has one.
    unsafe { *libc::__errno_location() }
}

#[inline]
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: each thread has one, for as long as it lives.
    unsafe {
        let errno = libc::__errno_location();
        let saved = *errno;
        let result = work();
        *errno = saved;
        result
    }
}

pub fn nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Whether the process has never had a second thread.
#[inline]
pub fn is_single_threaded() -> bool {
    unsafe extern "C" {
        static __libc_single_threaded: bool;
    }
    // SAFETY: only the one thread changes it, before it starts another.
    unsafe { __libc_single_threaded }
}

pub fn pid() -> u64 {
    // SAFETY: the call has no conditions.
    unsafe { libc::getpid() as u64 }
}

/// An open file. None stays open, since the program may close or count its descriptors.
pub struct Descriptor(c_int);

impl Descriptor {
    pub fn open(path: &CStr, flags: c_int) -> Option<Self> {
        let flags = flags | libc::O_CLOEXEC;
        // SAFETY: the path ends with a NUL.
        let opened =
            unsafe { libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags, 0o600) };
        (opened >= 0).then(|| Self(opened as c_int))
    }

    pub fn set_length(&self, length: usize) -> Result<(), Full> {
        // SAFETY: the descriptor is ours.
        let result = unsafe { libc::syscall(libc::SYS_ftruncate, self.0, length) };
        if result == 0 { Ok(()) } else { Err(Full) }
    }

    pub fn map_shared(&self, size: usize) -> Result<NonNull<c_void>, Full> {
        map(size, libc::MAP_SHARED, self.0)
    }

    /// The first answer that `examine` has for a line. The buffer must hold the longest line.
    pub fn find_line<T>(
        &self,
        buffer: &mut [u8],
        mut examine: impl FnMut(&[u8]) -> Option<T>,
    ) -> Option<T> {
        let mut filled = 0;
        loop {
            let room = &mut buffer[filled..];
            // SAFETY: the call writes at most that many bytes.
            let read =
                unsafe { libc::syscall(libc::SYS_read, self.0, room.as_mut_ptr(), room.len()) };
            filled += usize::try_from(read).ok().filter(|read| *read > 0)?;
            let mut lines = buffer[..filled].split(|byte| *byte == b'\n');
            let unfinished = lines.next_back()?.len();
            if let Some(answer) = lines.find_map(&mut examine) {
                return Some(answer);
            }
            buffer.copy_within(filled - unfinished..filled, 0);
            filled = unfinished;
        }
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        unsafe { libc::syscall(libc::SYS_close, self.0) };
    }
}

/// Text in a buffer of fixed size, which always ends with a NUL.
pub struct Text<const SIZE: usize> {
    bytes: [u8; SIZE],
    length: usize,
}

impl<const SIZE: usize> Text<SIZE> {
    pub const fn new() -> Self {
        Self { bytes: [0; SIZE], length: 0 }
    }

    /// `None` if the parts do not fit.
    pub fn of(parts: &[&[u8]]) -> Option<Self> {
        let mut text = Self::new();
        parts.iter().try_for_each(|part| text.push(part))?;
        Some(text)
    }

    /// `None`, and no change, if it does not fit.
    pub fn push(&mut self, part: &[u8]) -> Option<()> {
        let end = self.length + part.len();
        self.bytes[..SIZE - 1].get_mut(self.length..end)?.copy_from_slice(part);
        self.length = end;
        Some(())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }
}

impl<const SIZE: usize> core::fmt::Write for Text<SIZE> {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        self.push(text.as_bytes()).ok_or(core::fmt::Error)
    }
}
