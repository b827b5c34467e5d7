//! Whether the total, or any owner, grew too much between two selections of runs.

mod spread;

use super::answer::{Answer, load_stacks};
use super::charge::Charge;
use super::diff::{Change, Diff, stacks};
use super::pairs;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::measure::Measure;
use crate::model::runs::comparable;
use crate::model::runs::selection::Selection;
use crate::model::runs::sides::{Pair, Programs, Sides};
use crate::query::named::Query;
use crate::query::question::Question;
use crate::query::rows::{Table, Value};
use crate::query::{Answered, Session};
use crate::warehouse::Warehouse;
use crate::warehouse::runs::measured::{Coverage, check_none_is_cut};
use spread::Spreads;

const PASS: &str = "pass";
/// Only so many of the owners that fail get a call path, since each takes a pass over all stacks.
const MOST_PATHS: usize = 20;

/// How much growth is too much. `default()` allows none; set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Check {
    /// By default bytes, or live bytes if the runs lack those, or samples.
    pub measure: Option<Measure>,
    /// The growth that still passes, in percent. A new owner is past any percentage.
    pub max_growth: f64,
    /// A smaller increase than this always passes.
    pub min_amount: u64,
    /// Also let an increase pass that the spread of the old runs explains. Identical work then
    /// passes at least 99 times in 100, if its noise is about normal.
    pub beyond_spread: bool,
    /// Compare the runs of each value of the label with this key by themselves.
    pub pair_by: Option<String>,
    /// Only warn if the new side lacks a program, or a value of `pair_by`, that the old side has.
    pub allow_missing: bool,
    /// Compare the sides as wholes, as for a program that was renamed.
    pub as_one_program: bool,
    /// Give the table a column `grown_path`, with the call path that grew the most. This reads
    /// every stack, if the check fails.
    pub names_paths: bool,
}

/// The answer to [`Check`].
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Checked {
    /// The old runs and the new ones, any warnings, and the measure.
    pub about: Answered,
    /// How the total changed, if it grew too much. Of several pairs, it is the first to fail.
    pub failed_total: Option<Change>,
    /// The owners that grew too much, the largest increase first.
    pub failed_owners: Vec<Change>,
    /// The total and those owners, with the columns of `memprof-db check`. It is not serialized.
    #[serde(skip)]
    pub table: Table,
}

impl Checked {
    /// Whether nothing grew too much.
    pub fn passed(&self) -> bool {
        self.failed_total.is_none() && self.failed_owners.is_empty()
    }
}

impl Check {
    /// Compares the means per recording of two selections, program by program. Too much growth is
    /// an answer. It is an error if the sides cannot be compared.
    pub fn run(&self, warehouse: &Warehouse, old: &Selection, new: &Selection) -> Result<Checked> {
        let session = Session::new(warehouse)?;
        let query = Query::named("check")?;
        let programs = if self.as_one_program { Programs::Together } else { Programs::Apart };
        let sides = Sides { old, new, pair_by: self.pair_by.as_deref(), programs };
        let paired = pairs::pair(&session, sides, self.measure)?;
        if !self.allow_missing {
            check_none_is_missing(&paired.pairs)?;
        }
        let answer = pairs::compare(paired, self.measure, |mut arguments| {
            arguments.set("max_growth", self.max_growth);
            arguments.set("min_amount", i64::try_from(self.min_amount).unwrap_or(i64::MAX));
            session.with_question(&query, &arguments, |question| self.answer(&question))
        })?;

        let mut failed_total = None;
        let mut failed_owners = Vec::new();
        let mut previous_pair = None;
        for row in answer.rows() {
            let change = Change::read(&row, "owner")?;
            // An imported profile can give a function any name, but the real total comes first.
            let is_total =
                previous_pair.replace(change.pair.clone()).as_ref() != Some(&change.pair);
            if row.get::<String>("verdict")? == PASS {
                continue;
            }
            if is_total {
                failed_total.get_or_insert(change);
            } else {
                failed_owners.push(change);
            }
        }
        let table = answer.table_by_measure();
        let checked = Checked { about: answer.about, failed_total, failed_owners, table };
        if checked.passed() {
            check_wholly_measured(warehouse, &checked.about)?;
        }
        Ok(checked)
    }

