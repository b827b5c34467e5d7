//! Patterns that hide known leaks.

use std::str::FromStr;

use crate::error::{Error, Result};

/// Hides the leaks of each stack with a function, source file or module that it matches.
///
/// It parses from a line of a suppressions file of heaptrack or LeakSanitizer: `leak:PATTERN`. The
/// pattern matches any part of a name. `*` is any text, `^` the name's start and `$` its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suppression(pub(crate) String);

impl Suppression {
    pub(crate) fn matches(&self, name: &str) -> bool {
        let (pattern, is_at_end) = match self.0.split_once('$') {
            Some((pattern, _)) => (pattern, true),
            None => (self.0.as_str(), false),
        };
        let mut rest = name;
        let mut pieces = pattern.trim_start_matches('^').split('*');
        if pattern.starts_with('^') {
            let Some(after) = pieces.next().and_then(|first| rest.strip_prefix(first)) else {
                return false;
            };
            rest = after;
        }
        if is_at_end {
            match pieces.next_back().map(|last| rest.strip_suffix(last)) {
                Some(Some(before)) => rest = before,
                Some(None) => return false,
                None => return rest.is_empty(),
            }
        }
        for piece in pieces {
            let Some((_, after)) = rest.split_once(piece) else { return false };
            rest = after;
        }
        !name.is_empty()
    }
}

impl FromStr for Suppression {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        match line.trim().strip_prefix("leak:").map(str::trim_start) {
            Some(pattern) if !pattern.is_empty() => Ok(Self(pattern.to_owned())),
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
