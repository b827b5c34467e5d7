//! Makes the fields of a sample into a stack and branches of the trace.

use std::collections::VecDeque;

use super::layout::{EventAttr, SampleFields};
use crate::format::bytes::little_endian;
use crate::format::perf::address_cache::{AddressCache, MappingState};
use crate::format::perf::deferred::{Deferred, DeferredSample};
use crate::format::perf::mappings::Mappings;
use crate::model::sample::trace::{SampleHead, SampleNote, Trace, is_kernel_address};

/// From here up, an entry of a stack is no address. It says whose frames follow.
const FIRST_MARK: u64 = -4095i64 as u64;
/// This mark is followed by a cookie, in the place of the program's frames.
const DEFERRED_MARK: u64 = -640i64 as u64;
/// How many deferred stacks are kept for samples that come after them.
const KEPT_DEFERRED: usize = 64;
/// The length of a direct call on x86-64.
const CALL_BYTES: u64 = 5;

#[derive(Default)]
pub struct SampleDecoder {
    recent_frames: AddressCache,
    recent_branches: AddressCache,
    deferred: Deferred,
    /// Each with its cookie. A thread can be sampled again between unwinding and its return.
    latest_deferred: VecDeque<(u64, Vec<u64>)>,
    /// The parts of the latest sample. The buffers are kept between samples.
    addresses: Vec<u64>,
    stack: Vec<u32>,
    branches: Vec<u32>,
}

impl SampleDecoder {
    pub fn add(
        &mut self,
        head: SampleHead,
        layout: &EventAttr,
        fields: &SampleFields<'_>,
        mappings: &Mappings,
        trace: &mut Trace,
    ) {
        let process = Some(fields.process);
        let state = MappingState { events: mappings.events, process };
        let place = |address| mappings.place_exactly(fields.process, address);

        self.branches.clear();
        if layout.has_branches() {
            self.branches.extend(ends_of_branches(fields).map(|(from, to)| {
                let find = || trace.branches.insert_full((place(from), place(to))).0;
                self.recent_branches.get(state, (from, to), find)
            }));
        }
        let cookie = self.read_stack(layout, fields);
        self.stack.clear();
        self.stack.extend(self.addresses.iter().map(|&address| {
            let find = || trace.frames.insert_full(place(address)).0;
            self.recent_frames.get(state, (address, 0), find)
        }));

        let Self { stack, branches, .. } = self;
        if let Some(cookie) = cookie {
            let has_user_frame = self.addresses.last().is_some_and(|it| !is_kernel_address(*it));
            let (stack, branches) = (stack.clone(), branches.clone());
            let waiting = DeferredSample { process, head, stack, branches, has_user_frame };
            match self.latest_deferred.iter().find(|(known, _)| *known == cookie) {
                Some((_, addresses)) => complete(waiting, addresses, mappings, trace),
                None => self.deferred.add(cookie, waiting),
            }
        } else if stack.is_empty() && branches.is_empty() {
            trace.tally.add(SampleNote::NoStack, 1);
        } else {
            trace.add(head.with(stack, branches));
        }
    }

    /// Fills `addresses`, and returns the cookie if the program's frames are deferred.
    fn read_stack(&mut self, layout: &EventAttr, fields: &SampleFields<'_>) -> Option<u64> {
        let addresses = &mut self.addresses;
        addresses.clear();
        let has_branches = !self.branches.is_empty();
        if has_branches && !layout.has_stacks() {
            return None;
        }
        let mut chain = fields.chain.iter().map(|entry| little_endian(entry));
        let before_cookie = chain.by_ref().take_while(|entry| *entry != DEFERRED_MARK);
        addresses.extend(before_cookie.filter(|entry| *entry < FIRST_MARK));
        let cookie = chain.next();

        if !fields.unwound.is_empty() {
            addresses.truncate(in_kernel(addresses));
            addresses.extend(fields.unwound);
        } else if layout.are_branches_calls() {
            addresses.truncate(1 + in_kernel(addresses));
            if addresses.len() == in_kernel(addresses) {
                addresses.extend(fields.address.filter(|it| !is_kernel_address(*it)));
            }
            // A stack holds addresses that lie past the start of their calls.
            addresses.extend(ends_of_branches(fields).map(|(call, _)| call.wrapping_add(1)));
        }
        // Branch records are unwound from the stack as the interrupt found it, as LLVM does.
        if let Some(exact) = fields.address.filter(|_| !has_branches) {
            start_at(exact, addresses);
        }
        cookie
    }

    pub fn add_deferred(
        &mut self,
        cookie: u64,
        chain: &[[u8; 8]],
        mappings: &Mappings,
        trace: &mut Trace,
    ) {
        let chain = chain.iter().map(|entry| little_endian(entry));
        let addresses = Vec::from_iter(chain.filter(|entry| *entry < FIRST_MARK));
        for waiting in self.deferred.take(cookie) {
            complete(waiting, &addresses, mappings, trace);
        }
        self.latest_deferred.push_front((cookie, addresses));
        self.latest_deferred.truncate(KEPT_DEFERRED);
    }

    pub fn finish(self, trace: &mut Trace) {
        self.deferred.finish(trace);
    }
}

fn complete(waiting: DeferredSample, addresses: &[u64], mappings: &Mappings, trace: &mut Trace) {
    let process = waiting.process.unwrap_or_default();
    let places = addresses.iter().map(|address| mappings.place_exactly(process, *address));
    let frames = Vec::from_iter(places.map(|place| trace.frames.insert_full(place).0 as u32));
    waiting.complete(&frames, trace);
}

fn ends_of_branches(fields: &SampleFields<'_>) -> impl Iterator<Item = (u64, u64)> {
    let branches = fields.branches.iter();
    branches.map(|branch| (little_endian(&branch[..8]), little_endian(&branch[8..16])))
}

/// How many of the first addresses are the kernel's.
fn in_kernel(stack: &[u64]) -> usize {
    stack.iter().take_while(|address| is_kernel_address(**address)).count()
}

/// Makes a stack start at the sample's own address. With a precise event that one is exact, while
/// the stack starts where the interrupt came, a few instructions later.
fn start_at(exact: u64, stack: &mut Vec<u64>) {
    if stack.first() == Some(&exact) {
        return;
    }
    let stale = match (is_kernel_address(exact), in_kernel(stack)) {
        // The kernel has returned since, or its frames were not recorded.
        (true, 0) => 0,
        (true, _) => 1,
        // The kernel may have been entered since.
        (false, entered) => entered + 1,
    };
    // If the sampled instruction is a call, the stack has the address that it returns to.
    let has_called = stale > 0
        && stack.get(stale).is_some_and(|it| (1..=CALL_BYTES).contains(&it.wrapping_sub(exact)));
    stack.splice(..stack.len().min(stale + usize::from(has_called)), [exact]);
}
