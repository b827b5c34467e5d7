//! Makes a recording's events into measures, and picks the one whose samples are counted.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, Result, Warning};
use crate::model::measure::{Measure, Unit};
use crate::model::sample::add_to;
use crate::model::sample::event::{Event, EventIdentity, core_of};
use crate::model::sample::trace::{Sample, SampleNote, Trace};

/// The measure of a script that prints periods, and does not name their event.
const UNNAMED_EVENT: &str = "period";

/// A measure, and the events whose samples add up to it.
pub struct EventMeasure {
    pub measure: Measure,
    events: Vec<u32>,
}

impl EventMeasure {
    pub fn value_of(&self, sample: Sample<'_>) -> u64 {
        match self.measure {
            _ if !self.events.contains(&sample.event) => 0,
            Measure::Samples => sample.count,
            _ => sample.period.unwrap_or(0),
        }
    }
}

/// An event that has samples.
struct SampledEvent<'a> {
    index: u32,
    name: &'a str,
    identity: EventIdentity,
    samples: u64,
}

impl SampledEvent<'_> {
    /// On a hybrid CPU, each sort of core records the event separately, so those add up. Any other
    /// event with the same identity counts the same work again.
    fn adds_up_with(&self, other: &Self) -> bool {
        let cores = core_of(self.name).zip(core_of(other.name));
        self.index == other.index
            || (self.identity == other.identity && cores.is_some_and(|(one, other)| one != other))
    }

    /// It has its scope in its name only if that tells it from one of `all`.
    fn measure(&self, all: &[&Self], is_cpu_taken: bool) -> Measure {
        let EventIdentity { counter, scope } = &self.identity;
        let has_twin =
            all.iter().any(|it| it.identity.counter == *counter && it.identity.scope != *scope);
        let name = if has_twin { self.identity.to_string() } else { counter.clone() };
        match self.identity.counts_nanoseconds() {
            true if !has_twin && !is_cpu_taken => Measure::Cpu,
            true => Measure::of_profile(&name, Unit::Nanoseconds),
            false => Measure::of_profile(&name, Unit::Count),
        }
    }
}

/// The events that have samples: clocks first, and then by their number of samples.
fn sampled(trace: &Trace) -> Vec<SampledEvent<'_>> {
    let mut counts = BTreeMap::new();
    for sample in trace.samples().filter(|sample| sample.count > 0) {
        add_to(&mut counts, sample.event, sample.count);
    }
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

/// Leaves only the chosen event's samples counted, and returns the measures of a coarse run.
///
/// If the user has chosen, other events are dropped. Otherwise only those that give no measure are,
/// with a warning.
pub fn choose(
    trace: &mut Trace,
    wanted: Option<&str>,
) -> Result<(Vec<EventMeasure>, Option<Warning>)> {
    // Branch records count executions, whatever caused their sample.
    if wanted.is_none() && trace.has_branches() {
        return Ok((Vec::new(), None));
    }
    let lacking_periods = trace.samples().filter(|sample| sample.period.is_none());
    let lacking_periods = BTreeSet::from_iter(lacking_periods.map(|sample| sample.event));
    let events = sampled(trace);
    let chosen = match (wanted, events.first()) {
        (Some(name), _) => find(&events, name).ok_or_else(|| not_recorded(name, &events))?,
        (None, Some(likeliest)) => likeliest,
        (None, None) => {
            let period = Measure::of_profile(UNNAMED_EVENT, Unit::Count);
            let measures = lacking_periods.is_empty().then_some(period).into_iter();
            let measures = measures.chain([Measure::Samples]);
            let measures = measures.map(|measure| EventMeasure { measure, events: vec![0] });
            return Ok((measures.collect(), None));
        }
    };
    let group_of = |event: &SampledEvent| {
        Vec::from_iter(events.iter().filter(|it| it.adds_up_with(event)).map(|it| it.index))
    };
    let candidates = if wanted.is_some() { vec![chosen] } else { Vec::from_iter(&events) };
    let mut measures = Vec::<EventMeasure>::new();
    let mut identities = Vec::new();
    for event in &candidates {
        let is_taken = |measure| measures.iter().any(|it| it.measure == measure);
        let measure = event.measure(&candidates, is_taken(Measure::Cpu));
        let events = group_of(event);
        let has_periods = events.iter().all(|event| !lacking_periods.contains(event));
        if has_periods && !identities.contains(&&event.identity) && !is_taken(measure) {
            measures.push(EventMeasure { measure, events });
            identities.push(&event.identity);
        }
    }

    let counted = group_of(chosen);
    let is_kept = |event: u32| {
        counted.contains(&event) || measures.iter().any(|it| it.events.contains(&event))
    };
    let dropped = names(events.iter().filter(|event| !is_kept(event.index)));
    let warning = (wanted.is_none() && !dropped.is_empty()).then(|| {
        Warning::new(
            format!("this run is of {}, and not of {dropped}", chosen.name),
            "for another event, ingest the file once more, with `TraceOptions::event` and a new \
             `IngestOptions::labels`",
        )
    });
    trace.keep_samples(SampleNote::OtherEvent, |sample| is_kept(sample.event));
    trace.count_only(&counted);

    // The default comes first: CPU time, or else the chosen event.
    let has_chosen = measures.first().is_some_and(|first| first.events == counted);
    let samples = EventMeasure { measure: Measure::Samples, events: counted };
    measures.insert(if has_chosen { measures.len() } else { 0 }, samples);
    measures.sort_by_key(|it| it.measure != Measure::Cpu);
    Ok((measures, warning))
}

/// The event of the counted samples, if the recording names it and they are all of one.
pub fn only(trace: &Trace) -> Option<&Event> {
    let events = sampled(trace);
    let first = events.first()?;
    let is_alone = events.iter().all(|event| event.identity == first.identity);
    is_alone.then(|| &trace.events[first.index as usize])
}
