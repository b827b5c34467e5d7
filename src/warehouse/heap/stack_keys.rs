//! Finds the key of each stack of a new run.
//!
//! A stack's ids are BLAKE3 hashes of all its frames, which takes long. So a batch remembers its
//! stacks by a *fingerprint*, a cheap hash that is never stored, and computes ids only for the rest.

use std::hash::{BuildHasher, RandomState};

use rayon::prelude::*;
use rusqlite::Connection;
use rustc_hash::FxHashMap;

use crate::base::hash::short_blake3;
use crate::base::hash_lanes::hash_joined;
use crate::base::ragged::Ragged;
use crate::error::Result;
use crate::model::heap::frame::Frame;
use crate::model::heap::run::Callsite;
use crate::model::ids::{ContextId, StackId};
use crate::warehouse::dictionary::key_lists::{KnownKeys, MOST_REMEMBERED};

/// With fewer stacks, sharing the work with other threads costs more than it saves.
const STACKS_PER_JOB: usize = 4096;

/// The ids of each stack. A stack consists of indexes into `chains`, and each chain comes with
/// whether an export writes it. A stack of which an export writes nothing has no context id.
pub fn content_ids<'a>(
    chains: impl Iterator<Item = (&'a [Frame], bool)>,
    stacks: &[&[u32]],
) -> Vec<(StackId, Option<ContextId>)> {
    let mut frame_ids = Ragged::default();
    let mut locations = Ragged::default();
    for (frames, is_own) in chains {
        frame_ids.push(frames.iter().map(|frame| frame.id()));
        let exported = if is_own { frames } else { &[] };
        locations.push(exported.iter().flat_map(|frame| frame.as_compiled().location_words()));
    }
    let of_nothing = short_blake3(&[]);
    let ids = hash_joined(&frame_ids, stacks).into_iter().zip(hash_joined(&locations, stacks));
    let ids = ids.map(|(stack, context)| {
        (StackId(stack), (context != of_nothing).then_some(ContextId(context)))
    });
    ids.collect()
}

/// The stacks that one batch has met. It is valid until a transaction fails, or another connection
/// writes.
#[derive(Debug, Default)]
pub struct SeenStacks {
    /// Random, so that no file can be made whose stacks have equal fingerprints.
    hasher: RandomState,
    /// Holds only the stacks whose context id was the one in their row of `call_stack`.
    keys_by_fingerprint: FxHashMap<u64, i64>,
    keys_by_id: KnownKeys,
}

/// An entry of a run whose stack the batch had not seen.
#[derive(Clone, Copy, Debug)]
pub struct UnseenStack {
    pub entry: usize,
    pub id: StackId,
    pub context_id: Option<ContextId>,
    fingerprint: u64,
}

/// What can be found out about a run's stacks without the database.
#[derive(Debug, Default)]
pub struct Lookup {
    /// For each entry; 0 for the unseen.
    keys: Vec<i64>,
    /// In ascending order of id.
    unseen: Vec<UnseenStack>,
}

#[derive(Debug)]
pub struct StackKeys {
    pub of_entry: Vec<i64>,
    /// The stacks that the caller must insert, in this order, to give them their keys.
    pub new: Vec<UnseenStack>,
    /// By key, the stacks whose context id in this run is not the stored one.
    pub other_contexts: FxHashMap<i64, Option<ContextId>>,
}

