//! Arguments that several commands share.

use std::io::{BufWriter, Stdout};
use std::num::NonZeroU64;
use std::str::FromStr;

use memprof_db::{Error, Selection, Selector, TableFormat, TableWriter};

/// Parses a value of the library's, and keeps the hint in clap's message.
pub fn parsed<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: Error| format!("{error}\n  hint: {}", error.hint()))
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
    Ok((weight, parsed(selector)?))
}

#[derive(Debug, clap::Args)]
pub struct RunsArg {
    /// Which runs to take; repeat it for "or"
    ///
    /// One of all, latest, 7, 3..9, KEY=VALUE, build=HEXPREFIX, program=NAME, since=WHEN and
    /// until=WHEN. Commas mean "and", as in branch=main,latest.
    #[arg(long, value_name = "SELECTOR", value_parser = parsed::<Selector>)]
    runs: Vec<Selector>,
}

impl RunsArg {
    pub fn selection(self) -> Selection {
        let mut selection = Selection::default();
        self.runs.into_iter().for_each(|selector| selection.add(selector));
        selection
    }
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
    pub fn selection(self) -> Selection {
        let mut selection = self.runs.selection();
        for (weight, selector) in self.weighted_runs {
            selection.add_weighted(weight, selector);
        }
        selection
    }
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
    Markdown,
}

#[derive(Debug, clap::Args)]
pub struct FormatArg {
    /// How to print the result
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

impl FormatArg {
    pub fn writer(&self) -> TableWriter<BufWriter<Stdout>> {
        let format = match self.format {
            Format::Table => TableFormat::Table,
            Format::Csv => TableFormat::Csv,
            Format::Json => TableFormat::Json,
            Format::Markdown => TableFormat::Markdown,
        };
        let writer = TableWriter::new(BufWriter::new(std::io::stdout()), format);
        match terminal_size::terminal_size_of(std::io::stdout()) {
            Some((width, _)) => writer.wrap_at(width.0),
            None => writer,
        }
    }
}
