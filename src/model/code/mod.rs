//! Programs: their symbols, calls, instructions and probes.

pub mod calls;
pub mod demangle;
pub mod library_name;
pub mod names;
pub mod printed_name;
pub mod probes;
pub mod program;
pub mod recorded_name;
pub mod segment;
pub mod short_name;
pub mod start_up;
