//! Reads the stacks of sample runs: one for each sampled line of each context.

use rusqlite::Connection;

use super::{CallStacks, Frame, Functions, SidedRun, Sums};
use crate::base::progress::Progress;
use crate::base::ragged::RaggedSet;
use crate::error::Result;
use crate::model::sample::{Record, leaf_of};
use crate::warehouse::sample;

pub fn load(db: &Connection, runs: &[SidedRun<'_>], progress: &Progress) -> Result<CallStacks> {
    let mut functions = Functions::new(db);
    let mut chains = RaggedSet::<Frame>::default();
    let mut stacks = RaggedSet::<u32>::default();
    let mut sums = Vec::<Sums>::new();
    for &(run, side) in runs {
        let profile = sample::load::load(db, run.id)?;
        let mut sampled = Vec::new();
        profile.walk_samples(|path, record, samples| {
            if samples > 0 {
                sampled.push((path.to_vec(), record, samples));
            }
        });
        // Such a profile counts probes, and does not say on which lines they are.
        let has_lines = !profile.flags.is_probe_based;
        for (path, record, samples) in sampled {
            let mut chain_of = |guid, offset: Option<u32>| -> Result<u32> {
                let function = functions.index(guid, run)?;
                functions.note_sampled(function, run);
                Ok(chains.intern(&[Frame { function, line_offset: offset.filter(|_| has_lines) }]))
            };
            let mut stack = vec![0];
            for caller in path.iter().rev().skip(1) {
                stack.push(chain_of(caller.function, Some(caller.location.offset))?);
            }
            for (line_offset, share) in spread_over_lines(record, samples) {
                stack[0] = chain_of(leaf_of(&path), line_offset)?;
                let index = stacks.intern(&stack) as usize;
                sums.resize(stacks.len(), Sums::default());
                sums[index][side] = sums[index][side].saturating_add(share);
            }
        }
        progress.advance()?;
    }
    Ok(CallStacks {
        functions: functions.finish(),
        chains: chains.into_lists(),
        stacks: stacks.into_lists(),
        sums,
        ..CallStacks::default()
    })
}

/// A record's total need not be the sum of its lines, so they share it in proportion.
fn spread_over_lines(record: &Record, samples: u64) -> Vec<(Option<u32>, u64)> {
    let whole: u128 = record.lines.values().map(|count| u128::from(*count)).sum();
    if whole == 0 {
        return vec![(None, samples)];
    }
    let mut shares = Vec::new();
    let mut counted = 0;
    let mut given = 0;
    for (location, count) in &record.lines {
        counted += u128::from(*count);
        let due = if counted == whole {
            samples
        } else {
            (counted.saturating_mul(samples.into()) / whole) as u64
        };
        if due > given {
            shares.push((Some(location.offset), due - given));
            given = due;
        }
    }
    shares
}
