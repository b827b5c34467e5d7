//! The C library's allocation functions.
//!
//! A block is counted after the allocator has made it, and forgotten before the allocator takes it
//! back, since another thread may get its address at once.

use core::arch::naked_asm;
use core::ffi::c_int;
use core::ptr::null_mut;

use crate::blocks::Block as LiveBlock;
use crate::layout::FUNCTIONS;
use crate::next::{self, Block};
use crate::process::{PROCESS, Recorder};
use crate::setup::{self, sample_period};
use crate::system::{Full, keeping_errno};
use crate::thread::Thread;
use crate::unwind::Caller;

/// Exports a symbol whose body gets three arguments and then the [`Caller`]. So a stack begins in
/// the program, and no time goes into unwinding the recorder.
macro_rules! export {
    ($symbol:literal, |$first:pat_param, $second:pat_param, $third:pat_param, $caller:pat_param| $body:expr) => {
        const _: () = {
            extern "C" fn body(
                $first: usize,
                $second: usize,
                $third: usize,
                $caller: crate::unwind::Caller,
            ) -> usize {
                ($body) as usize
            }

            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            extern "C" fn entry() {
        core::arch::naked_asm!("mov rcx, rsp", "mov r8, rbp", "jmp {}", sym body)
            }
        };
    };
}
pub(crate) use export;

/// The index of a symbol in [`FUNCTIONS`].
pub const fn function(symbol: &str) -> u8 {
    let mut index = 0;
    while !FUNCTIONS[index].eq_ignore_ascii_case(symbol) {
        index += 1;
    }
    index as u8
}

// SAFETY, for each call of a next function in this module: it gets the program's own arguments.

export!("malloc", |size, _, _, caller| {
    allocate(const { function("malloc") }, size, caller, move || unsafe {
        next::MALLOC.get()(size)
    })
});

export!("calloc", |count, size, _, caller| {
    let call = move || unsafe { next::CALLOC.get()(count, size) };
    allocate(const { function("calloc") }, count.saturating_mul(size), caller, call)
});

export!("memalign", |alignment, size, _, caller| {
    let call = move || unsafe { next::MEMALIGN.get()(alignment, size) };
    allocate(const { function("memalign") }, size, caller, call)
});

export!("aligned_alloc", |alignment, size, _, caller| {
    let call = move || unsafe { next::ALIGNED_ALLOC.get()(alignment, size) };
    allocate(const { function("aligned_alloc") }, size, caller, call)
});

export!("posix_memalign", |result, alignment, size, caller| {
    let result = result as *mut Block;
    let mut status: c_int = 0;
    allocate(const { function("posix_memalign") }, size, caller, || unsafe {
        status = next::POSIX_MEMALIGN.get()(result, alignment, size);
        if status == 0 { *result } else { null_mut() }
    });
    status
});

export!("valloc", |size, _, _, caller| {
    allocate(const { function("valloc") }, size, caller, move || unsafe {
        next::VALLOC.get()(size)
    })
});

export!("pvalloc", |size, _, _, caller| {
    let call = move || unsafe { next::PVALLOC.get()(size) };
    allocate(const { function("pvalloc") }, size, caller, call)
});

export!("realloc", |old, size, _, caller| {
    if passes_unseen(old) && Thread::current().skips(size) {
        unsafe { next::REALLOC.get()(old as Block, size) }
    } else {
        reallocate(old, size, caller)
    }
});

#[unsafe(export_name = "free")]
extern "C" fn exported_free(block: Block) {
    free(block);
}

