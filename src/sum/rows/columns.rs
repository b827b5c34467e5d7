//! Which columns a recipe must, may and must not return.

use crate::base::suggest::suggest;
use crate::error::{Error, ErrorKind, Result};
use crate::model::heap::mib::Field;
use crate::model::kind::Kind;

const KINDS: [Kind; 3] = [Kind::Heap, Kind::Sample, Kind::Counter];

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

/// The view's other columns. The keys of the other kinds are among them, so that one query can
/// serve all kinds.
fn descriptive(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Heap => &[
            "context_id",
            "guid",
            "hash",
            "function",
            "owner",
            "allocator",
            "path_id",
            "short_owner",
            "file",
            "line",
        ],
        Kind::Counter => &[
            "stack_id",
            "context_id",
            "function",
            "counters",
            "total_count",
            "max_count",
            "short_name",
        ],
        Kind::Sample => &[
            "stack_id",
            "context",
            "function",
            "owner",
            "guid",
            "hash",
            "depth",
            "is_inlinee",
            "path_id",
            "short_owner",
        ],
    }
}

/// The kinds that these columns suit. Columns that suit none are taken for the kind of their key,
/// so that the error is about the right view.
pub fn kinds_of(columns: &[String]) -> Vec<Kind> {
    let suited = Vec::from_iter(KINDS.into_iter().filter(|kind| check(*kind, columns).is_ok()));
    if !suited.is_empty() {
        return suited;
    }
    let keyed = KINDS.into_iter().find(|kind| columns.iter().any(|name| name == key_of(*kind)));
    keyed.map_or(KINDS.to_vec(), |kind| vec![kind])
}

fn hint_for_unknown(kind: Kind, name: &str) -> String {
    let known = |kind| meaningful(kind).into_iter().chain(descriptive(kind).iter().copied());
    let view = view_of(kind);
    let owner = KINDS.into_iter().find(|other| known(*other).any(|known| known == name));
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
    let mut key = vec!["run_id", key_of(kind)];
    key.extend((kind == Kind::Counter).then_some("hash"));
    for needed in &key {
        if !columns.iter().any(|name| name == needed) {
            return refuse(
                format!("the query does not return `{needed}`"),
                format!("for {kind} runs, select `{}` from `{view}`", key.join("` and `")),
            );
        }
    }
    Ok(())
}
