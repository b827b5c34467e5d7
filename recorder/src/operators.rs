//! Every form of C++'s `new` and `delete`.
//!
//! An allocator such as jemalloc defines these itself, and they do not pass through its `malloc`.
//! Its `malloc` and `free` do the same work, though, so these functions call those. So do the C++
//! runtime's. But if the program has replaced an operator, calls go the way that they would have
//! gone, and are counted when they reach `malloc`.

use core::ffi::{CStr, c_void};
use core::ptr::{NonNull, null_mut};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::allocation::{self, export, function};
use crate::modules::Object;
use crate::next::{self, Block, Next};
use crate::setup;
use crate::thread::Thread;
use crate::unwind::Caller;

/// All operators have at most three arguments, each in a register.
type Signature = unsafe extern "C" fn(usize, usize, usize) -> Block;

const RUNTIMES: [&[u8]; 2] = [b"libstdc++", b"libc++"];

struct Operator {
    symbol: &'static CStr,
    /// Null if no C++ runtime was loaded at the start.
    next: Next<Signature>,
    is_forwarded: AtomicBool,
    /// Whether the next definition is in the library that has `malloc`.
    is_allocators: AtomicBool,
}

macro_rules! operators {
    (new { $($new:ident = $new_symbol:literal,)* } delete { $($delete:ident = $symbol:literal,)* }) => {
        $(
            static $new: Operator = Operator::new(concat!($new_symbol, "\0"));
            export!($new_symbol, |size, second, third, caller| {
                $new.allocate(const { function($new_symbol) }, [size, second, third], caller)
            });
        )*
        $(
            static $delete: Operator = Operator::new(concat!($symbol, "\0"));
            const _: () = {
                #[unsafe(export_name = $symbol)]
                extern "C" fn entry(block: usize, second: usize, third: usize) {
                    $delete.free([block, second, third]);
                }
            };
        )*
        static OPERATORS: &[&Operator] = &[$(&$new,)* $(&$delete,)*];
    };
}

operators! {
    new {
        NEW = "_Znwm",
        NEW_ARRAY = "_Znam",
        NEW_NOTHROW = "_ZnwmRKSt9nothrow_t",
        NEW_ARRAY_NOTHROW = "_ZnamRKSt9nothrow_t",
        NEW_ALIGNED = "_ZnwmSt11align_val_t",
        NEW_ARRAY_ALIGNED = "_ZnamSt11align_val_t",
        NEW_ALIGNED_NOTHROW = "_ZnwmSt11align_val_tRKSt9nothrow_t",
        NEW_ARRAY_ALIGNED_NOTHROW = "_ZnamSt11align_val_tRKSt9nothrow_t",
    }
    delete {
        DELETE = "_ZdlPv",
        DELETE_ARRAY = "_ZdaPv",
        DELETE_SIZED = "_ZdlPvm",
        DELETE_ARRAY_SIZED = "_ZdaPvm",
        DELETE_NOTHROW = "_ZdlPvRKSt9nothrow_t",
        DELETE_ARRAY_NOTHROW = "_ZdaPvRKSt9nothrow_t",
        DELETE_ALIGNED = "_ZdlPvSt11align_val_t",
        DELETE_ARRAY_ALIGNED = "_ZdaPvSt11align_val_t",
        DELETE_SIZED_ALIGNED = "_ZdlPvmSt11align_val_t",
        DELETE_ARRAY_SIZED_ALIGNED = "_ZdaPvmSt11align_val_t",
        DELETE_ALIGNED_NOTHROW = "_ZdlPvSt11align_val_tRKSt9nothrow_t",
        DELETE_ARRAY_ALIGNED_NOTHROW = "_ZdaPvSt11align_val_tRKSt9nothrow_t",
    }
}

