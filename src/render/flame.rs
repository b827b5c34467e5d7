//! The tree behind a flame graph, cut to the frames that are large enough to see.

use std::collections::BinaryHeap;

use crate::model::paths::FunctionPaths;

/// Keeps a page small and quick.
const MOST_FRAMES: usize = 30_000;
/// A frame below this share of the whole is a few pixels wide even after zooming twice.
const SMALLEST_SHARE: f64 = 1e-5;

#[derive(Debug, Default)]
pub struct Frame {
    /// An index into the paths' names; `None` for the root.
    pub function: Option<u32>,
    pub depth: usize,
    /// The mean per run on the old side, and on the new.
    pub amounts: [f64; 2],
    children: Vec<usize>,
}

#[derive(Debug)]
pub struct Flame {
    /// Each frame before its children, and siblings in the order of their names.
    pub frames: Vec<Frame>,
    /// The amount of the largest frame that was left out, or 0.
    pub largest_pruned: f64,
}

impl Flame {
    /// `amounts` has an entry for each path. An inverted graph starts at the leaves.
    pub fn new(paths: &FunctionPaths, amounts: &[[f64; 2]], is_inverted: bool) -> Self {
        let function_at = |path: u32, depth: usize| {
            let path = &paths.paths[path as usize];
            path.get(if is_inverted { path.len().wrapping_sub(depth + 1) } else { depth }).copied()
        };
        let sum = |members: &[(Option<u32>, u32)]| {
            [0, 1].map(|side| {
                members.iter().map(|(_, path)| amounts[*path as usize][side]).sum::<f64>()
            })
        };
        let weight = |[old, new]: [f64; 2]| old.max(new);

        // A frame's paths are a range of `members`. The heaviest candidate is always taken next.
        let mut members: Vec<(Option<u32>, u32)> =
            (0..amounts.len() as u32).map(|path| (None, path)).collect();
        let whole = weight(sum(&members));
        let mut candidates = BinaryHeap::from([(whole.to_bits(), None, None, 0, members.len())]);
        let mut frames: Vec<Frame> = Vec::new();
        while let Some(&(bits, parent, function, start, end)) = candidates.peek()
            && frames.len() < MOST_FRAMES
            && f64::from_bits(bits) >= whole * SMALLEST_SHARE
        {
            candidates.pop();
            let (index, own) = (frames.len(), &mut members[start..end]);
            let depth = parent.map_or(0, |parent: usize| {
                frames[parent].children.push(index);
                frames[parent].depth + 1
            });
            frames.push(Frame { function, depth, amounts: sum(own), children: Vec::new() });
            own.iter_mut().for_each(|(next, path)| *next = function_at(*path, depth));
            own.sort_unstable();
            let mut at = start;
            for group in own.chunk_by(|a, b| a.0 == b.0) {
                let amount = weight(sum(group));
                if group[0].0.is_some() && amount > 0.0 {
                    candidates.push((
                        amount.to_bits(),
                        Some(index),
                        group[0].0,
                        at,
                        at + group.len(),
                    ));
                }
                at += group.len();
            }
        }
        let largest_pruned = candidates.peek().map_or(0.0, |(bits, ..)| f64::from_bits(*bits));
        Self { frames: in_preorder(frames), largest_pruned }
    }
}

fn in_preorder(mut frames: Vec<Frame>) -> Vec<Frame> {
    let (mut ordered, mut pending) = (Vec::new(), vec![0]);
    while let Some(index) = pending.pop() {
        let mut frame = std::mem::take(&mut frames[index]);
        frame.children.sort_by_key(|&child| std::cmp::Reverse(frames[child].function));
        pending.append(&mut frame.children);
        ordered.push(frame);
    }
    ordered
}
