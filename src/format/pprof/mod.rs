//! pprof's protocol buffer. A profile of the heap becomes a heap run, and any other a sample run.

mod fields;
mod kind;
mod messages;
mod read;
mod tables;
mod values;
mod write;

pub use write::write;

use super::definition::{FormatDefinition, ReadMethod, Recognition};

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "pprof",
    description: "Any profile in pprof's format, such as Go's or TCMalloc's",
    title: "a pprof profile",
    recognition: Recognition::Structure(fields::opens_like_a_profile),
    reader: ReadMethod::Stream { read: read::read, yields_trace: false },
};
