//! Arguments that several commands share.

pub mod analysis;
mod preinline;
pub mod profile;
pub mod recipe;
pub mod thresholds;
pub mod trace;

use std::io::{BufWriter, Stdout, Write};
use std::num::NonZeroU64;
use std::path::Path;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::cli::source;
use crate::ingest::as_url;
use crate::{Arguments, Error, Selection, Selector, Session, TableFormat, TableWriter};

/// Parses one of the library's types, and keeps the error's hint in clap's message.
pub fn parsed<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: Error| format!("{error}\n  hint: {}", error.hint()))
}

/// Parses a selector, or takes a file or a URL in its place. Text that could be both is a selector,
/// so that what lies in the current folder never changes its meaning.
pub fn selector_or_file(text: &str) -> Result<Selector, String> {
    let path = Path::new(text);
    let is_path = ["/", "./", "../"].iter().any(|start| text.starts_with(start));
    if is_path || text == "-" || as_url(path).is_some() {
        return Ok(Selector::of_file(text));
    }
    parsed(text).or_else(|problem| match path.exists() {
        true => Ok(Selector::of_file(text)),
        false => Err(format!("there is no such file, and {problem}")),
    })
}

/// Parses the selection of one selector.
pub fn selection(text: &str) -> Result<Selection, String> {
    Ok(RunsArg { runs: vec![selector_or_file(text)?] }.selection())
}

/// Parses `WEIGHT,REST`.
pub fn weighted(text: &str) -> Result<(NonZeroU64, &str), String> {
    let (weight, rest) =
        text.split_once(',').ok_or("a weight and a comma must come first, as in `3,`")?;
    let weight = weight
        .trim()
        .parse()
        .map_err(|_| format!("the weight `{weight}` is not a whole number from 1 up"))?;
    Ok((weight, rest))
}

fn weighted_selector(text: &str) -> Result<(NonZeroU64, Selector), String> {
    let (weight, selector) = weighted(text)?;
    Ok((weight, selector_or_file(selector)?))
}

#[derive(Debug, clap::Args)]
pub struct RunsArg {
    /// Which runs to take; repeat it for "or"
    ///
    /// One of all, latest, previous, last:N, 7, 3..9, KEY=VALUE, KEY!=VALUE, build=HEXPREFIX,
    /// program=NAME, profiler=NAME, kind=heap|sample|counter, since=WHEN and until=WHEN. KEY is that
    /// of a label, such as branch or commit. Commas mean "and", as in branch=main,latest.
    /// A profile's file can stand in its place.
    #[arg(long, value_name = "SELECTOR", value_parser = selector_or_file)]
    pub runs: Vec<Selector>,
}

impl RunsArg {
    pub fn selectors(&mut self) -> Vec<&mut Selector> {
        self.runs.iter_mut().collect()
    }

    pub fn selection(&self) -> Selection {
        let mut selection = Selection::default();
        for selector in &self.runs {
            selection.add(selector.clone());
        }
        selection
    }
}

/// For commands that change runs, and so have no default.
#[derive(Debug, clap::Args)]
pub struct RequiredRunsArg {
    /// Which runs, such as 7, 3..9, branch=old or until=2026-01-31; repeat it for "or"
    #[arg(long, required = true, value_name = "SELECTOR", value_parser = parsed::<Selector>)]
    runs: Vec<Selector>,
}

impl RequiredRunsArg {
    pub fn selection(self) -> Selection {
        RunsArg { runs: self.runs }.selection()
    }
}

#[derive(Debug, clap::Args)]
pub struct SidesArg {
    /// The earlier runs, such as 7, 3..9 or branch=main,latest, or a file
    #[arg(value_name = "OLD", value_parser = selection)]
    pub old: Selection,

    /// The later runs
    #[arg(value_name = "NEW", value_parser = selection)]
    pub new: Selection,
}

impl SidesArg {
    pub fn selectors(&mut self) -> Vec<&mut Selector> {
        self.old.selectors_mut().chain(self.new.selectors_mut()).collect()
    }
}

/// Parses a percentage. A fraction needs its `%` sign, since 0.1 alone could mean 10% or 0.1%.
pub fn percentage(text: &str) -> Result<f64, &'static str> {
    const HINT: &str = "write a percentage, such as 10% or 0.5%";
    let number: f64 = text.trim().trim_end_matches('%').trim_end().parse().map_err(|_| HINT)?;
    let is_unambiguous = text.contains('%') || number.fract() == 0.0;
    if number.is_finite() && number >= 0.0 && is_unambiguous { Ok(number) } else { Err(HINT) }
}

