//! The patterns that narrow a question to some of its stacks.

use crate::error::Warning;

/// What `--focus` and `--ignore` ask for. The default keeps every stack.
#[derive(Clone, Copy, Default)]
pub struct Focus<'a> {
    wanted: Option<&'a str>,
    ignored: Option<&'a str>,
}

impl<'a> Focus<'a> {
    /// An empty pattern is none.
    pub fn new(wanted: &'a Option<String>, ignored: &'a Option<String>) -> Self {
        let given = |pattern: &'a Option<String>| pattern.as_deref().filter(|it| !it.is_empty());
        Self { wanted: given(wanted), ignored: given(ignored) }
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
        Warning::new(
            format!("no stack of {runs} {}", Vec::from_iter(tests).join(" and ")),
            "a path names the caller first, as in `main > parse`; a function may also have been renamed",
        )
    }
}
