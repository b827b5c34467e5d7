//! The functions that only start a program or a thread. They hold every stack, and so say nothing.

use super::tag::without_tag;

const NAMES: [&str; 16] = [
    "_start",
    "_dl_start_user",
    "__libc_start_main",
    "__libc_start_main_impl",
    "__libc_start_call_main",
    "libc_start_main_stage2",
    "start_thread",
    "clone",
    "clone3",
    "__clone",
    "__clone3",
    "__GI___clone",
    "__GI___clone3",
    "execute_native_thread_routine",
    "runtime.main",
    "runtime.goexit",
];

const PREFIXES: [&str; 12] = [
    "__libc_start_main@",
    "memprof_thread_start",
    "__memprof::MemprofThread::ThreadStart",
    "std::thread::_State_impl<",
    "std::thread::_Invoker<",
    "std::rt::lang_start",
    "std::panicking::try",
    "std::panicking::catch_unwind",
    "std::panic::catch_unwind",
    "std::sys::backtrace::__rust_begin_short_backtrace",
    "core::ops::function::FnOnce::call_once",
    "core::ops::function::impls::",
];

pub fn is_start_up(name: &str) -> bool {
    NAMES.contains(&without_tag(name)) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
