//! Which columns a recipe must, may and must not return.

use crate::base::suggest::suggest;
use crate::error::{Error, ErrorKind, Result};
use crate::model::heap::mib::Field;
use crate::model::kind::Kind;

pub const WEIGHT: &str = "weight";

/// Of `sample_contexts`. The totals are here to be checked: they follow from the weights.
pub const SAMPLE_VALUES: [&str; 7] = [
    "was_inlined",
    "should_be_inlined",
    "attributes",
    "checksum",
    "head_samples",
    "total_samples",
    "self_samples",
];

pub fn key_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Heap => "stack_id",
        Kind::Sample => "context_id",
        Kind::Counter => "guid",
    }
}

fn view_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Heap => "alloc_sites",
        Kind::Sample => "sample_contexts",
        Kind::Counter => "counter_functions",
    }
}

/// The columns that mean something to an export.
fn meaningful(kind: Kind) -> Vec<&'static str> {
    let mut names = vec!["run_id", key_of(kind), WEIGHT];
    match kind {
        Kind::Heap => names.extend(Field::ALL.map(Field::column)),
        Kind::Sample => names.extend(SAMPLE_VALUES),
        Kind::Counter => names.push("hash"),
    }
    names
}

/// The view's other columns. The key of the other kind is among them, so that one query can
/// serve both kinds.
fn descriptive(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Heap => &[
            "context_id",
            "function",
            "owner",
            "allocator",
            "path_id",
            "short_owner",
            "file",
            "line",
        ],
        Kind::Counter => &["function"],
        Kind::Sample => &[
            "stack_id",
            "context",
            "function",
            "owner",
            "guid",
            "depth",
            "is_inlinee",
            "path_id",
            "short_owner",
        ],
    }
}

/// The one kind that these columns suit, if they do not suit both. Columns that suit neither are
/// taken for the kind of their key, so that the error is about the right view.
pub fn kind_of(columns: &[String]) -> Option<Kind> {
    match [Kind::Heap, Kind::Sample].map(|kind| check(kind, columns).is_ok()) {
        [true, true] => None,
        [true, false] => Some(Kind::Heap),
        [false, true] => Some(Kind::Sample),
        [false, false] => [Kind::Heap, Kind::Sample]
            .into_iter()
            .find(|kind| columns.iter().any(|name| name == key_of(*kind))),
    }
}

fn hint_for_unknown(kind: Kind, name: &str) -> String {
    let known = |kind| meaningful(kind).into_iter().chain(descriptive(kind).iter().copied());
    let view = view_of(kind);
    let owner = [Kind::Heap, Kind::Sample]
        .into_iter()
        .find(|other| known(*other).any(|known| known == name));
    if let Some(other) = owner {
        return format!("that is a column of {}, but {kind} runs are in {view}", view_of(other));
    }
    let general =
        format!("return only `{WEIGHT}` and columns of {view}; AS names a computed value");
    let is_expression =
        name.contains(|character: char| !character.is_alphanumeric() && character != '_');
    if is_expression { general } else { suggest(name, known(kind), &general) }
}

pub fn check(kind: Kind, columns: &[String]) -> Result<()> {
    let refuse = |problem: String, hint: String| Err(Error::refused(ErrorKind::Sql, problem, hint));
    let meaningful = meaningful(kind);
    let view = view_of(kind);
    for (position, name) in columns.iter().enumerate() {
        if descriptive(kind).contains(&name.as_str()) {
            continue;
        }
        if !meaningful.contains(&name.as_str()) {
            return refuse(
                format!("the query returns a column `{name}`, which means nothing for {kind} runs"),
                hint_for_unknown(kind, name),
            );
        }
        if columns[..position].contains(name) {
            return refuse(
                format!("the query returns the column `{name}` twice"),
                "list the columns in place of `*`; one that is not returned stays as stored".into(),
            );
        }
    }
    for needed in ["run_id", key_of(kind)] {
        if !columns.iter().any(|name| name == needed) {
            return refuse(
                format!("the query does not return `{needed}`"),
                format!("for {kind} runs, select `run_id` and `{}` from `{view}`", key_of(kind)),
            );
        }
    }
    Ok(())
}
