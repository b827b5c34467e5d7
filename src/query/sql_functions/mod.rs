//! The functions that we add to SQLite. DuckDB has them as macros, in `schema/duckdb_views.sql`.

mod mathematics;
mod statistics;

use regex_lite::Regex;
use rusqlite::Connection;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::ValueRef;

use crate::model::heap::mib::{Field, Mib};
use crate::pgo::hints::classes::{HintRules, is_cold_at};

const FLAGS: FunctionFlags = FunctionFlags::SQLITE_DETERMINISTIC;

/// The first arguments of `is_cold` and `context_class`.
const CLASS_FIELDS: [Field; 3] =
    [Field::AllocCount, Field::TotalLifetime, Field::TotalLifetimeAccessDensity];

pub fn add(db: &Connection) -> rusqlite::Result<()> {
    mathematics::add(db)?;
    statistics::add(db)?;
    db.create_aggregate_function("clamped_sum", 1, FLAGS, ClampedSum)?;
    db.create_scalar_function("quotient", 2, FLAGS, quotient)?;
    db.create_scalar_function("shared_length", 2, FLAGS, shared_length)?;
    // SQLite reads `text REGEXP pattern` as `regexp(pattern, text)`.
    db.create_scalar_function("regexp", 2, FLAGS, |call| finds(call, 0, 1))?;
    db.create_scalar_function("regexp_matches", 2, FLAGS, |call| finds(call, 1, 0))?;
    db.create_scalar_function("is_cold", 5, FLAGS, is_cold)?;
    db.create_scalar_function("context_class", 3, FLAGS, context_class)
}

fn refusal(problem: impl Into<String>) -> rusqlite::Error {
    rusqlite::Error::UserFunctionError(problem.into().into())
}

/// An argument as a number. Text counts if it spells one, as a label's value may.
fn number(call: &Context<'_>, index: usize) -> Option<f64> {
    match call.get_raw(index) {
        ValueRef::Integer(number) => Some(number as f64),
        ValueRef::Real(number) => Some(number),
        text => text.as_str().ok()?.trim().parse().ok().filter(|it: &f64| it.is_finite()),
    }
}

/// As [`number`], but only NULL may be no number.
fn number_or_null(
    call: &Context<'_>,
    index: usize,
    function: &str,
) -> rusqlite::Result<Option<f64>> {
    match number(call, index) {
        None if call.get_raw(index) != ValueRef::Null => {
            Err(refusal(format!("{function}() takes only numbers")))
        }
        found => Ok(found),
    }
}

/// Divides whole numbers; NULL for a divisor of 0.
fn quotient(call: &mut Context<'_>) -> rusqlite::Result<Option<i64>> {
    let dividend: Option<i64> = call.get(0)?;
    let divisor: Option<i64> = call.get(1)?;
    Ok(dividend.zip(divisor).and_then(|(dividend, divisor)| dividend.checked_div(divisor)))
}

/// With how many characters two texts begin alike.
fn shared_length(call: &mut Context<'_>) -> rusqlite::Result<Option<i64>> {
    let first = call.get_raw(0).as_str_or_null()?;
    let second = call.get_raw(1).as_str_or_null()?;
    Ok(first.zip(second).map(|(first, second)| {
        first.chars().zip(second.chars()).take_while(|(a, b)| a == b).count() as i64
    }))
}

/// Whether a regular expression finds something in a text. The two are given by their positions.
fn finds(call: &Context<'_>, pattern: usize, text: usize) -> rusqlite::Result<Option<bool>> {
    let Some(source) = call.get_raw(pattern).as_str_or_null()? else { return Ok(None) };
    // SQLite keeps this with the statement for as long as the pattern stays the same.
    let expression = match call.get_aux::<Regex>(pattern as i32)? {
        Some(expression) => expression,
        None => {
            let compiled = Regex::new(source).map_err(|error| {
                refusal(format!("`{source}` is no regular expression: {error}"))
            })?;
            call.set_aux(pattern as i32, compiled)?
        }
    };
    Ok(match call.get_raw(text) {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(expression.is_match(&number.to_string())),
        ValueRef::Real(number) => Some(expression.is_match(&format!("{number:?}"))),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Some(expression.is_match(&String::from_utf8_lossy(bytes)))
        }
    })
}

/// Clang's test of a count, a lifetime and a density, at thresholds in seconds and in accesses.
fn is_cold(call: &mut Context<'_>) -> rusqlite::Result<Option<bool>> {
    let mut arguments = [0.0; 5];
    for (index, argument) in arguments.iter_mut().enumerate() {
        let Some(value) = number_or_null(call, index, "is_cold")? else { return Ok(None) };
        if value < 0.0 {
            return Err(refusal("is_cold() takes no number below 0"));
        }
        *argument = value;
    }
    let [statistics @ .., seconds, density] = arguments;
    let mut mib = Mib::default();
    for (field, value) in CLASS_FIELDS.into_iter().zip(statistics) {
        mib.set(field, value as u64);
    }
    Ok(Some(is_cold_at(&mib, seconds, density as f32)))
}

/// The class that clang gives a context of this count, lifetime and density, by default.
fn context_class(call: &mut Context<'_>) -> rusqlite::Result<String> {
    let mut mib = Mib::default();
    for (index, field) in CLASS_FIELDS.into_iter().enumerate() {
        if let Some(value) = call.get::<Option<i64>>(index)? {
            mib.set(field, value as u64);
        }
    }
    mib.assume_not_cold();
    Ok(HintRules::default().class(&mib).to_string())
}

/// A sum that stops at 2^63-1, as the views do, where SQLite's would fail.
struct ClampedSum;

impl Aggregate<Option<i128>, Option<i64>> for ClampedSum {
    fn init(&self, _: &mut Context<'_>) -> rusqlite::Result<Option<i128>> {
        Ok(None)
    }

    fn step(&self, call: &mut Context<'_>, sum: &mut Option<i128>) -> rusqlite::Result<()> {
        if let Some(value) = call.get::<Option<i64>>(0)? {
            *sum.get_or_insert(0) += i128::from(value);
        }
        Ok(())
    }

    fn finalize(
        &self,
        _: &mut Context<'_>,
        sum: Option<Option<i128>>,
    ) -> rusqlite::Result<Option<i64>> {
        Ok(sum.flatten().map(|sum| sum.clamp(i64::MIN.into(), i64::MAX.into()) as i64))
    }
}
