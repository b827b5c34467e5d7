//! The table `selected_runs`, for a user's own SQL.

use super::named::Kinds;
use super::{Session, arguments, runs, statements};
use crate::error::Result;
use crate::model::runs::selection::{Selected, Selection};

const TABLE: &str = "SELECTED_RUNS";

/// What some SQL does with the table. Of a script's statements, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TableUse {
    /// It does not name it, or defines that name in a `WITH`.
    None,
    Reads,
    /// It makes one of its own.
    Creates,
}

impl TableUse {
    pub fn of(script: &str) -> Self {
        let script = script.to_uppercase().replace(&format!("\"{TABLE}\""), &format!(" {TABLE} "));
        let uses =
            statements::split(&script).into_iter().map(|(_, words)| Self::of_statement(&words));
        uses.max().unwrap_or(Self::None)
    }

    fn of_statement(words: &[String]) -> Self {
        let words = Vec::from_iter(words.iter().map(String::as_str).filter(|word| *word != "TEMP"));
        let Some(at) = words.iter().position(|word| *word == TABLE) else { return Self::None };
        match (&words[..at], &words[at + 1..]) {
            (["CREATE", .., "TABLE" | "VIEW" | "EXISTS"] | ["ALTER", .., "TO"], _) => Self::Creates,
            ([.., "WITH" | "RECURSIVE"], _)
            | (_, ["AS", "SELECT" | "VALUES" | "MATERIALIZED", ..])
            | (_, ["RUN_ID", "AS", ..]) => Self::None,
            _ => Self::Reads,
        }
    }
}

impl Session {
    /// Puts some runs in the temporary table `selected_runs`, for [`Self::sql`] to read. Of a
    /// process's dumps it takes the last.
    pub fn select_runs(&self, selection: &Selection) -> Result<Selected> {
        let mut selected = runs::resolve(selection, Kinds::Both, &self.runs()?)?;
        selected.keep_last_dumps(None);
        arguments::fill_runs(&*self.engine, "runs", &selected)?;
        self.has_filled_runs.set(true);
        Ok(selected)
    }

    /// Gives the table to a script that needs it, or makes way for the script's own.
    pub(super) fn provide_selected_runs(&self, script: &str) -> Result<()> {
        let is_absent = || self.engine.table("SELECT 1 FROM selected_runs LIMIT 0").is_err();
        match TableUse::of(script) {
            TableUse::Reads if is_absent() => self.select_runs(&Selection::default()).map(drop),
            TableUse::Creates if self.has_filled_runs.replace(false) => {
                self.engine.table("DROP TABLE IF EXISTS temp.selected_runs").map(drop)
            }
            _ => Ok(()),
        }
    }
}
