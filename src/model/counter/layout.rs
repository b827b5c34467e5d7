//! What is the same in every run of an instrumented build.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use super::style::Style;
use crate::base::ragged::Ragged;
use crate::model::ids::Guid;

/// What a profiled value is. The numbers are LLVM's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ValueKind {
    /// The GUID of the function that an indirect call reached. Those that are not instrumented
    /// have numbers below 256.
    IndirectCall = 0,
    /// The size that `memcpy` or one of its like was given.
    Size = 1,
    /// The GUID of an object's vtable, or likewise such a number.
    Vtable = 2,
}

impl ValueKind {
    pub const ALL: [Self; 3] = [Self::IndirectCall, Self::Size, Self::Vtable];
}

/// An instrumented function. A name may have several, with different hashes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CountedFunction {
    /// The MD5 of its whole name.
    pub guid: Guid,
    /// Of its control flow. The compiler uses the counts only while this stays the same.
    pub hash: u64,
    pub counters: u32,
    /// The size of its MC/DC bitmap.
    pub bitmap_bytes: u32,
    /// How many places profile a value, by [`ValueKind`].
    pub value_sites: [u16; 3],
}

impl CountedFunction {
    pub fn is_context_sensitive(&self) -> bool {
        self.hash >> 60 & 1 == 1
    }
}

/// The functions of a profile. Runs of one build share it.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    style: Style,
    functions: Vec<CountedFunction>,
    names: Ragged<u8>,
    /// Where the counters of each function end, and where its bitmap does.
    ends: Vec<[usize; 2]>,
    vtable_names: BTreeSet<Vec<u8>>,
    binary_ids: BTreeSet<Vec<u8>>,
    digest: OnceLock<[u8; 32]>,
}

impl Layout {
    pub fn new(style: Style) -> Self {
        Self { style, ..Self::default() }
    }

    /// Returns the function's index. `name` is the compiler's: a static function's begins with its
    /// file.
    pub fn add_function(&mut self, name: &[u8], function: CountedFunction) -> usize {
        self.digest.take();
        self.ends.push([
            self.counter_count() + function.counters as usize,
            self.bitmap_bytes() + function.bitmap_bytes as usize,
        ]);
        self.functions.push(function);
        self.names.push_with(|names| names.extend_from_slice(name))
    }

    pub fn add_vtable_name(&mut self, name: &[u8]) {
        self.digest.take();
        self.vtable_names.insert(name.to_vec());
    }

    pub fn add_binary_id(&mut self, id: &[u8]) {
        self.digest.take();
        self.binary_ids.insert(id.to_vec());
    }

    pub fn set_style(&mut self, style: Style) {
        self.digest.take();
        self.style = style;
    }

    pub fn style(&self) -> Style {
        self.style
    }

    pub fn functions(&self) -> &[CountedFunction] {
        &self.functions
    }

    pub fn name(&self, function: usize) -> &[u8] {
        &self.names[function]
    }

    pub fn vtable_names(&self) -> &BTreeSet<Vec<u8>> {
        &self.vtable_names
    }

    pub fn binary_ids(&self) -> &BTreeSet<Vec<u8>> {
        &self.binary_ids
    }

    pub fn counter_count(&self) -> usize {
        self.ends.last().map_or(0, |[counters, _]| *counters)
    }

    pub fn bitmap_bytes(&self) -> usize {
        self.ends.last().map_or(0, |[_, bytes]| *bytes)
    }

    /// Where a function's counts are among those of a profile.
    pub fn counter_range(&self, function: usize) -> Range<usize> {
        let [end, _] = self.ends[function];
        end - self.functions[function].counters as usize..end
    }

    pub fn bitmap_range(&self, function: usize) -> Range<usize> {
        let [_, end] = self.ends[function];
        end - self.functions[function].bitmap_bytes as usize..end
    }

    /// Equal for equal layouts, in any warehouse.
    pub fn digest(&self) -> [u8; 32] {
        *self.digest.get_or_init(|| {
            let mut words = vec![self.style.to_bits(), self.functions.len() as u64];
            for function in &self.functions {
                words.extend([function.guid.0, function.hash]);
                words.extend([function.counters, function.bitmap_bytes].map(u64::from));
                words.extend(function.value_sites.map(u64::from));
            }
            words.push(self.vtable_names.len() as u64);
            let mut bytes = Vec::from_iter(words.into_iter().flat_map(u64::to_le_bytes));
            // The GUIDs stand for the names of the functions.
            for text in self.vtable_names.iter().chain(&self.binary_ids) {
                bytes.extend((text.len() as u64).to_le_bytes());
                bytes.extend(text);
            }
            blake3::hash(&bytes).into()
        })
    }
}

impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl Eq for Layout {}
