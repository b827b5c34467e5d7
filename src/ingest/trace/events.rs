//! Picks one of a recording's events, since samples of time and of page faults do not add up.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, Result, Warning};
use crate::model::sample::add_to;
use crate::model::sample::event::{Event, EventIdentity, core_of};
use crate::model::sample::trace::{SampleNote, Trace};

/// An event that has samples.
struct SampledEvent<'a> {
    index: u32,
    name: &'a str,
    identity: EventIdentity,
    samples: u64,
}

/// The events that have samples: clocks first, and then by their number of samples.
fn sampled(trace: &Trace) -> Vec<SampledEvent<'_>> {
    let mut counts = BTreeMap::new();
    trace.samples().for_each(|sample| add_to(&mut counts, sample.event, sample.count));
    let mut events = Vec::from_iter(counts.into_iter().filter_map(|(index, samples)| {
        let name = &trace.events.get(index as usize)?.name;
        Some(SampledEvent { index, name, identity: EventIdentity::of(name), samples })
    }));
    events.sort_by_key(|event| std::cmp::Reverse((event.identity.is_clock(), event.samples)));
    events
}

/// The closest match. `cycles` also finds `cycles:u`.
fn find<'a>(events: &'a [SampledEvent<'a>], name: &str) -> Option<&'a SampledEvent<'a>> {
    let wanted = EventIdentity::of(name);
    let is_part =
        |it: &&SampledEvent| wanted.scope.is_empty() && it.identity.counter == wanted.counter;
    (events.iter().find(|event| event.name == name))
        .or_else(|| events.iter().find(|event| event.identity == wanted))
        .or_else(|| events.iter().find(is_part))
}

fn names<'a>(events: impl IntoIterator<Item = &'a SampledEvent<'a>>) -> String {
    Vec::from_iter(BTreeSet::from_iter(events.into_iter().map(|event| event.name))).join(", ")
}

fn not_recorded(wanted: &str, events: &[SampledEvent<'_>]) -> Error {
    let hint = if events.is_empty() {
        "it does not name its events; leave out `TraceOptions::event`, or ingest perf.data \
         itself"
            .to_owned()
    } else {
        format!("its events are {}", names(events))
    };
    Error::argument(format!("the recording has no sample of {wanted}"), hint)
}

/// Drops the samples of other events, and warns of them unless the user has chosen.
pub fn keep_one(trace: &mut Trace, wanted: Option<&str>) -> Result<Option<Warning>> {
    // Branch records count executions, whatever caused their sample.
    if wanted.is_none() && trace.has_branches() {
        return Ok(None);
    }
    let events = sampled(trace);
    let chosen = match (wanted, events.first()) {
        (Some(name), _) => find(&events, name).ok_or_else(|| not_recorded(name, &events))?,
        (None, Some(likeliest)) => likeliest,
        (None, None) => return Ok(None),
    };
    // On a hybrid CPU, each sort of core records the event separately, so those add up. Any other
    // event with the same identity counts the same work again.
    let is_on_other_core = |event: &SampledEvent| {
        let cores = core_of(event.name).zip(core_of(chosen.name));
        event.identity == chosen.identity && cores.is_some_and(|(one, other)| one != other)
    };
    let (kept, others): (Vec<_>, Vec<_>) =
        events.iter().partition(|event| event.index == chosen.index || is_on_other_core(event));
    let warning = (wanted.is_none() && !others.is_empty()).then(|| {
        let (chosen, others) = (chosen.name, names(others));
        Warning::new(
            format!("a run is of one event, so this is of {chosen}, and not of {others}"),
            "for another, ingest the file once more, with `TraceOptions::event` and a new \
             `IngestOptions::labels`",
        )
    });
    let kept = Vec::from_iter(kept.iter().map(|event| event.index));
    trace.keep_samples(SampleNote::OtherEvent, |sample| kept.contains(&sample.event));
    Ok(warning)
}

/// The event of the samples, if the recording names it and they are all of one.
pub fn only(trace: &Trace) -> Option<&Event> {
    let events = sampled(trace);
    let first = events.first()?;
    let is_alone = events.iter().all(|event| event.identity == first.identity);
    is_alone.then(|| &trace.events[first.index as usize])
}
