//! Gathers what the HTML report shows.

use rusqlite::Connection;

use super::flame::Flame;
use super::html::Page;
use crate::analyze::answer::{Answer, measuring};
use crate::analyze::charge::Charge;
use crate::analyze::cold_share::cold_share;
use crate::analyze::diff::comparing;
use crate::base::output::Output;
use crate::error::Result;
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::paths::FunctionPaths;
use crate::model::run_ids::id_ranges;
use crate::query::rows::Table;
use crate::query::{Answered, Arguments, Session};
use crate::sum::path_names::NameSource;
use crate::sum::paths;
use crate::sum::rows::Rows;
use crate::warehouse::Warehouse;
use crate::warehouse::runs::selection::{Selected, Selection};

const TABLE_ROWS: usize = 200;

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
}

/// The tables of a page, each with its heading.
struct Tables {
    titled: Vec<(&'static str, Table)>,
    /// The runs to show, after those of the baseline if there is one.
    about: Answered,
}

impl Report {
    /// Writes the page.
    pub fn write(&self, warehouse: &Warehouse, output: Output<'_>) -> Result<Answered> {
        output.check()?;
        let session = Session::new(warehouse)?;
        let Tables { titled, about } = self.tables(&session)?;
        let measure = about.measure.unwrap_or(Measure::Bytes);
        let facts = self.facts(&session, measure)?;
        let (paths, amounts) =
            warehouse.with_snapshot(|db| load_sides(db, &about.selections, measure))?;
        let (from_roots, from_leaves) = rayon::join(
            || Flame::new(&paths, &amounts, false),
            || Flame::new(&paths, &amounts, true),
        );
        let page = Page {
            title: title(&about.selections),
            subject: subject(&about.selections),
            measure,
            is_differential: self.baseline.is_some(),
            facts,
            names: paths.names,
            flames: [from_roots, from_leaves],
            trend: self.trend(&session, measure)?,
            tables: titled,
        };
        output.write(|out| page.write(out))?;
        Ok(about)
    }

    fn tables(&self, session: &Session) -> Result<Tables> {
        let mut titled = Vec::new();
        let mut compared = None;
        if let Some(baseline) = &self.baseline {
            let mut arguments = comparing(self.measure, baseline, &self.runs);
            let changes = Answer::ask(session, "diff", arguments.set("limit", TABLE_ROWS))?;
            titled.push(("Changes by owner", changes.table));
            compared = Some(changes.about);
        }
        // The baseline has a say in the default measure.
        let measure = compared.as_ref().map_or(self.measure, |about| about.measure);
        let owners = self.top(session, measure, Charge::Owner)?;
        let functions = self.top(session, measure, Charge::Inclusive)?;
        let about = compared.unwrap_or(owners.about);
        titled.push(("Owners", owners.table));
        titled.push(("Functions, with all that they call", functions.table));
        let mut arguments = Arguments::default();
        arguments.select("runs", Selection::of(&about.selections));
        titled.push(("Runs", Answer::ask(session, "runs", &arguments)?.table));
        Ok(Tables { titled, about })
    }

    fn top(&self, session: &Session, measure: Option<Measure>, by: Charge) -> Result<Answer> {
        let mut arguments = measuring(measure);
        arguments.select("runs", self.runs.clone()).set("by", by).set("limit", TABLE_ROWS);
        Answer::ask(session, "top", &arguments)
    }

    /// Unlike the rest of the page, this has every dump of a process.
    fn trend(&self, session: &Session, measure: Measure) -> Result<Table> {
        let runs = self.runs.or(self.baseline.as_ref().unwrap_or(&self.runs));
        let mut arguments = measuring(Some(measure));
        arguments.select("runs", runs);
        Ok(Answer::ask(session, "trend", &arguments)?.table)
    }

    /// Headline figures, each after its caption.
    fn facts(&self, session: &Session, measure: Measure) -> Result<Vec<(String, String)>> {
        if measure.kind() != Kind::Heap {
            return Ok(Vec::new());
        }
        let share = match cold_share(session, &self.runs)? {
            Some(share) => format!("{share:.1}%"),
            None => "not measured".to_owned(),
        };
        Ok(vec![("Cold bytes, at clang's thresholds".to_owned(), share)])
    }
}

/// The programs of the newest side.
fn title(sides: &[Selected]) -> String {
    let Some(newest) = sides.last() else { return String::new() };
    Vec::from_iter(newest.distinct(|run| &run.program)).join(", ")
}

fn subject(sides: &[Selected]) -> String {
    let describe = |side: &Selected| format!("{side} ({})", id_ranges(side.run_ids()));
    let runs = sides.iter().map(describe).collect::<Vec<_>>().join(" against ");
    if sides.iter().any(Selected::has_estimates) {
        return format!("{runs}. The figures are estimates, scaled up from sampled allocations");
    }
    runs
}

/// The call paths of the sides, one side after the other, and each path's old and new amount.
///
/// A single side is summed, and counts as new. Of two sides, each is a mean per run.
fn load_sides(
    db: &Connection,
    sides: &[Selected],
    measure: Measure,
) -> Result<(FunctionPaths, Vec<[f64; 2]>)> {
    let mut paths_by_side = Vec::new();
    let mut amounts = Vec::new();
    for (index, side) in sides.iter().enumerate() {
        let is_new = index + 1 == sides.len();
        // The paths of an averaged measure are means already.
        let needs_mean = sides.len() > 1 && !measure.definition().is_averaged;
        let divisor = if needs_mean { side.runs.len() } else { 1 };
        let paths = paths::load(db, &side.runs, &Rows::Stored, NameSource::Warehouse)?;
        let sums = paths.amounts_of(measure).unwrap_or_else(|| vec![0; paths.amounts.len()]);
        amounts.extend(sums.into_iter().map(|sum| {
            let amount = sum as f64 / divisor as f64;
            if is_new { [0.0, amount] } else { [amount, 0.0] }
        }));
        paths_by_side.push(paths);
    }
    Ok((FunctionPaths::of(&paths_by_side), amounts))
}
