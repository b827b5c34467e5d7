//! Puts code that the optimizer outlined, such as `NAME.cold.1`, back into its function.
//!
//! The compiler reads the profile before it outlines, so it knows neither that frame nor the call
//! of it. The outlined part's debug info lacks the function's first line, so we take that from its
//! caller in the stack.

use indexmap::IndexMap;

use super::process::Place;
use crate::base::ragged::Ragged;
use crate::model::ids::BuildId;
use crate::symbolize::{Resolution, SourceFrame, Symbolizer};

pub struct Chain {
    pub build_id: BuildId,
    /// Innermost first.
    pub frames: Vec<SourceFrame>,
}

/// Replaces each outlined place and its caller in `stacks` by one chain, and returns those chains.
/// They are numbered after `places`.
pub fn join(stacks: &mut Ragged<u32>, places: &[Place<'_>], symbolizer: &Symbolizer) -> Vec<Chain> {
    let chain_at = |place: u32| {
        let place = places.get(place as usize)?;
        match symbolizer.module(place.build_id?)?.resolution(place.address)? {
            Resolution::Frames(chain) => Some((place.build_id?, &chain[..])),
            _ => None,
        }
    };
    let is_outlined: Vec<bool> = (0..places.len() as u32)
        .map(|place| chain_at(place).and_then(|(_, chain)| chain.last()).is_some_and(is_outlined))
        .collect();
    if !is_outlined.contains(&true) {
        return Vec::new();
    }

    let mut joined = IndexMap::<(u32, u32), Chain>::new();
    let mut join_pair = |part: u32, caller: u32| {
        if !joined.contains_key(&(part, caller)) {
            let (build_id, chain) = chain_at(part)?;
            let (_, callers) = chain_at(caller)?;
            let frames = rejoin(chain, callers)?;
            joined.insert((part, caller), Chain { build_id: build_id.clone(), frames });
        }
        Some((places.len() + joined.get_index_of(&(part, caller))?) as u32)
    };
    let mut rebuilt = Ragged::default();
    for stack in (0..stacks.len()).map(|index| &stacks[index]) {
        let mut rest = stack.iter().copied().peekable();
        rebuilt.push_with(|items| {
            while let Some(place) = rest.next() {
                if is_outlined[place as usize]
                    && let Some(&caller) = rest.peek()
                    && let Some(both) = join_pair(place, caller)
                {
                    items.push(both);
                    rest.next();
                } else {
                    items.push(place);
                }
            }
        });
    }
    *stacks = rebuilt;
    joined.into_values().collect()
}

fn is_outlined(frame: &SourceFrame) -> bool {
    frame.function_line == 0 && frame.function.contains('.')
}

/// The chain that `part` had while it was still in its function, which is one of `callers`.
fn rejoin(part: &[SourceFrame], callers: &[SourceFrame]) -> Option<Vec<SourceFrame>> {
    let (outlined, inlined) = part.split_last()?;
    let is_parent = |caller: &SourceFrame| {
        let suffix = outlined.function.strip_prefix(caller.profiled_name());
        caller.function_line != 0 && suffix.is_some_and(|suffix| suffix.starts_with('.'))
    };
    let (parent, outer) = callers[callers.iter().position(is_parent)?..].split_first()?;
    let restored = SourceFrame {
        function: parent.function.clone(),
        function_line: parent.function_line,
        guid: parent.guid,
        ..outlined.clone()
    };
    Some([inlined, &[restored], outer].concat())
}
