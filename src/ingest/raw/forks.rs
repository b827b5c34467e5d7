//! Finds what a dump repeats of the earlier dumps of a batch.
//!
//! A forked child inherits the runtime's records, so all that was allocated before the `fork` is
//! in its dump as well as in its parent's. No dump names its process. But relatives have their
//! code at the same addresses, and what they inherited has the same size and time in each.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::format::memprof::raw::{self, Dump};
use crate::model::heap::mib::Field;

/// Bounds the memory of a long batch. Relatives have near process ids, so they come close together.
const MAX_REMEMBERED_CONTEXTS: usize = 1 << 19;
/// What is kept of an older dump: its earliest contexts, which are the ones from before a fork.
const EARLIEST_CONTEXTS: usize = 256;
/// The 256 MiB regions in which Linux loads programs and libraries when it does not randomize.
const FIXED_REGIONS: [u64; 6] = [0x55555, 0x7ffff, 0x15555, 0x2aaaa, 0xaaaaa, 0xfffff];

/// Bytes that an earlier dump has too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repeated {
    /// Of the contexts that are the same in both.
    pub bytes: u64,
    /// An upper bound for the contexts that differ, and may have been used before and after.
    pub possible_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Context {
    /// A hash of its stack's id and addresses. Ids are given in order of first use, and inherited.
    stack: u64,
    bytes: u64,
    count: u32,
    time: u32,
}

#[derive(Debug)]
struct Remembered {
    layout: u64,
    contexts: Vec<Context>,
}

#[derive(Debug, Default)]
pub struct EarlierDumps {
    dumps: Vec<Remembered>,
    /// How many of the first `dumps` have been cut to their earliest contexts.
    shortened: usize,
    /// The contexts of the others.
    contexts: usize,
}

impl EarlierDumps {
    /// Compares a dump with its relatives, and remembers it.
    pub fn add(&mut self, dump: &Dump<'_>) -> Repeated {
        let new = Remembered { layout: layout(dump), contexts: contexts(dump) };
        let is_randomized =
            !dump.segments.iter().any(|segment| FIXED_REGIONS.contains(&(segment.start >> 28)));
        let repeated = self.compare(&new);
        self.remember(new);
        // At fixed addresses, all runs of a program look like relatives; only equal times tell.
        if is_randomized || repeated.bytes > 0 { repeated } else { Repeated::default() }
    }

    fn compare(&self, new: &Remembered) -> Repeated {
        let mut relatives = self.dumps.iter().filter(|dump| dump.layout == new.layout).peekable();
        if relatives.peek().is_none() {
            return Repeated::default();
        }
        let mut shares: FxHashMap<u64, (Context, Repeated)> =
            new.contexts.iter().map(|new| (new.stack, (*new, Repeated::default()))).collect();
        for old in relatives.flat_map(|dump| &dump.contexts) {
            let Some((new, share)) = shares.get_mut(&old.stack) else { continue };
            if old == new {
                share.bytes = new.bytes;
            } else if old.count > 1 || new.count > 1 {
                share.possible_bytes = share.possible_bytes.max(old.bytes.min(new.bytes));
            }
        }
        let mut sum = Repeated::default();
        for (_, share) in shares.into_values() {
            sum.bytes = sum.bytes.saturating_add(share.bytes);
            if share.bytes == 0 {
                sum.possible_bytes = sum.possible_bytes.saturating_add(share.possible_bytes);
            }
        }
        sum
    }

    fn remember(&mut self, new: Remembered) {
        while self.contexts > MAX_REMEMBERED_CONTEXTS {
            let oldest = &mut self.dumps[self.shortened].contexts;
            self.contexts -= oldest.len();
            oldest.truncate(EARLIEST_CONTEXTS);
            oldest.shrink_to_fit();
            self.shortened += 1;
        }
        self.contexts += new.contexts.len();
        self.dumps.push(new);
    }
}

/// A hash of where the first modules are. Later ones may have been loaded after the fork.
fn layout(dump: &Dump<'_>) -> u64 {
    let first = dump.segments.iter().take(3).map(|segment| (segment.start, &segment.build_id));
    FxBuildHasher.hash_one(Vec::from_iter(first))
}

/// In order of first use. What the libraries allocate as they start is alike in all processes.
fn contexts(dump: &Dump<'_>) -> Vec<Context> {
    let mut all = Vec::from_iter(dump.contexts.iter().filter(|context| !context.is_start_up()));
    all.sort_unstable_by_key(|context| context.stack_id);
    let describe = |context: &&raw::Context<'_>| Context {
        stack: FxBuildHasher.hash_one((context.stack_id, context.encoded_addresses())),
        bytes: context.get(Field::TotalSize),
        count: context.get(Field::AllocCount) as u32,
        time: context.get(Field::AllocTimestamp) as u32,
    };
    all.iter().map(describe).collect()
}
