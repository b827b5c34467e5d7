//! The library that `memprof-db record` preloads into a program.
//!
//! It replaces the allocation functions, hands each call on, and counts by stack into a file that
//! it maps shared. So it needs no thread, descriptor or signal, and a crash loses nothing.
//! Start at [`allocation`]; [`layout`] describes the file.
//!
//! It runs inside `malloc`, in any thread and at any time. So it has no standard library, takes its
//! memory from the kernel, uses little stack, and never fails the program: where it cannot go on,
//! it marks its file as incomplete and only hands calls on.

#![no_std]

extern crate alloc;

mod allocation;
mod blocks;
#[allow(dead_code, reason = "a part of it is for the reader of perf.data")]
mod cfi;
mod exec;
mod file;
mod heap;
#[allow(dead_code, reason = "a part of it is for the reader")]
mod layout;
mod lifecycle;
mod modules;
mod next;
mod operators;
mod process;
mod setup;
mod stacks;
mod system;
mod thread;
mod unwind;

#[global_allocator]
static ALLOCATOR: system::Pages = system::Pages;

#[panic_handler]
fn on_panic(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: `abort` has no conditions.
    unsafe { libc::abort() }
}