// These go on to whichever `realloc` and `free` the program uses, which may be its own.

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn reallocarray() {
    // A product that overflows becomes a size that no allocator has.
    naked_asm!("mov rax, rsi", "mul rdx", "sbb rsi, rsi", "or rsi, rax", "jmp realloc@PLT")
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn free_sized() {
    naked_asm!("jmp free@PLT")
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn free_aligned_sized() {
    naked_asm!("jmp free@PLT")
}

// mimalloc may replace these with functions that do not call `malloc`. The C library's do.

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn strdup() {
    naked_asm!("jmp __strdup@PLT")
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn strndup() {
    naked_asm!("jmp __strndup@PLT")
}

/// Gets a block from `call`, and counts it.
#[inline(always)]
pub fn allocate(function: u8, size: usize, caller: Caller, call: impl FnOnce() -> Block) -> Block {
    #[inline(never)]
    fn counted(function: u8, size: usize, caller: Caller, call: impl FnOnce() -> Block) -> Block {
        setup::ensure();
        let thread = Thread::current();
        if thread.is_busy() {
            return call();
        }
        thread.while_busy(|| {
            let block = call();
            count_allocation(thread, block, size, function, caller);
            block
        })
    }

    if Thread::current().skips(size) { call() } else { counted(function, size, caller, call) }
}

#[inline(always)]
pub fn free(block: Block) {
    #[inline(never)]
    fn counted(block: Block) {
        setup::ensure();
        let thread = Thread::current();
        if !block.is_null() && !thread.is_busy() {
            record(thread, |recorder| {
                let live = take(recorder, block as usize);
                count_free(recorder, thread, live)
            });
        }
        unsafe { next::FREE.get()(block) }
    }

    if passes_unseen(block as usize) { unsafe { next::FREE.get()(block) } } else { counted(block) }
}

#[inline(always)]
fn passes_unseen(address: usize) -> bool {
    sample_period() != 0 && !PROCESS.watched.may_hold(address)
}

/// Counts as a release of the old block, and then an allocation.
#[inline(never)]
fn reallocate(old: usize, size: usize, caller: Caller) -> Block {
    setup::ensure();
    let thread = Thread::current();
    let call = || unsafe { next::REALLOC.get()(old as Block, size) };
    if thread.is_busy() {
        return call();
    }
    let live = if old == 0 { None } else { record(thread, |it| Ok(take(it, old))).flatten() };
    thread.while_busy(|| {
        let block = call();
        // With a size of 0, the old block is freed although none is returned.
        let has_failed = block.is_null() && size != 0;
        if let Some(live) = live {
            record(thread, |recorder| match has_failed {
                true => insert(recorder, live).map(drop),
                false => count_free(recorder, thread, Some(live)),
            });
        }
        count_allocation(thread, block, size, const { function("realloc") }, caller);
        block
    })
}

/// The thread must be marked as busy.
#[inline(never)]
pub fn count_allocation(thread: &Thread, block: Block, size: usize, function: u8, caller: Caller) {
    if block.is_null() || PROCESS.is_stopped() {
        return;
    }
    let weight = match sample_period() {
        0 => 1,
        period => thread.weight(size, period),
    };
    if weight == 0 {
        return;
    }
    let address = block as usize;
    thread.last_block.set(address);
    let thread = thread.number();
    keeping_errno(|| {
        PROCESS.unwinders.with_stack(thread, caller, |stack| {
            PROCESS.record(|recorder| {
                let now = recorder.heap.tick()?;
                let site = recorder.stacks.site(&mut recorder.heap.file, stack, function)?;
                let size = size as u64;
                let block = LiveBlock { address, size, site, born_ms: now as u32, weight, thread };
                if let Some(stale) = insert(recorder, block)? {
                    recorder.heap.count_free(&stale, now, false)?;
                }
                recorder.heap.count_allocation(&block, now)
            });
        });
    });
}

/// Runs `work` under the lock, in a way that the program does not notice.
#[inline]
pub fn record<T>(
    thread: &Thread,
    work: impl FnOnce(&mut Recorder) -> Result<T, Full>,
) -> Option<T> {
    thread.while_busy(|| keeping_errno(|| PROCESS.record(work)))
}

#[inline]
fn insert(recorder: &mut Recorder, block: LiveBlock) -> Result<Option<LiveBlock>, Full> {
    let stale = recorder.heap.blocks.insert(block)?;
    if sample_period() != 0 && stale.is_none() {
        PROCESS.watched.change(block.address, 1);
    }
    Ok(stale)
}

/// `None` for a block that was inherited, or not sampled.
#[inline]
fn take(recorder: &mut Recorder, address: usize) -> Option<LiveBlock> {
    if PROCESS.watched.may_hold(address) {
        recorder.modules.notice_free(address);
    }
    let block = recorder.heap.blocks.remove(address)?;
    if sample_period() != 0 {
        PROCESS.watched.change(address, -1);
    }
    Some(block)
}

#[inline]
fn count_free(
    recorder: &mut Recorder,
    thread: &Thread,
    block: Option<LiveBlock>,
) -> Result<(), Full> {
    let Some(block) = block else { return Ok(()) };
    let is_last = thread.last_block.take() == block.address;
    let now = recorder.heap.tick()?;
    recorder.heap.count_free(&block, now, is_last && block.thread == thread.number())
}
