//! The syntax that picks runs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use super::recording::without_cargo_hash;
use super::{RecordingKey, Run};
use crate::base::wildcard;
use crate::error::{Error, Result};
use crate::model::label::Label;
use crate::model::time::Time;

const SYNTAX: &str = "a selector is all, latest, previous, last:N, 7, 3..9, KEY=VALUE, KEY!=VALUE, \
                      build=HEXPREFIX, program=NAME, since=WHEN or until=WHEN; commas join them \
                      with \"and\"";

/// The key of the label that ties together the recordings of several programs.
pub const COMMIT: &str = "commit";

/// The start of a whole git hash, as git abbreviates it. `None` for any other text.
pub fn abbreviated_commit(text: &str) -> Option<&str> {
    let is_hash = matches!(text.len(), 40 | 64) && text.bytes().all(|it| it.is_ascii_hexdigit());
    is_hash.then(|| &text[..7])
}

/// Whether `typed` is a whole git hash, or one of its abbreviations.
fn abbreviates(typed: &str, commit: &str) -> bool {
    abbreviated_commit(commit).is_some_and(|it| typed.starts_with(it)) && commit.starts_with(typed)
}

const LATEST: Range<usize> = 0..1;
const PREVIOUS: Range<usize> = 1..2;

/// A run's id, and the run.
pub type RunWithId<'a> = (i64, &'a Run);

/// Picks runs. It parses from terms joined by commas, all of which must hold.
///
/// The terms are `all`, `latest`, `previous`, `last:N`, `7`, `3..9`, `KEY=VALUE`, `KEY!=VALUE`,
/// `build=HEXPREFIX`, `program=NAME`, `since=WHEN` and `until=WHEN`. Write `\,` for a comma inside
/// a value. `latest`, `previous` and `last:N` count recordings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    text: String,
    conditions: Vec<Condition>,
    /// Which of the matching recordings to keep, counted back from the latest, which is 0.
    ages: Option<Range<usize>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Condition {
    Ids(RangeInclusive<i64>),
    #[cfg(feature = "cli")]
    Among(Vec<i64>),
    /// The selector's text names a file, which is no run yet.
    #[cfg(feature = "cli")]
    File,
    Label(Label),
    Build(String),
    Program(String),
    Since(Time),
    Until(Time),
    /// `KEY!=VALUE`. It also holds the term read as a label with the key `KEY!`, which is what the
    /// term means if any run has that key.
    Not(Box<Condition>, Label),
}

impl Selector {
    pub(crate) fn of_ids(ids: RangeInclusive<i64>) -> Self {
        Self {
            text: format!("{}..{}", ids.start(), ids.end()),
            conditions: vec![Condition::Ids(ids)],
            ages: None,
        }
    }

    pub(crate) fn all() -> Self {
        Self { text: "all".to_owned(), conditions: Vec::new(), ages: None }
    }

    /// The text of the first `KEY!=VALUE` that excludes none of the `runs`.
    pub(super) fn exclusion_without_effect(&self, runs: &[RunWithId<'_>]) -> Option<String> {
        self.conditions.iter().find_map(|condition| match condition.disambiguated(runs) {
            Condition::Not(opposite, Label { key, value })
                if !runs.iter().any(|(id, run)| opposite.holds(*id, run)) =>
            {
                Some(format!("{key}={value}"))
            }
            _ => None,
        })
    }

    /// The same without `until=WHEN`.
    pub(super) fn until_now(&self) -> Self {
        let mut rest = self.clone();
        rest.conditions.retain(|condition| !matches!(condition, Condition::Until(_)));
        rest
    }

    pub(super) fn counts_recordings(&self) -> bool {
        self.ages.is_some()
    }

    pub(super) fn latest_for_previous(&self) -> Self {
        let ages = if self.is_previous() { Some(LATEST) } else { self.ages.clone() };
        Self { ages, ..self.clone() }
    }

    pub(super) fn is_latest(&self) -> bool {
        self.ages == Some(LATEST)
    }

    pub(super) fn is_previous(&self) -> bool {
        self.ages == Some(PREVIOUS)
    }

    /// The `runs` that match every term, ignoring `latest`, `previous` and `last:N`.
    pub(super) fn matching<'a>(&self, runs: &[RunWithId<'a>]) -> Vec<RunWithId<'a>> {
        let mut matching = runs.to_vec();
        for condition in &self.conditions {
            let condition = condition.disambiguated(runs);
            matching.retain(|(id, run)| condition.holds(*id, run));
        }
        matching
    }

    /// The matching `runs`. `latest`, `previous` and `last:N` apply after the other terms, wherever
    /// they were written.
    pub(super) fn pick<'a>(&self, runs: &[RunWithId<'a>]) -> Vec<RunWithId<'a>> {
        let matching = self.matching(runs);
        let Some(ages) = &self.ages else { return matching };
        let recordings = latest_first(&matching).into_iter();
        recordings.take(ages.end).skip(ages.start).flatten().collect()
    }
}

