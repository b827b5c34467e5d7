//! A row of `counter_block`: what 64 functions counted in one run. `015_counters.sql` has its form.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::model::counter::layout::ValueKind;
use crate::model::counter::profile::{CounterProfile, MAX_COUNT, ProfiledValue};
use crate::model::stacks::clamped;

pub const FUNCTIONS_PER_BLOCK: usize = 64;
/// How many zeros a `Z` stands for.
const MANY_ZEROS: usize = 8;

/// A function's slot, and the kind, site, value and count of what it saw.
type Target = (usize, usize, u16, i64, u64);

/// The JSON of each column.
#[derive(Default)]
pub struct Block {
    pub functions: Vec<u8>,
    pub bitmaps: Vec<u8>,
    pub targets: Vec<u8>,
}

impl Block {
    /// Makes this the block `number` of a profile, and returns the sum of its counts.
    pub fn encode(&mut self, profile: &CounterProfile, number: usize) -> u64 {
        let first = number * FUNCTIONS_PER_BLOCK;
        let end = profile.layout.functions().len().min(first + FUNCTIONS_PER_BLOCK);
        let mut block_total = 0u64;
        let mut bitmaps = BTreeMap::new();
        self.functions.clear();
        self.functions.push(b'{');
        for (slot, function) in (first..end).enumerate() {
            let counts = profile.counts_of(function);
            // Unlike a search, this takes several counts at a time.
            if counts.iter().fold(0, |bits, count| bits | count) != 0 {
                block_total = block_total.saturating_add(self.add_function(slot, counts));
            }
            let bitmap = profile.bitmap_of(function);
            if bitmap.iter().any(|byte| *byte != 0) {
                bitmaps.insert(slot, hex::encode(bitmap));
            }
        }
        self.functions.push(b'}');

        let [start, stop] = [first, end]
            .map(|bound| profile.values.partition_point(|it| (it.function as usize) < bound));
        let targets = profile.values[start..stop].iter().map(|it| -> Target {
            let slot = it.function as usize - first;
            (slot, it.kind as usize, it.site, it.value.cast_signed(), it.count)
        });
        self.targets.clear();
        push_json(&mut self.targets, &Vec::from_iter(targets));
        self.bitmaps.clear();
        push_json(&mut self.bitmaps, &bitmaps);
        block_total
    }

    /// Returns the sum of the counts.
    fn add_function(&mut self, slot: usize, counts: &[u64]) -> u64 {
        let (mut total, mut largest) = (0u64, 0);
        for count in counts.iter().map(|count| if *count > MAX_COUNT { 0 } else { *count }) {
            total = total.saturating_add(count);
            largest = largest.max(count);
        }
        let out = &mut self.functions;
        if out.len() > 1 {
            out.push(b',');
        }
        out.push(b'"');
        push_json(out, &slot);
        out.extend(b"\":[");
        for sum in [total, largest] {
            push_json(out, &clamped(sum));
            out.push(b',');
        }
        out.push(b'"');
        let mut zeros = 0;
        for count in counts {
            if *count == 0 {
                zeros += 1;
                continue;
            }
            if zeros > 0 {
                out.resize(out.len() + zeros / MANY_ZEROS, b'Z');
                out.resize(out.len() + zeros % MANY_ZEROS, b'z');
                zeros = 0;
            }
            push_json(out, count);
            out.push(b',');
        }
        out.extend(b"\"]");
        total
    }

    pub fn columns(&self) -> [&[u8]; 3] {
        [&self.functions, &self.bitmaps, &self.targets]
    }

    /// Whether it holds only brackets.
    pub fn is_empty(&self) -> bool {
        self.columns().iter().all(|json| json.len() == 2)
    }
}

fn push_json(out: &mut Vec<u8>, value: &impl serde::Serialize) {
    // Neither writing to memory nor numbers and texts can fail.
    let _ = serde_json::to_writer(out, value);
}

/// Puts the columns of the block `number` into a profile. `None` if they do not fit its layout.
pub fn decode(columns: [&[u8]; 3], number: usize, profile: &mut CounterProfile) -> Option<()> {
    let [functions, bitmaps, targets] = columns;
    let layout = &profile.layout;
    let function_at = |slot: usize| {
        let function = number.checked_mul(FUNCTIONS_PER_BLOCK)?.checked_add(slot)?;
        (function < layout.functions().len()).then_some(function)
    };
    let functions: FxHashMap<usize, (u64, u64, &str)> = serde_json::from_slice(functions).ok()?;
    for (slot, (_, _, text)) in functions {
        decode_counts(text, &mut profile.counts[layout.counter_range(function_at(slot)?)])?;
    }
    for (slot, digits) in serde_json::from_slice::<BTreeMap<usize, &str>>(bitmaps).ok()? {
        let bitmap = &mut profile.bitmaps[layout.bitmap_range(function_at(slot)?)];
        hex::decode_to_slice(digits, bitmap).ok()?;
    }
    for (slot, kind, site, value, count) in serde_json::from_slice::<Vec<Target>>(targets).ok()? {
        let function = function_at(slot)?;
        if site >= *layout.functions()[function].value_sites.get(kind)? {
            return None;
        }
        let (function, kind, value) = (function as u32, ValueKind::ALL[kind], value as u64);
        profile.values.push(ProfiledValue { function, kind, site, value, count });
    }
    Some(())
}

fn decode_counts(text: &str, counts: &mut [u64]) -> Option<()> {
    let mut position = 0;
    let mut count = 0u64;
    for byte in text.bytes() {
        match byte {
            b'0'..=b'9' => count = count.checked_mul(10)?.checked_add((byte - b'0').into())?,
            b',' => {
                *counts.get_mut(position)? = std::mem::take(&mut count);
                position += 1;
            }
            b'z' => position += 1,
            b'Z' => position += MANY_ZEROS,
            _ => return None,
        }
    }
    Some(())
}
