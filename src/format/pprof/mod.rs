//! pprof's protocol buffer. Heap profiles are read, and any call paths are written.

mod fields;
mod kind;
mod messages;
mod read;
mod tables;
mod write;

pub use write::write;

use super::definition::{FormatDefinition, ReadMethod, Recognition};

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "pprof",
    description: "A heap profile in pprof's format, such as Go's or TCMalloc's",
    title: "a pprof profile",
    recognition: Recognition::Structure(fields::opens_like_a_profile),
    reader: ReadMethod::Stream { read: read::read, yields_trace: false },
};
