//! Every public item of release 0.1.0, with its exact type. The test is that this file compiles.
//!
//! A failure here means that somebody's program would break. Mend the library, not this file.

// Each signature is written out whole, as a caller would see it.
#![allow(clippy::type_complexity)]

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io::{self, Write};
use std::num::{NonZeroU64, NonZeroUsize};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use memprof_db::{
    Answered, Arguments, Copied, Drift, Error, ErrorKind, Export, ExportFormat, ExportOptions,
    Exported, HintRules, Hinted, Hints, Ingest, IngestOptions, Kind, Label, Measure, Outcome,
    Output, Pruned, Query, Report, Result, Rows, SampleLayout, SampleOptions, Selected, Selection,
    Selector, Session, StoredRun, Table, TableFormat, TableWriter, Time, TraceOptions, TraceReport,
    Undrift, Value, Warehouse, Warning,
};

/// Each of the types has all of the traits in brackets.
macro_rules! implement {
    ([$($bounds:tt)+]: $($type:ty),+) => {
        const _: fn() = || {
            fn check<T: $($bounds)+>() {}
            $(check::<$type>();)+
        };
    };
}

/// The struct has these public fields. Raw pointers rule out a coercion from another type.
macro_rules! fields {
    ($type:ty { $($field:ident: $field_type:ty),+ $(,)? }) => {
        const _: fn($type) = |mut value| {
            $(let _: *mut $field_type = &raw mut value.$field;)+
        };
    };
}

/// The enum has these variants, which `as` numbers from 0 in this order.
macro_rules! variants {
    ($type:ident: $($variant:ident),+) => {
        const _: () = {
            let numbers = [$($type::$variant as usize),+];
            let mut place = 0;
            while place < numbers.len() {
                assert!(numbers[place] == place);
                place += 1;
            }
        };
    };
}

type Writer = TableWriter<Vec<u8>>;

// Auto traits.

implement!([Send + Sync + Unpin + UnwindSafe + RefUnwindSafe]:
    Answered, Arguments, Copied, Drift, ErrorKind, Export, ExportFormat, ExportOptions, Exported,
    HintRules, Hinted, Hints, IngestOptions, Kind, Label, Measure, Pruned, Query, Report,
    SampleLayout, SampleOptions, Selected, Selection, Selector, StoredRun, Table, TableFormat, Time,
    TraceOptions, TraceReport, Undrift, Value, Warning, Writer);
