//! Holds the warnings and notes about the runs of a batch, so that each is printed once.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;

use super::flags::trace;
use super::messages::{counted, say};
use crate::StoredRun;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Message {
    /// `warning` or `note`.
    level: &'static str,
    text: String,
    hint: Option<String>,
}

/// The runs whose messages differ only in figures and in the name of their input.
struct Group {
    first_source: String,
    first_message: Message,
    runs: u64,
}

/// A message without what differs between runs, and how many like it its run had before it.
type Key = (Message, usize);

/// It is global so that Ctrl-C can print it.
static HELD: LazyLock<Mutex<IndexMap<Key, Group>>> = LazyLock::new(Mutex::default);

fn held() -> MutexGuard<'static, IndexMap<Key, Group>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn hold(source: &str, run: &StoredRun) {
    let warnings = run.warnings.iter().map(|warning| Message {
        level: "warning",
        text: warning.to_string(),
        hint: Some(warning.hint().to_owned()),
    });
    let notes = run.trace.iter().flat_map(trace::notes);
    let notes = notes.map(|text| Message { level: "note", text, hint: None });
    let mut patterns = Vec::new();
    for message in warnings.chain(notes) {
        let hint = message.hint.as_ref().map(|hint| pattern_of(hint, source));
        let pattern = Message { text: pattern_of(&message.text, source), hint, ..message };
        let earlier = patterns.iter().filter(|other| **other == pattern).count();
        patterns.push(pattern.clone());
        let first = Group { first_source: source.to_owned(), first_message: message, runs: 0 };
        held().entry((pattern, earlier)).or_insert(first).runs += 1;
    }
}

/// Prints what is held, and forgets it.
pub fn print() {
    for (_, Group { first_source, first_message, runs }) in held().drain(..) {
        let Message { level, text, hint } = first_message;
        let subject = match runs {
            1 => first_source,
            _ => format!("{}, such as {first_source}", counted(runs, "run")),
        };
        say(format_args!("{level}: {subject}: {text}"));
        if let Some(hint) = hint {
            say(format_args!("  hint: {hint}"));
        }
    }
}

/// The text without its figures and `source`. Digits within a name stay, as in `libfoo.so.2`.
fn pattern_of(text: &str, source: &str) -> String {
    let mut words = Vec::new();
    let mut follows_figure = false;
    for word in text.split(' ').map(|word| word.trim_matches(['(', ')', ',', ';', ':'])) {
        let is_figure = word.starts_with(|c: char| c.is_ascii_digit())
            && word.chars().all(|c| c.is_ascii_digit() || ".,%".contains(c));
        words.push(match word {
            _ if is_figure || word == source => "#",
            // One stack is like two stacks.
            _ if follows_figure => word.trim_end_matches('s'),
            _ => word,
        });
        follows_figure = is_figure;
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_do_not_tell_messages_apart_but_names_do() {
        let pattern = |text| pattern_of(text, "input");
        assert_eq!(pattern("1 stack (0.5%) at line 7:"), pattern("1,200 stacks (31%) at line 12:"));
        assert_eq!(pattern("cannot use input"), pattern_of("cannot use other", "other"));
        assert_ne!(pattern("libfoo.so.1 is missing"), pattern("libfoo.so.2 is missing"));
        assert_ne!(pattern("8 live bytes"), pattern("8 total bytes"));
    }
}
