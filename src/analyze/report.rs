//! The page as one file, with the answers that the explorer would ask its server for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::json;

use super::page::{PageHistory, PageProfile};
use super::trend::Trend;
use crate::base::output::Output;
use crate::base::progress::Progress;
use crate::error::{Result, Warning};
use crate::model::measure::Measure;
use crate::model::runs::selection::Selection;
use crate::query::{Answered, Session};
use crate::render::html;
use crate::symbolize::find::sources::{OTHER_FOLDER, SourceText, Sources};
use crate::warehouse::Warehouse;

/// A self-contained HTML page on some runs. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The runs to show.
    pub runs: Selection,
    /// Earlier runs to compare them with.
    pub baseline: Option<Selection>,
    /// By default bytes, or live bytes if the runs lack those, or the default of sample runs.
    pub measure: Option<Measure>,
    /// Count only the samples with these tags, as for [`Top::tags`](crate::Top::tags).
    pub tags: Vec<(String, String)>,
    /// The page holds the profiled source files under these folders, and no others.
    pub source_folders: Vec<PathBuf>,
}

impl Report {
    /// Writes the page. The answer warns of the program's sources that the folders lack, and of
    /// those that do not match the build.
    pub fn write(&self, warehouse: &Warehouse, output: Output<'_>) -> Result<Answered> {
        output.check()?;
        let sources = Sources::only_in(&self.source_folders)?;
        let session = Session::new(warehouse)?;
        let baseline = self.baseline.as_ref();
        let mut profile = PageProfile::load(
            &session,
            self.measure,
            baseline,
            &self.runs,
            &self.tags,
            &Progress::default(),
        )?;
        let mut texts = BTreeMap::new();
        for (path, file) in &profile.source_files {
            let source = sources.find(file)?;
            if !source.lines.is_empty() {
                texts.insert(path.as_str(), source);
            }
        }
        // Unlike the rest of the page, the history has every dump of a process.
        let runs = self.runs.or(baseline.unwrap_or(&self.runs));
        let trend =
            Trend { measure: profile.about.measure, tags: self.tags.clone(), ..Trend::default() };
        let history = PageHistory::load(&session, &runs, &trend)?;
        let answers = json!({ "history": history, "profile": profile, "sources": texts });
        output.write_bytes(html::page(Some(answers)).as_bytes())?;
        if !self.source_folders.is_empty() {
            let warnings = source_warnings(&profile.program_sources(), &texts);
            profile.about.warn(warnings);
        }
        Ok(profile.about)
    }
}

fn source_warnings(wanted: &BTreeSet<&str>, found: &BTreeMap<&str, SourceText>) -> Vec<Warning> {
    const MOST_NAMED: usize = 20;
    let mismatches = wanted.iter().filter_map(|path| found.get(path)?.warning.clone());
    let mut warnings = Vec::from_iter(mismatches);
    let missing = Vec::from_iter(wanted.iter().copied().filter(|path| !found.contains_key(path)));
    if !missing.is_empty() {
        let mut names = missing[..missing.len().min(MOST_NAMED)].join(", ");
        if missing.len() > MOST_NAMED {
            names += &format!(" and {} more", missing.len() - MOST_NAMED);
        }
        let problem = format!("these sources of the build were not found: {names}");
        warnings.push(Warning::new(problem, OTHER_FOLDER));
    }
    warnings
}