/// Decides for each operator whether its calls are forwarded.
pub fn find_all() {
    let module = |address: *mut c_void| Object::at(address as u64).map(|object| object.id());
    let ours = module(find_all as *mut c_void);
    let is_in_program = |symbol| module(next::find(libc::RTLD_DEFAULT, symbol)) != ours;
    let mut is_any_replaced = is_in_program(c"malloc");
    for operator in OPERATORS {
        let address = next::find(libc::RTLD_NEXT, operator.symbol);
        operator.next.set(address);
        let is_allocators = module(address) == module(next::MALLOC.address());
        operator.is_allocators.store(is_allocators, Relaxed);
        is_any_replaced |= is_in_program(operator.symbol);
        is_any_replaced |= !address.is_null() && !is_allocators && !is_in_runtime(address);
    }
    for operator in OPERATORS {
        let has_own_way =
            !operator.next.address().is_null() && !operator.is_allocators.load(Relaxed);
        operator.is_forwarded.store(is_any_replaced && has_own_way, Relaxed);
    }
    // A search that succeeds clears the error that one which failed has left for `dlerror`.
    next::find(libc::RTLD_NEXT, c"malloc");
}

fn is_in_runtime(address: *mut c_void) -> bool {
    let path = Object::at(address as u64).map(|object| object.name()).unwrap_or_default();
    let name = path.to_bytes().rsplit(|byte| *byte == b'/').next().unwrap_or_default();
    RUNTIMES.iter().any(|runtime| name.starts_with(runtime))
}

impl Operator {
    const fn new(symbol: &'static str) -> Self {
        let Ok(symbol) = CStr::from_bytes_with_nul(symbol.as_bytes()) else { unreachable!() };
        let (is_forwarded, is_allocators) = (AtomicBool::new(false), AtomicBool::new(false));
        Self { symbol, next: Next::new(), is_forwarded, is_allocators }
    }

    #[inline(always)]
    fn allocate(&self, index: u8, [size, second, third]: [usize; 3], caller: Caller) -> Block {
        setup::ensure();
        if self.is_forwarded.load(Relaxed) {
            // SAFETY: it gets the program's own arguments.
            return unsafe { self.next.get()(size, second, third) };
        }
        let is_aligned = index >= const { function("_ZnwmSt11align_val_t") };
        // SAFETY: these take any size, and the second argument is an alignment if there is one.
        let block = allocation::allocate(index, size, caller, move || unsafe {
            if is_aligned { next::MEMALIGN.get()(second, size) } else { next::MALLOC.get()(size) }
        });
        if block.is_null() { self.retry(index, size, second, third, caller) } else { block }
    }

    /// Lets the real operator call the program's handler for exhausted memory, and throw. An
    /// exception may pass through here, so nothing must be left to undo.
    #[cold]
    fn retry(&self, index: u8, size: usize, second: usize, third: usize, caller: Caller) -> Block {
        let real = Next::<Signature>::new();
        real.set(match self.next.address() {
            address if address.is_null() => {
                Thread::current().while_busy(|| self.find_in_plugin(caller))
            }
            address => address,
        });
        if real.address().is_null() {
            return null_mut();
        }
        // SAFETY: it gets the program's own arguments.
        let block = unsafe { real.get()(size, second, third) };
        let thread = Thread::current();
        if self.is_allocators.load(Relaxed) && !thread.is_busy() {
            thread.while_busy(|| allocation::count_allocation(thread, block, size, index, caller));
        }
        block
    }

    /// A C program may have loaded a plugin that brought its own C++ runtime.
    fn find_in_plugin(&self, caller: Caller) -> *mut c_void {
        let plugin = Object::at(caller.registers().address).map(|object| object.name());
        // After a tail call from one operator of the runtime to another, the caller is this library.
        let plugin = plugin.filter(|name| !name.is_empty() && *name != setup::library());
        let mut names = plugin.into_iter().chain([c"libstdc++.so.6", c"libc++.so.1"]);
        // SAFETY: with this flag nothing is loaded, and so closing unloads nothing.
        let found = names.find_map(|name| unsafe {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
            let handle = NonNull::new(libc::dlopen(name.as_ptr(), flags))?.as_ptr();
            let address = next::find(handle, self.symbol);
            libc::dlclose(handle);
            NonNull::new(address)
        });
        found.map_or(null_mut(), NonNull::as_ptr)
    }

    #[inline(always)]
    fn free(&self, [block, second, third]: [usize; 3]) {
        setup::ensure();
        if self.is_forwarded.load(Relaxed) {
            // SAFETY: it gets the program's own arguments.
            unsafe { self.next.get()(block, second, third) };
        } else {
            allocation::free(block as Block);
        }
    }
}
