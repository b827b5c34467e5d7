//! Folded stacks, which flame graph tools read: `root;caller;leaf AMOUNT`.

mod read;
mod write;

pub use write::write;

use super::definition::{Evidence, FormatDefinition, ReadMethod, Recognition};

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "folded",
    description: "Folded stacks, as flame graph tools read them",
    title: "a file of folded stacks",
    recognition: Recognition::Text(&[
        (Evidence::Record, read::has_only_stacks),
        (Evidence::Word, read::has_mostly_stacks),
    ]),
    reader: ReadMethod::Stream { read: read::read, yields_trace: false },
};
