//! Attributes a run's allocations to functions.

use crate::base::ragged::Ragged;
use crate::model::measure::HEAP_MEASURE_COUNT;

/// One value for each heap measure, in the order of their table.
pub type Amounts = [u64; HEAP_MEASURE_COUNT];

/// What the stored columns call the three parts of a cost, in the order of [`Cost::by_role`].
pub const ROLES: [&str; 3] = ["self", "inclusive", "owned"];

/// In `N` measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost<const N: usize> {
    /// Of the stacks whose leaf is the function.
    pub as_leaf: [u64; N],
    /// Of the stacks that hold the function, however often.
    pub inclusive: [u64; N],
    /// Of the stacks that the function owns.
    pub owned: [u64; N],
}

impl<const N: usize> Cost<N> {
    const ZERO: Self = Self { as_leaf: [0; N], inclusive: [0; N], owned: [0; N] };

    pub fn by_role(self) -> [[u64; N]; 3] {
        [self.as_leaf, self.inclusive, self.owned]
    }
}

/// The functions of a set of callsites, both numbered from 0.
#[derive(Debug, Default)]
pub struct Attribution {
    /// Per callsite, the functions of its chain, leaf first.
    functions: Ragged<u32>,
    /// Per callsite, its first function that is no wrapper.
    owners: Vec<Option<u32>>,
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
        let mut owners = frames.filter(|(_, is_wrapper)| !is_wrapper);
        self.owners.push(owners.next().map(|(function, _)| function));
    }

    pub fn leaf(&self, stack: &[u32]) -> Option<u32> {
        self.functions[*stack.first()? as usize].first().copied()
    }

    /// The first function that is no wrapper. If all are, the leaf, so that owned totals add up.
    pub fn owner(&self, stack: &[u32]) -> Option<u32> {
        let mut owners = stack.iter().filter_map(|&callsite| self.owners[callsite as usize]);
        owners.next().or_else(|| self.leaf(stack))
    }

    /// Totals `sites` per function, and overall. A function that is in no stack has no cost.
    ///
    /// A function's cost goes to `alias[function]`, so that functions which share a name
    /// count an allocation once between them.
    pub fn sum<'a, const N: usize>(
        &self,
        alias: &[u32],
        sites: impl Iterator<Item = (&'a [u32], [u64; N])>,
    ) -> (Vec<Option<Cost<N>>>, [u64; N]) {
        const NEVER: usize = usize::MAX;
        let mut costs = vec![Cost::ZERO; self.function_count];
        // The last site that each function was charged for, so that recursion counts it once.
        let mut last_counted = vec![NEVER; self.function_count];
        let mut total = [0; N];
        let slot = |function: u32| alias[function as usize] as usize;
        for (site, (stack, amounts)) in sites.enumerate() {
            add(&mut total, amounts);
            if let Some((leaf, owner)) = self.leaf(stack).zip(self.owner(stack)) {
                add(&mut costs[slot(leaf)].as_leaf, amounts);
                add(&mut costs[slot(owner)].owned, amounts);
            }
            for &callsite in stack {
                for &function in &self.functions[callsite as usize] {
                    let function = slot(function);
                    if last_counted[function] != site {
                        last_counted[function] = site;
                        add(&mut costs[function].inclusive, amounts);
                    }
                }
            }
        }
        let costs = costs.into_iter().zip(last_counted);
        let costs = costs.map(|(cost, last_site)| (last_site != NEVER).then_some(cost));
        (costs.collect(), total)
    }
}

fn add<const N: usize>(sums: &mut [u64; N], amounts: [u64; N]) {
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
        let each = |amount| [amount; HEAP_MEASURE_COUNT];
        let sites: [(&[u32], Amounts); 3] =
            [(&[0, 1, 1, 2], each(10)), (&[2], each(5)), (&[], each(1))];
        let (costs, total) = attribution.sum(&[0, 1, 1], sites.into_iter());
        let cost = |as_leaf, inclusive, owned| {
            Some(Cost { as_leaf: each(as_leaf), inclusive: each(inclusive), owned: each(owned) })
        };
        assert_eq!(costs, [cost(10, 10, 0), cost(5, 15, 15), None]);
        assert_eq!(total, each(16));
    }
}
