//! Finds the functions that a user means.

use std::collections::BTreeSet;

use super::Session;
use crate::base::suggest::suggest;
use crate::error::{Error, Result};
use crate::model::code::printed_name;

const LISTING: &str = "the functions view lists them all";

/// Each function's name, and its other spellings: the symbol, the GUID, the name without a tag,
/// and that without parameters.
fn all(session: &Session) -> Result<Vec<[String; 5]>> {
    let rows = session.table("SELECT function, linkage_name, guid FROM functions")?.rows;
    let spellings = rows.iter().map(|row| {
        let [name, symbol, guid] = [0, 1, 2].map(|column| row[column].as_str().unwrap_or_default());
        let plain = printed_name::without_tag(name);
        [name, symbol, guid, plain, without_parameters(plain)].map(str::to_owned)
    });
    Ok(spellings.collect())
}

fn without_parameters(name: &str) -> &str {
    let mut depth = 0;
    let is_opening = |(_, character): &(usize, char)| {
        depth += i32::from(*character == ')') - i32::from(*character == '(');
        *character == '(' && depth == 0
    };
    name.char_indices().rev().find(is_opening).map_or(name, |(at, _)| &name[..at])
}

fn unknown(problem: String, typed: &str, all: &[[String; 5]]) -> Error {
    let holding: BTreeSet<&str> =
        all.iter().map(|[.., bare]| &bare[..]).filter(|name| name.contains(typed)).collect();
    let hint = match Vec::from_iter(holding.into_iter().take(3))[..] {
        [] => suggest(without_parameters(typed), all.iter().map(|[.., bare]| &bare[..]), LISTING),
        ref names => format!("did you mean `{}`?", names.join("` or `")),
    };
    Error::argument(problem, hint)
}

/// The name in the views of the one function that `typed` spells.
pub fn one(session: &Session, typed: &str) -> Result<String> {
    let all = all(session)?;
    let spelt = |spelling: usize| {
        all.iter()
            .filter(|names| names[spelling] == typed)
            .map(|names| &names[0][..])
            .collect::<BTreeSet<_>>()
    };
    match Vec::from_iter((0..5).map(spelt).find(|found| !found.is_empty()).unwrap_or_default())[..]
    {
        [name] => Ok(name.to_owned()),
        [] => Err(unknown(format!("there is no function `{typed}`"), typed, &all)),
        ref several => Err(Error::argument(
            format!("{} functions are called `{typed}`", several.len()),
            format!("choose one, such as `{}`", several[..several.len().min(5)].join("` or `")),
        )),
    }
}

/// The names in which a regular expression finds something, or which hold its very text, as
/// C++ names are full of brackets.
pub fn matching(session: &Session, pattern: &str) -> Result<BTreeSet<String>> {
    let (all, expression) = (all(session)?, regex_lite::Regex::new(pattern));
    let matches = |name: &&String| {
        name.contains(pattern)
            || expression.as_ref().is_ok_and(|expression| expression.is_match(name))
    };
    let found: BTreeSet<String> =
        all.iter().map(|[name, ..]| name).filter(matches).cloned().collect();
    match expression {
        _ if !found.is_empty() => Ok(found),
        Ok(_) => Err(unknown(
            format!("no function matches `{pattern}`, where names include their parameters"),
            pattern,
            &all,
        )),
        Err(error) => Err(Error::argument(
            format!("`{pattern}` is no regular expression: {error}"),
            "any text is written `.*`",
        )),
    }
}
