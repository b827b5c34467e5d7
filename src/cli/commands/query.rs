//! `memprof-db query`

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::cli::answers::say_selected;
use crate::cli::flags::{EngineArg, FormatArg, RunsArg, key_and_value, query_arguments};
use crate::cli::messages::{Failure, say};
use crate::cli::spinner::Spinner;
use crate::cli::text_file;
use crate::{Answered, Arguments, Measure, Query, Rows, Session, Table, Value};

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
        let mut spinner = Spinner::start();
        print(&session, &query, &arguments, &mut self.format.readable_writer_to(&mut spinner))?;
        spinner.advise(query.sql(), &self.engine);
        Ok(())
    }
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

/// Runs a query, prints its rows, and says which runs they are about.
fn print(
    session: &Session,
    query: &Query,
    arguments: &Arguments,
    out: &mut dyn Rows,
) -> Result<(), Failure> {
    let Some(meaning) = query.meaning_of_no_rows() else {
        say_about(&session.query(query, arguments, out)?);
        return Ok(());
    };
    let mut table = Table::default();
    let answered = session.query(query, arguments, &mut table)?;
    let is_empty = table.rows.is_empty();
    table.send(out)?;
    say_about(&answered);
    if is_empty {
        say(format_args!("note: {meaning}"));
    }
    Ok(())
}

/// The columns of a query do not name its measure, and for sample runs there may be several.
fn say_about(answered: &Answered) {
    say_selected(&answered.selections);
    if let Some(measure @ (Measure::Cpu | Measure::Other(_))) = answered.measure {
        say(format_args!("note: the amounts are {measure} ({})", measure.unit().name()));
    }
}
