//! Counter profiles as text: one name or number on a line, with comments that say which.

mod read;
mod write;

use crate::format::definition::{Evidence, FormatDefinition, ReadMethod, Recognition};

pub use write::write;
#[cfg(feature = "cli")]
pub use write::write_functions;

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "counter-text",
    description: "Instrumentation counters in text",
    title: "a counter profile in text",
    recognition: Recognition::Text(&[
        (Evidence::Opening, read::opens_text),
        (Evidence::Record, read::opens_with_function),
        (Evidence::Word, read::has_comment),
    ]),
    reader: ReadMethod::Stream { read: read::read, yields_trace: false },
};

/// Stands for a function or a vtable whose name the profile lacks.
const EXTERNAL: &[u8] = b"** External Symbol **";
