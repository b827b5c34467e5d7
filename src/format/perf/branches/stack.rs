//! The call stack of the sample that is being read.

use std::ops::Range;

use crate::format::perf::address::Address;
use crate::model::sample::trace::TraceAddress;

#[derive(Clone, Copy, Debug)]
pub struct BranchStackFrame {
    pub address: Address,
    /// What the address means if it is an offset.
    pub as_offset: TraceAddress,
    /// Whether the last of its lines says `(inlined)`.
    is_inlined: bool,
    is_repeated: bool,
}

impl BranchStackFrame {
    /// Lines that all say `(inlined)` do not show where one call ends and the next begins.
    pub fn may_be_several(&self) -> bool {
        self.is_inlined && self.is_repeated
    }
}

#[derive(Debug, Default)]
pub struct PendingStack {
    /// Innermost first.
    pub frames: Vec<BranchStackFrame>,
    /// Where the first address is in its line, if that has no tab to mark it as a frame.
    first_span: Option<Range<usize>>,
    /// Whether such a first line is set differently from the second, or not indented at all.
    pub may_start_with_heading: bool,
}

impl PendingStack {
    pub fn clear(&mut self) {
        self.frames.clear();
        self.first_span = None;
        self.may_start_with_heading = false;
    }

    #[inline]
    pub fn push(&mut self, address: Address, as_offset: TraceAddress) {
        let frame = BranchStackFrame { address, as_offset, is_inlined: false, is_repeated: false };
        match self.frames.last_mut() {
            // perf prints an address once for each function that is inlined there, and then for
            // the function that holds them. That one is marked too if its symbol has another name.
            Some(last) if last.is_inlined && last.address == address => {
                *last = BranchStackFrame { is_repeated: true, ..frame };
            }
            _ => self.frames.push(frame),
        }
    }

    pub fn mark_inlined(&mut self) {
        if let Some(last) = self.frames.last_mut() {
            last.is_inlined = true;
        }
    }

    /// Takes note of where the next frame's address is in a line without a tab.
    pub fn align(&mut self, span: Range<usize>) {
        if self.frames.is_empty() {
            self.may_start_with_heading = span.start == 0;
            self.first_span = Some(span);
        } else if let Some(first) = self.first_span.take() {
            self.may_start_with_heading |= first.start != span.start && first.end != span.end;
        }
    }
}
