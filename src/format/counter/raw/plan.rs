//! How the counters of a build's dumps become a profile.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::description::{Description, Record};
use super::dump::{Dump, counter_size};
use super::values;
use crate::format::bytes::{Result, little_endian};
use crate::format::counter::names::Names;
use crate::format::error::FormatError;
use crate::model::counter::layout::{CountedFunction, Layout};
use crate::model::counter::profile::{CounterProfile, MAX_COUNT};
use crate::model::ids::Guid;

/// No program counts this far, so a larger number is damage.
const LARGEST_COUNT: u64 = 1 << 56;
/// Records can share counters or a name, as those of weak functions do. This bounds how many times
/// larger than its dump that makes a profile.
const MAX_SHARING: usize = 64;
/// In a temporal profile, a function's counters begin with the time of its first call.
const TIME_SIZE: usize = 8;

pub struct Plan {
    layout: Arc<Layout>,
    /// The sizes of the sections of counters and bitmaps.
    section_sizes: [usize; 2],
    counters: Vec<Span>,
    bitmaps: Vec<Span>,
    /// Where each function's time is.
    times: Vec<(usize, Guid)>,
    /// The function of each block of values.
    with_values: Vec<u32>,
}

/// Bytes of a dump's section, and the index in the profile at which they go.
struct Span {
    offset: usize,
    len: usize,
    index: usize,
}

/// Most spans continue the one before, so a whole build needs only a few.
fn push_span(spans: &mut Vec<Span>, span: Span, item_size: usize) {
    match spans.last_mut() {
        Some(last)
            if last.offset + last.len == span.offset
                && last.index + last.len / item_size == span.index =>
        {
            last.len += span.len;
        }
        _ => spans.push(span),
    }
}

fn section_sizes(dump: &Dump<'_>) -> [usize; 2] {
    [dump.counter_bytes(), dump.bitmaps.rest().len()]
}

impl Plan {
    pub fn new(dump: &Dump<'_>, description: &Description) -> Result<Self> {
        let mut layout = Layout::new(dump.style);
        dump.binary_ids.iter().for_each(|id| layout.add_binary_id(id));
        Names::read(dump.vtable_names)?.all().for_each(|name| layout.add_vtable_name(name));
        let [counter_bytes, bitmap_bytes] = section_sizes(dump);
        let item_size = counter_size(dump.style);
        let time_size = if dump.style.is_temporal { TIME_SIZE } else { 0 };
        let mut room = MAX_SHARING * (counter_bytes + bitmap_bytes + description.names.bytes());

        let (mut counters, mut bitmaps) = (Vec::new(), Vec::new());
        let (mut times, mut with_values) = (Vec::new(), Vec::new());
        let mut indexes = FxHashMap::default();
        indexes.reserve(description.records.len());
        for (number, record) in description.records.iter().enumerate() {
            let &Record { function, counters_at, bitmap_at } = record;
            let damaged = |problem: &str| {
                let record_at = if dump.lacks_names() { 0 } else { number * dump.format.size() };
                let problem = format!("function {} {problem}", number + 1);
                FormatError::damaged(dump.records.offset() + record_at, problem)
            };
            let name = description.names.get(function.guid);
            let name = name.ok_or_else(|| damaged("is not in the table of names"))?;
            let len = function.counters as usize * item_size;
            if len <= time_size {
                return Err(damaged("has no counters"));
            }
            let offset = fit(counters_at, len, counter_bytes)
                .filter(|offset| offset.is_multiple_of(item_size))
                .ok_or_else(|| damaged("has counters outside the table of counters"))?;
            room = room
                .checked_sub(len + function.bitmap_bytes as usize + name.len())
                .ok_or_else(|| damaged("overlaps too many others"))?;

            let len = len - time_size;
            let function = CountedFunction { counters: (len / item_size) as u32, ..function };
            let at =
                *indexes.entry(function).or_insert_with(|| layout.add_function(name, function));
            let index = layout.counter_range(at).start;
            push_span(&mut counters, Span { offset: offset + time_size, len, index }, item_size);
            if dump.style.is_temporal {
                times.push((offset, function.guid));
            }
            if function.bitmap_bytes > 0 {
                let len = function.bitmap_bytes as usize;
                let offset = fit(bitmap_at, len, bitmap_bytes)
                    .ok_or_else(|| damaged("has a bitmap outside the table of bitmaps"))?;
                let index = layout.bitmap_range(at).start;
                push_span(&mut bitmaps, Span { offset, len, index }, 1);
            }
            if function.value_sites != [0; 3] {
                with_values.push(at as u32);
            }
        }
        let section_sizes = section_sizes(dump);
        Ok(Self { layout: Arc::new(layout), section_sizes, counters, bitmaps, times, with_values })
    }

    /// Whether a dump with the same build id as the plan's own can be read by it.
    pub fn fits(&self, dump: &Dump<'_>) -> bool {
        self.section_sizes == section_sizes(dump) && self.layout.style() == dump.style
    }

    /// When each function that ran was first called.
    pub(super) fn first_calls(&self, dump: &Dump<'_>) -> impl Iterator<Item = (u64, Guid)> {
        let time_at = |offset: usize| little_endian(&dump.counters.rest()[offset..][..TIME_SIZE]);
        let times = self.times.iter().map(move |&(offset, guid)| (time_at(offset), guid));
        // Single-byte counters start with all bits set.
        times.filter(|(time, _)| ![0, u64::MAX].contains(time))
    }

    pub(super) fn profile(&self, dump: &Dump<'_>) -> Result<CounterProfile> {
        let mut profile = CounterProfile::empty(Arc::clone(&self.layout));
        for span in &self.counters {
            let bytes = &dump.counters.rest()[span.offset..][..span.len];
            let counts = &mut profile.counts[span.index..];
            if dump.style.is_single_byte {
                // Code that runs clears its byte.
                for (count, byte) in counts.iter_mut().zip(bytes) {
                    *count += u64::from(*byte == 0);
                }
                continue;
            }
            for (at, (count, word)) in counts.iter_mut().zip(bytes.as_chunks().0).enumerate() {
                let found = u64::from_le_bytes(*word);
                if found > LARGEST_COUNT {
                    let offset = dump.counters.offset() + span.offset + 8 * at;
                    let problem = format!("a counter has the impossible value {found}");
                    return Err(FormatError::damaged(offset, problem));
                }
                *count = count.saturating_add(found).min(MAX_COUNT);
            }
        }
        for span in &self.bitmaps {
            let bytes = &dump.bitmaps.rest()[span.offset..][..span.len];
            for (bits, byte) in profile.bitmaps[span.index..].iter_mut().zip(bytes) {
                *bits |= byte;
            }
        }
        profile.values = values::read(dump, &self.layout, &self.with_values)?;
        profile.settle_values();
        Ok(profile)
    }
}

/// The offset, if `len` bytes there lie within a section of this size.
fn fit(offset: u64, len: usize, size: usize) -> Option<usize> {
    (offset <= size.checked_sub(len)? as u64).then_some(offset as usize)
}
