//! The `memprof-db` command.

mod cli;

/// It backs large arrays with huge pages, which spares most page faults and TLB misses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
