//! The flags by which a query decides what goes into a profile.

use std::path::PathBuf;

use super::{key_and_value, query_arguments};
use crate::cli::messages::{Failure, counted, say};
use crate::cli::text_file;
use crate::{Kept, Measure, Query, Recipe};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Rows from SQL")]
pub struct RecipeFlags {
    /// Take just the rows that this query returns, with its weights and values
    ///
    /// For heap runs it returns run_id and stack_id, and may return weight and any statistic of
    /// alloc_sites. For sample runs it returns run_id and context_id, and may return weight,
    /// was_inlined, should_be_inlined, attributes, checksum and head_samples. For counter runs it
    /// returns run_id, guid and hash, and may return weight.
    #[arg(long, value_name = "QUERY", group = "recipe", allow_hyphen_values = true)]
    sql: Option<String>,

    /// The same, from a file; - is standard input
    #[arg(long, value_name = "FILE", group = "recipe")]
    sql_file: Option<PathBuf>,

    /// The same, from the library: decay, balance, cover, stable-cold, force-cold, never-cold,
    /// inline-hot or drop-stale
    #[arg(long, value_name = "NAME", group = "recipe")]
    query: Option<String>,

    /// A value for one of the query's parameters; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value, requires = "recipe")]
    param: Vec<(String, String)>,
}

impl RecipeFlags {
    pub fn recipe(&self) -> Result<Option<Recipe>, Failure> {
        let query = match (&self.sql, &self.sql_file, &self.query) {
            (Some(sql), ..) => Query::new("of --sql", sql)?,
            (_, Some(file), _) => Query::new(&file.to_string_lossy(), &text_file::read(file)?)?,
            (.., Some(name)) => Query::named(name)?,
            _ => return Ok(None),
        };
        Ok(Some(Recipe::new(query, query_arguments(&self.param))))
    }
}

/// Says how much of the stored runs a recipe's query kept.
pub fn say_kept(kept: Option<&Kept>) {
    let Some(kept) = kept else { return };
    let unit = if kept.measure == Measure::Live { " bytes" } else { "" };
    let share = kept.share.map(|share| format!(" and {share:.2}% of the {}{unit}", kept.measure));
    say(format_args!(
        "The query kept {} of {}{}, and replaced {}",
        indicatif::HumanCount(kept.rows),
        counted(kept.stored_rows, "row"),
        share.unwrap_or_default(),
        counted(kept.replaced_values, "value"),
    ));
}
