//! The file that `perf record` writes, read once from start to end.
//!
//! A file has a header, the layout of each event's samples, the records, and then sections with
//! build ids and names. What perf writes to a pipe has records alone, some of which say the same.

mod dispatch;
mod layout;
mod record;
mod replay;
mod samples;
mod sections;
mod stack_copy;
mod unwind;

use std::io::{self, BufRead, BufReader, Read};

use crate::error::Warning;
use crate::format::bytes::{Cursor, little_endian};
use crate::format::error::FormatError;
use crate::format::text::StreamError;
use crate::format::unwind_tables::FindTables;
use crate::model::sample::trace::{SampleNote, Trace};
use dispatch::Dispatcher;
use layout::EventAttr;
use record::RecordHeader;

const MAGIC: &[u8] = b"PERFILE2";
const PIPE_HEADER_BYTES: u64 = 16;
const FILE_HEADER_BYTES: u64 = 104;
/// The most bytes before the records, and in a section after them.
const MAX_SECTION_BYTES: u64 = 256 << 20;
/// The feature of a recording whose samples are in other files of its folder.
const IS_FOLDER: u32 = 24;

const PRINT_IT: &str = "print it with `perf script --show-mmap-events`, and ingest that";

type Result<T> = std::result::Result<T, StreamError>;

/// The size of the header follows the magic. It has zero bytes, which no function's name has.
pub fn has_magic(head: &[u8]) -> bool {
    head.starts_with(MAGIC) && head.get(MAGIC.len() + 1).is_none_or(|byte| *byte == 0)
}

pub fn read(source: &mut dyn Read, find_tables: FindTables<'_>) -> Result<(Trace, Vec<Warning>)> {
    let mut input = DataStream::new(source);
    let mut dispatcher = Dispatcher::new(find_tables);
    let start = input.take(PIPE_HEADER_BYTES, "its header")?;
    if !start.starts_with(MAGIC) {
        return Err(FormatError::damaged(0, "the file does not begin as perf.data does").into());
    }
    let ending = match little_endian(&start[MAGIC.len()..]) {
        PIPE_HEADER_BYTES => read_records(&mut input, &mut dispatcher, None)?,
        FILE_HEADER_BYTES => read_file(&mut input, &mut dispatcher, start)?,
        size => {
            let problem = format!("the header is said to have {size} bytes");
            return Err(FormatError::damaged(MAGIC.len(), problem).into());
        }
    };
    check_rest(&mut input)?;

    let (mut trace, mut warnings) = dispatcher.finish()?;
    if trace.distinct_samples() == 0 {
        return Err(match ending {
            Ending::Whole => FormatError::NoSamples,
            Ending::Unfinished => FormatError::NothingWhole {
                place: format!("byte {}", input.position()),
                missing: "its first sample, and perf did not finish it",
            },
        }
        .into());
    }
    trace.is_cut_short = ending == Ending::Unfinished;
    warnings.extend(losses(&trace));
    Ok((trace, warnings))
}

/// perf reads only the first of two files that `cat` has joined, and they may be of other builds.
fn joined(offset: u64) -> StreamError {
    let found = format!("a file of several recordings, the second of them at byte {offset}");
    let hint =
        "ingest each recording as a file of its own; commands add up the runs that they select";
    FormatError::Unsupported { found, hint }.into()
}

/// Reads what follows the recording, which may be padding.
fn check_rest(input: &mut DataStream<'_>) -> Result<()> {
    const MOST_PADDING: usize = 1 << 20;
    let (start, mut rest) = (input.position(), Vec::new());
    input.append(&mut rest, MOST_PADDING)?;
    if let Some(distance) = memchr::memmem::find(&rest, MAGIC) {
        return Err(joined(start + distance as u64));
    }
    input.skip(u64::MAX).map(drop)
}

fn losses(trace: &Trace) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if trace.is_cut_short {
        warnings.push(Warning::new(
            "perf did not finish this recording, so it lacks its last samples, and perhaps the \
             build ids of its binaries",
            "stop perf with Ctrl-C or SIGTERM, and wait for it to exit",
        ));
    }
    if let lost @ 1.. = trace.tally.get(SampleNote::Lost) {
        warnings.push(Warning::new(
            format!("perf lost {lost} of its samples, so the busiest moments count too little"),
            "record with a lower -F, or give `perf record` larger buffers, such as -m 16M",
        ));
    }
    warnings
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Whole,
    Unfinished,
}

