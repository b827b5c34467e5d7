//! The functions that we add to SQLite. DuckDB has them as macros, in `schema/duckdb_views.sql`.

use rusqlite::Connection;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};

use crate::model::heap::mib::{Field, Mib};
use crate::pgo::hints::classes::HintRules;

pub fn add(db: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_DETERMINISTIC;
    db.create_aggregate_function("clamped_sum", 1, flags, ClampedSum)?;
    db.create_scalar_function("quotient", 2, flags, quotient)?;
    db.create_scalar_function("pow", 2, flags, pow)?;
    db.create_scalar_function("shared_length", 2, flags, shared_length)?;
    db.create_scalar_function("context_class", 3, flags, context_class)
}

/// Divides whole numbers; NULL for a divisor of 0.
fn quotient(call: &mut Context<'_>) -> rusqlite::Result<Option<i64>> {
    let dividend: Option<i64> = call.get(0)?;
    let divisor: Option<i64> = call.get(1)?;
    Ok(dividend.zip(divisor).and_then(|(dividend, divisor)| dividend.checked_div(divisor)))
}

/// The bundled SQLite has its own only if an environment variable asks for it at build time. This
/// crate cannot set one for `cargo install`, or for a program that depends on it.
fn pow(call: &mut Context<'_>) -> rusqlite::Result<Option<f64>> {
    let base: Option<f64> = call.get(0)?;
    let exponent: Option<f64> = call.get(1)?;
    Ok(base.zip(exponent).map(|(base, exponent)| base.powf(exponent)))
}

/// With how many characters two texts begin alike.
fn shared_length(call: &mut Context<'_>) -> rusqlite::Result<Option<i64>> {
    let first = call.get_raw(0).as_str_or_null()?;
    let second = call.get_raw(1).as_str_or_null()?;
    Ok(first.zip(second).map(|(first, second)| {
        first.chars().zip(second.chars()).take_while(|(a, b)| a == b).count() as i64
    }))
}

/// The class that clang gives a context of this count, lifetime and density, by default.
fn context_class(call: &mut Context<'_>) -> rusqlite::Result<String> {
    let arguments = [Field::AllocCount, Field::TotalLifetime, Field::TotalLifetimeAccessDensity];
    let mut mib = Mib::default();
    for (index, field) in arguments.into_iter().enumerate() {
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
