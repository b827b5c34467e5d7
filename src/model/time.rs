//! Moments, to the second, as people write them.

use std::fmt;
use std::str::FromStr;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use crate::error::{Error, Result};

/// A moment, to the second.
///
/// It parses from `2026-01-31`, `2026-01-31T12:00:00`, either with an offset such as `+01:00`,
/// `@1769860800` (Unix seconds), `now`, or `7 days ago`. Without an offset a time is UTC, so
/// that a script means the same on every machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub(crate) i64);

impl Time {
    /// The present moment.
    pub fn now() -> Self {
        Self(Timestamp::now().as_second())
    }

    /// Like parsing, except that a bare date stands for its last second.
    pub(crate) fn parse_as_end(text: &str) -> Result<Self> {
        const DAY: i64 = 24 * 60 * 60;
        let time: Self = text.parse()?;
        let is_bare_date =
            text.trim().len() <= "2026-01-31".len() && text.trim().parse::<Date>().is_ok();
        if is_bare_date {
            return Ok(Self(time.0 + DAY - 1));
        }
        Ok(time)
    }
}

impl From<std::time::SystemTime> for Time {
    fn from(moment: std::time::SystemTime) -> Self {
        Self(Timestamp::try_from(moment).unwrap_or_default().as_second())
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // SQLite's date functions stop at the year 0.
        const EARLIEST: i64 = -62_167_219_200;
        let seconds =
            parse(text.trim()).map(Timestamp::as_second).filter(|seconds| *seconds >= EARLIEST);
        seconds.map(Self).ok_or_else(|| {
            Error::argument(
                format!("`{text}` is not a time"),
                "write 2026-01-31, 2026-01-31T12:00:00Z, @1769860800 or '7 days ago'",
            )
        })
    }
}

fn parse(text: &str) -> Option<Timestamp> {
    if text == "now" {
        return Some(Timestamp::now());
    }
    if let Some(seconds) = text.strip_prefix('@') {
        return Timestamp::from_second(seconds.parse().ok()?).ok();
    }
    if text.ends_with("ago") {
        // A span that ends in "ago" is negative.
        let span: Span = text.parse().ok()?;
        let then = Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_add(span).ok()?;
        return Some(then.timestamp());
    }
    // The second form is how git prints dates.
    let with_offset = text.parse().or_else(|_| Timestamp::strptime("%F %T %z", text));
    with_offset.or_else(|_| TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?)).ok()
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Timestamp::from_second(self.0) {
            Ok(time) => time.fmt(f),
            Err(_) => write!(f, "@{}", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_moment_is_equal() {
        let one_day = Time(86_400);
        for text in [
            "1970-01-02",
            "1970-01-02 00:00",
            "1970-01-02T01:00:00+01:00",
            "1970-01-01 19:00:00 -0500",
            " @86400",
        ] {
            assert_eq!(text.parse::<Time>().unwrap(), one_day, "{text}");
        }
        assert_eq!(Time::parse_as_end("1970-01-01").unwrap(), Time(86_399));
        assert_eq!(Time::parse_as_end("@86400").unwrap(), one_day);
        let week = Time::now().0 - "7 days ago".parse::<Time>().unwrap().0;
        assert!(week.abs_diff(7 * 86_400) < 60);
    }

    #[test]
    fn ambiguous_dates_are_refused() {
        for text in ["01/02/2026", "yesterday", "", "2026-13-01"] {
            assert!(text.parse::<Time>().is_err(), "{text}");
        }
    }
}