/// `head` is what has been read of the file.
fn read_file(
    input: &mut DataStream<'_>,
    dispatcher: &mut Dispatcher<'_>,
    mut head: Vec<u8>,
) -> Result<Ending> {
    const WHAT: &str = "the header";
    head.extend(input.take(FILE_HEADER_BYTES - PIPE_HEADER_BYTES, "its header")?);
    let mut fields = Cursor::new(&head).ahead(PIPE_HEADER_BYTES, WHAT)?;
    let entry_size = fields.u64(WHAT)?;
    let (layouts_at, layouts_size) = (fields.u64(WHAT)?, fields.u64(WHAT)?);
    let (data_at, data_size) = (fields.u64(WHAT)?, fields.u64(WHAT)?);
    // The offset and size of a section that perf no longer writes.
    fields.bytes(16, WHAT)?;
    let features = sections::listed(fields.rest());
    if features.contains(&IS_FOLDER) {
        let found = "a part of the folder that `perf record --threads` writes".to_owned();
        return Err(FormatError::Unsupported { found, hint: PRINT_IT }.into());
    }
    if layouts_at > data_at {
        let found = "a perf.data file that describes its events after their samples".to_owned();
        return Err(FormatError::Unsupported { found, hint: PRINT_IT }.into());
    }

    FormatError::check_limit("the offset of the records", data_at, MAX_SECTION_BYTES)?;
    head.extend(input.take(data_at.saturating_sub(FILE_HEADER_BYTES), "its list of events")?);
    let file = Cursor::new(&head);
    let mut entries = file.ahead(layouts_at, "the events")?.section(layouts_size, "the events")?;
    while !entries.is_empty() {
        let layout =
            EventAttr::parse(&mut entries.section(entry_size.saturating_sub(16), "an event")?)?;
        let (ids_at, ids_size) = (entries.u64("an event")?, entries.u64("an event")?);
        let ids = file.ahead(ids_at, "an event's ids")?.bytes(ids_size, "an event's ids")?;
        dispatcher.add_event(layout, ids);
    }

    // perf fills in the size last.
    if data_size == 0 {
        read_records(input, dispatcher, None)?;
        return Ok(Ending::Unfinished);
    }
    read_records(input, dispatcher, Some(data_at.saturating_add(data_size)))?;
    read_sections(input, dispatcher, &features)?;
    Ok(Ending::Whole)
}

/// Without a known `end`, the records go on for as long as the file does.
fn read_records(
    input: &mut DataStream<'_>,
    dispatcher: &mut Dispatcher<'_>,
    end: Option<u64>,
) -> Result<Ending> {
    let mut record = Vec::new();
    while end.is_none_or(|end| input.position() < end) {
        let offset = input.position() as usize;
        record.clear();
        let mut is_whole = input.append(&mut record, RecordHeader::BYTES)?;
        if record == MAGIC {
            return Err(joined(offset as u64));
        }
        if is_whole {
            let header = RecordHeader::parse(&record, offset)?;
            is_whole = input.append(&mut record, header.size - RecordHeader::BYTES)?
                && input.skip(header.attached_bytes(&record))?;
        }
        match (is_whole, end) {
            (true, _) => dispatcher.add(&record, offset)?,
            (false, Some(_)) => return Err(input.cut_within("its samples")),
            (false, None) if record.is_empty() => break,
            (false, None) => return Ok(Ending::Unfinished),
        }
    }
    Ok(Ending::Whole)
}

fn read_sections(
    input: &mut DataStream<'_>,
    dispatcher: &mut Dispatcher<'_>,
    features: &[u32],
) -> Result<()> {
    const PART: &str = "the build ids and names that follow its samples";
    let table = input.take(16 * features.len() as u64, PART)?;
    let (words, _) = table.as_chunks::<8>();
    let places = words.chunks(2).map(|pair| (little_endian(&pair[0]), little_endian(&pair[1])));
    let mut sections = Vec::from_iter(places.zip(features));
    sections.sort_unstable();
    for ((offset, size), &feature) in sections {
        let Some(gap) = offset.checked_sub(input.position()) else { continue };
        if !input.skip(gap)? {
            return Err(input.cut_within(PART));
        }
        if sections::is_wanted(feature) {
            FormatError::check_limit("the size of a section", size, MAX_SECTION_BYTES)?;
            let bytes = input.take(size, PART)?;
            dispatcher.features.add_section(feature, Cursor::at(&bytes, offset as usize))?;
        } else if !input.skip(size)? {
            return Err(input.cut_within(PART));
        }
    }
    Ok(())
}

const BUFFER_BYTES: usize = 256 << 10;

/// A stream that knows its position, and tells an early end from a failure.
struct DataStream<'a> {
    source: BufReader<&'a mut dyn Read>,
    position: u64,
}

impl<'a> DataStream<'a> {
    fn new(source: &'a mut dyn Read) -> Self {
        Self { source: BufReader::with_capacity(BUFFER_BYTES, source), position: 0 }
    }

    fn position(&self) -> u64 {
        self.position
    }

    /// Hands over the next `size` bytes in pieces, and says whether there were that many.
    fn pass(&mut self, mut size: u64, mut take: impl FnMut(&[u8])) -> Result<bool> {
        while size > 0 {
            let buffered = match self.source.fill_buf() {
                Ok([]) => return Ok(false),
                Ok(buffered) => buffered,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(StreamError::Io(error)),
            };
            let length = size.min(buffered.len() as u64);
            take(&buffered[..length as usize]);
            self.source.consume(length as usize);
            self.position += length;
            size -= length;
        }
        Ok(true)
    }

    fn append(&mut self, bytes: &mut Vec<u8>, size: usize) -> Result<bool> {
        self.pass(size as u64, |piece| bytes.extend_from_slice(piece))
    }

    fn skip(&mut self, size: u64) -> Result<bool> {
        self.pass(size, |_| {})
    }

    /// The next `size` bytes, which belong to this `part` of the file.
    fn take(&mut self, size: u64, part: &'static str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.append(&mut bytes, size as usize)? { Ok(bytes) } else { Err(self.cut_within(part)) }
    }

    fn cut_within(&self, part: &'static str) -> StreamError {
        FormatError::CutRecording { end: self.position, part }.into()
    }
}
