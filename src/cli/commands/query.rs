//! `memprof-db query`

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::cli::answers::say_selected;
use crate::cli::flags::{EngineArg, FormatArg, RunsArg, key_and_value, query_arguments};
use crate::cli::messages::{Failure, say};
use crate::cli::spinner::Spinner;
use crate::cli::{columns, run_list, text_file};
use crate::render::text::printable;
use crate::{Answered, Arguments, Measure, Query, Session, Table, Value};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The query to run; without it, they are listed
    #[arg(value_name = "NAME")]
    name: Option<String>,

    /// Run a query of your own, written like those of the library
    #[arg(long, value_name = "FILE", conflicts_with = "name")]
    file: Option<PathBuf>,

    /// A value for one of its parameters; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    param: Vec<(String, String)>,

    /// Print the query's documented SQL instead of running it
    #[arg(long, requires = "name")]
    show: bool,

    #[command(flatten)]
    pub runs: RunsArg,

    #[command(flatten)]
    format: FormatArg,

    #[command(flatten)]
    engine: EngineArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let query = match (&self.name, &self.file) {
            (Some(name), _) => Query::named(name)?,
            (None, Some(file)) => Query::new(&file.to_string_lossy(), &text_file::read(file)?)?,
            (None, None) => return Ok(listing().send(&mut self.format.writer())?),
        };
        if self.show {
            return Ok(std::io::stdout().write_all(query.sql().as_bytes())?);
        }
        let mut arguments = query_arguments(&self.param);
        arguments.select("runs", self.runs.selection());
        let session = self.engine.session(db)?;
        let is_ours = self.file.is_none();
        if is_ours && query.name() == "runs" {
            say_selected(&run_list::print(&session, &arguments, &self.format)?.selections);
            return Ok(());
        }
        let mut spinner = Spinner::start();
        // Only in the library's queries does the name of a column tell its unit.
        let has_units = is_ours && self.format.is_for_people();
        self.print(&session, &query, &arguments, has_units, &mut spinner)?;
        spinner.advise(query.sql(), &self.engine);
        Ok(())
    }

    /// Runs a query, prints its rows, and says which runs they are about.
    fn print(
        &self,
        session: &Session,
        query: &Query,
        arguments: &Arguments,
        has_units: bool,
        out: &mut Spinner,
    ) -> Result<(), Failure> {
        let mut writer = self.format.readable_writer_to(out);
        let meaning_of_no_rows = query.meaning_of_no_rows();
        if !has_units && meaning_of_no_rows.is_none() {
            say_about(&session.query(query, arguments, &mut writer)?, has_units);
            return Ok(());
        }
        let mut table = Table::default();
        let answered = session.query(query, arguments, &mut table)?;
        let mut notes = Vec::new();
        if table.rows.is_empty() {
            notes.extend(meaning_of_no_rows.map(str::to_owned));
        }
        if has_units {
            writer = writer.with_units().with_measure(answered.measure);
            columns::remove_blank(&mut table);
            if self.format.is_short_table() {
                notes.extend(take_common_origin(&mut table));
            }
        }
        table.send(&mut writer)?;
        say_about(&answered, has_units);
        notes.iter().for_each(|note| say(format_args!("note: {note}")));
        Ok(())
    }
}

/// Removes the columns that name the same program, profiler or process in every row, and gives a
/// sentence in their place.
fn take_common_origin(table: &mut Table) -> Option<String> {
    const ORIGIN: [&str; 3] = ["program", "profiler", "process"];
    if table.rows.is_empty() {
        columns::remove(table, &ORIGIN);
    }
    let mut common = Vec::new();
    for name in ORIGIN {
        let Some(Value::Text(first)) = columns::cells(table, name).next() else { continue };
        if columns::cells(table, name).all(|cell| cell.as_str() == Some(first)) {
            common.push(format!("{name} {}", printable(first)));
            columns::remove(table, &[name]);
        }
    }
    (!common.is_empty()).then(|| format!("every row is of {}", common.join(", ")))
}

/// A row for each query of the library.
fn listing() -> Table {
    let row = |query: Query| {
        let cells = [query.name().to_owned(), parameter_list(&query), query.summary().to_owned()];
        Vec::from(cells.map(Value::Text))
    };
    Table::new(
        &["name", "parameters", "description"],
        Query::library().into_iter().map(row).collect(),
    )
}

/// Such as `old new [measure] [limit=20]`. Those in brackets may be left out.
fn parameter_list(query: &Query) -> String {
    let parameters = query.parameters().map(|(name, default)| match default {
        None => name.to_owned(),
        Some("") => format!("[{name}]"),
        Some(default) => format!("[{name}={default}]"),
    });
    parameters.collect::<Vec<_>>().join(" ")
}

/// The columns of a query do not name its measure, and for sample runs there may be several.
fn say_about(answered: &Answered, has_units: bool) {
    say_selected(&answered.selections);
    if let Some(measure @ (Measure::Cpu | Measure::Other(_))) = answered.measure {
        let unit = if has_units { String::new() } else { format!(" ({})", measure.unit().name()) };
        say(format_args!("note: the amounts are {measure}{unit}"));
    }
}
