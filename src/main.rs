//! The `memprof-db` command.

/// mimalloc backs large arrays with huge pages, which spares most page faults and TLB misses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Give freed memory back after 20 ms. A loop can then reuse its buffers without page faults,
    // whereas the default of a second takes a third more memory.
    // SAFETY: no other thread is running yet.
    unsafe { libmimalloc_sys::mi_option_set_default(libmimalloc_sys::mi_option_purge_delay, 20) };
    // SQLite would otherwise take a global lock for each allocation, to count its memory.
    // SAFETY: likewise, and SQLite is not in use yet.
    unsafe { rusqlite::ffi::sqlite3_config(rusqlite::ffi::SQLITE_CONFIG_MEMSTATUS, 0) };
    memprof_db::cli::main()
}
