//! The `memprof-db` command.

mod cli;

/// It backs large arrays with huge pages, which spares most page faults and TLB misses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Each file of a batch needs the memory that the last one freed, so keep that for five seconds.
    // SAFETY: no other thread is running yet.
    unsafe { libmimalloc_sys::mi_option_set(libmimalloc_sys::mi_option_purge_delay, 5000) };
    cli::main()
}
