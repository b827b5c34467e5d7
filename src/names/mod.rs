//! The names of functions and libraries: as compilers write them, and as people read them.

pub mod demangle;
pub mod library_name;
pub mod recorded_name;
pub mod short_name;
pub mod start_up;
pub mod symbol;
pub mod tag;
pub mod wrappers;
