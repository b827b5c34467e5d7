//! The definitions that the program would have called without the recorder.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::marker::PhantomData;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

pub type Block = *mut c_void;
pub type Strings = *const *const c_char;
pub type Spawn =
    unsafe extern "C" fn(*mut libc::pid_t, *const c_char, usize, usize, Strings, Strings) -> c_int;

/// A function of type `F`. It must not be called before [`find_all`].
pub struct Next<F>(AtomicPtr<c_void>, PhantomData<F>);

impl<F: Copy> Next<F> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()), PhantomData)
    }

    #[inline(always)]
    pub fn get(&self) -> F {
        // SAFETY: `F` is the type of the function whose address was stored.
        unsafe { core::mem::transmute_copy(&self.address()) }
    }

    #[inline(always)]
    pub fn address(&self) -> *mut c_void {
        self.0.load(Relaxed)
    }

    pub fn set(&self, address: *mut c_void) {
        self.0.store(address, Relaxed);
    }
}

/// `handle` is a library, `RTLD_NEXT` or `RTLD_DEFAULT`. Gives null if there is no such symbol.
pub fn find(handle: *mut c_void, symbol: &CStr) -> *mut c_void {
    // SAFETY: the name ends with a NUL.
    unsafe { libc::dlsym(handle, symbol.as_ptr()) }
}

macro_rules! functions {
    ($($name:ident = $symbol:literal: $type:ty;)*) => {
        $(pub static $name: Next<$type> = Next::new();)*

        /// The C library has all of these, and a search that succeeds does not allocate.
        pub fn find_all() {
            $($name.set(find(libc::RTLD_NEXT, $symbol));)*
        }
    };
}

functions! {
    MALLOC = c"malloc": unsafe extern "C" fn(usize) -> Block;
    FREE = c"free": unsafe extern "C" fn(Block);
    CALLOC = c"calloc": unsafe extern "C" fn(usize, usize) -> Block;
    REALLOC = c"realloc": unsafe extern "C" fn(Block, usize) -> Block;
    MEMALIGN = c"memalign": unsafe extern "C" fn(usize, usize) -> Block;
    ALIGNED_ALLOC = c"aligned_alloc": unsafe extern "C" fn(usize, usize) -> Block;
    POSIX_MEMALIGN = c"posix_memalign": unsafe extern "C" fn(*mut Block, usize, usize) -> c_int;
    VALLOC = c"valloc": unsafe extern "C" fn(usize) -> Block;
    PVALLOC = c"pvalloc": unsafe extern "C" fn(usize) -> Block;
    EXIT = c"_exit": unsafe extern "C" fn(c_int) -> !;
    EXECVE = c"execve": unsafe extern "C" fn(*const c_char, Strings, Strings) -> c_int;
    EXECVPE = c"execvpe": unsafe extern "C" fn(*const c_char, Strings, Strings) -> c_int;
    FEXECVE = c"fexecve": unsafe extern "C" fn(c_int, Strings, Strings) -> c_int;
    EXECVEAT = c"execveat":
        unsafe extern "C" fn(c_int, *const c_char, Strings, Strings, c_int) -> c_int;
    POSIX_SPAWN = c"posix_spawn": Spawn;
    POSIX_SPAWNP = c"posix_spawnp": Spawn;
    SYSTEM = c"system": unsafe extern "C" fn(*const c_char) -> c_int;
    POPEN = c"popen": unsafe extern "C" fn(*const c_char, *const c_char) -> *mut c_void;
}
