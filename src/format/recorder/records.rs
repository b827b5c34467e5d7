//! Splits a file of the recorder into its records.

use std::io::{self, Read};

use zerocopy::FromBytes;

use super::layout::{Header, MAGIC, MAX_FILE_BYTES, Site, VERSION, kind};
use crate::format::bytes::{Cursor, Result, little_endian};
use crate::format::error::FormatError;
use crate::format::text::StreamError;

const WORD: usize = size_of::<u64>();

pub struct RecorderFile {
    pub header: Header,
    /// What follows the header.
    pub body: Vec<u8>,
}

pub enum Record<'a> {
    Node {
        caller: u64,
        location: u64,
    },
    /// `position` is how moments refer to it.
    Site {
        position: u64,
        node: u64,
        function: u8,
        site: Site,
    },
    Moment {
        epoch: u64,
        from_ms: u64,
        until_ms: u64,
        changes: &'a [[u8; 2 * WORD]],
    },
    Module {
        build_id: &'a [u8],
        path: &'a [u8],
    },
    Command(Invocation<'a>),
    Suppressions(&'a [u8]),
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only `record` needs it"))]
    Child {
        pid: u64,
        first_file: u64,
        path: &'a [u8],
    },
}

/// How a program was started.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    /// What was given to `exec`. For a script, that is the script.
    pub path: &'a [u8],
    arguments: &'a [u8],
}

impl Invocation<'_> {
    pub fn arguments(&self) -> impl Iterator<Item = &[u8]> {
        let arguments = self.arguments.split_inclusive(|byte| *byte == 0);
        arguments.map(|word| word.strip_suffix(b"\0").unwrap_or(word))
    }
}

impl RecorderFile {
    /// Reads only as far as the header says, since the rest of the file is a hole.
    pub fn read(source: &mut dyn Read) -> std::result::Result<Self, StreamError> {
        let header = read_header(source)?;
        let size = header.length - size_of::<Header>() as u64;
        let body = read_up_to(source, size)?;
        Cursor::at(&body, size_of::<Header>()).bytes(size, "the list of records")?;
        Ok(Self { header, body })
    }

    /// Calls `visit` with each record and its place in the file.
    pub fn visit<'a>(
        &'a self,
        mut visit: impl FnMut(usize, Record<'a>) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = Cursor::at(&self.body, size_of::<Header>());
        while !cursor.is_empty() {
            visit(cursor.offset(), read_record(&mut cursor)?)?;
        }
        Ok(())
    }
}

pub fn read_header(source: &mut dyn Read) -> std::result::Result<Header, StreamError> {
    let bytes = read_up_to(source, size_of::<Header>() as u64)?;
    let header: Header = read_struct(&mut Cursor::new(&bytes), "the header")?;
    if header.magic != MAGIC {
        return Err(FormatError::Unrecognized.into());
    }
    if header.version != VERSION {
        let (what, found) = ("the recorder's format", header.version);
        return Err(FormatError::Version { what, found, supported: "1" }.into());
    }
    FormatError::check_limit(
        "the size of the profile in bytes",
        header.length,
        MAX_FILE_BYTES as u64,
    )?;
    if header.length < size_of::<Header>() as u64 {
        return Err(FormatError::damaged(0, "the stated length is less than the header's").into());
    }
    Ok(header)
}

fn read_up_to(source: &mut dyn Read, size: u64) -> std::result::Result<Vec<u8>, StreamError> {
    let mut bytes = Vec::new();
    io::copy(&mut source.take(size), &mut bytes).map_err(StreamError::Io)?;
    Ok(bytes)
}

fn read_struct<T: FromBytes>(cursor: &mut Cursor<'_>, what: &'static str) -> Result<T> {
    let offset = cursor.offset();
    let bytes = cursor.bytes(size_of::<T>() as u64, what)?;
    T::read_from_bytes(bytes).map_err(|_| FormatError::damaged(offset, what))
}

fn read_record<'a>(cursor: &mut Cursor<'a>) -> Result<Record<'a>> {
    let offset = cursor.offset();
    let first = cursor.u64("a record")?;
    let argument = first >> 8;
    let mut content = |what| {
        cursor.section(argument.next_multiple_of(WORD as u64), what)?.section(argument, what)
    };
    Ok(match first as u8 {
        kind::NODE => Record::Node { caller: argument, location: cursor.u64("a frame")? },
        kind::SITE => Record::Site {
            position: (cursor.offset() / WORD) as u64,
            node: argument >> 8,
            function: argument as u8,
            site: read_struct(cursor, "a site")?,
        },
        kind::MOMENT => Record::Moment {
            epoch: cursor.u64("a moment")?,
            from_ms: cursor.u64("a moment")?,
            until_ms: cursor.u64("a moment")?,
            changes: cursor.array(argument, 2 * WORD, "a moment")?.as_chunks().0,
        },
        kind::MODULE => {
            let mut content = content("a module")?;
            let size = little_endian(content.bytes(1, "a module")?);
            Record::Module { build_id: content.bytes(size, "a build id")?, path: content.rest() }
        }
        kind::COMMAND => {
            let mut parts = content("the command")?.rest().splitn(2, |byte| *byte == 0);
            let mut next = || parts.next().unwrap_or_default();
            Record::Command(Invocation { path: next(), arguments: next() })
        }
        kind::SUPPRESSIONS => Record::Suppressions(content("the suppressions")?.rest()),
        kind::CHILD => {
            let mut content = content("a child")?;
            let (pid, first_file) = (content.u64("a child")?, content.u64("a child")?);
            Record::Child { pid, first_file, path: content.rest() }
        }
        other => return Err(FormatError::damaged(offset, format!("{other} is no kind of record"))),
    })
}
