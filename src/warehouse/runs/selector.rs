//! The syntax that picks runs.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::Run;
use crate::error::{Error, Result};
use crate::model::kind::Kind;
use crate::model::label::Label;
use crate::model::time::Time;

const SYNTAX: &str = "a selector is all, latest, 7, 3..9, KEY=VALUE, build=HEXPREFIX, program=NAME, \
                      since=WHEN or until=WHEN; commas join them with \"and\"";

/// Picks runs. It parses from terms joined by commas, all of which must hold.
///
/// The terms are `all`, `latest`, `7`, `3..9`, `KEY=VALUE`, `build=HEXPREFIX`, `program=NAME`,
/// `since=WHEN` and `until=WHEN`. Write `\,` for a comma inside a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    text: String,
    conditions: Vec<Condition>,
    only_latest: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Condition {
    Ids(RangeInclusive<i64>),
    Label(Label),
    Build(String),
    Program(String),
    Since(Time),
    Until(Time),
}

impl Selector {
    pub(crate) fn of_ids(ids: RangeInclusive<i64>) -> Self {
        Self {
            text: format!("{}..{}", ids.start(), ids.end()),
            conditions: vec![Condition::Ids(ids)],
            only_latest: false,
        }
    }

    /// The ids of the matching `runs`. `latest` applies last, wherever it was written.
    pub(crate) fn pick<'a>(&self, runs: impl Iterator<Item = (i64, &'a Run)>) -> Vec<i64> {
        let matching = runs
            .filter(|(id, run)| self.conditions.iter().all(|condition| condition.holds(*id, run)));
        if self.only_latest {
            return Vec::from_iter(latest(&Vec::from_iter(matching)));
        }
        matching.map(|(id, _)| id).collect()
    }
}

/// Dumps may be ingested in any order, so of the latest run's process this takes the last dump.
fn latest(runs: &[(i64, &Run)]) -> Option<i64> {
    let &(newest_id, newest) = runs.iter().max_by_key(|(id, run)| (run.time, *id))?;
    let Some(process) = newest.process() else { return Some(newest_id) };
    let dumps = runs.iter().filter(|(_, run)| run.process() == Some(process));
    dumps.max_by_key(|(id, run)| (run.dump_order(), *id)).map(|(id, _)| *id)
}

impl Condition {
    fn holds(&self, id: i64, run: &Run) -> bool {
        match self {
            Self::Ids(ids) => ids.contains(&id),
            Self::Label(Label { key, value }) => match run.labels.get(key) {
                Some(label) => label == value,
                None if key == "profiler" => run.profiler() == Some(value),
                None if key == "coarse" => {
                    run.kind == Kind::Sample
                        && value == if run.recording.is_coarse { "yes" } else { "no" }
                }
                None => key == "kind" && value == run.kind.name(),
            },
            Self::Build(prefix) => run.build_id.as_ref().is_some_and(|id| id.starts_with(prefix)),
            Self::Program(name) => run.program.as_ref() == Some(name),
            Self::Since(time) => run.time >= *time,
            Self::Until(time) => run.time <= *time,
        }
    }

    fn parse(term: &str) -> Result<Self> {
        let invalid = || Error::argument(format!("`{term}` is not a selector"), SYNTAX);
        let Some((key, value)) = term.split_once('=') else {
            let id = |text: &str, open_end: i64| match text.trim() {
                "" if term.contains("..") => Ok(open_end),
                digits => digits.parse::<u32>().map(i64::from).map_err(|_| invalid()),
            };
            let (first, last) = term.split_once("..").unwrap_or((term, term));
            return Ok(Self::Ids(id(first, 0)?..=id(last, i64::MAX)?));
        };
        let value = value.trim();
        let is_hex = !value.is_empty() && value.bytes().all(|digit| digit.is_ascii_hexdigit());
        Ok(match key.trim() {
            "build" if !is_hex => return Err(invalid()),
            "build" => Self::Build(value.to_ascii_lowercase()),
            "program" => Self::Program(value.to_owned()),
            "since" => Self::Since(value.parse()?),
            "until" => Self::Until(Time::parse_as_end(value)?),
            _ => Self::Label(term.parse().map_err(|_| invalid())?),
        })
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut selector =
            Self { text: text.to_owned(), conditions: Vec::new(), only_latest: false };
        for term in split_terms(text) {
            match term.trim() {
                "all" => {}
                "latest" => selector.only_latest = true,
                term => selector.conditions.push(Condition::parse(term)?),
            }
        }
        Ok(selector)
    }
}

/// Splits at each comma that has no backslash before it.
fn split_terms(text: &str) -> Vec<String> {
    let mut terms: Vec<String> = Vec::new();
    for piece in text.split(',') {
        match terms.last_mut().filter(|term| term.ends_with('\\')) {
            Some(term) => term.replace_range(term.len() - 1.., &format!(",{piece}")),
            None => terms.push(piece.to_owned()),
        }
    }
    terms
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
