//! The CPU profile of gperftools, which early versions of Go wrote too. It is made of machine words,
//! and then the memory map as text.
//!
//! ```text
//! 0 3 0 MICROSECONDS_PER_SAMPLE 0
//! COUNT DEPTH ADDRESSES
//! 0 1 0
//! ```

use std::io::{self, BufReader, Read};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::map::MemoryMap;
use crate::base::ragged::Ragged;
use crate::format::definition::{FormatDefinition, Parsed, ReadMethod, Recognition, Shape};
use crate::format::error::FormatError;
use crate::format::limits;
use crate::format::snapshot::{self, Module, Snapshot, SnapshotLocation, StackValues};
use crate::format::text::{self, BUFFER_SIZE, Lines, StreamError};
use crate::model::measure::Measure;

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "gperftools-cpu",
    description: "A CPU profile of gperftools",
    title: "a CPU profile of gperftools",
    recognition: Recognition::Structure(|head| parse_header(head).is_some()),
    reader: ReadMethod::Stream { read, yields_trace: false },
};

const HEADER_WORDS: usize = 5;
/// How the libraries begin that hold the profiler's signal handler, or the code that it returns to.
const HANDLER_LIBRARIES: [&str; 5] = ["libprofiler", "libtcmalloc", "libpthread", "libc.", "libc-"];

/// How the profiled machine writes a word.
#[derive(Clone, Copy)]
struct WordLayout {
    bytes: usize,
    is_big_endian: bool,
}

impl WordLayout {
    fn value(self, word: &[u8]) -> u64 {
        let append = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        if self.is_big_endian { word.iter().fold(0, append) } else { word.iter().rfold(0, append) }
    }
}

/// Also gives the nanoseconds between samples.
fn parse_header(head: &[u8]) -> Option<(WordLayout, u64)> {
    [(8, false), (4, false), (8, true), (4, true)].into_iter().find_map(|(bytes, is_big_endian)| {
        let layout = WordLayout { bytes, is_big_endian };
        let words = head.chunks_exact(bytes).take(HEADER_WORDS).map(|word| layout.value(word));
        match Vec::from_iter(words)[..] {
            [0, 3, 0, period, 0] if period > 0 => Some((layout, period.saturating_mul(1000))),
            _ => None,
        }
    })
}

struct Samples {
    layout: WordLayout,
    period: u64,
    /// Of the first byte that is in no whole record yet.
    offset: usize,
    addresses: IndexSet<u64, FxBuildHasher>,
    stacks: Ragged<u32>,
    measured: StackValues,
}

impl Samples {
    fn word(&self, source: &mut impl Read) -> Result<u64, StreamError> {
        let word = &mut [0; 8][..self.layout.bytes];
        source.read_exact(word).map_err(StreamError::Io)?;
        Ok(self.layout.value(word))
    }

    /// Reads up to the record that ends them.
    fn read(&mut self, source: &mut impl Read) -> Result<(), StreamError> {
        loop {
            let (count, depth) = (self.word(source)?, self.word(source)? as usize);
            limits::DEPTH
                .check(depth)
                .map_err(|limit| FormatError::damaged(self.offset, limit.to_string()))?;
            let mut words: Vec<u64> =
                (0..depth).map(|_| self.word(source)).collect::<Result<_, _>>()?;
            if count == 0 && words == [0] {
                return Ok(());
            }
            // Some unwinders give the sampled address again as the first caller.
            if words.get(1).is_some_and(|caller| *caller == words[0]) {
                words.remove(1);
            }
            let addresses =
                words.iter().enumerate().map(|(at, word)| word.saturating_sub((at > 0).into()));
            let stack = Vec::from_iter(addresses.map(|it| self.addresses.insert_full(it).0 as u32));
            limits::LOCATIONS.check(self.addresses.len())?;
            limits::push_stack(&mut self.stacks, &stack)?;
            self.measured.values.extend([count.saturating_mul(self.period), count]);
            self.offset += (2 + depth) * self.layout.bytes;
        }
    }
}

