//! SQLite's usual mathematics.
//!
//! The bundled SQLite has its own only if an environment variable asks for them at build time. This
//! crate cannot set one for `cargo install`, or for a program that depends on it.
//!
//! Outside its domain a function gives NaN, which SQLite turns into NULL.

use std::f64::consts::PI;

use rusqlite::Connection;
use rusqlite::types::{Value, ValueRef};

use super::{FLAGS, number};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

const UNARY: &[(&str, Unary)] = &[
    ("ln", |x| above(0.0, x).ln()),
    ("log", |x| above(0.0, x).log10()),
    ("log2", |x| above(0.0, x).log2()),
    ("log10", |x| above(0.0, x).log10()),
    ("exp", f64::exp),
    ("sqrt", f64::sqrt),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("tan", f64::tan),
    ("asin", f64::asin),
    ("acos", f64::acos),
    ("atan", f64::atan),
    ("sinh", f64::sinh),
    ("cosh", f64::cosh),
    ("tanh", f64::tanh),
    ("asinh", f64::asinh),
    ("acosh", f64::acosh),
    ("atanh", f64::atanh),
    ("degrees", f64::to_degrees),
    ("radians", f64::to_radians),
];

const BINARY: &[(&str, Binary)] = &[
    ("log", |base, x| above(0.0, x).log(above(1.0, base))),
    ("pow", f64::powf),
    ("power", f64::powf),
    ("mod", |x, y| x % y),
    ("atan2", f64::atan2),
];

/// These leave an integer as it is.
const ROUNDING: &[(&str, Unary)] =
    &[("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];

fn above(limit: f64, x: f64) -> f64 {
    if x > limit { x } else { f64::NAN }
}

pub fn add(db: &Connection) -> rusqlite::Result<()> {
    for &(name, function) in UNARY {
        db.create_scalar_function(name, 1, FLAGS, move |call| Ok(number(call, 0).map(function)))?;
    }
    for &(name, function) in BINARY {
        db.create_scalar_function(name, 2, FLAGS, move |call| {
            Ok(number(call, 0).zip(number(call, 1)).map(|(x, y)| function(x, y)))
        })?;
    }
    for &(name, function) in ROUNDING {
        db.create_scalar_function(name, 1, FLAGS, move |call| match call.get_raw(0) {
            ValueRef::Integer(whole) => Ok(Value::Integer(whole)),
            _ => Ok(Value::from(number(call, 0).map(function))),
        })?;
    }
    db.create_scalar_function("pi", 0, FLAGS, |_| Ok(PI))
}
