//! The amounts that can be added up and compared.
//!
//! Each is one row of [`MEASURES`]. The views, the named queries, the Parquet tables, pprof's
//! output and the report are all made from that table.

use std::fmt;
use std::str::FromStr;

use super::heap::mib::{Field, FieldSet};
use super::kind::Kind;
use super::profilers::{BUILTIN, DHAT, HEAPTRACK, MEMPROF};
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
    /// Bytes held at the moment of the process's peak. Several runs give their mean.
    Peak,
    /// Bytes held when the profile was written, which at exit are the leaks. Several runs give
    /// their mean.
    Live,
    /// Blocks that were freed before the next allocation.
    Temporary,
    /// Processor samples.
    Samples,
}

/// One row of [`MEASURES`].
#[derive(Clone, Copy, Debug)]
pub struct MeasureDefinition {
    pub measure: Measure,
    /// What users type. The columns that hold its totals are named after it.
    pub name: &'static str,
    /// How the SQL reference describes it.
    pub meaning: &'static str,
    /// A warning against a likely misreading, which is shown beside its amounts.
    pub caveat: Option<&'static str>,
    pub unit: Unit,
    /// The statistic that holds it in heap runs. `None` for the measure of sample runs.
    pub field: Option<Field>,
    /// Whether several runs give their mean, and not their sum.
    pub is_averaged: bool,
    /// The name of its sample type in pprof's files.
    pub pprof_name: &'static str,
    /// The heap profilers that always record it, as the `runs` view names them.
    pub profilers: &'static [&'static str],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Bytes,
    Count,
    Milliseconds,
}

/// A new row goes at the end, since files list their columns in this order.
pub const MEASURES: &[MeasureDefinition] = &[
    MeasureDefinition {
        measure: Measure::Bytes,
        name: "bytes",
        meaning: "Bytes allocated",
        caveat: Some("bytes are all that was ever allocated, not the peak"),
        unit: Unit::Bytes,
        field: Some(Field::TotalSize),
        is_averaged: false,
        pprof_name: "alloc_space",
        profilers: &[MEMPROF, BUILTIN, HEAPTRACK, DHAT, "gperftools"],
    },
    MeasureDefinition {
        measure: Measure::Allocs,
        name: "allocs",
        meaning: "Allocations",
        caveat: None,
        unit: Unit::Count,
        field: Some(Field::AllocCount),
        is_averaged: false,
        pprof_name: "alloc_objects",
        profilers: &[MEMPROF, BUILTIN, HEAPTRACK, DHAT, "gperftools"],
    },
    MeasureDefinition {
        measure: Measure::Accesses,
        name: "accesses",
        meaning: "Loads and stores",
        caveat: None,
        unit: Unit::Count,
        field: Some(Field::TotalAccessCount),
        is_averaged: false,
        pprof_name: "accesses",
        profilers: &[MEMPROF],
    },
    MeasureDefinition {
        measure: Measure::Lifetime,
        name: "lifetime",
        meaning: "Lifetimes in ms",
        caveat: None,
        unit: Unit::Milliseconds,
        field: Some(Field::TotalLifetime),
        is_averaged: false,
        pprof_name: "lifetime",
        profilers: &[MEMPROF, BUILTIN],
    },
    MeasureDefinition {
        measure: Measure::Peak,
        name: "peak",
        meaning: "Bytes held at the peak",
        caveat: Some(
            "peak is the bytes held when the whole heap was largest, as a mean per recording",
        ),
        unit: Unit::Bytes,
        field: Some(Field::PeakBytes),
        is_averaged: true,
        pprof_name: "peak_space",
        profilers: &[BUILTIN, HEAPTRACK, DHAT],
    },
    MeasureDefinition {
        measure: Measure::Live,
        name: "live",
        meaning: "Bytes still live",
        caveat: Some(
            "live is the bytes held when the profile was written, as a mean per recording",
        ),
        unit: Unit::Bytes,
        field: Some(Field::LiveBytes),
        is_averaged: true,
        pprof_name: "inuse_space",
        profilers: &[BUILTIN, HEAPTRACK, DHAT, "jemalloc", "gperftools", "pprof"],
    },
    MeasureDefinition {
        measure: Measure::Temporary,
        name: "temporary",
        meaning: "Temporary allocations",
        caveat: None,
        unit: Unit::Count,
        field: Some(Field::TemporaryCount),
        is_averaged: false,
        pprof_name: "temporary_objects",
        profilers: &[BUILTIN, HEAPTRACK],
    },
    MeasureDefinition {
        measure: Measure::Samples,
        name: "samples",
        meaning: "Samples",
        caveat: None,
        unit: Unit::Count,
        field: None,
        is_averaged: false,
        pprof_name: "samples",
        profilers: &[],
    },
];

/// Every measure but the last, [`Measure::Samples`], is one of heap runs.
pub const HEAP_MEASURE_COUNT: usize = MEASURES.len() - 1;

/// MemProf records this many heap measures. They come first in [`MEASURES`].
pub const MEMPROF_MEASURE_COUNT: usize = 4;

/// The statistic of each heap measure, in the order of [`heap_measures`].
///
/// It is a constant so that the loops over every stack of a run are unrolled.
pub const HEAP_FIELDS: [Field; HEAP_MEASURE_COUNT] = {
    let mut fields = [Field::TotalSize; HEAP_MEASURE_COUNT];
    let mut row = 0;
    while row < MEASURES.len() {
        assert!(MEASURES[row].measure as usize == row, "the rows must be in the enum's order");
        if let Some(field) = MEASURES[row].field {
            fields[row] = field;
        }
        row += 1;
    }
    fields
};

pub fn heap_measures() -> impl Iterator<Item = &'static MeasureDefinition> {
    MEASURES.iter().filter(|row| row.measure.kind() == Kind::Heap)
}

/// The statistics that this profiler always records. In a run without stacks they are 0, and not
/// unknown.
pub fn fields_of_empty_run(profiler: &str) -> FieldSet {
    let recorded = heap_measures().filter(|row| row.profilers.contains(&profiler));
    FieldSet::of(&Vec::from_iter(recorded.filter_map(|row| row.measure.field())))
}

impl Unit {
    /// The name that pprof's files and the report's script know it by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Count => "count",
            Self::Milliseconds => "milliseconds",
        }
    }
}

impl Measure {
    /// Every measure.
    pub fn all() -> impl Iterator<Item = Self> {
        MEASURES.iter().map(|row| row.measure)
    }

    /// A warning against a likely misreading of its amounts, without a capital or a full stop.
    pub fn caveat(self) -> Option<&'static str> {
        self.definition().caveat
    }

    pub(crate) fn definition(self) -> &'static MeasureDefinition {
        &MEASURES[self as usize]
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::all().find(|measure| measure.definition().name == name)
    }

    pub(crate) fn kind(self) -> Kind {
        if self.field().is_some() { Kind::Heap } else { Kind::Sample }
    }

    /// The statistic of a heap measure.
    pub(crate) fn field(self) -> Option<Field> {
        self.definition().field
    }
}

impl FromStr for Measure {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::named(&text.replace("allocations", "allocs")).ok_or_else(|| {
            let names: Vec<&str> = MEASURES.iter().map(|row| row.name).collect();
            let last = names.len() - 1;
            let choices = format!("choose from {} and {}", names[..last].join(", "), names[last]);
            let hint = if text.starts_with("leak") {
                "what a program leaks is in the measure `live`".to_owned()
            } else {
                suggest(text, names.into_iter(), &choices)
            };
            Error::argument(format!("there is no measure `{text}`"), hint)
        })
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.definition().name)
    }
}
