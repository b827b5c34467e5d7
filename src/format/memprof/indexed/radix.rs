//! The radix array of section versions 3 and 4, in which stacks share their root ends.
//!
//! A stack is its length and then its frame indexes, leaf first. A negative item is a jump
//! forward, to where another stack already has the rest.

use std::io;

use crate::model::heap::frame::Frame;
use crate::model::heap::records::HeapRecords;

fn item(array: &[[u8; 4]], at: usize) -> Result<i32, &'static str> {
    array.get(at).map(|bytes| i32::from_le_bytes(*bytes)).ok_or("leaves the radix array")
}

/// The number of frames in the stack at `start`.
pub fn depth(array: &[[u8; 4]], start: usize) -> Result<usize, &'static str> {
    usize::try_from(item(array, start)?).map_err(|_| "starts at a jump in the radix array")
}

/// Calls `visit` with each frame index of the stack at `start`.
pub fn decode(
    array: &[[u8; 4]],
    start: usize,
    mut visit: impl FnMut(usize) -> Result<(), &'static str>,
) -> Result<(), &'static str> {
    let mut at = start;
    for _ in 0..depth(array, start)? {
        at += 1;
        let jump = item(array, at)?.min(0).unsigned_abs();
        at += jump as usize;
        let frame = usize::try_from(item(array, at)?)
            .map_err(|_| "jumps to another jump in the radix array")?;
        visit(frame)?;
    }
    Ok(())
}

#[derive(Debug)]
pub struct RadixArray {
    /// The frames in use, which the items index.
    pub frames: Vec<Frame>,
    /// The items, last first: the array is built backwards, so that the target of a jump is
    /// already there.
    pub reversed: Vec<i32>,
    /// Where each of the profile's stacks starts in the array, if it is in use.
    pub starts: Vec<u32>,
}

/// One of the profile's frames, and its index in the reversed items.
struct EncodedFrame {
    frame: u32,
    place: usize,
}

/// The stacks in use. Longer ones go first, so that a stack which is the root end of another is
/// a single jump.
fn encoding_order(profile: &HeapRecords) -> Vec<u32> {
    let mut is_used = vec![false; profile.stacks.len()];
    for stack in profile.used_stacks() {
        is_used[stack as usize] = true;
    }
    profile.order.iter().rev().copied().filter(|&stack| is_used[stack as usize]).collect()
}

impl RadixArray {
    pub fn encode(profile: &HeapRecords) -> io::Result<Self> {
        let mut starts = vec![0; profile.stacks.len()];
        let mut frames = Vec::new();
        let mut frame_numbers = vec![None; profile.frames.len()];
        let mut reversed: Vec<i32> = Vec::with_capacity(16 * profile.contexts.len());
        // The frames of the previous stack, root first, and where among them each chain ends.
        let mut path: Vec<EncodedFrame> = Vec::new();
        let mut chain_ends = Vec::new();
        // The frames of the current stack after the chains that it shares with the previous one.
        let mut rest = Vec::new();

        profile.stacks.walk(&encoding_order(profile), |stack, shared| {
            chain_ends.truncate(shared);
            let known = chain_ends.last().copied().unwrap_or(0);
            rest.clear();
            for chain in profile.stacks.chains_after(stack, chain_ends.len()) {
                profile.chains.append_to(&mut rest, chain);
                chain_ends.push(known + rest.len());
            }
            let also_shared =
                path[known..].iter().zip(&rest).take_while(|(old, new)| old.frame == **new).count();
            path.truncate(known + also_shared);
            if let Some(target) = path.last() {
                reversed.push((target.place as i64 - reversed.len() as i64) as i32);
            }
            for &frame in &rest[also_shared..] {
                path.push(EncodedFrame { frame, place: reversed.len() });
                reversed.push(*frame_numbers[frame as usize].get_or_insert_with(|| {
                    frames.push(profile.frames[frame as usize]);
                    frames.len() as i32 - 1
                }));
            }
            reversed.push(path.len() as i32);
            starts[stack as usize] = reversed.len() as u32;
        });

        let len = i32::try_from(reversed.len()).map_err(|_| {
            io::Error::other("the stacks need more than the format's 2^31 array items")
        })?;
        for start in &mut starts {
            *start = len as u32 - *start;
        }

        Ok(Self { frames, reversed, starts })
    }
}
