//! Gathers what the HTML report shows.

use rusqlite::Connection;

use super::flame::Flame;
use super::html::Page;
use crate::error::Result;
use crate::export::Output;
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::paths::FunctionPaths;
use crate::model::run_ids::id_ranges;
use crate::query::named::Query;
use crate::query::rows::{Table, Value};
use crate::query::{Answered, Arguments, Session};
use crate::sum::path_names::NameSource;
use crate::sum::paths;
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
    /// By default bytes, or samples.
    pub measure: Option<Measure>,
}

impl Report {
    /// Writes the page.
    pub fn write(&self, warehouse: &Warehouse, output: Output<'_>) -> Result<Answered> {
        output.check()?;
        let session = Session::new(warehouse)?;
        let ask = |name: &str, arguments: &mut Arguments| {
            let (query, mut table) = (Query::named(name)?, Table::default());
            if let Some(measure) =
                self.measure.filter(|_| query.parameters().any(|(name, _)| name == "measure"))
            {
                arguments.set("measure", measure);
            }
            session.query(&query, arguments, &mut table).map(|answered| (table, answered))
        };
        let over = |runs: &Selection| Arguments::default().select("runs", runs.clone()).clone();
        let top = |by| ask("top", over(&self.runs).set("by", by).set("limit", TABLE_ROWS));

        let (owners, mut answered) = top("owner")?;
        let mut tables =
            vec![("Owners", owners), ("Functions, with all that they call", top("inclusive")?.0)];
        if let Some(baseline) = &self.baseline {
            let mut sides = Arguments::default();
            sides.set("limit", TABLE_ROWS).set("old", "").set("new", "");
            let (changes, both) = ask(
                "diff",
                sides.select("old", baseline.clone()).select("new", self.runs.clone()),
            )?;
            tables.insert(0, ("Changes by owner", changes));
            answered = both;
        }
        let everything = Selection::of(&answered.selections);
        tables.push(("Runs", ask("runs", &mut over(&everything))?.0));

        let measure = answered.measure.unwrap_or(Measure::Bytes);
        let mut facts = Vec::new();
        if measure.kind() == Kind::Heap {
            let (classes, classified) = ask("classes", &mut over(&self.runs))?;
            let share = cold_share(&session, &classes, &classified.selections)?;
            let share = share.map_or("not measured".to_owned(), |share| format!("{share:.1}%"));
            facts.push(("Cold bytes, at clang's thresholds".to_owned(), share));
        }
        let (by_function, amounts) =
            warehouse.with_snapshot(|db| load_sides(db, &answered.selections, measure))?;
        let flames = rayon::join(
            || Flame::new(&by_function, &amounts, false),
            || Flame::new(&by_function, &amounts, true),
        );
        let describe =
            |selected: &Selected| format!("{selected} ({})", id_ranges(selected.run_ids()));
        let programs = answered
            .selections
            .iter()
            .rev()
            .take(1)
            .flat_map(|selected| selected.distinct(|run| &run.program));
        let page = Page {
            title: Vec::from_iter(programs).join(", "),
            subject: answered.selections.iter().map(describe).collect::<Vec<_>>().join(" against "),
            measure,
            is_differential: self.baseline.is_some(),
            facts,
            names: by_function.names,
            flames: flames.into(),
            trend: ask("trend", &mut over(&everything))?.0,
            tables,
        };
        output.write(|out| page.write(out))?;
        Ok(answered)
    }
}

/// In percent; `None` unless some site has both bytes and the density by which it could be cold.
fn cold_share(session: &Session, classes: &Table, runs: &[Selected]) -> Result<Option<f64>> {
    let ids = Vec::from_iter(runs.iter().flat_map(Selected::run_ids).map(|id| id.to_string()));
    let sql = format!(
        "SELECT 1 FROM alloc_sites WHERE run_id IN ({})
         AND total_size IS NOT NULL AND total_lifetime_access_density IS NOT NULL LIMIT 1",
        ids.join(", ")
    );
    let mut measured = Table::default();
    session.sql(&sql, &mut measured)?;
    if measured.rows.is_empty() {
        return Ok(None);
    }
    let cold = classes.rows.iter().find(|row| row[0].as_str() == Some("cold"));
    Ok(match cold.and_then(|row| row.last()) {
        None => Some(0.0),
        Some(Value::Real(share)) => Some(*share),
        Some(_) => None,
    })
}

/// One selection is summed, and is the new side. Of two, each is a mean per run.
fn load_sides(
    db: &Connection,
    sides: &[Selected],
    measure: Measure,
) -> Result<(FunctionPaths, Vec<[f64; 2]>)> {
    let (mut all, mut amounts) = (Vec::new(), Vec::new());
    for (side, selected) in (2 - sides.len()..).zip(sides) {
        let (paths, divisor) = (
            paths::load(db, &selected.runs, NameSource::Warehouse)?,
            if sides.len() > 1 { selected.runs.len() } else { 1 },
        );
        let own = paths.amounts_of(measure).unwrap_or_else(|| vec![0; paths.amounts.len()]);
        amounts.extend(own.into_iter().map(|amount| {
            [0, 1].map(|slot| if slot == side { amount as f64 / divisor as f64 } else { 0.0 })
        }));
        all.push(paths);
    }
    Ok((FunctionPaths::of(&all), amounts))
}
