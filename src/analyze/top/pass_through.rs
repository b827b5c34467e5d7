//! Spots an owner that only passes allocations on, as a program's own `malloc` does.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::stacks::{NEW, StackTable};
use crate::names::short_name;

/// A wrapper may be a few functions deep.
const MOST_LAYERS: usize = 4;
/// A function that is not named like an allocator must have this many callers, and this few lines
/// that allocate.
const FEWEST_CALLERS: usize = 3;
const MOST_LINES: usize = 2;

#[derive(Default)]
struct OwnerUse {
    amount: u128,
    lines: FxHashSet<Option<u32>>,
    callers: FxHashSet<u32>,
}

/// The functions to look past, innermost first, if one of them owns most of the stacks' amount.
pub fn find(stacks: &StackTable) -> Vec<String> {
    let mut layers: Vec<u32> = Vec::new();
    let mut accepted = 0;
    let mut has_allocator_name = false;
    while layers.len() < MOST_LAYERS
        && let Some((function, owner)) = main_owner(stacks, &layers)
    {
        let is_named = is_named_like_allocator(stacks.name(function));
        // The callers of a wrapper are the real owners, unless their names say otherwise.
        if !is_named && (accepted > 0 || has_allocator_name || owner.lines.len() > MOST_LINES) {
            break;
        }
        has_allocator_name |= is_named;
        layers.push(function);
        let is_shared = if is_named {
            owner.callers.len() > 1
        } else {
            layers.len() == 1 && owner.callers.len() >= FEWEST_CALLERS
        };
        if is_shared {
            accepted = layers.len();
        }
    }
    layers[..accepted].iter().map(|function| stacks.name(*function).to_owned()).collect()
}

/// The function that would own more than half, if those of `skipped` were wrappers too.
fn main_owner(stacks: &StackTable, skipped: &[u32]) -> Option<(u32, OwnerUse)> {
    let mut owners = FxHashMap::<u32, OwnerUse>::default();
    let mut total = 0;
    for (stack, sums) in stacks.iter() {
        total += u128::from(sums[NEW]);
        let mut frames = stacks.frames(stack).filter(|frame| {
            !stacks.function(*frame).is_wrapper && !skipped.contains(&frame.function)
        });
        let Some(frame) = frames.next() else { continue };
        let owner = owners.entry(frame.function).or_default();
        owner.amount += u128::from(sums[NEW]);
        owner.lines.insert(frame.line_offset);
        owner.callers.extend(frames.map(|it| it.function).find(|it| *it != frame.function));
    }
    owners.into_iter().find(|(_, owner)| owner.amount * 2 > total)
}

fn is_named_like_allocator(name: &str) -> bool {
    short_name::forms(name).next().is_some_and(|bare| bare.to_ascii_lowercase().contains("alloc"))
}
