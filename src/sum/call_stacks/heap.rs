//! Reads the stacks of heap runs.

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use super::{CallStacks, Frame, Functions, SidedRun, Sums};
use crate::base::progress::Progress;
use crate::error::Result;
use crate::model::heap::mib::{Field, FieldSet};
use crate::warehouse::damaged;
use crate::warehouse::heap::{load, stacks};

pub fn load(
    db: &Connection,
    runs: &[SidedRun<'_>],
    field: Field,
    progress: &Progress,
) -> Result<CallStacks> {
    let mut loaded = CallStacks::default();
    let mut functions = Functions::new(db);
    let mut chain_of_key = FxHashMap::<u32, u32>::default();
    let mut sums_by_key = FxHashMap::<i64, Sums>::default();
    // The stacks are read after the runs, in as many steps.
    progress.expect(runs.len() as u64);
    for &(run, side) in runs {
        for (key, _) in load::callsites(db, run.id)? {
            if chain_of_key.contains_key(&key) {
                continue;
            }
            let mut chain = Vec::new();
            for frame in load::chain(db, key)? {
                let function = functions.index(frame.function, run)?;
                let offset = functions.current_offset(function, frame.line_offset, run)?;
                chain.push(Frame { function, line_offset: Some(offset) });
            }
            chain_of_key.insert(key, loaded.chains.push(chain) as u32);
        }
        load::for_each_site(db, run.id, FieldSet::of(&[field]), |key, mib| match mib.get(field) {
            None => loaded.has_gaps = true,
            Some(0) => {}
            Some(amount) => {
                let sum = &mut sums_by_key.entry(key).or_default()[side];
                *sum = sum.saturating_add(amount);
            }
        })?;
        progress.advance()?;
    }
    loaded.functions = functions.finish();

    let mut by_key = Vec::from_iter(sums_by_key);
    by_key.sort_unstable_by_key(|(key, _)| *key);
    (loaded.stack_keys, loaded.sums) = by_key.into_iter().unzip();
    let stacks_per_step = loaded.stack_keys.len() / runs.len().max(1) + 1;
    for keys in loaded.stack_keys.chunks(stacks_per_step) {
        stacks::for_each(db, keys, |_, callsites| {
            let mut is_whole = true;
            loaded.stacks.push(callsites.iter().map(|key| {
                let chain = chain_of_key.get(key);
                is_whole &= chain.is_some();
                chain.map_or(0, |chain| *chain)
            }));
            if is_whole { Ok(()) } else { Err(damaged("a stack names an unknown callsite")) }
        })?;
        progress.advance()?;
    }
    Ok(loaded)
}
