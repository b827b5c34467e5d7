//! The table of each command's answer.
//!
//! A column of amounts is named after the measure, as in `old_bytes`, so that its unit can be told.

use crate::model::answers::{AnnotatedLine, Change, Cost, LineCost, Point, Verdict};
use crate::model::measure::Measure;
use crate::model::sample::amounts::{PROCESS_TAG, THREAD_TAG};
use crate::model::stacks::{Charge, NEW, OLD};
use crate::names::counted_name;
use crate::pgo::overlap::{Figures, percent};
use crate::pgo::undrift::counters::{CountsFate, CountsTally};
use crate::query::rows::{Table, Value};

/// Builds a table column by column.
struct TableBuilder<'a, T> {
    items: &'a [T],
    table: Table,
}

impl<'a, T> TableBuilder<'a, T> {
    fn new(items: &'a [T]) -> Self {
        Self { items, table: Table::new(&[], vec![Vec::new(); items.len()]) }
    }

    fn add(&mut self, column: impl ToString, cell: impl Fn(&'a T) -> Option<Value>) {
        self.table.columns.push(column.to_string());
        for (row, item) in self.table.rows.iter_mut().zip(self.items) {
            row.push(cell(item).unwrap_or(Value::Null));
        }
    }

    fn text(&mut self, column: impl ToString, cell: impl Fn(&'a T) -> Option<&'a str>) {
        self.add(column, |item| Some(Value::Text(cell(item)?.to_owned())));
    }

    fn integer(&mut self, column: impl ToString, cell: impl Fn(&'a T) -> Option<i64>) {
        self.add(column, |item| cell(item).map(Value::Integer));
    }

    fn real(&mut self, column: impl ToString, cell: impl Fn(&'a T) -> Option<f64>) {
        self.add(column, |item| cell(item).map(Value::Real));
    }
}

/// What the rows of `top` or `diff` are about.
#[derive(Clone, Copy)]
pub enum RowSubject<'a> {
    Charged(Charge),
    /// The values of the tag with this key.
    Tag(&'a str),
    Path,
}

impl RowSubject<'_> {
    fn column(self) -> String {
        match self {
            Self::Charged(by) if by.is_to_functions() => "function".to_owned(),
            Self::Charged(by) => by.to_string(),
            Self::Tag(key @ (THREAD_TAG | PROCESS_TAG)) => key.to_owned(),
            Self::Tag(key) => format!("tag:{key}"),
            Self::Path => "path".to_owned(),
        }
    }
}

pub fn top(costs: &[Cost], subject: RowSubject<'_>, measure: Measure) -> Table {
    let mut columns = TableBuilder::new(costs);
    columns.text(subject.column(), |cost| Some(&cost.name));
    columns.integer(measure, |cost| Some(cost.amount));
    columns.real("share", |cost| cost.share);
    if !matches!(subject, RowSubject::Charged(Charge::File | Charge::Module) | RowSubject::Tag(_)) {
        columns.text("file", |cost| cost.file.as_deref());
        columns.integer("line", |cost| cost.line);
    }
    if let RowSubject::Path = subject {
        columns.text("stack_id", |cost| cost.stack_id.as_deref());
    }
    columns.table
}

/// The columns that `diff` and `check` share.
fn change_columns<'a, T>(
    items: &'a [T],
    change: fn(&T) -> &Change,
    name_column: &str,
    measure: Measure,
    is_paired: bool,
) -> TableBuilder<'a, T> {
    let mut columns = TableBuilder::new(items);
    if is_paired {
        columns.text("pair", |item| change(item).pair.as_deref());
    }
    columns.text(name_column, |item| Some(&change(item).name));
    columns.integer(format!("old_{measure}"), |item| change(item).old_amount);
    columns.integer(format!("new_{measure}"), |item| change(item).new_amount);
    columns.integer(format!("change_{measure}"), |item| change(item).increase());
    columns.real("growth", |item| change(item).growth);
    columns
}

pub fn diff(
    changes: &[Change],
    subject: RowSubject<'_>,
    measure: Measure,
    is_paired: bool,
) -> Table {
    let mut columns = change_columns(changes, |it| it, &subject.column(), measure, is_paired);
    columns.text("status", |change| match (change.old_amount, change.new_amount) {
        (Some(0), _) => Some("new"),
        (_, Some(0)) => Some("vanished"),
        _ => None,
    });
    columns.table
}

pub fn check(verdicts: &[Verdict], measure: Measure, is_paired: bool, has_paths: bool) -> Table {
    let mut columns = change_columns(verdicts, |it| &it.change, "owner", measure, is_paired);
    columns.text("verdict", |verdict| Some(if verdict.has_failed { "fail" } else { "pass" }));
    columns.integer(format!("spread_{measure}"), |verdict| verdict.spread);
    if has_paths {
        columns.text("grown_path", |verdict| verdict.grown_path.as_deref());
    }
    columns.table
}

/// For people, the program comes first if there are several, and the largest step has no column.
pub fn trend(points: &[Point], measure: Measure, has_labels: bool, is_for_people: bool) -> Table {
    let mut columns = TableBuilder::new(points);
    if is_for_people && points.windows(2).any(|pair| pair[0].program != pair[1].program) {
        columns.text("program", |point| point.program.as_deref());
    }
    columns.integer("run_id", |point| Some(point.run_id));
    columns.text("time", |point| Some(&point.time));
    if has_labels {
        columns.text("label", |point| point.label.as_deref());
        columns.add("runs", |point| Some(Value::count(point.runs)));
    }
    columns.integer(measure, |point| point.amount);
    columns.integer(format!("change_{measure}"), |point| point.change);
    if !is_for_people {
        columns.integer("is_largest_step", |point| Some(point.is_largest_step.into()));
    }
    columns.integer(format!("new_level_{measure}"), |point| point.new_level);
    if !is_for_people {
        columns.text("program", |point| point.program.as_deref());
    }
    columns.table
}

pub fn overlap(rows: &[(String, Figures)]) -> Table {
    let mut columns = TableBuilder::new(rows);
    columns.text("function", |(name, _)| Some(name));
    columns.real("old_share", |(_, figures)| Some(percent(figures.shares[OLD])));
    columns.real("new_share", |(_, figures)| Some(percent(figures.shares[NEW])));
    columns.real("similar_share", |(_, figures)| Some(percent(figures.similarity)));
    columns.real("common_share", |(_, figures)| Some(percent(figures.overlap)));
    columns.table
}

/// The counts of each fate, and the functions whose counts are lost.
pub fn counter_drift(tally: &CountsTally) -> [Table; 2] {
    let fates = CountsFate::ALL.map(|fate| (None, fate, tally.amounts[fate as usize]));
    let losers = tally.losers().into_iter();
    let losers = losers.map(|(name, fate, amount)| (Some(counted_name(name)), fate, amount));
    [fates.to_vec(), losers.collect()].map(|rows| {
        let row = |(name, fate, amount): (Option<String>, CountsFate, u64)| {
            let share = tally.share(amount).map(|share| (share * 100.0).round() / 100.0);
            vec![
                Value::Text(fate.name().to_owned()),
                name.map_or(Value::Null, Value::Text),
                Value::count(amount),
                share.map_or(Value::Null, Value::Real),
            ]
        };
        Table::new(&["status", "function", "counts", "share"], rows.into_iter().map(row).collect())
    })
}

/// The answer of `annotate`.
#[derive(Clone, Debug)]
pub struct SourceListing {
    pub lines: Vec<AnnotatedLine>,
    pub measure: Measure,
    pub has_baseline: bool,
    /// Whether some file is listed with several texts, which their runs then tell apart.
    pub has_versions: bool,
}

impl SourceListing {
    pub fn table(&self) -> Table {
        let rows = Vec::from_iter(self.lines.iter().map(Some));
        let mut columns = self.columns_before_source(&rows, true);
        columns.text("source", |line| (*line)?.text.as_deref());
        columns.table
    }

