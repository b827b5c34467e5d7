//! What a recording tells of how it was made, and of its program's process.

use std::collections::BTreeSet;

use super::events;
use crate::ingest::profile::LoadedProfile;
use crate::model::profilers::PERF;
use crate::model::runs::recording::RATE_LABEL;
use crate::model::sample::event::EventIdentity;
use crate::model::sample::trace::{MappedFile, SampleNote, Trace};
use crate::model::time::Time;

/// The kernel cuts the name of a process to this many bytes.
const MAX_NAME_BYTES: usize = 15;

pub fn describe(trace: &Trace, ignores_stacks: bool, profile: &mut LoadedProfile) {
    let event = events::only(trace);
    let recording = &mut profile.recording;
    recording.profiler = Some(PERF.to_owned());
    recording.is_coarse = !trace.has_branches();
    recording.is_cut_short = Some(trace.is_cut_short || trace.tally.get(SampleNote::CutShort) > 0);
    recording.time = trace.started_at.map(|nanoseconds| Time((nanoseconds / 1_000_000_000) as i64));
    recording.event = event.map(|event| EventIdentity::of(&event.name).to_string());
    let unwinder = match event.and_then(|event| event.unwinder) {
        _ if ignores_stacks => Some("none"),
        None if !trace.has_stacks => Some("none"),
        unwinder => unwinder,
    };
    recording.unwinder = unwinder.map(str::to_owned);
    if let Some(rate) = event.and_then(|event| event.rate).filter(|_| recording.is_coarse) {
        profile.labels.insert(RATE_LABEL.to_owned(), rate.to_string());
    }
    let span = trace.times.as_ref().map(|times| times.end() - times.start());
    recording.process.duration_ms = span.filter(|span| *span > 0).map(|span| span / 1_000_000);
    describe_program(trace, profile);
}

/// Finds the program's process id, command and name. If several processes ran the program and
/// differ in one of these, it stays unknown.
fn describe_program(trace: &Trace, profile: &mut LoadedProfile) {
    let Some(executable) = profile.program.as_deref() else { return };
    let is_program = |file: &MappedFile| match &file.build_id {
        Some(id) => profile.build_id == Some(id.to_string()),
        None => file.name() == executable,
    };
    let users = trace.users.iter().filter(|(file, _)| is_program(&trace.files[**file as usize]));
    let pid = only(users.clone().flat_map(|(_, users)| &users.processes));
    let name = only(users.flat_map(|(_, users)| &users.started_as)).map(String::as_str);

    let command = command_of(name.unwrap_or(executable), &trace.command_line);
    profile.recording.process.pid = pid.and_then(|pid| u32::try_from(*pid).ok());
    profile.recording.process.command = command.map(|words| words.join(" "));
    let whole_name = name.filter(|name| name.len() < MAX_NAME_BYTES);
    profile.started_as =
        command.map(|words| file_name(&words[0])).or(whole_name).map(str::to_owned);
}

fn only<T: Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut values = BTreeSet::from_iter(values);
    values.pop_first().filter(|_| values.is_empty())
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The end of perf's own command line, from the word that names the program.
fn command_of<'a>(name: &str, words: &'a [String]) -> Option<&'a [String]> {
    // The first two words are `perf record`.
    let first = words.iter().position(|word| word == "--").map_or(2, |dashes| dashes + 1);
    let names_it = |index: &usize| {
        let word = file_name(&words[*index]);
        let is_output = ["-o", "--output"].contains(&words[index - 1].as_str());
        !is_output && (word == name || (name.len() == MAX_NAME_BYTES && word.starts_with(name)))
    };
    (first..words.len()).find(names_it).map(|start| &words[start..])
}
