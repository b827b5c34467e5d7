//! The amounts that can be added up and compared.
//!
//! A profile of whole call stacks names its own. Each of the others is a row of [`MEASURES`]. The views, the named queries, the Parquet tables, pprof's
//! output and the report are all made from that table.

use std::fmt;
use std::str::FromStr;

use arrayvec::ArrayString;
use indexmap::IndexSet;

use super::heap::mib::{Field, FieldSet};
use super::kind::Kind;
use super::profilers::{BUILTIN, DHAT, HEAPTRACK, MEMPROF};
use crate::base::suggest::suggest;
use crate::error::{Error, Result};

/// What a cost is counted in. It parses from, and displays as, its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// Processor time, in nanoseconds.
    Cpu,
    /// The sum of the counters of an instrumented program.
    Counts,
    /// Any other event or sample type of a profile, such as `cycles` or `goroutine`. Parse its name
    /// to get it.
    Other(OtherMeasure),
}

/// The name of a [`Measure::Other`], with its unit once a run has told that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OtherMeasure {
    /// It has no quote, backslash, space or control character, so it can stand in SQL as it is.
    name: ArrayString<LONGEST_NAME>,
    unit: Unit,
}

const LONGEST_NAME: usize = 60;

/// The sample types that count what exists at one moment. Several runs give their mean.
pub const STATES: [&str; 4] = ["goroutine", "goroutines", "goroutineleak", "threadcreate"];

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Bytes,
    Count,
    Milliseconds,
    Nanoseconds,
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
            Self::Nanoseconds => "nanoseconds",
        }
    }

    /// What has no known unit is a count.
    pub fn named(name: &str) -> Self {
        let mut units = [Self::Bytes, Self::Milliseconds, Self::Nanoseconds].into_iter();
        units.find(|unit| unit.name() == name).unwrap_or(Self::Count)
    }
}

impl Measure {
    /// Every measure but those that profiles name themselves.
    pub fn all() -> impl Iterator<Item = Self> {
        MEASURES.iter().map(|row| row.measure).chain([Self::Cpu, Self::Counts])
    }

    /// A warning against a likely misreading of its amounts, without a capital or a full stop.
    pub fn caveat(self) -> Option<&'static str> {
        if STATES.contains(&self.name()) {
            return Some("these are counts at one moment, as a mean per recording");
        }
        self.definition()?.caveat
    }

    /// The measure for a profile's event or sample type. If another measure has that name, the unit
    /// is added to it, as in `cpu_count`.
    pub(crate) fn of_profile(name: &str, unit: Unit) -> Self {
        match Self::known(name) {
            Some(known) if known.kind() == Kind::Sample && known.unit() == unit => known,
            Some(_) => Self::other(&format!("{name}_{}", unit.name()), unit),
            None => Self::other(name, unit),
        }
    }

    fn known(name: &str) -> Option<Self> {
        let name = if name == "allocations" { "allocs" } else { name };
        Self::all().find(|measure| measure.name() == name)
    }

    fn other(text: &str, unit: Unit) -> Self {
        let is_plain = |it: char| !(it.is_control() || it.is_whitespace() || "'\"\\".contains(it));
        let mut name = ArrayString::new();
        let mut characters = text.chars().map(|it| if is_plain(it) { it } else { '_' });
        // A longer name is cut.
        let _ = characters.try_for_each(|character| name.try_push(character));
        Self::Other(OtherMeasure { name, unit })
    }

    /// `None` for `counts`, and for one that only profiles of whole call stacks have.
    pub(crate) fn definition(self) -> Option<&'static MeasureDefinition> {
        MEASURES.iter().find(|row| row.measure == self)
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Other(other) => &other.name,
            Self::Counts => "counts",
            _ => self.definition().map_or("cpu", |row| row.name),
        }
    }

    /// The name of its sample type in pprof's files.
    pub(crate) fn pprof_name(&self) -> &str {
        self.definition().map_or(self.name(), |row| row.pprof_name)
    }

    pub(crate) fn unit(self) -> Unit {
        match self {
            Self::Other(other) => other.unit,
            Self::Counts => Unit::Count,
            _ => self.definition().map_or(Unit::Nanoseconds, |row| row.unit),
        }
    }

    /// Whether several runs give their mean, and not their sum.
    pub(crate) fn is_averaged(self) -> bool {
        self.definition().map_or(STATES.contains(&self.name()), |row| row.is_averaged)
    }

    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::Counts => Kind::Counter,
            _ if self.field().is_some() => Kind::Heap,
            _ => Kind::Sample,
        }
    }

    /// The statistic of a heap measure.
    pub(crate) fn field(self) -> Option<Field> {
        self.definition()?.field
    }

    /// The error for a name that no run has. `recorded` are the measures that they do have.
    pub(crate) fn unknown(self, recorded: impl Iterator<Item = Self>) -> Error {
        let measures = IndexSet::<Self>::from_iter(Self::all().chain(recorded));
        let names = Vec::from_iter(measures.iter().map(Self::name));
        let last = names.len() - 1;
        let choices = format!("choose from {} and {}", names[..last].join(", "), names[last]);
        let hint = if self.name().starts_with("leak") {
            "what a program leaks is in the measure `live`".to_owned()
        } else {
            suggest(self.name(), names.into_iter(), &choices)
        };
        Error::argument(format!("there is no measure `{self}`"), hint)
    }
}

/// Any name parses, since a profile may have it. A question fails if none of its runs does.
impl FromStr for Measure {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self::known(text).unwrap_or_else(|| Self::other(text, Unit::Count)))
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl<'de> serde::Deserialize<'de> for Measure {
    fn deserialize<D: serde::Deserializer<'de>>(source: D) -> std::result::Result<Self, D::Error> {
        <String as serde::Deserialize>::deserialize(source)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}

impl serde::Serialize for Measure {
    fn serialize<S: serde::Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}
