//! Finds the functions that a user means.

use std::collections::BTreeSet;

use super::Engine;
use crate::base::suggest::suggest;
use crate::error::{Error, Result};
use crate::model::path_pattern::{self, PathPattern};
use crate::names::short_name;
use crate::names::tag;

const LISTING: &str = "the functions view lists them all";

struct FunctionNames {
    /// As the views show it.
    name: String,
    symbol: String,
    guid: String,
}

impl FunctionNames {
    fn without_tag(&self) -> &str {
        tag::without_tag(&self.name)
    }

    fn bare_name(&self) -> &str {
        without_parameters(self.without_tag())
    }
}

/// The ways to name a function, the most exact first.
const WAYS: [fn(&FunctionNames, &str) -> bool; 6] = [
    |function, typed| function.name == typed,
    |function, typed| function.symbol == typed,
    |function, typed| function.guid == typed,
    |function, typed| function.without_tag() == typed,
    |function, typed| function.bare_name() == typed,
    |function, typed| short_name::forms(&function.name).any(|form| form == typed),
];

fn all(engine: &dyn Engine) -> Result<Vec<FunctionNames>> {
    let table = engine.table("SELECT function, linkage_name, guid FROM functions")?;
    let functions = table.named_rows().map(|row| FunctionNames {
        name: row.string("function").unwrap_or_default(),
        symbol: row.string("linkage_name").unwrap_or_default(),
        guid: row.string("guid").unwrap_or_default(),
    });
    Ok(functions.collect())
}

/// Cuts the name at the bracket that opens its last pair.
pub fn without_parameters(name: &str) -> &str {
    let mut depth = 0;
    for (at, character) in name.char_indices().rev() {
        match character {
            ')' => depth += 1,
            '(' if depth == 1 => return &name[..at],
            '(' => depth -= 1,
            _ => {}
        }
    }
    name
}

fn unknown(problem: String, typed: &str, all: &[FunctionNames]) -> Error {
    const SHOWN: usize = 3;
    let bare_names = || all.iter().map(FunctionNames::bare_name);
    let holding = BTreeSet::from_iter(bare_names().filter(|name| name.contains(typed)));
    if holding.is_empty() {
        return Error::argument(problem, suggest(without_parameters(typed), bare_names(), LISTING));
    }
    let shown = Vec::from_iter(holding.into_iter().take(SHOWN));
    Error::argument(problem, format!("did you mean `{}`?", shown.join("` or `")))
}

/// The names in the views of the functions that `typed` may stand for. There is at least one.
pub fn candidates(engine: &dyn Engine, typed: &str) -> Result<Vec<String>> {
    let all = all(engine)?;
    for way in WAYS {
        let found = all.iter().filter(|function| way(function, typed));
        let names = BTreeSet::from_iter(found.map(|function| function.name.clone()));
        if !names.is_empty() {
            return Ok(Vec::from_iter(names));
        }
    }
    Err(unknown(format!("there is no function `{typed}`"), typed, &all))
}

/// The name in the views of the one function that `typed` stands for.
pub fn one(engine: &dyn Engine, typed: &str) -> Result<String> {
    const SHOWN: usize = 5;
    let names = candidates(engine, typed)?;
    if let [name] = &names[..] {
        return Ok(name.clone());
    }
    let shown = names[..names.len().min(SHOWN)].join("` or `");
    Err(Error::argument(
        format!("{} functions are called `{typed}`", names.len()),
        format!("choose one, such as `{shown}`"),
    ))
}

/// The names that hold a text, or match it as a regular expression. There is at least one.
pub fn matching(engine: &dyn Engine, pattern: &str) -> Result<BTreeSet<String>> {
    let all = all(engine)?;
    let found = path_pattern::matching(pattern, &names(&all))?;
    if found.is_empty() { Err(unmatched(pattern, &all)) } else { Ok(found) }
}

/// Fails if one of its parts matches no function.
pub fn path_pattern(engine: &dyn Engine, text: &str) -> Result<PathPattern> {
    let all = all(engine)?;
    let pattern = PathPattern::new(text, &names(&all))?;
    match pattern.unmatched_part() {
        Some(part) => Err(unmatched(part, &all)),
        None => Ok(pattern),
    }
}

fn names(all: &[FunctionNames]) -> Vec<&str> {
    all.iter().map(|function| function.name.as_str()).collect()
}

fn unmatched(pattern: &str, all: &[FunctionNames]) -> Error {
    unknown(format!("no function matches `{pattern}`"), pattern, all)
}