    /// Marks where lines are left out, and lets the name of a single file head its text.
    pub fn table_for_people(&self) -> Table {
        let mut rows = Vec::new();
        let mut previous: Option<u32> = None;
        for line in &self.lines {
            if line.text.is_some() && previous.is_some_and(|last| line.line != Some(last + 1)) {
                rows.push(None);
            }
            rows.push(Some(line));
            previous = line.line;
        }
        let first_file = self.lines.first().map(|line| &line.file);
        let only_file = first_file.filter(|file| self.lines.iter().all(|it| it.file == **file));
        let mut columns = self.columns_before_source(&rows, only_file.is_none());
        let heading = only_file.map_or("source".to_owned(), |file| format!("source of {file}"));
        columns.add(heading, |line| {
            let text = match line {
                None => "…",
                Some(AnnotatedLine { line: None, .. }) => "[on no line]",
                Some(line) => line.text.as_deref()?,
            };
            Some(Value::Text(text.replace('\t', "    ")))
        });
        columns.table
    }

    /// A row that is `None` stands for lines that are left out.
    fn columns_before_source<'a>(
        &self,
        rows: &'a [Option<&'a AnnotatedLine>],
        shows_files: bool,
    ) -> TableBuilder<'a, Option<&'a AnnotatedLine>> {
        let measure = self.measure;
        let cost = |line: &Option<&AnnotatedLine>| -> Option<LineCost> { (*line)?.cost };
        let change = |amounts: [i64; 2]| amounts[NEW] - amounts[OLD];
        let mut columns = TableBuilder::new(rows);
        if shows_files {
            columns.text("file", |line| Some(&(*line)?.file));
        }
        columns.integer("line", |line| (*line)?.line.map(i64::from));
        columns.integer(format!("own_{measure}"), |line| Some(cost(line)?.own[NEW]));
        columns.integer(format!("inclusive_{measure}"), |line| Some(cost(line)?.inclusive[NEW]));
        if self.has_baseline {
            columns.integer(format!("change_own_{measure}"), |line| Some(change(cost(line)?.own)));
            columns.integer(format!("change_inclusive_{measure}"), |line| {
                Some(change(cost(line)?.inclusive))
            });
        }
        if self.has_versions {
            columns.integer("run_id", |line| Some((*line)?.run_id));
        }
        columns
    }
}
