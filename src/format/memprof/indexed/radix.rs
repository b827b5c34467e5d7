//! The radix array of section versions 3 and 4, in which stacks share their root ends.
//!
//! A stack is its length and then its frame indexes, leaf first. A negative item is a jump
//! forward, to where another stack already spells the rest.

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
        at += item(array, at)?.min(0).unsigned_abs() as usize;
        visit(
            usize::try_from(item(array, at)?)
                .map_err(|_| "jumps to another jump in the radix array")?,
        )?;
    }
    Ok(())
}

#[derive(Debug)]
pub struct RadixArray {
    /// The frames in use, which the items index.
    pub frames: Vec<Frame>,
    /// The items, last first: the array is built backwards, so that a stack jumps to one in place.
    pub reversed: Vec<i32>,
    /// Where each of the profile's stacks starts in the array, if it is in use.
    pub starts: Vec<u32>,
}

impl RadixArray {
    pub fn encode(profile: &HeapRecords) -> io::Result<Self> {
        let mut starts = vec![0; profile.stacks.len()];
        profile.used_stacks().for_each(|stack| starts[stack as usize] = u32::MAX);
        let mut frames = Vec::new();
        let mut frame_numbers = vec![None; profile.frames.len()];
        let mut reversed: Vec<i32> = Vec::with_capacity(16 * profile.contexts.len());
        // Of the previous stack: each frame with its place in the array, and where each chain ends.
        let (mut path, mut chain_ends) = (Vec::<(u32, usize)>::new(), Vec::new());
        let mut rest = Vec::new();

        // Longer stacks go first, so that a stack which is the root end of another is one jump.
        let order: Vec<u32> = profile
            .order
            .iter()
            .rev()
            .copied()
            .filter(|&stack| starts[stack as usize] != 0)
            .collect();
        profile.stacks.walk(&order, |stack, shared| {
            chain_ends.truncate(shared);
            let known = chain_ends.last().copied().unwrap_or(0);
            rest.clear();
            for chain in profile.stacks.chains(stack).skip(chain_ends.len()) {
                profile.chains.append_to(&mut rest, chain);
                chain_ends.push(known + rest.len());
            }
            let also_shared =
                path[known..].iter().zip(&rest).take_while(|((a, _), b)| a == *b).count();
            path.truncate(known + also_shared);
            if let Some(&(_, place)) = path.last() {
                reversed.push((place as i64 - reversed.len() as i64) as i32);
            }
            for &frame in &rest[also_shared..] {
                path.push((frame, reversed.len()));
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