implement!([Send + Sync + Unpin]: Error, Outcome);
implement!([Send + Unpin]: Ingest, Warehouse);
implement!([Unpin]: Output<'static>, Session);

// Other traits.

implement!([Debug]: Error, Outcome, StoredRun, Warehouse, Writer);
implement!([Clone + Debug]:
    Answered, Copied, Drift, Exported, Hinted, Pruned, Query, Selected, TraceReport);
implement!([Clone + Debug + Default]:
    Arguments, ExportOptions, HintRules, Hints, IngestOptions, Report, SampleOptions, Selection,
    Table, TraceOptions, Undrift);
implement!([Clone + Debug + PartialEq]: Table, Value);
implement!([Clone + Debug + Eq]: Label, SampleOptions, Selector, Warning);
implement!([Copy + Debug + Eq]:
    ErrorKind, ExportFormat, Kind, Measure, SampleLayout, TableFormat, Time);
implement!([Default]: ExportFormat, TableFormat);
implement!([Ord]: Kind, Time);
implement!([Hash]: Warning);
implement!([Display]: Error, Kind, Measure, Selected, Selector, Time, Warning);
implement!([FromStr<Err = Error>]: Label, Measure, Selector, Time);
implement!([std::error::Error + 'static]: Error);
implement!([Rows]: Table, Writer, OwnRows);

/// A program's own receiver of rows. The trait may ask no more of it than this.
struct OwnRows;

impl Rows for OwnRows {
    fn begin(&mut self, _: &[String]) -> io::Result<()> {
        Ok(())
    }

    fn row(&mut self, _: Vec<Value>) -> io::Result<()> {
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        Ok(())
    }
}

// Enums.

variants!(ErrorKind: Io, BrokenPipe, Profile, Binary, Warehouse, Damage, Sql, Selection, Argument);
variants!(ExportFormat: Indexed, Yaml, Text, ExtBinary, RawBinary, Pprof, Folded);
variants!(Kind: Heap, Sample);
variants!(Measure: Bytes, Allocs, Accesses, Lifetime, Samples);
variants!(SampleLayout: Nested, NestedWithBases, Flat);
variants!(TableFormat: Table, Csv, Json, Markdown);

const _: fn(StoredRun) -> Outcome = Outcome::Stored;
const _: fn(i64) -> Outcome = Outcome::Known;
const _: fn() -> Outcome = || Outcome::Ignored;
const _: fn(Error) -> Outcome = Outcome::Failed;

const _: fn(&Path) -> Output<'_> = |path| Output::File(path);
const _: fn(&mut dyn Write) -> Output<'_> = |stream| Output::Stream(stream);

const _: Value = Value::Null;
const _: fn(i64) -> Value = Value::Integer;
const _: fn(f64) -> Value = Value::Real;
const _: fn(String) -> Value = Value::Text;

// Fields.

fields!(Answered { selections: Vec<Selected>, measure: Option<Measure> });
fields!(Copied { selected: Selected, new_runs: u64 });
fields!(Drift { selected: Selected, shares: Table, unpaired: Table });
fields!(ExportOptions {
    format: ExportFormat,
    for_llvm: Option<u32>,
    memprof_version: Option<u32>,
    full_schema: bool,
    with_instr: Option<PathBuf>,
    undrift: Option<Undrift>,
    sample: SampleOptions,
});
fields!(Exported { selected: Selected, contexts: u64, matched: Option<f64> });
fields!(HintRules {
    release: u32,
    cold_density: f32,
    cold_lifetime: u32,
    hot_density: u32,
    use_hot_hints: bool,
    matching_cold_percent: u32,
    keep_all_not_cold: bool,
});
fields!(Hinted {
    selected: Selected,
    table: Table,
    rows: u64,
    hinted_bytes: u64,
    ambiguous_bytes: u64,
    unhintable_bytes: u64,
});
fields!(Hints {
    rules: HintRules,
    undrift: Option<Undrift>,
    lists_contexts: bool,
    limit: Option<usize>,
});
fields!(IngestOptions {
    binaries: Vec<PathBuf>,
    debug_dirs: Vec<PathBuf>,
    labels: Vec<Label>,
    time: Option<Time>,
    again: bool,
    trace: TraceOptions,
});
fields!(Pruned { selected: Selected, stacks: u64, freed_bytes: u64 });
fields!(Report { runs: Selection, baseline: Option<Selection>, measure: Option<Measure> });
fields!(SampleOptions {
    unite_attributes: bool,
    layout: Option<SampleLayout>,
    merge_cold_to_depth: Option<NonZeroUsize>,
    trim_cold: bool,
    cold_count: Option<u64>,
    compress: bool,
    use_md5: bool,
    split_layout: bool,
    flow_sensitive: bool,
    partial: bool,
    symbols: Vec<String>,
    drop_symbols: bool,
});
fields!(StoredRun {
    run_id: i64,
    kind: Kind,
    argument: usize,
    contexts: u64,
    new_contexts: u64,
    unresolved_frames: u64,
    warnings: Vec<Warning>,
    trace: Option<TraceReport>,
});
fields!(Table { columns: Vec<String>, rows: Vec<Vec<Value>> });
fields!(TraceOptions {
    infer_missing_frames: bool,
    ignore_stacks: bool,
    ignore_probes: bool,
    longest_recursion: Option<usize>,
    most_callers: Option<usize>,
});
fields!(TraceReport {
    used: u64,
    dropped: Vec<(&'static str, u64)>,
    oddities: Vec<(&'static str, u64)>,
});
fields!(Undrift {
    targets: Vec<PathBuf>,
    debug_dirs: Vec<PathBuf>,
    like_llvm: bool,
    min_matched: Option<f64>,
});

// Functions and methods.

const _: fn(Result<u8>) -> std::result::Result<u8, Error> = |result| result;

const _: for<'a> fn(&'a mut Arguments, &str, Selection) -> &'a mut Arguments = Arguments::select;

const _: fn(&Error) -> ErrorKind = Error::kind;
const _: fn(&Error) -> &str = Error::hint;
const _: fn(&Warning) -> &str = Warning::hint;

const _: fn(&ExportOptions) -> Result<Export> = Export::new;
const _: fn(&Export, &Warehouse, &Selection, Output<'_>) -> Result<Exported> = Export::run;
const _: fn(&Hints, &Warehouse, &Selection) -> Result<Hinted> = Hints::run;
const _: fn(&Report, &Warehouse, Output<'_>) -> Result<Answered> = Report::write;
const _: fn(&Undrift, &Warehouse, &Selection) -> Result<Drift> = Undrift::assess;

const _: fn(&[PathBuf], &IngestOptions) -> Result<Ingest> = Ingest::new;
const _: fn(&Ingest) -> usize = Ingest::input_count;

const _: fn(&str, &str) -> Result<Query> = Query::new;
const _: fn() -> Vec<Query> = Query::library;
const _: fn(&str) -> Result<Query> = Query::named;
const _: fn(&Query) -> &str = Query::name;
const _: fn(&Query) -> &str = Query::summary;
const _: fn(&Query) -> &str = Query::sql;

const _: fn(&Selected) -> Vec<i64> = Selected::run_ids;
const _: fn(&Selected) -> &[Warning] = Selected::warnings;
const _: fn(&mut Selection, Selector) = Selection::add;
const _: fn(&mut Selection, NonZeroU64, Selector) = Selection::add_weighted;

const _: fn(&Warehouse) -> Result<Session> = Session::new;
const _: fn(&Path) -> Result<Session> = Session::duckdb;
const _: fn(&Session, &str, &mut dyn Rows) -> Result<()> = Session::sql;
const _: fn(&Session, &Query, &Arguments, &mut dyn Rows) -> Result<Answered> = Session::query;
const _: fn(&Session) -> Box<dyn Fn() + Send> = Session::interrupter;
const _: fn() -> Table = Session::reference;

const _: fn(Table, &mut dyn Rows) -> io::Result<()> = Table::send;
const _: fn() -> Time = Time::now;
const _: fn(&Value) -> Option<&str> = Value::as_str;
const _: fn(&Value) -> Option<i64> = Value::as_i64;

const _: fn() -> Result<Warehouse> = Warehouse::temporary;
const _: fn(&mut Warehouse, &Selection, &[Label]) -> Result<Selected> = Warehouse::add_labels;
const _: fn(&mut Warehouse, &Selection, &[String]) -> Result<Selected> = Warehouse::remove_labels;
const _: fn(&mut Warehouse, &[String]) -> Result<u64> = Warehouse::add_wrappers;
const _: fn(&mut Warehouse, &[String]) -> Result<u64> = Warehouse::remove_wrappers;
const _: fn(&Warehouse, &Selection, &Path) -> Result<Copied> = Warehouse::copy_to_parquet;
const _: fn(&Warehouse, &Selection) -> Result<Pruned> = Warehouse::plan_prune;
const _: fn(&mut Warehouse, &Selection) -> Result<Pruned> = Warehouse::prune;
const _: fn(&Warehouse) -> Result<Vec<String>> = Warehouse::verify;

/// The generic methods. Each is called with no more than the bounds that it had.
#[expect(dead_code, reason = "these need only compile")]
mod generic {
    use super::*;

    fn set<'a>(
        arguments: &'a mut Arguments,
        name: &str,
        value: impl ToString,
    ) -> &'a mut Arguments {
        arguments.set(name, value)
    }

    fn run(ingest: Ingest, into: &mut Warehouse, report: impl FnMut(&str, Outcome)) -> Result<()> {
        Ingest::run(ingest, into, report)
    }

    fn parameters(
        query: &Query,
    ) -> impl Iterator<Item = (&str, Option<&str>)> + Clone + Send + Sync {
        query.parameters()
    }

    fn table_writer<W: Write>(out: W, format: TableFormat, width: u16) -> impl Rows {
        let writer: TableWriter<W> = TableWriter::new(out, format);
        let writer: TableWriter<W> = TableWriter::wrap_at(writer, width);
        TableWriter::with_units(writer)
    }

    fn create(path: impl AsRef<Path>) -> Result<Warehouse> {
        Warehouse::create(path)
    }

    fn open(path: impl AsRef<Path>) -> Result<Warehouse> {
        Warehouse::open(path)
    }

    fn on_wait(warehouse: Warehouse, announce: impl Fn() + Send + 'static) -> Warehouse {
        Warehouse::on_wait(warehouse, announce)
    }
}
