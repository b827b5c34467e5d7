//! Millions of short lists in one allocation.

use std::hash::{BuildHasher, Hash};
use std::ops::Index;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// How many lists are worth prefetching at once.
pub const PREFETCHED: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ragged<T> {
    items: Vec<T>,
    /// List `i` is `items[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<usize>,
}

impl<T> Default for Ragged<T> {
    fn default() -> Self {
        Self { items: Vec::new(), bounds: vec![0] }
    }
}

impl<T> Ragged<T> {
    pub fn reserve(&mut self, lists: usize, items: usize) {
        self.bounds.reserve(lists);
        self.items.reserve(items);
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Appends a list and returns its index.
    pub fn push(&mut self, list: impl IntoIterator<Item = T>) -> usize {
        self.items.extend(list);
        self.close_list()
    }

    /// Appends the list that `fill` adds to the items, and returns its index.
    pub fn push_with(&mut self, fill: impl FnOnce(&mut Vec<T>)) -> usize {
        fill(&mut self.items);
        self.close_list()
    }

    /// Appends the concatenation of some of `other`'s lists.
    pub fn push_joined(&mut self, other: &Self, lists: &[u32]) -> usize
    where
        T: Copy,
    {
        for &list in lists {
            other.append_to(&mut self.items, list as usize);
        }
        self.close_list()
    }

    /// Appends a list to `out`. Most lists are short, so this copies a fixed number of items and cuts
    /// off the excess, which is quicker than a copy of any length.
    #[inline]
    pub fn append_to(&self, out: &mut Vec<T>, list: usize)
    where
        T: Copy,
    {
        const USUAL: usize = 8;
        let start = self.bounds[list];
        let end = self.bounds[list + 1];
        let length = out.len() + end - start;
        match self.items[start..].first_chunk::<USUAL>() {
            Some(items) if end - start <= USUAL => out.extend_from_slice(items),
            _ => out.extend_from_slice(&self.items[start..end]),
        }
        out.truncate(length);
    }

    /// Brings these lists into the processor's cache. Reading a little of each in one go lets their
    /// cache misses overlap, where the real work would wait for one after the other.
    pub fn prefetch(&self, lists: impl Iterator<Item = usize>)
    where
        T: Copy + Into<u64>,
    {
        let ends = |list: &[T]| {
            [0, list.len() / 2, list.len().wrapping_sub(1)]
                .map(|at| list.get(at).map_or(0, |item| (*item).into()))
        };
        let lists: Vec<&[T]> = lists.map(|list| &self[list]).collect();
        std::hint::black_box(lists.into_iter().flat_map(ends).fold(0, u64::wrapping_add));
    }

    pub fn clear(&mut self) {
        self.items.clear();
        self.bounds.truncate(1);
    }

    fn close_list(&mut self) -> usize {
        self.bounds.push(self.items.len());
        self.len() - 1
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> {
        self.bounds.windows(2).map(|ends| &self.items[ends[0]..ends[1]])
    }

    /// The items of all lists.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    pub fn items_mut(&mut self) -> &mut [T] {
        &mut self.items
    }

    pub fn list_mut(&mut self, list: usize) -> &mut [T] {
        &mut self.items[self.bounds[list]..self.bounds[list + 1]]
    }

    /// Keeps the lists whose flag is true.
    pub fn retain(&mut self, is_kept: &[bool])
    where
        T: Copy,
    {
        let old_bounds = std::mem::replace(&mut self.bounds, vec![0]);
        let mut new_end = 0;
        for (ends, _) in old_bounds.windows(2).zip(is_kept).filter(|(_, is_kept)| **is_kept) {
            self.items.copy_within(ends[0]..ends[1], new_end);
            new_end += ends[1] - ends[0];
            self.bounds.push(new_end);
        }
        self.items.truncate(new_end);
    }

    /// Removes as many items from the start of each list as `count` gives for it.
    pub fn cut_starts(&mut self, count: impl Fn(&[T]) -> usize)
    where
        T: Copy,
    {
        let mut old_start = 0;
        let mut new_end = 0;
        for end in &mut self.bounds[1..] {
            let kept = old_start + count(&self.items[old_start..*end])..*end;
            self.items.copy_within(kept.clone(), new_end);
            new_end += kept.len();
            old_start = std::mem::replace(end, new_end);
        }
        self.items.truncate(new_end);
    }
}

impl<T> Index<usize> for Ragged<T> {
    type Output = [T];

    fn index(&self, list: usize) -> &[T] {
        &self.items[self.bounds[list]..self.bounds[list + 1]]
    }
}

/// Numbers distinct lists in the order in which they first appear.
#[derive(Debug)]
pub struct RaggedSet<T> {
    lists: Ragged<T>,
    /// Each list's index and the high half of its hash, so that growing reads no list again.
    table: HashTable<(u32, u32)>,
}

impl<T> Default for RaggedSet<T> {
    fn default() -> Self {
        Self { lists: Ragged::default(), table: HashTable::new() }
    }
}

impl<T: Copy + Eq + Hash> RaggedSet<T> {
    pub fn intern(&mut self, list: &[T]) -> u32 {
        let short = (FxBuildHasher.hash_one(list) >> 32) as u32;
        let spread = |short: u32| u64::from(short).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let lists = &mut self.lists;
        let is_equal =
            |&(index, hash): &(u32, u32)| hash == short && lists[index as usize] == *list;
        let entry = self.table.entry(spread(short), is_equal, |(_, hash)| spread(*hash));
        entry.or_insert_with(|| (lists.push(list.iter().copied()) as u32, short)).get().0
    }

    pub fn len(&self) -> usize {
        self.lists.len()
    }
}

impl<T> Index<u32> for RaggedSet<T> {
    type Output = [T];

    fn index(&self, list: u32) -> &[T] {
        &self.lists[list as usize]
    }
}