    /// The query gives the total, and then the owners that are past the limits.
    fn answer(&self, question: &Question<'_>) -> Result<Answer> {
        if let [old, new] = &question.about.selections[..]
            && let Some(unlike) = comparable::difference(old, new, question.about.measure)
        {
            return Err(Error::refused(ErrorKind::Selection, unlike.to_string(), unlike.hint()));
        }
        let mut answer = Answer::in_sql(question)?;
        if let [old, new] = &mut answer.about.selections[..] {
            let failures = comparable::new_failures(old, new);
            new.warnings.extend(failures);
        }
        let spreads = Spreads::of_old_runs(question)?;
        let mut is_total = true;
        answer.table.add_column("spread_amount", |row| {
            let owner = row.string("owner").filter(|_| !std::mem::take(&mut is_total));
            spreads.as_ref().map_or(Value::Null, |spreads| Value::Integer(spreads.of(owner)))
        });
        if self.beyond_spread {
            excuse_noise(&mut answer.table);
            if let (None, [old, ..]) = (spreads, &mut answer.about.selections[..]) {
                let problem = "one old run has no spread, so any growth counts";
                old.warnings
                    .push(Warning::new(problem, "take five or more, as in branch=main,last:10"));
            }
        }
        if self.names_paths {
            add_grown_paths(question, &mut answer.table)?;
        }
        Ok(answer)
    }
}

/// What the new side lacks may be just what has grown, or has crashed.
fn check_none_is_missing(pairs: &[Pair]) -> Result<()> {
    let missing = pairs.iter().filter(|pair| pair.new.runs.is_empty());
    let names = Vec::from_iter(missing.map(|pair| pair.name.as_str()));
    if names.is_empty() {
        return Ok(());
    }
    let verb = if names.len() == 1 { "is" } else { "are" };
    Err(Error::refused(
        ErrorKind::Selection,
        format!("{} {verb} missing from the new runs", names.join(" and ")),
        "record it with the same `commit` label as the rest; if it is gone on purpose, add \
         --allow-missing, and if the program was renamed, --as-one-program",
    ))
}

/// Passes the total, and drops the owners, whose change is within their spread.
fn excuse_noise(table: &mut Table) {
    let mut is_noise = Vec::from_iter(table.named_rows().map(|row| {
        let change = row.integer("change_amount").zip(row.integer("spread_amount"));
        change.is_some_and(|(change, spread)| change <= spread)
    }));
    if let Some(is_total_noise) = is_noise.first_mut()
        && std::mem::take(is_total_noise)
        && let Some(verdict) = table.column("verdict")
    {
        table.rows[0][verdict] = Value::Text(PASS.to_owned());
    }
    let mut is_noise = is_noise.into_iter();
    table.rows.retain(|_| is_noise.next() == Some(false));
}

fn add_grown_paths(question: &Question<'_>, table: &mut Table) -> Result<()> {
    let has_failed = table.named_rows().any(|row| row.string("verdict").as_deref() != Some(PASS));
    let loaded = if has_failed { load_stacks(question)? } else { Default::default() };
    let growth = |sums| {
        let [old, new] = loaded.amounts(sums);
        new - old
    };
    // The total is explained by the owner that grew the most, unless owners have rows of their own.
    let owners = Charge::Owner.sums(question, &loaded)?.into_iter();
    let chief = owners.max_by_key(|(_, sums)| growth(*sums)).filter(|_| table.rows.len() == 1);
    let mut position = 0;
    table.add_column("grown_path", |row| {
        let owner = match position {
            0 => chief.as_ref().map(|(name, _)| name.clone()),
            1..=MOST_PATHS => row.string("owner"),
            _ => None,
        };
        position += 1;
        let depth = Diff::default().depth as usize;
        let paths = owner
            .into_iter()
            .flat_map(|owner| stacks::paths(&loaded, &owner, Charge::Owner, depth));
        paths
            .max_by_key(|(_, sums)| growth(*sums))
            .map_or(Value::Null, |(path, _)| Value::Text(path))
    });
    Ok(())
}

/// A pass would vouch for stacks that were not measured.
fn check_wholly_measured(warehouse: &Warehouse, about: &Answered) -> Result<()> {
    about.selections.last().map_or(Ok(()), check_none_is_cut)?;
    let Some(measure) = about.measure else { return Ok(()) };
    warehouse.with_snapshot(|db| {
        for side in &about.selections {
            Coverage::in_warehouse(db, measure, side)?.check_whole(side)?;
        }
        Ok(())
    })
}
