//! perf's file and its script as sources of profiles.

use std::io::Read;

use super::{data, detect};
use crate::format::source::{Evidence, Parsed, Reader, Recognition, Shape, Source};
use crate::format::text::StreamError;

pub const DATA_SOURCE: Source = Source {
    name: "perf-data",
    description: "The file that perf record wrote",
    title: "a perf.data file",
    recognition: Recognition::Structure(data::has_magic),
    reader: Reader::Stream { read: parse_data, yields_trace: true },
};

pub const SCRIPT_SOURCE: Source = Source {
    name: "perf-script",
    description: "A trace that perf script printed",
    title: "a perf script trace",
    recognition: Recognition::Text(&[
        (Evidence::Record, |lines| detect::is_certain(lines.iter().copied())),
        (Evidence::Resemblance, |lines| detect::is_likely(lines.iter().copied())),
    ]),
    reader: Reader::Stream { read: parse_script, yields_trace: true },
};

fn parse_data(stream: &mut dyn Read) -> Result<Parsed, StreamError> {
    let (trace, warnings) = data::read(stream)?;
    Ok(Parsed { warnings, ..Parsed::new("perf.data", Shape::Trace(Box::new(trace))) })
}

fn parse_script(stream: &mut dyn Read) -> Result<Parsed, StreamError> {
    Ok(Parsed::new("perf script", Shape::Trace(Box::new(super::read_script(stream)?))))
}
