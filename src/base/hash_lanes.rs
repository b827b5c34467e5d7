//! BLAKE3 of many short inputs at once, one in each lane of the processor's vectors.
//!
//! The `blake3` crate uses lanes only within one long input. A stack is about a kilobyte, and
//! hashing stacks one at a time took a quarter of an ingest.

use std::array::from_fn;

use rayon::prelude::*;

use super::ragged::Ragged;

const LANES: usize = 16;
const BLOCK_WORDS: usize = 16;
const CHUNK_BLOCKS: usize = 16;
/// Lists are sorted by length in groups of this many, which stay in the cache.
const GROUP: usize = 2048;

const IV: [u32; 8] = [
    0x6A09_E667,
    0xBB67_AE85,
    0x3C6E_F372,
    0xA54F_F53A,
    0x510E_527F,
    0x9B05_688C,
    0x1F83_D9AB,
    0x5BE0_CD19,
];
const CHUNK_START: u32 = 1;
const CHUNK_END: u32 = 2;
const PARENT: u32 = 4;
const ROOT: u32 = 8;

/// The same word of every lane.
type Word = [u32; LANES];

/// For each of `lists`, the first 8 bytes of the hash of the `pieces` that it indexes, joined.
pub fn hash_joined(pieces: &Ragged<u64>, lists: &[&[u32]]) -> Vec<u64> {
    let mut hashes = vec![0; lists.len()];
    hashes.par_chunks_mut(GROUP).zip(lists.par_chunks(GROUP)).for_each_init(
        Ragged::default,
        |inputs, (hashes, lists)| {
            inputs.clear();
            for list in lists {
                inputs.push_joined(pieces, list);
            }
            hash_all(inputs, hashes);
        },
    );
    hashes
}

fn block_count(input: &[u64]) -> usize {
    input.len().div_ceil(BLOCK_WORDS / 2).max(1)
}

#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn hash_all(inputs: &Ragged<u64>, hashes: &mut [u64]) {
    let mut by_length: Vec<(usize, usize)> =
        (0..inputs.len()).map(|index| (block_count(&inputs[index]), index)).collect();
    by_length.sort_unstable();
    let mut message = Vec::new();
    for lanes in by_length.chunk_by(|a, b| a.0 == b.0).flat_map(|alike| alike.chunks(LANES)) {
        let (blocks, _) = lanes[0];
        let mut last_lengths = [0; LANES];
        message.clear();
        message.resize(blocks * BLOCK_WORDS, [0; LANES]);
        for (lane, &(_, index)) in lanes.iter().enumerate().take(LANES) {
            for (pair, value) in message.as_chunks_mut::<2>().0.iter_mut().zip(&inputs[index]) {
                pair[0][lane] = *value as u32;
                pair[1][lane] = (value >> 32) as u32;
            }
            last_lengths[lane] = (8 * inputs[index].len() - 64 * (blocks - 1)) as u32;
        }
        let [low, high, ..] = hash_lanes(message.as_chunks().0, last_lengths);
        for (lane, &(_, index)) in lanes.iter().enumerate() {
            hashes[index] = u64::from(high[lane]) << 32 | u64::from(low[lane]);
        }
    }
}

#[inline(always)]
fn hash_lanes(blocks: &[[Word; BLOCK_WORDS]], last_lengths: Word) -> [Word; 8] {
    let start = IV.map(|word| [word; LANES]);
    let chunks = blocks.len().div_ceil(CHUNK_BLOCKS);
    let mut subtrees = Vec::<[Word; 8]>::new();
    let mut state = start;
    for (number, chunk) in blocks.chunks(CHUNK_BLOCKS).enumerate() {
        let is_last_chunk = number + 1 == chunks;
        state = start;
        for (index, block) in chunk.iter().enumerate() {
            let is_end = index + 1 == chunk.len();
            let flags = flag(index == 0, CHUNK_START)
                | flag(is_end, CHUNK_END)
                | flag(is_end && chunks == 1, ROOT);
            let lengths = if is_end && is_last_chunk { last_lengths } else { [64; LANES] };
            state = compress(&state, block, number as u32, lengths, flags);
        }
        // A subtree is complete at each trailing zero of the count, and all are at the end.
        let complete =
            if is_last_chunk { subtrees.len() } else { (number + 1).trailing_zeros() as usize };
        for _ in 0..complete {
            let left = subtrees.pop().unwrap_or(start);
            let block = from_fn(|word| if word < 8 { left[word] } else { state[word - 8] });
            state = compress(
                &start,
                &block,
                0,
                [64; LANES],
                PARENT | flag(is_last_chunk && subtrees.is_empty(), ROOT),
            );
        }
        if !is_last_chunk {
            subtrees.push(state);
        }
    }
    state
}

