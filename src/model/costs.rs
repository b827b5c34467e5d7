//! The rules by which the cost of a stack goes to its functions.
//!
//! [`owner`] and [`InclusiveSums`] state them. The stack table follows them when a question is
//! asked, and [`Attribution`] when a run's totals by function are stored.

use crate::base::ragged::Ragged;

/// The first frame from the leaf that is no wrapper. If all are wrappers it is the leaf, so that
/// every stack with a frame has an owner, and the owners' amounts add up to the total.
pub fn owner<F>(
    mut leaf_first: impl Iterator<Item = F>,
    is_wrapper: impl Fn(&F) -> bool,
) -> Option<F> {
    let leaf = leaf_first.next()?;
    if !is_wrapper(&leaf) {
        return Some(leaf);
    }
    leaf_first.find(|frame| !is_wrapper(frame)).or(Some(leaf))
}

/// For each of some numbered groups of frames, such as functions or lines, the sums of the stacks
/// that have a frame in it. A recursive stack counts once.
pub struct InclusiveSums<const N: usize> {
    sums: Vec<[u64; N]>,
    /// For each group, the number of the last stack that was added to it. Stacks count from 1.
    last_stack: Vec<usize>,
    stack_count: usize,
}

impl<const N: usize> InclusiveSums<N> {
    pub fn new(group_count: usize) -> Self {
        Self { sums: vec![[0; N]; group_count], last_stack: vec![0; group_count], stack_count: 0 }
    }

    /// `groups` has the group of each of the stack's frames.
    pub fn add_stack(&mut self, groups: impl Iterator<Item = usize>, amounts: [u64; N]) {
        self.stack_count += 1;
        groups.for_each(|group| {
            if self.last_stack[group] != self.stack_count {
                self.last_stack[group] = self.stack_count;
                add(&mut self.sums[group], amounts);
            }
        });
    }

    /// `None` for a group that is in no stack.
    pub fn finish(self) -> impl Iterator<Item = Option<[u64; N]>> {
        let groups = self.sums.into_iter().zip(self.last_stack);
        groups.map(|(sums, last_stack)| (last_stack > 0).then_some(sums))
    }
}

/// What the stored columns call the three parts of a cost, in the order of [`FunctionCost::by_role`].
pub const ROLES: [&str; 3] = ["self", "inclusive", "owned"];

/// What one function costs, in each of `N` measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionCost<const N: usize> {
    /// The sum of the stacks whose leaf is the function.
    pub as_leaf: [u64; N],
    /// The sum of the stacks that have the function. Recursion counts once.
    pub inclusive: [u64; N],
    /// The sum of the stacks that the function owns.
    pub owned: [u64; N],
}

impl<const N: usize> FunctionCost<N> {
    pub fn by_role(self) -> [[u64; N]; 3] {
        [self.as_leaf, self.inclusive, self.owned]
    }
}

/// Charges stacks to functions. Callsites and functions are both numbered from 0.
#[derive(Debug, Default)]
pub struct Attribution {
    /// Per callsite, the functions of its chain, leaf first.
    functions: Ragged<u32>,
    /// Per callsite, the owner of its chain alone, and whether that is a wrapper.
    owners: Vec<Option<(u32, bool)>>,
    function_count: usize,
}

impl Attribution {
    /// Adds the next callsite. Each frame of its chain, leaf first, is given as its function and
    /// whether that is a wrapper.
    pub fn push_callsite(&mut self, frames: impl Iterator<Item = (u32, bool)> + Clone) {
        let functions = frames.clone().map(|(function, _)| function);
        let count = functions.clone().max().map_or(0, |last| last as usize + 1);
        self.function_count = self.function_count.max(count);
        self.functions.push(functions);
        self.owners.push(owner(frames, |(_, is_wrapper)| *is_wrapper));
    }

    fn leaf(&self, stack: &[u32]) -> Option<u32> {
        self.functions[*stack.first()? as usize].first().copied()
    }

    pub fn owner(&self, stack: &[u32]) -> Option<u32> {
        let candidates = stack.iter().filter_map(|&callsite| self.owners[callsite as usize]);
        owner(candidates, |(_, is_wrapper)| *is_wrapper).map(|(function, _)| function)
    }

    /// Totals `sites` per function, and overall. A function that is in no stack has no cost.
    ///
    /// A function's cost goes to `alias[function]`, so that functions which share a name
    /// count an allocation once between them.
    pub fn sum<'a, const N: usize>(
        &self,
        alias: &[u32],
        sites: impl Iterator<Item = (&'a [u32], [u64; N])>,
    ) -> (Vec<Option<FunctionCost<N>>>, [u64; N]) {
        let mut as_leaf = vec![[0; N]; self.function_count];
        let mut owned = as_leaf.clone();
        let mut inclusive = InclusiveSums::new(self.function_count);
        let mut total = [0; N];
        let slot = |function: u32| alias[function as usize] as usize;
        for (stack, amounts) in sites {
            add(&mut total, amounts);
            if let Some((leaf, owner)) = self.leaf(stack).zip(self.owner(stack)) {
                add(&mut as_leaf[slot(leaf)], amounts);
                add(&mut owned[slot(owner)], amounts);
            }
            let functions = stack.iter().flat_map(|&callsite| &self.functions[callsite as usize]);
            inclusive.add_stack(functions.map(|&function| slot(function)), amounts);
        }
        let costs = inclusive.finish().enumerate().map(|(slot, inclusive)| {
            Some(FunctionCost { as_leaf: as_leaf[slot], inclusive: inclusive?, owned: owned[slot] })
        });
        (costs.collect(), total)
    }
}

/// Adds `amounts` to `sums`, which saturate.
pub fn add<const N: usize>(sums: &mut [u64; N], amounts: [u64; N]) {
    for (sum, amount) in sums.iter_mut().zip(amounts) {
        *sum = sum.saturating_add(amount);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recursion_and_namesakes_count_once() {
        let mut attribution = Attribution::default();
        attribution.push_callsite([(0, true), (1, false)].into_iter());
        attribution.push_callsite([(1, false)].into_iter());
        attribution.push_callsite([(2, false)].into_iter());
        let each = |amount| [amount; 2];
        let sites: [(&[u32], [u64; 2]); 3] =
            [(&[0, 1, 1, 2], each(10)), (&[2], each(5)), (&[], each(1))];
        let (costs, total) = attribution.sum(&[0, 1, 1], sites.into_iter());
        let cost = |as_leaf, inclusive, owned| {
            Some(FunctionCost {
                as_leaf: each(as_leaf),
                inclusive: each(inclusive),
                owned: each(owned),
            })
        };
        assert_eq!(costs, [cost(10, 10, 0), cost(5, 15, 15), None]);
        assert_eq!(total, each(16));
    }
}
