//! Lets several threads look up addresses of one module.
//!
//! Debug info is parsed as it is used, and that is most of the work. So each thread gets a range of
//! addresses and a copy of its own, in which it parses only the units of that range.

use rayon::prelude::*;

use super::DebugInfo;
use super::sections::DwarfSections;
use crate::symbolize::SymbolizeError;

/// Each copy begins by reading the header of every unit, so more would gain little.
const MOST_SHARES: usize = 4;
const LEAST_ADDRESSES_PER_SHARE: usize = 500;

/// Each share's first address and its debug info, in ascending order. The first begins at 0.
pub struct DebugInfoShares(Vec<(u64, DebugInfo)>);

impl DebugInfoShares {
    /// The first address of each share, so that each gets as many of `addresses`, which ascend.
    pub fn starts_for(addresses: &[u64]) -> Vec<u64> {
        let most = rayon::current_num_threads().min(MOST_SHARES);
        let count = (addresses.len() / LEAST_ADDRESSES_PER_SHARE).min(most);
        let later = (1..count).map(|share| addresses[share * addresses.len() / count]);
        [0].into_iter().chain(later).collect()
    }

    pub fn load(shares: Vec<(u64, DwarfSections)>) -> Result<Self, SymbolizeError> {
        let load = |(start, sections)| Ok((start, DebugInfo::load(sections)?));
        shares.into_par_iter().map(load).collect::<Result<_, _>>().map(Self)
    }

    /// Any of the copies could answer, but this one has parsed what is near.
    pub fn for_address(&self, address: u64) -> &DebugInfo {
        let after = self.0.partition_point(|(start, _)| *start <= address);
        &self.0[after - 1].1
    }

    /// Calls `work` for each share in parallel, with those of `items` that are in its range.
    /// They must ascend by their address.
    pub fn map<T: Sync, R: Send>(
        &mut self,
        items: &[T],
        address: impl Fn(&T) -> u64,
        work: impl Fn(&DebugInfo, &[T]) -> Result<R, SymbolizeError> + Sync,
    ) -> Result<Vec<R>, SymbolizeError> {
        let first_item = |start: u64| items.partition_point(|item| address(item) < start);
        let mut bounds = Vec::from_iter(self.0.iter().map(|(start, _)| first_item(*start)));
        bounds.push(items.len());
        let shares = self.0.par_iter_mut().zip(bounds.par_windows(2));
        shares.map(|((_, info), ends)| work(info, &items[ends[0]..ends[1]])).collect()
    }
}
