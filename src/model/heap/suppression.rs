//! Patterns that hide known leaks.

use std::str::FromStr;

use crate::base::wildcard;
use crate::error::{Error, Result};

/// Hides the leaks of each stack with a function, source file or module that it matches.
///
/// It parses from a line of a suppressions file of heaptrack or LeakSanitizer: `leak:PATTERN`. The
/// pattern matches any part of a name. `*` is any text, `^` the name's start and `$` its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suppression {
    /// As it was written, without `leak:`.
    pub(crate) text: String,
    /// The same, as a pattern for the whole name.
    whole: String,
}

impl Suppression {
    pub(crate) fn new(text: &str) -> Self {
        let start = if text.starts_with('^') { "" } else { "*" };
        let (middle, end) = text.split_once('$').map_or((text, "*"), |(before, _)| (before, ""));
        let whole = format!("{start}{}{end}", middle.trim_start_matches('^'));
        Self { text: text.to_owned(), whole }
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        // Only `^$` matches an empty name.
        wildcard::matches(&self.whole, name) && name.is_empty() == self.whole.is_empty()
    }
}

impl FromStr for Suppression {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        match line.trim().strip_prefix("leak:").map(str::trim_start) {
            Some(pattern) if !pattern.is_empty() => Ok(Self::new(pattern)),
            _ => Err(Error::argument(
                format!("`{}` is no suppression", line.trim()),
                "write each as leak:PATTERN, such as leak:Cache::insert",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_a_part_unless_it_is_anchored() {
        for (pattern, matching, other) in [
            ("ache", "Cache::add", "Cash"),
            ("^Cache", "Cache::add", "MyCache"),
            ("add$", "add::add", "adder"),
            ("^main$", "main", "main2"),
            ("^a*b*c$", "a-b-c", "a-c-b"),
            ("a*a", "aa", "a"),
            ("*", "x", ""),
        ] {
            let suppression: Suppression = format!(" leak:{pattern}").parse().unwrap();
            assert!(suppression.matches(matching), "{pattern}");
            assert!(!suppression.matches(other), "{pattern}");
        }
        assert!("race:f".parse::<Suppression>().is_err());
        assert!("leak:".parse::<Suppression>().is_err());
    }
}
