//! The `memprof-db` command.

mod cli;

/// It backs large arrays with huge pages, which spares most page faults and TLB misses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Freed memory goes back at once: keeping it for later adds a third, and saves little time.
    // SAFETY: no other thread is running yet.
    unsafe { libmimalloc_sys::mi_option_set(libmimalloc_sys::mi_option_purge_delay, 0) };
    cli::main()
}
