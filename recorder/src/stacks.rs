//! Gives each distinct stack a site in the file.
//!
//! Stacks are stored as a tree from the outermost frame, so they share their callers. A stack is
//! known again by a 64-bit hash alone, which costs one search however deep it is.

use hashbrown::HashTable;

use crate::blocks::mix;
use crate::file::{File, Position};
use crate::layout::{MAX_WHOLE_FRAMES, MAX_WHOLE_STACKS, SHORT_DEPTH, Site, flag, kind};
use crate::system::Full;
use crate::unwind::Frame;

/// From a hash to a node's number, or a site's position.
#[derive(Default)]
pub struct Numbers(HashTable<(u64, u32)>);

impl Numbers {
    #[inline]
    pub fn get(&self, hash: u64) -> Option<u32> {
        self.0.find(hash, |entry| entry.0 == hash).map(|entry| entry.1)
    }

    pub fn insert(&mut self, hash: u64, number: u32) -> Result<u32, Full> {
        self.0.try_reserve(1, |entry| entry.0)?;
        self.0.insert_unique(hash, (hash, number), |entry| entry.0);
        Ok(number)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

#[derive(Default)]
pub struct Stacks {
    nodes: Numbers,
    sites: Numbers,
    /// The sum of the sites' depths.
    frames: u64,
}

impl Stacks {
    /// The outermost frame is first. `function` is an index into `layout::FUNCTIONS`.
    #[inline]
    pub fn site(&mut self, file: &mut File, stack: &[Frame], function: u8) -> Result<u32, Full> {
        let hash = mix(stack.last().map_or(0, |leaf| leaf.path_hash), function.into());
        match self.sites.get(hash) {
            Some(site) => Ok(site),
            None => self.add_site(file, stack, function, hash),
        }
    }

    #[inline(never)]
    fn add_site(
        &mut self,
        file: &mut File,
        stack: &[Frame],
        function: u8,
        hash: u64,
    ) -> Result<Position, Full> {
        let sites = self.sites.len() as u64;
        let is_crowded = sites >= MAX_WHOLE_STACKS || self.frames >= MAX_WHOLE_FRAMES;
        if is_crowded && stack.len() > SHORT_DEPTH {
            let mut short: [Frame; SHORT_DEPTH] = *stack.last_chunk().ok_or(Full)?;
            for index in 0..SHORT_DEPTH {
                short[index] = short[index].called_by(short[..index].last());
            }
            file.header().flags |= flag::SHORT_STACKS;
            return self.site(file, &short, function);
        }
        if sites == 2 * MAX_WHOLE_STACKS {
            return Err(Full);
        }
        self.frames += stack.len() as u64;
        let node = self.add_nodes(file, stack)?;
        let argument = u64::from(node) << 8 | u64::from(function);
        let position = file.append(kind::SITE, argument, size_of::<Site>() / 8, |file, at| {
            *file.site(at) = Site { min_size: u64::MAX, min_lifetime: u32::MAX, ..Site::default() };
        })?;
        self.sites.insert(hash, position)
    }

    /// Returns the number of the leaf's node.
    fn add_nodes(&mut self, file: &mut File, stack: &[Frame]) -> Result<u32, Full> {
        let mut from_leaf = stack.iter().enumerate().rev();
        let known = from_leaf
            .find_map(|(index, frame)| Some((index + 1, self.nodes.get(frame.path_hash)?)));
        let (depth, mut node) = known.unwrap_or((0, 0));
        for frame in &stack[depth..] {
            file.append(kind::NODE, node.into(), 1, |file, at| *file.word(at) = frame.location)?;
            node = self.nodes.insert(frame.path_hash, self.nodes.len() as u32 + 1)?;
        }
        Ok(node)
    }
}
