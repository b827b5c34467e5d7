//! The text of `perf script` as a source of profiles.

use std::io::Read;

use crate::format::perf;
use crate::format::source::{Evidence, Parsed, Reader, Recognition, Shape, Source};
use crate::format::text::StreamError;

pub const SOURCE: Source = Source {
    name: "perf-script",
    description: "A trace that perf script printed",
    title: "a perf script trace",
    recognition: Recognition::Text(&[
        (Evidence::Record, |lines| perf::is_certain(lines.iter().copied())),
        (Evidence::Resemblance, |lines| perf::is_likely(lines.iter().copied())),
    ]),
    reader: Reader::Stream { read: parse, yields_trace: true },
};

fn parse(stream: &mut dyn Read) -> Result<Parsed, StreamError> {
    Ok(Parsed::new("perf script", Shape::Trace(Box::new(perf::read(stream)?))))
}