#[derive(Debug, clap::Args)]
pub struct WeightedRunsArg {
    #[command(flatten)]
    runs: RunsArg,

    /// Take these runs as well, and count each W times
    #[arg(long, value_name = "W,SELECTOR", value_parser = weighted_selector)]
    weighted_runs: Vec<(NonZeroU64, Selector)>,
}

impl WeightedRunsArg {
    pub fn selectors(&mut self) -> Vec<&mut Selector> {
        let weighted = self.weighted_runs.iter_mut().map(|(_, selector)| selector);
        self.runs.runs.iter_mut().chain(weighted).collect()
    }

    pub fn selection(self) -> Selection {
        let mut selection = self.runs.selection();
        for (weight, selector) in self.weighted_runs {
            selection.add_weighted(weight, selector);
        }
        selection
    }
}

fn table_formats() -> impl TypedValueParser<Value = TableFormat> {
    PossibleValuesParser::new(["table", "csv", "json", "markdown"]).map(|name| match &name[..] {
        "csv" => TableFormat::Csv,
        "json" => TableFormat::Json,
        "markdown" => TableFormat::Markdown,
        _ => TableFormat::Table,
    })
}

#[derive(Debug, clap::Args)]
pub struct FormatArg {
    /// How to print the result; csv and json have every column, with exact numbers
    #[arg(long, value_parser = table_formats(), default_value = "table")]
    format: TableFormat,

    /// Shorten nothing: show template arguments, parameters, whole paths and whole hashes
    #[arg(long)]
    full_names: bool,
}

impl FormatArg {
    pub fn is_markdown(&self) -> bool {
        self.format == TableFormat::Markdown
    }

    pub fn is_for_people(&self) -> bool {
        matches!(self.format, TableFormat::Table | TableFormat::Markdown)
    }

    /// Whether the result is an aligned table that may leave things out to fit.
    pub fn is_short_table(&self) -> bool {
        self.format == TableFormat::Table && !self.full_names
    }

    /// A line to print beside a table. Markdown gets it indented, so that it is not read as markup.
    pub fn verbatim(&self, line: &str) -> String {
        if self.is_markdown() { format!("    {line}") } else { line.to_owned() }
    }

    /// For the answers of commands. Those to a user's own SQL stay as they are.
    pub fn readable_writer(&self) -> TableWriter<BufWriter<Stdout>> {
        self.readable_writer_to(std::io::stdout())
    }

    pub fn readable_writer_to<W: Write>(&self, stdout: W) -> TableWriter<BufWriter<W>> {
        let writer = self.writer_to(stdout);
        if self.full_names { writer } else { writer.with_short_names() }
    }

    pub fn writer(&self) -> TableWriter<BufWriter<Stdout>> {
        self.writer_to(std::io::stdout())
    }

    pub fn writer_to<W: Write>(&self, stdout: W) -> TableWriter<BufWriter<W>> {
        let writer = TableWriter::new(BufWriter::new(stdout), self.format);
        match terminal_width() {
            Some(width) => writer.wrap_at(width),
            None => writer,
        }
    }
}

/// `None` unless standard output is a terminal.
pub fn terminal_width() -> Option<u16> {
    terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0)
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum EngineName {
    /// Built in
    Sqlite,
    /// Quicker for scans of long history, and reads a Parquet folder on a disk in place; needs a build with the feature duckdb
    Duckdb,
}

#[derive(Debug, clap::Args)]
pub struct EngineArg {
    /// What runs the SQL
    #[arg(long, value_enum, default_value_t = EngineName::Sqlite)]
    engine: EngineName,
}

impl EngineArg {
    pub fn is_sqlite(&self) -> bool {
        matches!(self.engine, EngineName::Sqlite)
    }

    pub fn session(&self, db: &Path) -> Result<Session, Error> {
        match self.engine {
            EngineName::Sqlite => Session::new(&source::open(db)?),
            EngineName::Duckdb => source::duckdb(db),
        }
    }
}

pub fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, such as limit=5")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

/// The values that `--param` gives to a query.
pub fn query_arguments(params: &[(String, String)]) -> Arguments {
    let mut arguments = Arguments::default();
    for (key, value) in params {
        arguments.set(key, value);
    }
    arguments
}
