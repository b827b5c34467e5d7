//! Programs: their calls, instructions and probes.

pub mod calls;
pub mod probes;
pub mod program;
pub mod segment;
