//! Finds what a dump repeats of the earlier dumps of a batch.
//!
//! A forked child inherits the runtime's records, so all that was allocated before the `fork` is in
//! its dump as well as in its parent's. A dump does not name its process. But related processes
//! have their code at the same addresses, and the inherited allocations have the same sizes and
//! times in each.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::format::addresses::{Dump, StackFingerprint};

/// Limits the memory of a long batch. Related processes have similar ids, so their files are close
/// together in it.
const MAX_REMEMBERED_STACKS: usize = 1 << 19;
/// Past that limit, an old dump keeps only this many of its earliest stacks, which are the ones
/// from before a fork.
const EARLIEST_STACKS: usize = 256;
const REGION_BITS: u32 = 28;
/// The 256 MiB regions in which Linux loads programs and libraries when it does not randomize.
const FIXED_REGIONS: [u64; 6] = [0x55555, 0x7ffff, 0x15555, 0x2aaaa, 0xaaaaa, 0xfffff];

/// Whether the kernel seems to have picked this address of a module at random.
pub fn is_randomized(address: u64) -> bool {
    !FIXED_REGIONS.contains(&(address >> REGION_BITS))
}

/// Bytes that an earlier dump has too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repeated {
    /// The bytes of the stacks that are the same in both.
    pub bytes: u64,
    /// An upper bound on the repeated bytes of stacks that differ. Those may have allocated both
    /// before and after the fork.
    pub possible_bytes: u64,
}

#[derive(Debug)]
struct DumpFingerprints {
    layout: u64,
    stacks: Vec<StackFingerprint>,
}

#[derive(Debug, Default)]
pub struct EarlierDumps {
    dumps: Vec<DumpFingerprints>,
    /// How many of the first `dumps` have been cut to their earliest stacks.
    shortened: usize,
    /// How many stacks the others have together.
    stack_count: usize,
}

impl EarlierDumps {
    /// Compares a dump with the earlier dumps of related processes, and remembers it.
    pub fn add(&mut self, dump: &dyn Dump) -> Repeated {
        let new = DumpFingerprints { layout: layout(dump), stacks: dump.fingerprints() };
        let is_randomized = dump.segments().iter().all(|segment| is_randomized(segment.start));
        let repeated = self.compare(&new);
        self.remember(new);
        // Without address randomization, all processes of a program look related. Only a stack with
        // equal statistics and times then proves that they are.
        if is_randomized || repeated.bytes > 0 { repeated } else { Repeated::default() }
    }

    fn compare(&self, new: &DumpFingerprints) -> Repeated {
        let mut relatives = self.dumps.iter().filter(|dump| dump.layout == new.layout).peekable();
        if relatives.peek().is_none() {
            return Repeated::default();
        }
        let mut shares: FxHashMap<u64, (StackFingerprint, Repeated)> =
            new.stacks.iter().map(|new| (new.stack, (*new, Repeated::default()))).collect();
        for old in relatives.flat_map(|dump| &dump.stacks) {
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

    fn remember(&mut self, new: DumpFingerprints) {
        while self.stack_count > MAX_REMEMBERED_STACKS {
            let oldest = &mut self.dumps[self.shortened].stacks;
            self.stack_count -= oldest.len();
            oldest.truncate(EARLIEST_STACKS);
            oldest.shrink_to_fit();
            self.shortened += 1;
        }
        self.stack_count += new.stacks.len();
        self.dumps.push(new);
    }
}

/// A hash of where the first modules are. Later ones may have been loaded after the fork.
fn layout(dump: &dyn Dump) -> u64 {
    let first = dump.segments().iter().take(3).map(|segment| (segment.start, &segment.build_id));
    FxBuildHasher.hash_one(Vec::from_iter(first))
}
