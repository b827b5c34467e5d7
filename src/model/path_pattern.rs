//! Patterns for call paths, as `--focus` and `stack_matches` take them.
//!
//! `A > B` is met by a stack in which a function that matches A calls, at any distance, one that
//! matches B.

use std::collections::BTreeSet;

use crate::base::ragged::Ragged;
use crate::error::{Error, Result};
use crate::names::short_name;

const SEPARATOR: &str = " > ";
/// A regular expression that begins so is tried on full names only.
const FULL_NAME_START: &str = r"\A";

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
        format!("{FULL_NAME_START}{}$", regex_lite::escape(name).replace(' ', r"\x20"))
    }

    /// The first part that no function matches.
    pub fn unmatched_part(&self) -> Option<&str> {
        self.parts.iter().find(|(_, names)| names.is_empty()).map(|(part, _)| part.as_str())
    }

    /// Whether it asks for a function that calls another.
    pub fn has_calls(&self) -> bool {
        self.parts.len() > 1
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

/// The names in which a regular expression finds something, in full or as a table shows them. C++
/// names are full of brackets, so a name that holds the pattern's very text counts too.
pub fn matching(pattern: &str, names: &[&str]) -> Result<BTreeSet<String>> {
    let expression = regex_lite::Regex::new(pattern);
    let is_plain_text = regex_lite::escape(pattern) == pattern;
    let matches = |name: &str| {
        name.contains(pattern)
            || !is_plain_text && expression.as_ref().is_ok_and(|it| it.is_match(name))
    };
    let forms = forms_to_try(pattern);
    let has_short_match = |name: &str| {
        short_name::forms(name).take(forms).any(|form| {
            // A word such as `add` would be found in some fingerprints by chance.
            if short_name::has_fingerprint(&form) { form == pattern } else { matches(&form) }
        })
    };
    let found = Vec::from_iter(names.iter().filter(|name| matches(name) || has_short_match(name)));
    match expression {
        Err(error) if found.is_empty() => {
            let problem = format!("`{pattern}` is no regular expression: {error}");
            Err(Error::argument(problem, "any text is written `.*`").caused_by(error))
        }
        _ => Ok(found.into_iter().map(|name| (*name).to_owned()).collect()),
    }
}

/// How many of a name's short forms can match where the name itself does not. Each takes long to make.
fn forms_to_try(pattern: &str) -> usize {
    let is_word = pattern.chars().all(|it| it.is_alphanumeric() || it == '_');
    if is_word || pattern.starts_with(FULL_NAME_START) {
        0
    } else if pattern.contains(['(', '<', ' ']) {
        usize::MAX
    } else {
        1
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

    #[test]
    fn a_short_name_matches_whatever_other_functions_there_are() {
        let names = [
            "Pool<int>::grow()",
            "StringPool::grow()",
            "parse",
            "parse(int)",
            "g<A<int>>(int)",
            "log<A>(int)",
        ];
        let with_fingerprint = short_name::forms(names[3]).last().unwrap();
        let digits = &with_fingerprint["parse ~".len()..];
        for (pattern, expected) in [
            ("Pool::grow", &[0, 1][..]),
            ("^Pool::grow$", &[0]),
            ("^(parse|g)$", &[2, 3, 4]),
            ("g<A>", &[4, 5]),
            (&with_fingerprint, &[3]),
            (&format!("({digits})"), &[]),
            (&PathPattern::text_for("parse"), &[2]),
        ] {
            let expected = BTreeSet::from_iter(expected.iter().map(|at| names[*at].to_owned()));
            assert_eq!(matching(pattern, &names).unwrap(), expected, "{pattern}");
        }
    }
}
