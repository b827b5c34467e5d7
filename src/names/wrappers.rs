//! Which functions are *wrappers*: allocators and library code that the owner of a stack looks past.

use super::tag::without_tag;

/// The reason for an unresolved address that may still own stacks. Otherwise only the libraries of
/// a stripped program would own anything.
pub const NAMELESS_PROGRAM: &str = "program without symbols";

/// A row of the view `wrapper_patterns`.
#[derive(Debug)]
pub struct WrapperPattern {
    /// `function`, `library`, or the language whose functions it is for.
    pub scope: String,
    /// As for SQL's `GLOB`.
    pub pattern: String,
    pub is_builtin: bool,
}

/// What decides whether a function is a wrapper.
#[derive(Debug, Default)]
pub struct WrapperCandidate {
    pub name: String,
    /// `None` counts as C.
    pub language: Option<String>,
    pub library: Option<String>,
    /// Why it has no name, if it stands in for an address with neither debug info nor a symbol.
    pub unresolved_reason: Option<String>,
}

impl WrapperCandidate {
    /// An address without a name is one too, since it would tell nobody anything as an owner.
    pub fn is_wrapper(&self, patterns: &[WrapperPattern]) -> bool {
        let plain = without_tag(&self.name);
        let language = self.language.as_deref().unwrap_or("c");
        let matches =
            |WrapperPattern { scope, pattern, is_builtin }: &WrapperPattern| match &**scope {
                "function" => glob(pattern, plain) || (!is_builtin && self.is_named_by(pattern)),
                "library" => self.library.as_ref().is_some_and(|library| glob(pattern, library)),
                "go" => language == "go" && glob(pattern, plain) && !is_in_go_module(plain),
                other => language == other && glob(pattern, plain),
            };
        self.unresolved_reason.as_ref().is_some_and(|reason| reason != NAMELESS_PROGRAM)
            || patterns.iter().any(matches)
    }

    /// A user may also give a name exactly, with its tag or without, or leave out its parameters.
    fn is_named_by(&self, pattern: &str) -> bool {
        [&self.name, without_tag(&self.name)].contains(&pattern)
            || glob(&format!("{pattern}(*"), &self.name)
    }
}

/// The module `go.example.org/x` is not in the standard library's folder `go`. A slash after a
/// bracket is in a type argument.
fn is_in_go_module(name: &str) -> bool {
    name.split_once('/').is_some_and(|(folder, _)| folder.contains('.') && !folder.contains('['))
}

/// SQLite's `GLOB`, so that users can try a pattern in a query. The crates for file names differ
/// from it in `**` and `[^...]`, and refuse a name such as `operator[]`.
fn glob(mut pattern: &str, mut text: &str) -> bool {
    // What follows the latest `*`, and the text that it was last tried on.
    let mut retry: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            retry = Some((pattern, text));
            continue;
        }
        let Some((character, rest)) = split_first(text) else { return pattern.is_empty() };
        if let Some(after) = after_match(pattern, character) {
            (pattern, text) = (after, rest);
            continue;
        }
        // Let the `*` take one more character.
        retry = retry.and_then(|(pattern, text)| Some((pattern, split_first(text)?.1)));
        let Some(again) = retry else { return false };
        (pattern, text) = again;
    }
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut characters = text.chars();
    Some((characters.next()?, characters.as_str()))
}

/// The rest of a pattern, if its first element matches the character.
fn after_match(pattern: &str, character: char) -> Option<&str> {
    let (first, rest) = split_first(pattern)?;
    if first != '[' {
        return (first == '?' || first == character).then_some(rest);
    }
    let (is_negated, rest) = rest.strip_prefix('^').map_or((false, rest), |rest| (true, rest));
    // A `]` that comes first is a member, and does not end the set.
    let (mut is_member, rest) =
        rest.strip_prefix(']').map_or((false, rest), |it| (character == ']', it));
    let (mut members, rest) = rest.split_once(']')?;
    while let Some((low, others)) = split_first(members) {
        let (high, others) =
            others.strip_prefix('-').and_then(split_first).unwrap_or((low, others));
        is_member |= character == low || (low..=high).contains(&character);
        members = others;
    }
    (is_member != is_negated).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_sqlite() {
        let db = rusqlite::Connection::open_in_memory().unwrap();
        let mut oracle = db.prepare("SELECT ?2 GLOB ?1").unwrap();
        let mut random = fastrand::Rng::with_seed(11);
        let mut text_of = |pieces: &[&str], most| -> String {
            (0..random.usize(..=most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
        };
        let mut matches = 0;
        for _ in 0..50_000 {
            let pattern = text_of(&["a", "b", "é", "*", "*", "?", "[", "]", "[^", "-", "a-é]"], 5);
            let text = text_of(&["a", "b", "é", "-", "[", "]", "^"], 4);
            let expected: bool = oracle.query_row([&pattern, &text], |row| row.get(0)).unwrap();
            assert_eq!(glob(&pattern, &text), expected, "{text} GLOB {pattern}");
            matches += usize::from(expected);
        }
        assert!(matches > 1000, "{matches}");
    }
}