fn flag(is_set: bool, flag: u32) -> u32 {
    if is_set { flag } else { 0 }
}

/// Plain code for one lane, in a loop that the compiler turns into vector instructions.
#[inline(always)]
fn compress(
    state: &[Word; 8],
    block: &[Word; BLOCK_WORDS],
    counter: u32,
    lengths: Word,
    flags: u32,
) -> [Word; 8] {
    let mut next = [[0; LANES]; 8];
    for lane in 0..LANES {
        // The working state and the message, under the names that BLAKE3's paper gives them.
        let mut v = [0; 16];
        let mut m = [0; 16];
        for word in 0..8 {
            v[word] = state[word][lane];
            m[word] = block[word][lane];
            m[word + 8] = block[word + 8][lane];
        }
        v[8..].copy_from_slice(&[IV[0], IV[1], IV[2], IV[3], counter, 0, lengths[lane], flags]);
        // Seven rounds, written out: a loop here would keep the outer one from being vectorized.
        round(&mut v, &mut m);
        round(&mut v, &mut m);
        round(&mut v, &mut m);
        round(&mut v, &mut m);
        round(&mut v, &mut m);
        round(&mut v, &mut m);
        round(&mut v, &mut m);
        for word in 0..8 {
            next[word][lane] = v[word] ^ v[word + 8];
        }
    }
    next
}

#[inline(always)]
fn round(v: &mut [u32; 16], m: &mut [u32; 16]) {
    mix(v, [0, 4, 8, 12], m[0], m[1]);
    mix(v, [1, 5, 9, 13], m[2], m[3]);
    mix(v, [2, 6, 10, 14], m[4], m[5]);
    mix(v, [3, 7, 11, 15], m[6], m[7]);
    mix(v, [0, 5, 10, 15], m[8], m[9]);
    mix(v, [1, 6, 11, 12], m[10], m[11]);
    mix(v, [2, 7, 8, 13], m[12], m[13]);
    mix(v, [3, 4, 9, 14], m[14], m[15]);
    *m = [
        m[2], m[6], m[3], m[10], m[7], m[0], m[4], m[13], m[1], m[11], m[12], m[5], m[9], m[14],
        m[15], m[8],
    ];
}

#[inline(always)]
fn mix(v: &mut [u32; 16], [a, b, c, d]: [usize; 4], first: u32, second: u32) {
    for (word, d_turn, b_turn) in [(first, 16, 12), (second, 8, 7)] {
        v[a] = v[a].wrapping_add(v[b]).wrapping_add(word);
        v[d] = (v[d] ^ v[a]).rotate_right(d_turn);
        v[c] = v[c].wrapping_add(v[d]);
        v[b] = (v[b] ^ v[c]).rotate_right(b_turn);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_agrees_with_the_reference() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut pieces = Ragged::default();
        let mut lists = Ragged::default();
        for length in (0..300).chain((300..2200).step_by(61)).chain([384, 512, 1024, 1025]) {
            let piece = pieces.push((0..length).map(|_| random.u64(..)));
            lists.push([0, piece as u32]);
        }
        for (index, hash) in
            hash_joined(&pieces, &Vec::from_iter(lists.iter())).into_iter().enumerate()
        {
            let bytes: Vec<u8> = pieces[index].iter().flat_map(|word| word.to_le_bytes()).collect();
            assert_eq!(
                hash.to_le_bytes(),
                blake3::hash(&bytes).as_bytes()[..8],
                "{} bytes",
                bytes.len()
            );
        }
    }
}
