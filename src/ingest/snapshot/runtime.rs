//! Tells the blocks that the C and C++ runtimes keep until the end, which are no leaks.
//!
//! At a normal exit with one thread, the recorder has the C library free its own. These rules are
//! for the rest, and for a process that ended in another way.

use super::frames::Described;

/// How the names of the C library's functions begin that fill its caches and buffers. Some are
/// known only where its debug info is installed.
const KEEPERS: [&str; 30] = [
    "IO_file_doallocate",
    "IO_wdoallocbuf",
    "add_to_environ",
    "bindtextdomain",
    "bind_textdomain_codeset",
    "cxa_atexit",
    "cxa_thread_atexit",
    "dcigettext",
    "dlerror",
    "gconv_load_",
    "gconv_read_conf",
    "getgrgid",
    "getgrnam",
    "gethostby",
    "getpwnam",
    "getpwuid",
    "nl_",
    "nss_",
    "pthread_create",
    "pthread_setspecific",
    "putenv",
    "register_atfork",
    "resolv_conf",
    "setenv",
    "setlocale",
    "strerror",
    "textdomain",
    "tz",
    "wcsmbs_load_conv",
    "new_exitfn",
];

/// It makes libstdc++'s emergency pool for exceptions, also where that library is linked statically.
const POOL_MAKER: &str = "_GLOBAL__sub_I_eh_alloc.cc";

/// `stack` begins with the caller of `malloc`.
pub fn is_kept_by_runtime(stack: &[u32], described: &[Described<'_>]) -> bool {
    let frames = || stack.iter().map(|location| &described[*location as usize]);
    let is_loader = |frame: &Described<'_>| frame.is_in_library("ld-linux");
    match frames().find(|frame| !frame.is_in_library("libstdc++.")) {
        // Its records of modules and threads, and what the C++ runtime takes as it is loaded.
        Some(first) if is_loader(first) => true,
        Some(first) if first.symbols().contains(&POOL_MAKER) => true,
        _ => {
            let in_c_library = frames().take_while(|frame| frame.is_in_library("libc.so"));
            in_c_library.flat_map(Described::symbols).any(is_keeper)
        }
    }
}

fn is_keeper(symbol: &str) -> bool {
    let name = symbol.trim_start_matches("__GI_").trim_start_matches('_');
    KEEPERS.iter().any(|start| name.starts_with(start))
}