fn read(source: &mut dyn Read) -> Result<Parsed, StreamError> {
    let mut head = Vec::new();
    source.take(8 * HEADER_WORDS as u64).read_to_end(&mut head).map_err(StreamError::Io)?;
    let (layout, period) = parse_header(&head)
        .ok_or_else(|| FormatError::damaged(0, "the header is not that of a CPU profile"))?;
    let offset = HEADER_WORDS * layout.bytes;
    let mut source = BufReader::with_capacity(BUFFER_SIZE, head[offset..].chain(source));
    let mut samples = Samples {
        layout,
        period,
        offset,
        addresses: IndexSet::default(),
        stacks: Ragged::default(),
        measured: StackValues::new(vec![Measure::Cpu, Measure::Samples]),
    };
    let mut map = MemoryMap::default();
    let ending = samples.read(&mut source).and_then(|()| read_map(&mut source, &mut map));
    let mut warnings = Vec::new();
    match ending {
        Err(StreamError::Io(error)) if text::is_early_end(&error) => {
            let place = format!("byte {} or later", samples.offset);
            if samples.stacks.len() == 0 {
                return Err(
                    FormatError::NothingWhole { place, missing: "its first whole stack" }.into()
                );
            }
            let loss = "the stacks up to there are kept, but code that the memory map lacks cannot be named";
            warnings.push(snapshot::cut_short_warning(&place, loss));
        }
        ending => ending?,
    }

    let location =
        |address| SnapshotLocation { address: Some(address), ..SnapshotLocation::default() };
    let mut snapshot = Snapshot {
        profiler: "gperftools",
        is_cut_short: !warnings.is_empty(),
        locations: samples.addresses.into_iter().map(location).collect(),
        stacks: samples.stacks,
        measured: Some(samples.measured),
        ..Snapshot::default()
    };
    map.place(&mut snapshot)?;
    if snapshot.modules.is_empty() {
        snapshot.program = Some(Module::unnamed_program().path);
        snapshot.modules.push(Module::unnamed_program());
    }
    // The handler and the code that it returns to are a frame each.
    for _ in 0..2 {
        remove_signal_frame(&mut snapshot);
    }
    Ok(Parsed { warnings, ..Parsed::new(FORMAT.name, Shape::Snapshot(Box::new(snapshot))) })
}

fn read_map(source: impl Read, map: &mut MemoryMap) -> Result<(), StreamError> {
    let mut lines = Lines::new(source);
    while let Some((number, line, has_end)) = lines.next_bytes()? {
        if !has_end && !map.may_end_in(line) {
            return Err(StreamError::Io(io::ErrorKind::UnexpectedEof.into()));
        }
        if has_end && !line.trim_ascii().is_empty() {
            map.read_line(line.trim_ascii()).map_err(|error| error.at(number))?;
        }
    }
    Ok(())
}

/// Some builds of the profiler leave their signal handler as the first caller of nearly every stack.
/// pprof removes any such caller, and so also the `main` of a program with one hot function.
fn remove_signal_frame(snapshot: &mut Snapshot) {
    const STACKS_PER_EXCEPTION: usize = 32;
    let mut counts = FxHashMap::<u32, usize>::default();
    for caller in snapshot.stacks.iter().filter_map(|stack| stack.get(1)) {
        *counts.entry(*caller).or_default() += 1;
    }
    let nearly_all = snapshot.stacks.len() - snapshot.stacks.len() / STACKS_PER_EXCEPTION;
    let Some((shared, _)) = counts.into_iter().find(|(_, count)| *count >= nearly_all) else {
        return;
    };
    let module = snapshot.locations[shared as usize].module;
    let name = module.and_then(|index| snapshot.modules[index as usize].path.file_name()?.to_str());
    if !name.is_some_and(|name| HANDLER_LIBRARIES.iter().any(|start| name.starts_with(start))) {
        return;
    }
    let mut kept = Ragged::default();
    for stack in snapshot.stacks.iter() {
        let others =
            stack.iter().enumerate().filter(|(at, location)| (*at, **location) != (1, shared));
        kept.push(others.map(|(_, location)| *location));
    }
    snapshot.stacks = kept;
}
