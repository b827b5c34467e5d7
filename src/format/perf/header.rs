//! The comments that `perf script --header` prints before the samples.

use super::line::nanoseconds;
use super::problem::{FILTERED, ScriptError};
use crate::model::sample::trace::Trace;

/// The names that perf prints for the sorts of branch, where it does not record them all.
const BRANCH_SORTS: [&str; 7] =
    ["ANY_CALL", "ANY_RETURN", "IND_CALL", "ABORT_TX", "COND", "IND_JUMP", "CALL"];

#[derive(Default)]
pub struct ScriptHeader {
    command_line: Vec<String>,
    started_at: Option<u64>,
    sample_times: Vec<u64>,
    /// The name of each event, and its unwinder.
    unwinders: Vec<(String, &'static str)>,
    is_filtered: bool,
}

impl ScriptHeader {
    pub fn line(&mut self, line: &[u8]) {
        let Some(comment) = line.strip_prefix(b"# ") else { return };
        let comment = String::from_utf8_lossy(comment);
        let Some((key, value)) = comment.split_once(':') else { return };
        match key.trim() {
            "cmdline" => self.command_line = value.split_whitespace().map(str::to_owned).collect(),
            // DATE = SECONDS (TOD) = SECONDS (CLOCK)
            "reference time" => {
                let seconds = value.split(" = ").nth(1).and_then(|it| it.strip_suffix(" (TOD)"));
                self.started_at = self.started_at.or(seconds.and_then(nanoseconds));
            }
            "time of first sample" | "time of last sample" => {
                self.sample_times.extend(nanoseconds(value.trim()));
            }
            "event" => self.event(value.trim()),
            _ => {}
        }
    }

    /// `name = NAME, , ..., sample_type = IP|TID, ...`
    fn event(&mut self, text: &str) {
        let field = |key: &str| {
            let mut fields = text.split(", ").filter_map(|field| field.split_once(" = "));
            fields.find(|(name, _)| *name == key).map_or("", |(_, value)| value)
        };
        let is_sampled = |part: &str| field("sample_type").split('|').any(|it| it == part);
        let has_branch = |sort: &str| field("branch_sample_type").split('|').any(|it| it == sort);
        let unwinder = if has_branch("CALL_STACK") {
            "lbr"
        } else if is_sampled("STACK_USER") {
            "dwarf"
        } else if is_sampled("CALLCHAIN") {
            "fp"
        } else {
            "none"
        };
        self.unwinders.push((field("name").to_owned(), unwinder));
        self.is_filtered |= has_branch("IN_TX")
            || has_branch("CALL_STACK")
            || (!has_branch("ANY") && BRANCH_SORTS.into_iter().any(has_branch));
    }

    pub fn check_branches(&self) -> Result<(), ScriptError> {
        if self.is_filtered { Err(FILTERED) } else { Ok(()) }
    }

    pub fn describe(self, trace: &mut Trace) {
        trace.command_line = self.command_line;
        trace.started_at = self.started_at;
        self.sample_times.into_iter().for_each(|time| trace.note_time(time));
        // A script without the column `event` is of the header's event, if that has only one.
        if let ([], [(name, _)]) = (&trace.events[..], &self.unwinders[..]) {
            trace.event_named(name);
        }
        for event in &mut trace.events {
            let described = self.unwinders.iter().find(|(name, _)| *name == event.name);
            event.unwinder = described.map(|(_, unwinder)| *unwinder);
        }
    }
}
