//! The `memprof-db` command.

mod cli;

/// mimalloc backs large arrays with huge pages, which spares most page faults and TLB misses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Give freed memory back at once. Keeping it takes a third more memory, and saves little time.
    // SAFETY: no other thread is running yet.
    unsafe { libmimalloc_sys::mi_option_set_default(libmimalloc_sys::mi_option_purge_delay, 0) };
    cli::main()
}