impl SeenStacks {
    /// `stacks` consist of indexes into `callsites`.
    pub fn look_up(&self, callsites: &[Callsite], stacks: &Ragged<u32>) -> Lookup {
        let chains = || callsites.iter().map(|callsite| (&callsite.frames[..], callsite.is_own));
        let chain_hashes = Vec::from_iter(chains().map(|chain| self.hasher.hash_one(chain)));
        let entries = (0..stacks.len()).into_par_iter().with_min_len(STACKS_PER_JOB);
        let fingerprints: Vec<u64> =
            entries.map(|entry| fingerprint(&chain_hashes, &stacks[entry])).collect();
        let key_of = |fingerprint| self.keys_by_fingerprint.get(fingerprint).copied().unwrap_or(0);
        let keys = Vec::from_iter(fingerprints.iter().map(key_of));

        let entries = Vec::from_iter((0..keys.len()).filter(|&entry| keys[entry] == 0));
        let ids = content_ids(chains(), &Vec::from_iter(entries.iter().map(|&at| &stacks[at])));
        let mut unseen = Vec::from_iter(entries.into_iter().zip(ids).map(|(entry, ids)| {
            let (id, context_id) = ids;
            UnseenStack { entry, id, context_id, fingerprint: fingerprints[entry] }
        }));
        unseen.par_sort_unstable_by_key(|stack| (stack.id, stack.entry));
        Lookup { keys, unseen }
    }

    /// Gives the unseen stacks their stored keys, or new ones.
    pub fn assign_keys(&mut self, db: &Connection, lookup: Lookup) -> Result<StackKeys> {
        let Lookup { keys: mut of_entry, mut unseen } = lookup;
        let repeats = || unseen.chunk_by(|a, b| a.id == b.id);
        let ids = repeats().map(|equal| equal[0].id.0);
        let (keys, new_positions) = self.keys_by_id.assign(db, "call_stack", "stack_id", ids)?;
        for (equal, &key) in repeats().zip(&keys) {
            equal.iter().for_each(|stack| of_entry[stack.entry] = key);
        }
        unseen.dedup_by_key(|stack| stack.id);

        let first_new_key = new_positions.first().map_or(i64::MAX, |&position| keys[position]);
        let with_keys = || keys.iter().copied().zip(&unseen);
        let stored = with_keys().filter(|(key, _)| *key < first_new_key);
        let other_contexts = other_contexts(db, stored.map(|(key, it)| (key, it.context_id)))?;
        let room = MOST_REMEMBERED - self.keys_by_fingerprint.len();
        let usual = with_keys().filter(|(key, _)| !other_contexts.contains_key(key));
        self.keys_by_fingerprint.extend(usual.take(room).map(|(key, it)| (it.fingerprint, key)));

        let new = new_positions.into_iter().map(|position| unseen[position]).collect();
        Ok(StackKeys { of_entry, new, other_contexts })
    }
}

/// The hashes of the chains are random, so two stacks collide as rarely as their ids would.
fn fingerprint(chain_hashes: &[u64], stack: &[u32]) -> u64 {
    const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
    let step = |hash: u64, &callsite: &u32| {
        (hash ^ chain_hashes[callsite as usize]).wrapping_mul(ODD).rotate_left(29)
    };
    stack.iter().fold(ODD, step)
}

/// Those of `contexts` that differ from what is stored under their stack keys.
fn other_contexts(
    db: &Connection,
    contexts: impl Iterator<Item = (i64, Option<ContextId>)>,
) -> Result<FxHashMap<i64, Option<ContextId>>> {
    // In the order of the table, each page is read once.
    let mut contexts = Vec::from_iter(contexts);
    contexts.sort_unstable_by_key(|(key, _)| *key);
    let mut select = db.prepare_cached("SELECT context_id FROM call_stack WHERE stack_key = ?")?;
    let mut others = FxHashMap::default();
    for (key, context_id) in contexts {
        let stored: Option<i64> = select.query_row([key], |row| row.get(0))?;
        if stored != context_id.map(|id| id.0.cast_signed()) {
            others.insert(key, context_id);
        }
    }
    Ok(others)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::heap::frame::tests::frame;

    #[test]
    fn only_own_frames_make_the_context_id() {
        let foo = [frame("_Z3foov", 0x1_0001, 22, false)];
        let main = [frame("main", 2, 5, false)];
        let libc = [frame("start", 0, 0, false)];
        let chains = [(&foo[..], true), (&main[..], true), (&libc[..], false)];
        let ids = content_ids(chains.into_iter(), &[&[0, 1, 2], &[2]]);
        assert_eq!(ids[0].1, Some(ContextId(6_512_220_180_672_931_581)));
        assert_eq!(ids[1].1, None);
    }
}
