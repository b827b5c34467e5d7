//! The patterns and tags that narrow a question to some of its stacks.

use super::tags::TagFilter;
use crate::error::Warning;
use crate::model::sample::tags::Tag;

/// What `--focus`, `--ignore` and `--tag` ask for. The default keeps every stack.
#[derive(Clone, Copy, Default)]
pub struct Focus<'a> {
    wanted: Option<&'a str>,
    ignored: Option<&'a str>,
    pub tags: TagFilter<'a>,
}

impl<'a> Focus<'a> {
    /// An empty pattern is none.
    pub fn new(wanted: &'a Option<String>, ignored: &'a Option<String>, tags: &'a [Tag]) -> Self {
        let given = |pattern: &'a Option<String>| pattern.as_deref().filter(|it| !it.is_empty());
        Self { wanted: given(wanted), ignored: given(ignored), tags: TagFilter::new(tags) }
    }

    pub fn on_tags(tags: &'a [Tag]) -> Self {
        Self::new(&None, &None, tags)
    }

    /// For an answer that lists the values of a tag, if there is a `key`.
    pub fn listing(mut self, key: Option<&'a str>) -> Self {
        self.tags.listed_key = key;
        self
    }

    /// Each pattern, with whether a stack must match it or must not.
    pub fn patterns(self) -> impl Iterator<Item = (&'a str, bool)> {
        let wanted = self.wanted.map(|pattern| (pattern, true));
        wanted.into_iter().chain(self.ignored.map(|pattern| (pattern, false)))
    }

    /// Says that no stack of some runs is kept. `runs` is such as `the new runs`.
    pub fn keeps_nothing(self, runs: &str) -> Warning {
        let tests = self.patterns().map(|(pattern, is_wanted)| match is_wanted {
            true => format!("matches `{pattern}`"),
            false => format!("is left after ignoring `{pattern}`"),
        });
        let tags =
            self.tags.wanted.iter().map(|(key, value)| format!("has the tag `{key}={value}`"));
        let hint = match self.patterns().next() {
            Some(_) => {
                "a path names the caller first, as in `main > parse`; a function may also have been renamed"
            }
            None => "the view `measured_tags` has the tags of each run",
        };
        let tests = Vec::from_iter(tests.chain(tags)).join(" and ");
        Warning::new(format!("no stack of {runs} {tests}"), hint)
    }
}
