//! The `KEY=VALUE` pairs by which users find their runs.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::error::{Error, Result};

/// Selectors give these keys a meaning of their own.
const RESERVED_KEYS: [&str; 4] = ["build", "program", "since", "until"];

/// A label of a run. It parses from `KEY=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub(crate) key: String,
    pub(crate) value: String,
}

impl Label {
    /// Whether `typed`, which is `KEY` or `KEY=VALUE`, names the label with this key and value.
    pub(crate) fn is_meant(typed: &str, key: &str, value: &str) -> bool {
        typed == key || typed.split_once('=') == Some((key, value))
    }

    pub(crate) fn is_any_meant(typed: &[String], key: &str, value: &str) -> bool {
        typed.iter().any(|typed| Self::is_meant(typed, key, value))
    }

    /// The labels as a map. Fails if a key is given with two different values.
    pub(crate) fn collect(labels: &[Self]) -> Result<BTreeMap<String, String>> {
        let mut values = BTreeMap::new();
        for Self { key, value } in labels {
            let earlier = values.insert(key.clone(), value.clone());
            if let Some(other) = earlier
                && other != *value
            {
                let problem = format!("the label `{key}` is given as both `{other}` and `{value}`");
                return Err(Error::argument(problem, "a run has one value for each key"));
            }
        }
        Ok(values)
    }
}

impl FromStr for Label {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((key, value)) = text.split_once('=').filter(|(key, _)| !key.trim().is_empty())
        else {
            return Err(Error::argument(
                format!("`{text}` is not a label"),
                "write KEY=VALUE, such as branch=main",
            ));
        };
        let key = key.trim();
        if RESERVED_KEYS.contains(&key) {
            return Err(Error::argument(
                format!(
                    "a label cannot be called `{key}`, because `{key}=` already means something \
                     in a selector"
                ),
                format!("pick another key, such as `{key}_name`"),
            ));
        }
        Ok(Self { key: key.to_owned(), value: value.trim().to_owned() })
    }
}
