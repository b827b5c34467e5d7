//! The blocks that are live, by their address.

use alloc::vec::Vec;

use hashbrown::HashTable;

use crate::file::Position;
use crate::system::Full;

/// Several tables grow in small steps, where one would stop the program for long and briefly take
/// half as much memory again.
const TABLES: usize = 64;
/// Each range of this many address bits belongs to one table.
const RANGE_BITS: u32 = 22;

#[derive(Clone, Copy)]
pub struct Block {
    pub address: usize,
    pub size: u64,
    pub site: Position,
    /// The lower half of its time of birth.
    pub born_ms: u32,
    /// For how many blocks it stands.
    pub weight: u32,
    /// The number of the thread that allocated it.
    pub thread: u32,
}

pub struct Blocks(Vec<HashTable<Block>>);

impl Blocks {
    pub fn new() -> Result<Self, Full> {
        let mut tables = Vec::new();
        tables.try_reserve_exact(TABLES)?;
        tables.resize_with(TABLES, HashTable::new);
        Ok(Self(tables))
    }

    /// Returns the block that had its address, if the release of that was not seen.
    #[inline]
    pub fn insert(&mut self, block: Block) -> Result<Option<Block>, Full> {
        let table = self.table(block.address);
        let hash_of = |block: &Block| hash(block.address);
        table.try_reserve(1, hash_of)?;
        Ok(match table.entry(hash_of(&block), |old| old.address == block.address, hash_of) {
            hashbrown::hash_table::Entry::Occupied(mut old) => {
                Some(core::mem::replace(old.get_mut(), block))
            }
            hashbrown::hash_table::Entry::Vacant(vacant) => {
                vacant.insert(block);
                None
            }
        })
    }

    #[inline]
    pub fn remove(&mut self, address: usize) -> Option<Block> {
        let found = self.table(address).find_entry(hash(address), |it| it.address == address);
        Some(found.ok()?.remove().0)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Block> {
        self.0.iter().flatten()
    }

    #[inline]
    fn table(&mut self, address: usize) -> &mut HashTable<Block> {
        &mut self.0[(address >> RANGE_BITS) % TABLES]
    }
}

/// Blocks of one page get neighbouring places, since programs tend to use them one after another.
/// The table takes the place from the low bits, and tells blocks apart by the highest seven.
#[inline]
fn hash(address: usize) -> u64 {
    let address = address as u64;
    let place = mix(address >> 12, 0).wrapping_add(address >> 5 & 127);
    place ^ address.wrapping_mul(0x9E37_79B9_7F4A_7C15) & 0xFE << 56
}

/// A hash of two words.
#[inline]
pub fn mix(first: u64, second: u64) -> u64 {
    let product =
        u128::from(first ^ 0x243F_6A88_85A3_08D3) * u128::from(second ^ 0xA409_3822_299F_31D1);
    product as u64 ^ (product >> 64) as u64
}
