//! The aggregates `median`, `percentile` and `stddev`. They pass over NULL.

use rusqlite::Connection;
use rusqlite::functions::{Aggregate, Context};

use super::{FLAGS, number, number_or_null, refusal};

const MEDIAN: f64 = 50.0;

pub fn add(db: &Connection) -> rusqlite::Result<()> {
    db.create_aggregate_function("median", 1, FLAGS, Percentile("median"))?;
    db.create_aggregate_function("percentile", 2, FLAGS, Percentile("percentile"))?;
    db.create_aggregate_function("stddev", 1, FLAGS, Deviation)
}

/// It interpolates between the two nearest values. The field is its name in SQL.
struct Percentile(&'static str);

struct Values {
    percent: f64,
    values: Vec<f64>,
}

fn percent(call: &Context<'_>) -> rusqlite::Result<f64> {
    let percent = if call.len() == 1 { Some(MEDIAN) } else { number(call, 1) };
    let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
    percent.ok_or_else(|| refusal("the p of percentile(x, p) must be from 0 to 100"))
}

impl Aggregate<Values, Option<f64>> for Percentile {
    fn init(&self, call: &mut Context<'_>) -> rusqlite::Result<Values> {
        Ok(Values { percent: percent(call)?, values: Vec::new() })
    }

    fn step(&self, call: &mut Context<'_>, group: &mut Values) -> rusqlite::Result<()> {
        if percent(call)? != group.percent {
            return Err(refusal("the p of percentile(x, p) must be the same in all rows"));
        }
        group.values.extend(number_or_null(call, 0, self.0)?);
        Ok(())
    }

    fn finalize(
        &self,
        _: &mut Context<'_>,
        group: Option<Values>,
    ) -> rusqlite::Result<Option<f64>> {
        Ok(group.filter(|group| !group.values.is_empty()).map(|Values { percent, mut values }| {
            values.sort_unstable_by(f64::total_cmp);
            let place = percent * (values.len() - 1) as f64 / 100.0;
            let (below, above) = (values[place.floor() as usize], values[place.ceil() as usize]);
            if below == above { below } else { below + (above - below) * place.fract() }
        }))
    }
}

/// The standard deviation of a sample, by Welford's method, which large values do not blur.
struct Deviation;

#[derive(Default)]
struct Moments {
    count: f64,
    mean: f64,
    squared_distances: f64,
}

impl Aggregate<Moments, Option<f64>> for Deviation {
    fn init(&self, _: &mut Context<'_>) -> rusqlite::Result<Moments> {
        Ok(Moments::default())
    }

    fn step(&self, call: &mut Context<'_>, moments: &mut Moments) -> rusqlite::Result<()> {
        if let Some(value) = number_or_null(call, 0, "stddev")? {
            let distance = value - moments.mean;
            moments.count += 1.0;
            moments.mean += distance / moments.count;
            moments.squared_distances += distance * (value - moments.mean);
        }
        Ok(())
    }

    fn finalize(
        &self,
        _: &mut Context<'_>,
        moments: Option<Moments>,
    ) -> rusqlite::Result<Option<f64>> {
        let moments = moments.filter(|moments| moments.count > 1.0);
        Ok(moments.map(|moments| (moments.squared_distances / (moments.count - 1.0)).sqrt()))
    }
}
