//! The tree behind a flame graph, cut to the frames that are large enough to see.

use std::collections::BinaryHeap;

use crate::model::paths::FunctionPaths;

/// A limit that keeps the page small and quick.
const MOST_FRAMES: usize = 30_000;
/// A frame below this share of the whole is a few pixels wide even after zooming twice.
const SMALLEST_SHARE: f64 = 1e-5;

/// One box of the graph: a function, as reached through the boxes between it and the root.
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
        let mut builder = Builder {
            paths,
            amounts,
            is_inverted,
            members: (0..amounts.len() as u32).map(|path| Member { next: None, path }).collect(),
            candidates: BinaryHeap::new(),
            frames: Vec::new(),
        };
        let whole = weight(sum(amounts, &builder.members));
        builder.candidates.push(Candidate {
            weight_bits: whole.to_bits(),
            parent: None,
            function: None,
            start: 0,
            end: amounts.len(),
        });
        // Taking the heaviest candidate first means that only the lightest are left out.
        let mut largest_pruned = 0.0;
        while let Some(candidate) = builder.candidates.pop() {
            let weight = f64::from_bits(candidate.weight_bits);
            if builder.frames.len() == MOST_FRAMES || weight < whole * SMALLEST_SHARE {
                largest_pruned = weight;
                break;
            }
            builder.add(&candidate);
        }
        Self { frames: in_preorder(builder.frames), largest_pruned }
    }
}

/// A path that goes through a frame. Sorting members brings those of each child together.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    /// The function that follows that frame on this path; `None` if the path ends there.
    next: Option<u32>,
    path: u32,
}

/// A frame that may be added, since its parent has been. The heaviest is the greatest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// The bits of a float that is not negative have the same order as its value.
    weight_bits: u64,
    parent: Option<usize>,
    function: Option<u32>,
    /// Its paths are the builder's `members[start..end]`.
    start: usize,
    end: usize,
}

struct Builder<'a> {
    paths: &'a FunctionPaths,
    amounts: &'a [[f64; 2]],
    is_inverted: bool,
    members: Vec<Member>,
    candidates: BinaryHeap<Candidate>,
    frames: Vec<Frame>,
}

impl Builder<'_> {
    /// Makes a frame of the candidate, and a candidate of each of its children.
    fn add(&mut self, candidate: &Candidate) {
        let index = self.frames.len();
        let mut depth = 0;
        if let Some(parent) = candidate.parent {
            self.frames[parent].children.push(index);
            depth = self.frames[parent].depth + 1;
        }
        let members = &mut self.members[candidate.start..candidate.end];
        let amounts = sum(self.amounts, members);
        self.frames.push(Frame {
            function: candidate.function,
            depth,
            amounts,
            children: Vec::new(),
        });

        for member in members.iter_mut() {
            let path = &self.paths.paths[member.path as usize];
            let mut functions = path.iter().copied();
            member.next =
                if self.is_inverted { functions.nth_back(depth) } else { functions.nth(depth) };
        }
        members.sort_unstable();
        let mut start = candidate.start;
        for child in members.chunk_by(|a, b| a.next == b.next) {
            let function = child[0].next;
            let weight = weight(sum(self.amounts, child));
            let end = start + child.len();
            if function.is_some() && weight > 0.0 {
                let weight_bits = weight.to_bits();
                let parent = Some(index);
                self.candidates.push(Candidate { weight_bits, parent, function, start, end });
            }
            start = end;
        }
    }
}

/// The old and the new amount of some paths together.
fn sum(amounts: &[[f64; 2]], members: &[Member]) -> [f64; 2] {
    std::array::from_fn(|side| {
        members.iter().map(|member| amounts[member.path as usize][side]).sum()
    })
}

/// A frame is worth showing if it is large on either side.
fn weight([old, new]: [f64; 2]) -> f64 {
    old.max(new)
}

fn in_preorder(mut frames: Vec<Frame>) -> Vec<Frame> {
    let mut ordered = Vec::new();
    let mut pending = vec![0];
    while let Some(index) = pending.pop() {
        let mut frame = std::mem::take(&mut frames[index]);
        frame.children.sort_by_key(|&child| std::cmp::Reverse(frames[child].function));
        pending.append(&mut frame.children);
        ordered.push(frame);
    }
    ordered
}
