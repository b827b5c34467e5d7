//! Frames, and the ids of lists of them. Every list is leaf first.

use crate::base::hash::short_blake3;
use crate::model::debug_info::LINE_OFFSET_MASK;
use crate::model::ids::{ContextId, Guid, StackId};

/// One position in one function.
///
/// The line is an offset from the function's first line. That is how LLVM matches a
/// profile to code, and it keeps history comparable when a whole function moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    pub function: Guid,
    pub line_offset: u32,
    pub column: u32,
    /// Whether `function` was inlined into the next frame of the stack.
    pub is_inline: bool,
}

impl Frame {
    /// The frame as the compiler looks it up: it computes offsets modulo 2^16.
    pub fn as_compiled(self) -> Self {
        Self { line_offset: self.line_offset & LINE_OFFSET_MASK, ..self }
    }

    /// The words that a context id hashes for this frame. They leave out the inline flag.
    pub fn location_words(self) -> [u64; 2] {
        [self.function.0, u64::from(self.column) << 32 | u64::from(self.line_offset)]
    }

    /// What the compiler calls the frame's stack id.
    pub fn location_id(self) -> u64 {
        ContextId::of_frames(&[self]).0
    }

    /// What LLVM both hashes and stores: the location in 16 bytes, and then the inline flag.
    pub fn to_bytes(self) -> [u8; 17] {
        let mut bytes = [0; 17];
        bytes[..16].copy_from_slice(self.location_words().map(u64::to_le_bytes).as_flattened());
        bytes[16] = u8::from(self.is_inline);
        bytes
    }

    /// LLVM's `FrameId`. A stack id is the hash of these.
    pub fn id(self) -> u64 {
        short_blake3(&self.to_bytes())
    }
}

impl ContextId {
    pub fn of_frames(frames: &[Frame]) -> Self {
        let words = frames.iter().flat_map(|frame| frame.location_words());
        Self(short_blake3(&words.flat_map(u64::to_le_bytes).collect::<Vec<u8>>()))
    }
}

impl StackId {
    pub fn of_frames(frames: impl IntoIterator<Item = Frame>) -> Self {
        let ids = frames.into_iter().flat_map(|frame| frame.id().to_le_bytes());
        Self(short_blake3(&ids.collect::<Vec<u8>>()))
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn frame(name: &str, line_offset: u32, column: u32, is_inline: bool) -> Frame {
        let function = Guid::of_symbol(name);
        Frame { function, line_offset, column, is_inline }
    }

    #[test]
    fn ids_match_llvm() {
        let stack = [frame("_Z3foov", 1, 22, false), frame("main", 2, 5, false)];
        assert_eq!(stack[0].id(), 0xca31_cefd_4052_160f);
        assert_eq!(frame("_Z3foov", 1, 22, true).id(), 0xd287_8eeb_c265_1bb4);
        assert_eq!(StackId::of_frames(stack), StackId(0x60bc_4137_8cbb_873e));
    }
}
