//! Writes query results as an aligned table, CSV, JSON or Markdown.

use std::borrow::Cow;
use std::io::{self, Write};

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, LineStyle, Table, presets};

use super::{names, text, units};
use crate::model::measure::Measure;
use crate::query::rows::{Rows, Value};

/// Numbers are never wrapped. Text of at most this many characters is wrapped only as a last resort.
const SHORT_CELL: u16 = 20;
/// The spaces between two columns.
pub const COLUMN_GAP: u16 = 2;
/// A CSV writer is made for each line, so its buffer should be small.
const CSV_BUFFER: usize = 256;

/// How a [`TableWriter`] lays out rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TableFormat {
    /// Aligned columns, for people.
    #[default]
    Table,
    /// Comma-separated values under a header.
    Csv,
    /// One array of objects.
    Json,
    /// A GitHub-flavoured Markdown table.
    Markdown,
}

/// Writes each result that it receives. It holds rows back in memory only to align
/// them, or to shorten their names.
#[derive(Debug)]
pub struct TableWriter<W> {
    out: W,
    format: TableFormat,
    width: Option<u16>,
    has_units: bool,
    measure: Option<Measure>,
    has_short_names: bool,
    columns: Vec<String>,
    /// The rows that cannot be laid out until the last has come.
    held: Vec<Vec<Value>>,
    /// How many rows the current result has had.
    rows: u64,
    /// How many results have begun.
    results: u64,
}

impl<W: Write> TableWriter<W> {
    /// A writer to `out`, which is flushed after each result.
    pub fn new(out: W, format: TableFormat) -> Self {
        Self {
            out,
            format,
            width: None,
            has_units: false,
            measure: None,
            has_short_names: false,
            columns: Vec::new(),
            held: Vec::new(),
            rows: 0,
            results: 0,
        }
    }

    /// Wraps the text of an aligned table to fit this many characters.
    pub fn wrap_at(mut self, width: u16) -> Self {
        self.width = Some(width);
        self
    }

    /// Names the measure of the results, so that [`Self::with_units`] also knows the unit of one that
    /// a profile has named.
    pub fn with_measure(mut self, measure: Option<Measure>) -> Self {
        self.measure = measure;
        self
    }

    /// In the formats for people, shows numbers in the unit that their column's name ends in:
    /// `bytes`, `size`, `cpu`, `lifetime`, `share` or `growth`. An `amount` is in that of the measure.
    pub fn with_units(mut self) -> Self {
        self.has_units = true;
        self
    }

    /// In the formats for people, normalizes paths, and shows functions without their template
    /// arguments and parameters, unless that would make two alike. It knows their columns by name,
    /// such as `function`, `owner`, `path` and `file`.
    pub fn with_short_names(mut self) -> Self {
        self.has_short_names = true;
        self
    }

    fn take_held(&mut self) -> Vec<Vec<Value>> {
        let mut rows = std::mem::take(&mut self.held);
        if self.has_short_names {
            names::shorten(&self.columns, &mut rows);
        }
        rows
    }

    fn markdown_row(&mut self, row: &[Value]) -> io::Result<()> {
        self.markdown_line(self.shown(row).iter().map(|cell| text::markdown(cell)))
    }

    /// A row's cells as people read them.
    fn shown(&self, row: &[Value]) -> Vec<String> {
        let show = |(column, value): (&String, &Value)| {
            if self.has_units
                && let Some(with_unit) = units::readable(column, value, self.measure)
            {
                return with_unit;
            }
            plain(value).into_owned()
        };
        self.columns.iter().zip(row).map(show).collect()
    }

