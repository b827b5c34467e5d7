//! The radix array of section versions 3 and 4, in which stacks share their root ends.
//!
//! A stack is its length and then its frame indexes, leaf first. A negative item is a jump
//! forward, to where another stack already spells the rest.

use std::io;

use crate::model::frame::Frame;
use crate::model::records::HeapRecords;
use crate::model::stack_order::StackOrder;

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
    /// The frames in use, which `items` index.
    pub frames: Vec<Frame>,
    pub items: Vec<i32>,
    /// Where each of the profile's stacks starts in `items`, if it is in use.
    pub starts: Vec<u32>,
}

impl RadixArray {
    pub fn encode(profile: &HeapRecords) -> io::Result<Self> {
        let root_first = |stack: u32| profile.stacks[stack as usize].iter().rev();
        let order = StackOrder::new(
            &profile.stacks,
            profile.used_stacks(),
            profile.frames.len(),
            |frame| frame,
        );

        let mut frames = Vec::new();
        let mut frame_numbers = vec![None; profile.frames.len()];
        // The array is built back to front, so that a stack jumps to one already placed.
        let mut reversed: Vec<i32> = Vec::new();
        let mut starts = vec![0; profile.stacks.len()];
        let mut places: Vec<usize> = Vec::new();
        let mut previous = None;
        // Longer stacks go first, so that a stack which is the root end of another is one jump.
        for &stack in order.stacks.iter().rev() {
            let depth = root_first(stack).len();
            let shared = previous.map_or(0, |previous| {
                root_first(previous).zip(root_first(stack)).take_while(|(a, b)| a == b).count()
            });
            if shared < depth || depth < places.len() {
                places.truncate(shared);
                if let Some(&place) = places.last() {
                    reversed.push((place as i64 - reversed.len() as i64) as i32);
                }
                for &frame in root_first(stack).skip(shared) {
                    places.push(reversed.len());
                    reversed.push(*frame_numbers[frame as usize].get_or_insert_with(|| {
                        frames.push(profile.frames[frame as usize]);
                        frames.len() as i32 - 1
                    }));
                }
                reversed.push(depth as i32);
            }
            starts[stack as usize] = reversed.len() as u32;
            previous = Some(stack);
        }
        let len = i32::try_from(reversed.len()).map_err(|_| {
            io::Error::other("the stacks need more than the format's 2^31 array items")
        })?;
        for start in &mut starts {
            *start = len as u32 - *start;
        }
        reversed.reverse();
        Ok(Self { frames, items: reversed, starts })
    }
}