/// For the command line, where a file may stand in place of a selector.
#[cfg(feature = "cli")]
impl Selector {
    /// It picks nothing until it is [bound](Self::bind) to the file's runs.
    pub(crate) fn of_file(path: &str) -> Self {
        Self { text: path.to_owned(), conditions: vec![Condition::File], ages: None }
    }

    pub(crate) fn file(&self) -> Option<&str> {
        (self.conditions == [Condition::File]).then_some(&self.text)
    }

    /// Makes it pick just these runs. Messages then call it `name`.
    pub(crate) fn bind(&mut self, name: String, mut run_ids: Vec<i64>) {
        run_ids.sort_unstable();
        let ages = self.ages.is_some().then_some(0..usize::MAX);
        *self = Self { text: name, conditions: vec![Condition::Among(run_ids)], ages };
    }
}

/// Groups runs by recording, latest first. A recording has the time of its last run. If times are
/// equal, the higher run id is later.
pub fn latest_first<'a>(runs: &[RunWithId<'a>]) -> Vec<Vec<RunWithId<'a>>> {
    let mut recordings = BTreeMap::<RecordingKey<'_>, Vec<_>>::new();
    for &(id, run) in runs {
        recordings.entry(run.recording_key(id)).or_default().push((id, run));
    }
    let mut recordings = Vec::from_iter(recordings.into_values());
    recordings
        .sort_by_cached_key(|runs| Reverse(runs.iter().map(|(id, run)| (run.time, *id)).max()));
    recordings
}

/// The latest recording, and the latest of each other program with the same `commit` label.
pub(super) fn latest_of_each_program<'r>(runs: &[RunWithId<'r>]) -> Vec<RunWithId<'r>> {
    let mut recordings = latest_first(runs).into_iter();
    let mut taken = recordings.next().unwrap_or_default();
    let Some(&(_, latest)) = taken.last() else { return taken };
    let Some(commit) = latest.labels.get(COMMIT) else { return taken };
    for mut recording in recordings {
        recording.retain(|(_, run)| {
            run.kind == latest.kind
                && run.labels.get(COMMIT) == Some(commit)
                && !taken.iter().any(|(_, later)| supersedes(later, run))
        });
        taken.extend(recording);
    }
    taken
}

/// Whether `later` is a newer run of the same program as `run`. Cargo names the tests of a
/// package's library and of its binary alike, apart from a hash. So two runs with equal labels and
/// different hashes count as different programs.
fn supersedes(later: &Run, run: &Run) -> bool {
    if later.program != run.program {
        return false;
    }
    let files = later.executable.as_deref().zip(run.executable.as_deref());
    let has_other_hash =
        files.is_some_and(|(a, b)| a != b && without_cargo_hash(a) == without_cargo_hash(b));
    !has_other_hash || later.labels != run.labels
}

impl Condition {
    /// Reads `KEY!=VALUE` as a label if some run has a label with the key `KEY!`.
    fn disambiguated(&self, runs: &[RunWithId<'_>]) -> Self {
        match self {
            Self::Not(_, label)
                if runs.iter().any(|(_, run)| run.labels.contains_key(&label.key)) =>
            {
                Self::Label(label.clone())
            }
            _ => self.clone(),
        }
    }

    fn holds(&self, id: i64, run: &Run) -> bool {
        match self {
            Self::Ids(ids) => ids.contains(&id),
            #[cfg(feature = "cli")]
            Self::Among(ids) => ids.binary_search(&id).is_ok(),
            #[cfg(feature = "cli")]
            Self::File => false,
            Self::Label(Label { key, value }) => run
                .attribute(key)
                .is_some_and(|found| found == value || key == COMMIT && abbreviates(value, found)),
            Self::Build(prefix) => run.build_id.as_ref().is_some_and(|id| id.starts_with(prefix)),
            Self::Program(pattern) => run
                .program
                .iter()
                .chain(&run.executable)
                .any(|name| wildcard::matches(pattern, name)),
            Self::Since(time) => run.time >= *time,
            Self::Until(time) => run.time <= *time,
            Self::Not(condition, _) => !condition.holds(id, run),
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
        if let Some(key) =
            key.trim().strip_suffix('!').filter(|key| !key.is_empty() && !key.ends_with('!'))
        {
            let opposite = Self::parse(&format!("{key}={value}"))?;
            return Ok(Self::Not(Box::new(opposite), term.parse()?));
        }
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
        let mut selector = Self { text: text.to_owned(), ..Self::all() };
        for term in split_terms(text) {
            let term = term.trim();
            match parse_ages(term) {
                Some(ages) if selector.ages.as_ref().is_some_and(|known| *known != ages) => {
                    let problem =
                        format!("`{text}` has more than one of latest, previous and last:N");
                    return Err(Error::argument(problem, "repeat `Selection::add` to take either"));
                }
                Some(ages) => selector.ages = Some(ages),
                None if term == "all" => {}
                None => selector.conditions.push(Condition::parse(term)?),
            }
        }
        Ok(selector)
    }
}

fn parse_ages(term: &str) -> Option<Range<usize>> {
    match term {
        "latest" => Some(LATEST),
        "previous" => Some(PREVIOUS),
        _ => Some(0..term.strip_prefix("last:")?.trim().parse().ok().filter(|count| *count > 0)?),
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
