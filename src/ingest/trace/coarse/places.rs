//! Where the addresses of one recorded file are in a binary, and whether that is the right one.

use std::collections::BTreeMap;

use crate::ingest::trace::files::Source;
use crate::model::sample::add_to;
use crate::model::sample::trace::{Place, Trace};
use crate::symbolize::Binary;

/// So many sampled addresses are enough to know a binary by, and fewer than the second are not.
const MOST_CHECKED: usize = 300;
const FEWEST_CONVINCING: usize = 8;
/// In another build, about one address in four starts an instruction.
const NEARLY_ALL_PERCENT: usize = 90;

/// What the samples have of one file.
#[derive(Debug, Default)]
pub struct Usage {
    /// Indexes into the trace's frames.
    pub frames: Vec<u32>,
    /// The samples that have it anywhere in their stack.
    pub samples: u64,
    /// The positions in `frames` of the addresses that were sampled themselves.
    sampled: Vec<usize>,
}

pub fn usage(trace: &Trace) -> BTreeMap<Source, Usage> {
    let sources = Vec::from_iter(trace.frames.iter().map(|place| place.file()));
    let mut is_used = vec![false; sources.len()];
    let mut is_sampled = vec![false; sources.len()];
    let mut usage = BTreeMap::<Source, Usage>::new();
    let mut in_stack = Vec::new();
    for sample in trace.samples() {
        is_sampled[sample.stack[0] as usize] = true;
        in_stack.clear();
        for &frame in sample.stack {
            is_used[frame as usize] = true;
            if !in_stack.contains(&sources[frame as usize]) {
                in_stack.push(sources[frame as usize]);
            }
        }
        for source in &in_stack {
            usage.entry(*source).or_default().samples += sample.count;
        }
    }
    for frame in (0..sources.len()).filter(|frame| is_used[*frame]) {
        let usage = usage.entry(sources[frame]).or_default();
        if is_sampled[frame] {
            usage.sampled.push(usage.frames.len());
        }
        usage.frames.push(frame as u32);
    }
    usage
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Yes,
    No,
    Unsure,
}

impl Usage {
    /// The link-time address of each of its frames.
    pub fn addresses(&self, trace: &Trace, binary: &Binary<'_>) -> Vec<Option<u64>> {
        let as_linked = |address| binary.has_code_at(address).then_some(address);
        let places = self.frames.iter().map(|frame| trace.frames[*frame as usize]);
        let (by_symbol, bias) = self.by_symbols(trace, binary);
        let address = |(place, by_symbol): (Place, Option<u64>)| match (place, bias) {
            // A copy of all the code starts at the first page of that.
            (Place::Mapped(file, offset), _) if trace.files[file as usize].is_anonymous() => {
                as_linked(binary.first_code_page()?.checked_add(offset)?)
            }
            (Place::Mapped(_, offset) | Place::Offset(offset), _) => binary.address_of(offset),
            (Place::Printed(_, address), Some(bias)) => {
                by_symbol.or_else(|| as_linked(address.wrapping_sub(bias)))
            }
            (Place::Printed(_, value), None) if trace.has_stacks => {
                binary.address_of(value).or_else(|| as_linked(value))
            }
            (
                Place::Printed(_, address) | Place::Linked(_, address) | Place::Unmapped(address),
                _,
            ) => as_linked(address),
        };
        places.zip(by_symbol).map(address).collect()
    }

    /// Without mmap events, the printed symbols tell. Also returns the usual distance from a
    /// link-time address to the printed one.
    fn by_symbols(&self, trace: &Trace, binary: &Binary<'_>) -> (Vec<Option<u64>>, Option<u64>) {
        let printed = self.frames.iter().map(|frame| match trace.frames[*frame as usize] {
            Place::Printed(_, address) => (address, trace.symbols.get(frame)),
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

    /// Holds the names that a script printed against the binary's. `None` if it printed none.
    pub fn fit_of_names(
        &self,
        trace: &Trace,
        addresses: &[Option<u64>],
        binary: &Binary<'_>,
    ) -> Option<Fit> {
        let printed = self.frames.iter().zip(addresses);
        let printed =
            printed.filter_map(|(frame, address)| Some((*address, trace.symbols.get(frame)?)));
        let mut printed = printed.filter(|(_, symbol)| !symbol.name.ends_with("@plt")).peekable();
        printed.peek()?;
        let placed = printed.filter_map(|(address, symbol)| Some((address?, symbol.name.as_str())));
        let answers = binary.compare_names(&Vec::from_iter(placed));
        let agreeing = answers.iter().filter(|agrees| **agrees).count();
        Some(match answers.len() {
            0 => Fit::Unsure,
            all if 2 * agreeing < all => Fit::No,
            _ => Fit::Yes,
        })
    }

    /// In the right binary, each sampled address is in its code, and starts an instruction.
    /// Where `is_one_file` is false, the addresses of other files are among them.
    pub fn fit(&self, addresses: &[Option<u64>], binary: &Binary<'_>, is_one_file: bool) -> Fit {
        let step = self.sampled.len().div_ceil(MOST_CHECKED).max(1);
        let checked = self.sampled.iter().step_by(step).map(|position| addresses[*position]);
        let in_code = Vec::from_iter(checked.clone().flatten());
        let (in_functions, starts) = binary.count_instruction_starts(&in_code).unwrap_or((0, 0));
        let judged = in_functions + if is_one_file { checked.count() - in_code.len() } else { 0 };
        match 100 * starts >= NEARLY_ALL_PERCENT * judged {
            true if judged >= FEWEST_CONVINCING => Fit::Yes,
            true => Fit::Unsure,
            false => Fit::No,
        }
    }
}