    fn csv_line<'a>(&mut self, cells: impl Iterator<Item = Cow<'a, str>>) -> io::Result<()> {
        let mut line =
            csv::WriterBuilder::new().buffer_capacity(CSV_BUFFER).from_writer(Vec::new());
        line.write_record(cells.map(|cell| cell.into_owned()))?;
        self.out.write_all(&line.into_inner().map_err(|error| error.into_error())?)
    }

    fn markdown_line(&mut self, cells: impl Iterator<Item = String>) -> io::Result<()> {
        writeln!(self.out, "| {} |", cells.collect::<Vec<_>>().join(" | "))
    }

    fn json_object(&mut self, values: Vec<Value>) -> io::Result<()> {
        let members = self.columns.iter().zip(values).map(|(name, value)| {
            let value = value.to_json();
            format!("{}: {value}", serde_json::Value::from(name.as_str()))
        });
        let separator = if self.rows == 0 { "" } else { "," };
        write!(self.out, "{separator}\n  {{{}}}", members.collect::<Vec<_>>().join(", "))
    }

    fn aligned_table(&mut self) -> io::Result<()> {
        let rows = self.take_held();
        let mut table = Table::new();
        table.load_style(presets::NOTHING.header_separator(LineStyle::none().fill('─')));
        table.set_header(self.columns.iter().map(|name| text::printable(name)));
        table.add_rows(rows.iter().map(|row| {
            self.shown(row).into_iter().map(|cell| text::printable(&cell).into_owned())
        }));
        if let Some(width) = self.width {
            table.set_width(width).set_content_arrangement(ContentArrangement::Dynamic);
        }
        let last = self.columns.len().saturating_sub(1);
        let widths = table.column_max_content_widths();
        let least = |width: &u16| usize::from(SHORT_CELL.min(*width) + COLUMN_GAP);
        let least_width = widths.iter().map(least).sum::<usize>();
        let has_room =
            self.width.is_none_or(|it| least_width <= usize::from(it) + usize::from(COLUMN_GAP));
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, if index == last { 0 } else { COLUMN_GAP }));
            let cells = rows.iter().filter_map(|row| row.get(index));
            let filled: Vec<&Value> = cells.filter(|value| **value != Value::Null).collect();
            let has_text = filled.iter().any(|value| matches!(value, Value::Text(_)));
            if !has_text || has_room && widths[index] <= SHORT_CELL {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
            if !filled.is_empty() && !has_text {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        writeln!(self.out, "{}", table.trim_fmt())
    }
}

/// A value as text, without a unit.
fn plain(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::Integer(number) => number.to_string().into(),
        Value::Real(number) => format!("{number:?}").into(),
        Value::Text(text) => text.into(),
    }
}

/// Numbers the columns that repeat a name, since a JSON object would keep only one of them.
fn distinct_names(columns: &[String]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for column in columns {
        let mut name = column.clone();
        let mut copy = 1;
        while names.contains(&name) {
            copy += 1;
            name = format!("{column}_{copy}");
        }
        names.push(name);
    }
    names
}

impl<W: Write> Rows for TableWriter<W> {
    fn begin(&mut self, columns: &[String]) -> io::Result<()> {
        if self.results > 0 && self.format != TableFormat::Json {
            writeln!(self.out)?;
        }
        self.rows = 0;
        self.results += 1;
        self.columns = if self.format == TableFormat::Json {
            distinct_names(columns)
        } else {
            columns.to_vec()
        };
        self.held.clear();
        match self.format {
            TableFormat::Table => Ok(()),
            TableFormat::Csv => self.csv_line(columns.iter().map(|name| text::spreadsheet(name))),
            TableFormat::Json => write!(self.out, "["),
            TableFormat::Markdown => {
                self.markdown_line(columns.iter().map(|name| text::markdown(name)))?;
                self.markdown_line(columns.iter().map(|_| "---".to_owned()))
            }
        }
    }

    fn row(&mut self, values: Vec<Value>) -> io::Result<()> {
        match self.format {
            TableFormat::Table => self.held.push(values),
            TableFormat::Csv => self.csv_line(values.iter().map(|value| match value {
                Value::Text(cell) => text::spreadsheet(cell),
                number => plain(number),
            }))?,
            TableFormat::Json => self.json_object(values)?,
            TableFormat::Markdown if self.has_short_names => self.held.push(values),
            TableFormat::Markdown => self.markdown_row(&values)?,
        }
        self.rows += 1;
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        match self.format {
            TableFormat::Table => self.aligned_table()?,
            TableFormat::Json => writeln!(self.out, "{}]", if self.rows == 0 { "" } else { "\n" })?,
            TableFormat::Markdown => {
                self.take_held().iter().try_for_each(|row| self.markdown_row(row))?
            }
            TableFormat::Csv => {}
        }
        self.out.flush()
    }
}
