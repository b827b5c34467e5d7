//! Picks one of a recording's events, since samples of time and of page faults do not add up.

use std::collections::BTreeMap;

use crate::error::{Error, Result, Warning};
use crate::model::heap::recording::{EVENT_LABEL, RATE_LABEL};
use crate::model::sample::add_to;
use crate::model::sample::trace::{Remark, Trace};

const CLOCKS: [&str; 4] = ["cycles", "cpu-cycles", "cpu-clock", "task-clock"];

/// The event of a name such as `cpu-clock/period=9/`, or `cpu_core/cycles/` on a CPU with two
/// sorts of core.
fn family(name: &str) -> &str {
    let mut parts = name.split(['/', ',']).filter(|part| !part.is_empty() && !part.contains('='));
    let first = parts.next().unwrap_or(name);
    if first.starts_with("cpu_") || first == "cpu" { parts.next().unwrap_or(name) } else { first }
}

/// Drops the samples of other events, and warns of them unless the user has chosen.
pub fn keep_one(trace: &mut Trace, wanted: Option<&str>) -> Result<Option<Warning>> {
    // Branch records count executions, whatever caused their sample.
    if wanted.is_none() && trace.has_branches() {
        return Ok(None);
    }
    let families = Vec::from_iter(trace.events.iter().map(|name| family(name).to_owned()));
    let mut counts = BTreeMap::new();
    for sample in trace.samples() {
        if let Some(family) = families.get(sample.event as usize) {
            add_to(&mut counts, family.as_str(), sample.count);
        }
    }
    let likeliest = counts.iter().max_by_key(|(name, count)| (CLOCKS.contains(name), **count));
    let Some(chosen) = wanted.map(family).or(likeliest.map(|(name, _)| *name)) else {
        return Ok(None);
    };
    let others = Vec::from_iter(counts.keys().copied().filter(|name| *name != chosen)).join(", ");
    if !counts.contains_key(chosen) {
        let hint = if others.is_empty() {
            "it does not name its events; leave out --event, or ingest perf.data itself".to_owned()
        } else {
            format!("its events are {others}")
        };
        return Err(Error::argument(format!("the recording has no sample of {chosen}"), hint));
    }
    let is_chosen = |event: u32| families.get(event as usize).is_some_and(|name| name == chosen);
    trace.keep_samples(Remark::OtherEvent, |sample| is_chosen(sample.event));
    Ok((wanted.is_none() && !others.is_empty()).then(|| {
        Warning::new(
            format!("a run is of one event, so this is of {chosen}, and not of {others}"),
            "for another, ingest the file once more, with --event NAME and a --label",
        )
    }))
}

/// Says what one sample stands for, once only one event is left.
pub fn labels(trace: &Trace) -> BTreeMap<String, String> {
    let mut labels = BTreeMap::new();
    let Some(event) = trace.samples().next().map(|sample| sample.event as usize) else {
        return labels;
    };
    let name = trace.events.get(event).map(|name| family(name));
    if let Some(name) = name.filter(|name| !CLOCKS.contains(name)) {
        labels.insert(EVENT_LABEL.to_owned(), name.to_owned());
    }
    if let Some(rate) = trace.rates.get(event) {
        labels.insert(RATE_LABEL.to_owned(), rate.to_string());
    }
    labels
}

#[cfg(test)]
mod tests {
    #[test]
    fn settings_and_the_sort_of_core_are_no_part_of_an_event() {
        for (name, family) in [
            ("cpu-clock", "cpu-clock"),
            ("cpu-clock/period=9/", "cpu-clock"),
            ("cpu_atom/cycles/", "cycles"),
            ("cpu/event=0x3c/", "cpu/event=0x3c/"),
            ("sched:sched_switch", "sched:sched_switch"),
        ] {
            assert_eq!(super::family(name), family);
        }
    }
}
