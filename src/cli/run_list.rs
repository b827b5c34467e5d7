//! Prints the list of runs, for `runs`, `query runs` and `prune --dry-run`.
//!
//! The query has far more columns than a terminal has room for, so the aligned table is a summary.

use std::path::Path;

use super::columns;
use super::flags::{FormatArg, terminal_width};
use super::messages::Failure;
use crate::model::measure::{Measure, Unit};
use crate::model::runs::Run;
use crate::model::runs::selector::{COMMIT, abbreviated_commit};
use crate::query::rows::NamedRow;
use crate::render::table::COLUMN_GAP;
use crate::render::text::printable;
use crate::render::units::in_unit;
use crate::{Answered, Arguments, Query, Session, Table, Value};

/// The width of a summary that is not printed on a terminal.
const DEFAULT_WIDTH: u16 = 100;
const LONGEST_NAME: usize = 20;
const LONGEST_FILE_NAME: usize = 32;
const BUILD_ID_DIGITS: usize = 12;
/// The last column gets this much, enough for `branch=main commit=1234567`, before any optional one.
const ROOM_FOR_LABELS: usize = 26;
/// The columns that are shown if there is room, the most useful first.
const OPTIONAL: [&str; 6] = ["peak", "profiler", "live", "coarse", "process", "build_id"];

pub fn print(
    session: &Session,
    arguments: &Arguments,
    format: &FormatArg,
) -> Result<Answered, Failure> {
    let mut table = Table::default();
    let answered = session.query(&Query::named("runs")?, arguments, &mut table)?;
    if format.is_short_table() && !table.rows.is_empty() {
        let selected = answered.selections.iter().flat_map(|selected| &selected.runs);
        let runs = Vec::from_iter(selected.map(|selected| &selected.run));
        let width = terminal_width().unwrap_or(DEFAULT_WIDTH);
        summary(&table, &runs, width.into()).send(&mut format.writer().wrap_at(width))?;
        return Ok(answered);
    }
    if format.is_for_people() {
        put_units_in_totals(&mut table);
        columns::remove_blank(&mut table);
    }
    table.send(&mut format.writer().with_units())?;
    Ok(answered)
}

/// The query ends with the columns `total` and `unit`, and each run may have another unit.
fn put_units_in_totals(table: &mut Table) {
    for row in &mut table.rows {
        if let [.., total, Value::Text(unit)] = &mut row[..]
            && let Some(amount) = total.as_count()
        {
            *total = Value::Text(in_unit(amount, Unit::named(unit)));
        }
    }
    columns::remove(table, &["unit"]);
}

struct Column {
    name: &'static str,
    heading: String,
    cells: Vec<String>,
}

impl Column {
    fn of(table: &Table, name: &'static str, cell: impl Fn(NamedRow) -> Option<String>) -> Self {
        let cells = table.named_rows().map(|row| cell(row).unwrap_or_default());
        Self { name, heading: name.to_owned(), cells: cells.collect() }
    }

    fn width(&self) -> usize {
        self.cells.iter().map(|cell| cell.chars().count()).fold(self.name.len(), usize::max)
    }

    fn aligned_right(mut self) -> Self {
        let width = self.width();
        self.heading = format!("{:>width$}", self.name);
        for cell in self.cells.iter_mut().filter(|cell| !cell.is_empty()) {
            *cell = format!("{cell:>width$}");
        }
        self
    }
}

/// `runs` has the run of each row of `table`.
fn summary(table: &Table, runs: &[&Run], width: usize) -> Table {
    let text = |name| Column::of(table, name, |row| Some(cut(&row.string(name)?, LONGEST_NAME)));
    let bytes = |name| Column::of(table, name, |row| Some(in_unit(row.count(name)?, Unit::Bytes)));
    let mut shown = vec![
        Column::of(table, "run_id", |row| Some(row.integer("run_id")?.to_string())).aligned_right(),
        text("kind"),
        Column::of(table, "time (UTC)", |row| {
            Some(row.string("time")?.rsplit_once(':')?.0.replace('T', " "))
        }),
        text("program"),
        text("profiler"),
        Column::of(table, "total", total).aligned_right(),
        bytes("peak").aligned_right(),
        bytes("live").aligned_right(),
        text("coarse"),
        text("process"),
        Column::of(table, "build_id", |row| {
            Some(row.string("build_id")?.chars().take(BUILD_ID_DIGITS).collect())
        }),
    ];
    shown.retain(|column| column.cells.iter().any(|cell| !cell.is_empty()));

    let mut last = labels_or_files(table, runs);
    let room_beside = |shown: &[Column]| {
        width.saturating_sub(shown.iter().map(|it| it.width() + usize::from(COLUMN_GAP)).sum())
    };
    let needed = last.width().min(ROOM_FOR_LABELS);
    for name in OPTIONAL.iter().rev() {
        if room_beside(&shown) < needed {
            shown.retain(|column| column.name != *name);
        }
    }
    // The processes of a recording have the same labels, which may take several lines.
    let room = room_beside(&shown);
    for row in (1..last.cells.len()).rev() {
        if last.cells[row].chars().count() > room && last.cells[row] == last.cells[row - 1] {
            last.cells[row] = "(as above)".to_owned();
        }
    }
    shown.push(last);

    let row = |row: usize| shown.iter().map(|it| Value::Text(it.cells[row].clone())).collect();
    let names = Vec::from_iter(shown.iter().map(|column| column.heading.as_str()));
    Table::new(&names, (0..table.rows.len()).map(row).collect())
}

/// The run's amount in its default measure, which is named unless the unit tells it.
fn total(row: NamedRow) -> Option<String> {
    let measure = row.string("measure").unwrap_or_default();
    if let Some(bytes) = row.count("bytes") {
        return Some(in_unit(bytes, Unit::Bytes));
    }
    let Some(amount) = row.count("total") else {
        return Some(format!("{} live", in_unit(row.count("live")?, Unit::Bytes)));
    };
    let amount = in_unit(amount, Unit::named(&row.string("unit")?));
    if measure == Measure::Cpu.name() {
        return Some(amount);
    }
    Some(format!("{amount} {}", cut(&measure, LONGEST_NAME / 2)))
}

/// What tells each run from the others: its labels, or else the name of its file.
fn labels_or_files(table: &Table, runs: &[&Run]) -> Column {
    let label = |(key, value): (&String, &String)| {
        let short = abbreviated_commit(value).filter(|_| key == COMMIT);
        printable(&format!("{key}={}", short.unwrap_or(value))).into_owned()
    };
    let cell = |(row, run): (NamedRow, &&Run)| {
        if !run.labels.is_empty() {
            return Vec::from_iter(run.labels.iter().map(label)).join(" ");
        }
        let source = row.string("source").unwrap_or_default();
        let name = Path::new(&source).file_name().and_then(|name| name.to_str());
        cut(name.unwrap_or(&source), LONGEST_FILE_NAME)
    };
    let name = match runs.iter().filter(|run| !run.labels.is_empty()).count() {
        0 => "file",
        labelled if labelled == runs.len() => "labels",
        _ => "labels or file",
    };
    Column {
        name,
        heading: name.to_owned(),
        cells: table.named_rows().zip(runs).map(cell).collect(),
    }
}

/// Leaves out the middle of a long text, since names often differ only at their ends.
fn cut(text: &str, longest: usize) -> String {
    let mut characters = Vec::from_iter(printable(text).chars());
    if characters.len() > longest {
        let end = characters.len() - (longest - 1) / 2;
        characters.splice(longest / 2..end, ['…']);
    }
    characters.into_iter().collect()
}
