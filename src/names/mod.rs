//! The names of functions and libraries: as compilers write them, and as people read them.

pub mod demangle;
pub mod library_name;
pub mod recorded_name;
pub mod short_name;
pub mod start_up;
pub mod symbol;
pub mod tag;
pub mod wrappers;

/// How to show a function of a counter profile: demangled, and without its file.
pub fn counted_name(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name);
    demangle::demangle(&symbol::in_any_build(symbol::split_file(&name).1)).0
}
