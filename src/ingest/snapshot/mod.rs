//! Turns the profile of a profiler that needs no rebuild into a heap run.

use super::profile::{Data, Profile};
use crate::format::snapshot::Snapshot;
use crate::model::heap::frame::Frame;
use crate::model::heap::recording::Recording;
use crate::model::heap::run::{Entries, FunctionInfo, HeapRunBuilder};
use crate::model::ids::Guid;

pub fn symbolize(snapshot: Snapshot) -> Profile {
    let mut builder = HeapRunBuilder::default();
    let mut callsites = Vec::new();
    for location in &snapshot.locations {
        let mut names = Vec::from_iter(location.frames.iter().map(|frame| &*frame.function));
        if names.is_empty() {
            names.push("[unknown]");
        }
        let mut frames = Vec::new();
        for (position, name) in names.iter().enumerate() {
            let function = Guid::of_symbol(name);
            builder.facts.functions.insert(function, FunctionInfo::named((*name).to_owned()));
            let is_inline = position + 1 < names.len();
            frames.push(Frame { function, line_offset: 0, column: 0, is_inline });
        }
        callsites.push(builder.add_callsite(&frames, false));
    }
    let mut stacks = snapshot.stacks;
    for item in stacks.items_mut() {
        *item = callsites[*item as usize];
    }
    builder.entries = Entries { stacks, allocations: snapshot.allocations };
    builder.timeline = snapshot.timeline;
    let recording = Recording {
        profiler: Some(snapshot.profiler.to_owned()),
        sample_period: snapshot.sample_period,
        dump: None,
    };
    Profile { recording, ..Profile::new(Data::heap(builder.finish())) }
}
