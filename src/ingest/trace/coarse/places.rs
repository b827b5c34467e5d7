//! Where the addresses of one recorded file are in a binary, and whether that is the right one.

use std::collections::BTreeMap;

use crate::ingest::trace::files::{self, FileId};
use crate::model::sample::add_to;
use crate::model::sample::trace::{Trace, TraceAddress};
use crate::symbolize::Binary;

/// At most this many sampled addresses are checked against a binary.
const MAX_CHECKED: usize = 300;
/// Fewer addresses than this could fit another binary by chance.
const MIN_CONVINCING: usize = 8;
/// In another build, about one address in four starts an instruction.
const NEARLY_ALL_PERCENT: usize = 90;

/// The frames and samples that fall into one recorded file.
#[derive(Debug, Default)]
pub struct FileUsage {
    /// Indexes into the trace's frames.
    pub frames: Vec<u32>,
    /// The samples that have it anywhere in their stack.
    pub samples: u64,
    /// The positions in `frames` of the addresses that were sampled themselves.
    sampled: Vec<usize>,
}

pub fn usage(trace: &Trace) -> BTreeMap<FileId, FileUsage> {
    let file_ids = Vec::from_iter(trace.frames.iter().map(|place| place.file()));
    let mut is_used = vec![false; file_ids.len()];
    let mut is_sampled = vec![false; file_ids.len()];
    let mut usage = BTreeMap::<FileId, FileUsage>::new();
    let mut in_stack = Vec::new();
    for sample in trace.samples() {
        is_sampled[sample.stack[0] as usize] = true;
        in_stack.clear();
        for &frame in sample.stack {
            is_used[frame as usize] = true;
            if !in_stack.contains(&file_ids[frame as usize]) {
                in_stack.push(file_ids[frame as usize]);
            }
        }
        for file_id in &in_stack {
            usage.entry(*file_id).or_default().samples += sample.count;
        }
    }
    for frame in (0..file_ids.len()).filter(|frame| is_used[*frame]) {
        let usage = usage.entry(file_ids[frame]).or_default();
        if is_sampled[frame] {
            usage.sampled.push(usage.frames.len());
        }
        usage.frames.push(frame as u32);
    }
    usage
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressFit {
    Yes,
    No,
    Unsure,
}

impl FileUsage {
    /// The link-time address of each of its frames.
    pub fn addresses(&self, trace: &Trace, binary: &Binary<'_>) -> Vec<Option<u64>> {
        let places = self.frames.iter().map(|frame| trace.frames[*frame as usize]);
        let (by_symbol, bias) = self.by_symbols(trace, binary);
        let address = |(place, by_symbol): (TraceAddress, Option<u64>)| match (place, bias) {
            // Anonymous memory holds a copy of the binary's code, from its first page on.
            (TraceAddress::Mapped(file, offset), _)
                if trace.files[file as usize].is_anonymous() =>
            {
                binary.address_in_copy(offset)
            }
            (TraceAddress::Printed(_, address), Some(bias)) => {
                by_symbol.or_else(|| binary.as_linked(address.wrapping_sub(bias)))
            }
            (TraceAddress::Printed(_, value), None) if trace.has_stacks => {
                binary.address_of(value).or_else(|| binary.as_linked(value))
            }
            _ => files::link_address(binary, place),
        };
        places.zip(by_symbol).map(address).collect()
    }

    /// Finds link-time addresses by the printed symbols, for a script without mmap events. Also
    /// returns the load bias that most of them imply.
    fn by_symbols(&self, trace: &Trace, binary: &Binary<'_>) -> (Vec<Option<u64>>, Option<u64>) {
        let printed = self.frames.iter().map(|frame| match trace.frames[*frame as usize] {
            TraceAddress::Printed(_, address) => (address, trace.symbols.get(frame)),
            _ => (0, None),
        });
        let printed = Vec::from_iter(printed);
        if printed.iter().all(|(_, symbol)| symbol.is_none()) {
            return (vec![None; printed.len()], None);
        }
        let linked = binary.place_by_symbols(&printed);
        let mut votes = BTreeMap::new();
        for ((address, _), linked) in printed.iter().zip(&linked) {
            if let Some(linked) = linked {
                add_to(&mut votes, address.wrapping_sub(*linked), 1);
            }
        }
        (linked, votes.into_iter().max_by_key(|(_, count)| *count).map(|(bias, _)| bias))
    }

    /// Compares the names that a script printed with the binary's. Returns `None` if it printed
    /// none.
    pub fn fit_of_names(
        &self,
        trace: &Trace,
        addresses: &[Option<u64>],
        binary: &Binary<'_>,
    ) -> Option<AddressFit> {
        let printed = self.frames.iter().zip(addresses);
        let printed =
            printed.filter_map(|(frame, address)| Some((*address, trace.symbols.get(frame)?)));
        let mut printed = printed.filter(|(_, symbol)| !symbol.name.ends_with("@plt")).peekable();
        printed.peek()?;
        let placed = printed.filter_map(|(address, symbol)| Some((address?, symbol.name.as_str())));
        let answers = binary.compare_names(&Vec::from_iter(placed));
        let agreeing = answers.iter().filter(|agrees| **agrees).count();
        Some(match answers.len() {
            0 => AddressFit::Unsure,
            all if 2 * agreeing < all => AddressFit::No,
            _ => AddressFit::Yes,
        })
    }

    /// In the right binary, each sampled address is in its code, and starts an instruction.
    /// Where `is_one_file` is false, the addresses of other files are among them.
    pub fn fit(
        &self,
        addresses: &[Option<u64>],
        binary: &Binary<'_>,
        is_one_file: bool,
    ) -> AddressFit {
        let step = self.sampled.len().div_ceil(MAX_CHECKED).max(1);
        let checked = self.sampled.iter().step_by(step).map(|position| addresses[*position]);
        let in_code = Vec::from_iter(checked.clone().flatten());
        let (in_functions, starts) = binary.count_instruction_starts(&in_code).unwrap_or((0, 0));
        let judged = in_functions + if is_one_file { checked.count() - in_code.len() } else { 0 };
        match 100 * starts >= NEARLY_ALL_PERCENT * judged {
            true if judged >= MIN_CONVINCING => AddressFit::Yes,
            true => AddressFit::Unsure,
            false => AddressFit::No,
        }
    }
}
