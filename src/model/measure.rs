//! The amounts that can be added up and compared.

use std::fmt;
use std::str::FromStr;

use super::kind::Kind;
use crate::base::suggest::suggest;
use crate::error::{Error, Result};

/// What a cost is counted in. It parses from, and displays as, its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Measure {
    /// All bytes ever allocated, which is not the peak.
    Bytes,
    /// Allocations.
    Allocs,
    /// Loads and stores.
    Accesses,
    /// The sum of the lifetimes, in milliseconds.
    Lifetime,
    /// Processor samples.
    Samples,
}

const NAMES: [(Measure, &str); 5] = [
    (Measure::Bytes, "bytes"),
    (Measure::Allocs, "allocs"),
    (Measure::Accesses, "accesses"),
    (Measure::Lifetime, "lifetime"),
    (Measure::Samples, "samples"),
];

impl Measure {
    pub(crate) fn kind(self) -> Kind {
        if self == Self::Samples { Kind::Sample } else { Kind::Heap }
    }

    pub(crate) fn usual(kind: Kind) -> Self {
        if kind == Kind::Sample { Self::Samples } else { Self::Bytes }
    }
}

impl FromStr for Measure {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = NAMES.iter().find(|(_, name)| *name == text.replace("allocations", "allocs"));
        found.map(|(measure, _)| *measure).ok_or_else(|| {
            let hint = suggest(
                text,
                NAMES.iter().map(|(_, name)| *name),
                "choose from bytes, allocs, accesses, lifetime and samples",
            );
            Error::argument(format!("there is no measure `{text}`"), hint)
        })
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[*self as usize].1)
    }
}
