//! Patterns for call paths, as `--focus` and `stack_matches` take them.
//!
//! `A > B` is met by a stack in which a function that matches A calls, at any distance, one that
//! matches B.

use std::collections::BTreeSet;

use crate::base::ragged::Ragged;
use crate::error::{Error, Result};
use crate::names::short_name;

const SEPARATOR: &str = " > ";

/// A bit for each part of a pattern that a function matches.
type Parts = u64;

pub struct PathPattern {
    /// From the root, each with the names that it matches.
    parts: Vec<(String, BTreeSet<String>)>,
}

impl PathPattern {
    /// `names` are those of all the functions.
    pub fn new(text: &str, names: &[&str]) -> Result<Self> {
        // Some profilers print `> >` within the name of a template.
        let is_one_name = names.iter().any(|name| name.contains(text));
        let parts = match text.split(SEPARATOR).collect::<Vec<_>>() {
            parts if is_one_name || parts.len() == 1 => vec![text],
            parts => parts.into_iter().map(str::trim).collect(),
        };
        if parts.len() > Parts::BITS as usize || parts.len() > 1 && parts.contains(&"") {
            let hint = format!("write up to {} functions, the caller first: A > B", Parts::BITS);
            return Err(Error::argument(format!("`{text}` is no call path"), hint));
        }
        let parts = parts.into_iter().map(|part| Ok((part.to_owned(), matching(part, names)?)));
        Ok(Self { parts: parts.collect::<Result<_>>()? })
    }

    /// The pattern for the function of just this name.
    pub fn text_for(name: &str) -> String {
        // Without spaces, no part of the name is taken for a separator.
        format!("^{}$", regex_lite::escape(name).replace(' ', r"\x20"))
    }

    /// The first part that no function matches.
    pub fn unmatched_part(&self) -> Option<&str> {
        self.parts.iter().find(|(_, names)| names.is_empty()).map(|(part, _)| part.as_str())
    }

    pub fn parts_of(&self, name: &str) -> Parts {
        let matched = self.parts.iter().enumerate().filter(|(_, (_, names))| names.contains(name));
        matched.map(|(index, _)| 1 << index).sum()
    }

    /// Each callsite is the [`Self::parts_of`] its frames, leaf first.
    pub fn matcher<F>(&self, callsites: impl Iterator<Item = F>) -> PathMatcher
    where
        F: IntoIterator<Item = Parts>,
    {
        let mut matching_frames = Ragged::default();
        for frames in callsites {
            matching_frames.push(frames.into_iter().filter(|parts| *parts != 0));
        }
        PathMatcher { last_part: 1 << (self.parts.len() - 1), matching_frames }
    }
}

/// A pattern, worked out for some numbered callsites.
pub struct PathMatcher {
    last_part: Parts,
    matching_frames: Ragged<Parts>,
}

impl PathMatcher {
    pub fn matches(&self, leaf_first: impl IntoIterator<Item = u32>) -> bool {
        let known = leaf_first.into_iter().filter(|it| (*it as usize) < self.matching_frames.len());
        let mut wanted = self.last_part;
        known.flat_map(|callsite| &self.matching_frames[callsite as usize]).any(|parts| {
            wanted >>= u32::from(parts & wanted != 0);
            wanted == 0
        })
    }
}

/// The names in which a regular expression finds something. C++ names are full of brackets, so a
/// name that holds the pattern's very text counts too.
pub fn matching(pattern: &str, names: &[&str]) -> Result<BTreeSet<String>> {
    let expression = regex_lite::Regex::new(pattern);
    let is_plain_text = regex_lite::escape(pattern) == pattern;
    let matches = |name: &str| {
        name.contains(pattern)
            || !is_plain_text && expression.as_ref().is_ok_and(|it| it.is_match(name))
    };
    let mut found = Vec::from_iter(names.iter().filter(|name| matches(name)));
    if found.is_empty() {
        // It may be copied from a table.
        let has_short_match = |name: &&&str| short_name::forms(name).any(|form| matches(&form));
        found = names.iter().filter(has_short_match).collect();
    }
    match expression {
        Err(error) if found.is_empty() => {
            let problem = format!("`{pattern}` is no regular expression: {error}");
            Err(Error::argument(problem, "any text is written `.*`").caused_by(error))
        }
        _ => Ok(found.into_iter().map(|name| (*name).to_owned()).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_met_in_order_and_by_different_frames() {
        let names = ["main", "parse(int)", "Pool<A<B<int> > >::grow()"];
        let matches = |text: &str, root_first: &[u32]| {
            let pattern = PathPattern::new(text, &names).unwrap();
            let matcher = pattern.matcher(names.iter().map(|name| [pattern.parts_of(name)]));
            matcher.matches(root_first.iter().rev().copied())
        };
        assert!(matches("main > Pool::grow", &[0, 1, 2]));
        assert!(!matches("Pool::grow > main", &[0, 1, 2]));
        assert!(matches("^ma.n$ > parse(int) > grow", &[0, 1, 1, 2]));
        assert!(matches("parse > parse", &[0, 1, 2, 1]));
        assert!(!matches("parse > parse", &[0, 1, 2]));
        assert!(matches(names[2], &[2]));
        assert!(matches(&PathPattern::text_for(names[2]), &[2]));
        assert!(!matches("main > absent", &[0, 1, 2]));
        assert!(PathPattern::new("main >  > parse", &names).is_err());
        assert!(PathPattern::new("main > (x", &names).is_err());
    }
}
