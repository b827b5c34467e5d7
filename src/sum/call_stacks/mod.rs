//! The stacks of one or two selections in one measure, held in memory.
//!
//! A question that looks into every stack takes seconds through the views, and milliseconds here.

mod functions;
mod heap;
mod moves;
pub mod places;
mod samples;

use rusqlite::Connection;

use crate::base::progress::Progress;
use crate::base::ragged::Ragged;
use crate::error::Result;
use crate::model::ids::PathId;
use crate::model::measure::Measure;
use crate::model::runs::selection::{Selected, SelectedRun};
pub use functions::Function;
use functions::Functions;

/// An amount for the old runs, and one for the new. A single selection counts as new.
pub type Sums = [u64; 2];
pub const OLD: usize = 0;
pub const NEW: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    /// An index into [`CallStacks::functions`].
    pub function: u32,
    /// `None` where the profile does not say which line it is.
    pub line_offset: Option<u32>,
}

#[derive(Debug, Default)]
pub struct CallStacks {
    /// One for each name.
    pub functions: Vec<Function>,
    /// The frames of each callsite, leaf first.
    pub chains: Ragged<Frame>,
    /// Indexes of chains, leaf first. A stack that cost nothing is left out.
    pub stacks: Ragged<u32>,
    /// For each stack.
    pub sums: Vec<Sums>,
    /// The key of each stack of heap runs.
    pub stack_keys: Vec<i64>,
    /// What turns each side's sums into the amounts to show.
    pub divisors: Sums,
    /// Whether some stack lacks the measure.
    pub has_gaps: bool,
}

/// A run, and whether it is [`OLD`] or [`NEW`].
type SidedRun<'a> = (&'a SelectedRun, usize);

impl CallStacks {
    /// Two sides are compared by their means per recording. One alone is summed, if its measure is.
    pub fn load(
        db: &Connection,
        sides: &[Selected],
        measure: Measure,
        progress: &Progress,
    ) -> Result<Self> {
        let mut divisors = [1, 1];
        let mut runs = Vec::new();
        for (selected, side) in sides.iter().rev().zip([NEW, OLD]) {
            if sides.len() > 1 || measure.definition().is_averaged {
                divisors[side] = selected.recordings().max(1) as u64;
            }
            // The latest come first, since a function's lines are those of the first run to have it.
            runs.extend(selected.runs.iter().rev().map(|run| (run, side)));
        }
        progress.expect(runs.len() as u64);
        let stacks = match measure.field() {
            Some(field) => heap::load(db, &runs, field, progress)?,
            None => samples::load(db, &runs, progress)?,
        };
        Ok(Self { divisors, ..stacks })
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u32], Sums)> {
        self.stacks.iter().zip(self.sums.iter().copied())
    }

    /// Leaf first.
    pub fn frames<'a>(&'a self, stack: &'a [u32]) -> impl Iterator<Item = Frame> + Clone + 'a {
        stack.iter().flat_map(|&chain| self.chains[chain as usize].iter().copied())
    }

    pub fn leaf(&self, stack: &[u32]) -> Option<Frame> {
        self.frames(stack).next()
    }

    /// The first frame that is no wrapper, or else the leaf.
    pub fn owner(&self, stack: &[u32]) -> Option<Frame> {
        self.frames(stack).find(|frame| !self.function(*frame).is_wrapper).or(self.leaf(stack))
    }

    pub fn function(&self, frame: Frame) -> &Function {
        &self.functions[frame.function as usize]
    }

    pub fn function_named(&self, name: &str) -> Option<u32> {
        self.functions.iter().position(|function| function.name == name).map(|index| index as u32)
    }

    /// A test for the stacks that hold a function for which `is_wanted` is true.
    pub fn holding<F: Fn(&Function) -> bool>(
        &self,
        is_wanted: F,
    ) -> impl Fn(&[u32]) -> bool + use<F> {
        let wanted = Vec::from_iter(self.functions.iter().map(is_wanted));
        let holds = |chain: &[Frame]| chain.iter().any(|frame| wanted[frame.function as usize]);
        let chains = Vec::from_iter(self.chains.iter().map(holds));
        move |stack| stack.iter().any(|&chain| chains[chain as usize])
    }

    /// Rounded down and clamped, as the queries do.
    pub fn amounts(&self, sums: Sums) -> [i64; 2] {
        [OLD, NEW].map(|side| (sums[side].min(i64::MAX as u64) / self.divisors[side]) as i64)
    }

    /// Keeps the stacks that pass a test.
    pub fn retain(&mut self, is_kept: impl Fn(&[u32]) -> bool) {
        let kept = Vec::from_iter(self.stacks.iter().map(is_kept));
        self.stacks.retain(&kept);
        let mut flags = kept.iter();
        self.sums.retain(|_| flags.next() == Some(&true));
        let mut flags = kept.iter();
        self.stack_keys.retain(|_| flags.next() == Some(&true));
    }

    /// A function from a stack to its `path_id`, over those of its functions that `is_counted` takes.
    pub fn path_ids(&self, is_counted: fn(&Function) -> bool) -> impl Fn(&[u32]) -> PathId {
        let steps = self.functions.iter().map(|it| is_counted(it).then(|| it.step().id()));
        let steps = Vec::from_iter(steps);
        move |stack| {
            PathId::of_steps(self.frames(stack).filter_map(|frame| steps[frame.function as usize]))
        }
    }

    /// For each of `count` groups, the sums of the stacks that have a frame in it. Recursion counts once.
    pub fn inclusive_sums(
        &self,
        count: usize,
        mut group: impl FnMut(Frame) -> Option<usize>,
    ) -> Vec<Sums> {
        let mut groups = Ragged::default();
        for chain in self.chains.iter() {
            groups.push(chain.iter().filter_map(|frame| group(*frame)));
        }
        let mut totals = vec![Sums::default(); count];
        let mut last_counted = vec![usize::MAX; count];
        for (number, (stack, sums)) in self.iter().enumerate() {
            for &chain in stack {
                for &group in &groups[chain as usize] {
                    if std::mem::replace(&mut last_counted[group], number) != number {
                        add(&mut totals[group], sums);
                    }
                }
            }
        }
        totals
    }
}

pub fn add(total: &mut Sums, more: Sums) {
    *total = [OLD, NEW].map(|side| total[side].saturating_add(more[side]));
}
