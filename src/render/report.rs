//! The page as one file, with the answers that the explorer would ask its server for.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::html;
use super::profile::Profile;
use crate::analyze::answer::Answer;
use crate::analyze::pairs::with_sides;
use crate::analyze::trend::Trend;
use crate::base::output::Output;
use crate::base::progress::Progress;
use crate::error::Result;
use crate::model::measure::Measure;
use crate::model::runs::selection::Selection;
use crate::query::{Answered, Arguments, Session};
use crate::symbolize::find::sources::Sources;
use crate::warehouse::Warehouse;

/// A self-contained HTML page on some runs. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The runs to show.
    pub runs: Selection,
    /// Earlier runs to compare them with.
    pub baseline: Option<Selection>,
    /// By default bytes, or live bytes if the runs lack those, or samples.
    pub measure: Option<Measure>,
    /// The page holds the profiled source files under these folders, and no others.
    pub source_folders: Vec<PathBuf>,
}

impl Report {
    /// Writes the page.
    pub fn write(&self, warehouse: &Warehouse, output: Output<'_>) -> Result<Answered> {
        output.check()?;
        let sources = Sources::only_in(&self.source_folders)?;
        let session = Session::new(warehouse)?;
        let (profile, about) =
            with_sides(&session, self.measure, self.baseline.as_ref(), &self.runs, |question| {
                Ok((Profile::load(&question, &Progress::default())?, question.about))
            })?;
        let mut texts = BTreeMap::new();
        for (path, file) in &profile.files {
            let source = sources.find(file)?;
            if !source.lines.is_empty() {
                texts.insert(path, source);
            }
        }
        // Unlike the rest of the page, the history has every dump of a process.
        let runs = self.runs.or(self.baseline.as_ref().unwrap_or(&self.runs));
        let trend = Trend { measure: about.measure, ..Trend::default() };
        let mut answers = json!({ "history": history(&session, &runs, &trend)?, "sources": texts });
        answers["profile"] = profile.json;
        output.write_bytes(html::page(Some(answers)).as_bytes())?;
        Ok(about)
    }
}

/// The table of some runs, and the trend of those that have its measure.
pub fn history(session: &Session, runs: &Selection, trend: &Trend) -> Result<Value> {
    let listed = Answer::ask(session, "runs", Arguments::default().select("runs", runs.clone()))?;
    Ok(match trend.ask(session, runs) {
        Ok(series) => {
            json!({ "runs": listed.table, "measure": series.about.measure, "points": series.points })
        }
        // The runs are worth listing even if they have no trend, as when their kinds differ.
        Err(error) => json!({ "runs": listed.table, "noTrend": error }),
    })
}
