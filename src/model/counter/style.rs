//! How a program was instrumented, which decides what its counters mean.

use crate::error::{Error, ErrorKind, Result};

/// The flags that LLVM's files have in the upper half of their version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Style {
    /// The counters are on the IR's edges. Otherwise the front end placed them, as for coverage.
    pub is_ir: bool,
    /// It has counters that were placed after inlining. A bit of their function's hash marks them.
    pub is_context_sensitive: bool,
    /// A function's first counter is that of its entry.
    pub has_entry_first: bool,
    pub has_loop_entries: bool,
    /// Only the entries of functions are instrumented.
    pub is_entry_only: bool,
    /// A count says only whether the code ran.
    pub is_single_byte: bool,
    /// It has traces of the order in which functions first ran.
    pub is_temporal: bool,
}

impl Style {
    /// The word that has these flags, and 0 for its version.
    pub fn to_bits(self) -> u64 {
        let mut style = self;
        style.flags().into_iter().map(|(bit, flag)| u64::from(*flag) << bit).sum()
    }

    /// Ignores the bits that say nothing of the counters.
    pub fn from_bits(bits: u64) -> Self {
        let mut style = Self::default();
        for (bit, flag) in style.flags() {
            *flag = bits >> bit & 1 == 1;
        }
        style
    }

    fn flags(&mut self) -> [(u32, &mut bool); 7] {
        [
            (55, &mut self.has_loop_entries),
            (56, &mut self.is_ir),
            (57, &mut self.is_context_sensitive),
            (58, &mut self.has_entry_first),
            (60, &mut self.is_single_byte),
            (61, &mut self.is_entry_only),
            (63, &mut self.is_temporal),
        ]
    }

    /// Names the two sorts of counters, if these styles count different things.
    fn difference(self, other: Self) -> Option<&'static str> {
        let differences = [
            (self.is_ir != other.is_ir, "front-end counters and IR-level counters"),
            (self.is_entry_only != other.is_entry_only, "counters of entries alone and of blocks"),
            (self.is_single_byte != other.is_single_byte, "single-byte coverage and counts"),
            (
                self.has_entry_first != other.has_entry_first
                    || self.has_loop_entries != other.has_loop_entries,
                "counters that were placed with and without those of entries",
            ),
        ];
        differences.into_iter().find(|(differs, _)| *differs).map(|(_, kinds)| kinds)
    }

    /// Names the two sorts of counters, if the same work gives other counts in these styles.
    pub fn difference_in_counts(self, other: Self) -> Option<&'static str> {
        let is_one_inlined = self.is_context_sensitive != other.is_context_sensitive;
        self.difference(other)
            .or(is_one_inlined.then_some("context-sensitive counters and plain ones"))
    }

    /// The style of the sum of two profiles. Fails if their counters mean different things.
    pub fn joined(self, other: Self) -> Result<Self> {
        if let Some(kinds) = self.difference(other) {
            return Err(Error::refused(
                ErrorKind::Selection,
                format!("{kinds} cannot be summed, since they count different things"),
                "take only the profiles of builds that were instrumented alike",
            ));
        }
        Ok(Self::from_bits(self.to_bits() | other.to_bits()))
    }
}
