//! DHAT's JSON, as valgrind and the Rust crate `dhat` write it: the amounts of each stack in `pps`,
//! and then the table of frames, `ftbl`.

mod frames;
mod json;
mod units;

use std::io::Read;

use self::frames::Producer;
use self::json::Document;
use self::units::MemprofUnits;
use super::definition::{Evidence, FormatDefinition, Parsed, ReadMethod, Recognition, Shape};
use super::error::FormatError;
use super::snapshot::{self, AllocatorFrames, DepthLimit, Snapshot};
use super::text::{self, StreamError};
use crate::error::Warning;
use crate::model::heap::mib::Field;
use crate::model::profilers::DHAT;
use crate::model::runs::recording::Process;

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "dhat",
    description: "DHAT's JSON, from valgrind or the Rust crate",
    title: "a DHAT file",
    recognition: Recognition::Text(&[(Evidence::Opening, is_object_with_version)]),
    reader: ReadMethod::Stream { read, yields_trace: false },
};

/// valgrind's preloaded library, and the Rust crate.
pub const ALLOCATOR: AllocatorFrames = AllocatorFrames {
    libraries: &["vgpreload_"],
    inner_prefixes: &["dhat::", "<dhat::"],
    ..AllocatorFrames::NONE
};

const VERSION: u64 = 2;

/// What valgrind keeps unless it is told otherwise. The file does not say whether it was.
const DEFAULT_DEPTH_LIMIT: DepthLimit =
    DepthLimit { depths: 12..=12, owner: "valgrind's", remedy: "record with --num-callers=500" };

fn is_object_with_version(lines: &[&str]) -> bool {
    let has_key = |line: &&str| {
        line.split_once("\"dhatFileVersion\"")
            .is_some_and(|(_, rest)| rest.trim_start().starts_with(':'))
    };
    let is_object =
        text::content(lines).next().is_some_and(|line| line.trim_start().starts_with('{'));
    is_object && lines.iter().any(has_key)
}

fn read(source: &mut dyn Read) -> Result<Parsed, StreamError> {
    let document = json::read(source)?;
    convert(document).map_err(StreamError::Format)
}

fn convert(mut document: Document) -> Result<Parsed, FormatError> {
    let producer = identify(&document)?;
    let warnings =
        Vec::from_iter(document.cut_at.as_deref().map(|place| describe_cut(&document, place)));
    if document.cut_at.is_some() && !document.has_all_frames {
        // The last address may lack the function that its frames were inlined into.
        let last = document.frames.last().and_then(|frame| frame.address);
        while document.frames.pop_if(|frame| frame.address == last).is_some() {}
    }

    let is_cut_short =
        document.cut_at.is_some() && !(document.has_all_stacks && document.has_all_frames);
    let command = String::from_utf8_lossy(&document.command).into_owned();
    let command = Some(command).filter(|command| !command.is_empty());
    let mut snapshot = Snapshot {
        profiler: DHAT,
        process: Process { command, pid: document.pid, ..Process::default() },
        unwinder: Some("dwarf"),
        is_cut_short,
        // The crate `dhat` unwinds with the crate `backtrace`.
        unwinder_prefix: Some("backtrace::"),
        // A call of `realloc` shows only as one more block in the stack of the first allocation.
        realloc_warning: Some(Warning::new(
            "DHAT charges a block that realloc has grown to the stack that first allocated it",
            "other profilers charge the caller of realloc, so their owners may differ",
        )),
        unloading: snapshot::Unloading::TrackedUnderRecord,
        ..Snapshot::default()
    };
    snapshot.depth_limit = (producer == Producer::Valgrind).then_some(DEFAULT_DEPTH_LIMIT);
    // The command's words are joined without quotes, so a path with a space cannot be told.
    let program = document.command.split(|byte| *byte == b' ').next().unwrap_or_default();
    if !program.is_empty() {
        snapshot.program = Some(snapshot::parse_path(program)?);
    }
    for amounts in &document.amounts {
        let usage = MemprofUnits::of(amounts, &document.time_unit);
        snapshot.allocations.push(&snapshot::allocations([
            (Field::AllocCount, Some(amounts.blocks)),
            (Field::TotalSize, Some(amounts.bytes)),
            (Field::PeakBytes, amounts.peak_bytes),
            (Field::LiveBytes, amounts.live_bytes),
            (Field::LiveCount, amounts.live_blocks),
            (Field::TotalLifetime, usage.lifetime_ms),
            (Field::TotalAccessCount, usage.accesses),
            (Field::TotalLifetimeAccessDensity, usage.density),
        ]));
    }
    frames::add_stacks(&document, producer, &mut snapshot)?;
    Ok(Parsed { warnings, ..Parsed::new("dhat", Shape::Snapshot(Box::new(snapshot))) })
}

fn identify(document: &Document) -> Result<Producer, FormatError> {
    let not_heap = |found: &str, hint| Err(FormatError::NotHeap { found: found.to_owned(), hint });
    let unsupported = |found| {
        let hint =
            "record with valgrind 3.17 or later or with the crate, or try a newer memprof-db";
        Err(FormatError::Unsupported { found, hint })
    };
    if let Some(version) = document.version.filter(|version| *version != VERSION) {
        return unsupported(format!("version {version} of DHAT's format"));
    }
    match (document.mode.as_str(), &document.cut_at) {
        ("copy", _) => {
            not_heap("DHAT's count of copied bytes (--mode=copy)", "record with --mode=heap")
        }
        ("ad-hoc", _) => not_heap(
            "DHAT's count of a program's own events (--mode=ad-hoc)",
            "record with --mode=heap",
        ),
        ("rust-ad-hoc", _) => not_heap(
            "the dhat crate's count of a program's own events (ad hoc mode)",
            "record with dhat::Profiler::new_heap",
        ),
        (mode, Some(place)) if mode.is_empty() || document.amounts.is_empty() => {
            Err(FormatError::NothingWhole {
                place: place.clone(),
                missing: "its first whole stack",
            })
        }
        ("heap", _) => Ok(Producer::Valgrind),
        ("rust-heap", _) => Ok(Producer::Crate),
        (mode, _) => unsupported(format!("a DHAT file of the mode `{mode:.40}`")),
    }
}

fn describe_cut(document: &Document, place: &str) -> Warning {
    let loss = match (document.has_all_stacks, document.has_all_frames) {
        (true, true) => "all stacks and frames are kept",
        (true, false) => {
            "all amounts are kept, but functions in the rest of the frame table cannot be named"
        }
        (false, true) => "the stacks up to there are kept",
        (false, false) => {
            "the amounts up to there are kept, but without the frame table no function can be named"
        }
    };
    snapshot::cut_short_warning(place, loss)
}
