//! How well runs carry over to a new build.

use std::cmp::Reverse;

use rusqlite::Connection;

use crate::error::Result;
use crate::model::ids::Guid;
use crate::model::kind::Kind;
use crate::model::runs::selection::{Selected, Selection};
use crate::pgo::undrift::Undrift;
use crate::pgo::undrift::moves::Fate;
use crate::pgo::undrift::tally::MatchTally;
use crate::query::recipe::Recipe;
use crate::query::rows::{Table, Value};
use crate::render::answers;
use crate::sum::counter;
use crate::sum::heap::{self, Wanted};
use crate::sum::input::{Input, Request, kinds_of_recipe};
use crate::sum::rows::Kept;
use crate::sum::sample::{self, SampleOptions};
use crate::warehouse::Warehouse;
use crate::warehouse::dictionary::naming;

const HEAP_COLUMNS: [&str; 6] =
    ["status", "function", "line_offset", "column_number", "bytes", "share"];
const SAMPLE_COLUMNS: [&str; 6] =
    ["status", "function", "line_offset", "discriminator", "samples", "share"];

/// How well some runs carry over. Each table has the columns `status`, `function`,
/// `line_offset`, `column_number`, `bytes` and `share`. For sample runs, `discriminator` and
/// `samples` take the places of `column_number` and `bytes`. For counter runs the columns are
/// `status`, `function`, `counts` and `share`, and `changed` takes the place of `guessed`.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Drift {
    /// The runs, and any warnings.
    pub selected: Selected,
    /// The amounts whose worst frame is `unmoved`, `paired`, `guessed` or `vanished`.
    pub shares: Table,
    /// The frames that are not paired, the heaviest first.
    pub unpaired: Table,
    /// The old name and the new one of each function that is taken to have been renamed.
    pub renamed: Vec<(String, String)>,
    /// What the recipe kept, if there was one.
    pub kept: Option<Kept>,
}

impl Undrift {
    /// Works out the move, and writes nothing. Of runs of several kinds, it takes the counter runs
    /// if the target has counters, and else the heap runs.
    pub fn assess(&self, warehouse: &Warehouse, selection: &Selection) -> Result<Drift> {
        self.drift(warehouse, selection, None)
    }

    /// As [`Self::assess`], for the rows that a recipe keeps.
    pub fn assess_with(
        &self,
        warehouse: &Warehouse,
        selection: &Selection,
        recipe: &Recipe,
    ) -> Result<Drift> {
        self.drift(warehouse, selection, Some(recipe))
    }

    fn drift(
        &self,
        warehouse: &Warehouse,
        selection: &Selection,
        recipe: Option<&Recipe>,
    ) -> Result<Drift> {
        let mut kinds = vec![Kind::Heap, Kind::Sample, Kind::Counter];
        if let Some(recipe) = recipe {
            kinds = kinds_of_recipe(recipe, warehouse)?;
        }
        warehouse.with_snapshot(|db| {
            kinds.retain(|kind| selection.resolve(db, Some(*kind)).is_ok());
            Ok(())
        })?;
        if kinds.len() > 1 && kinds.contains(&Kind::Counter) && self.counter_mover().is_ok() {
            kinds = vec![Kind::Counter];
        }
        let request = Request {
            selection,
            recipe,
            kind: kinds.first().copied(),
            fields: Wanted::LEAST.fields,
            measure: None,
            is_for_compiler: true,
        };
        request.with_input(warehouse, |mut input| {
            let (columns, tally) = match input.kind {
                Kind::Heap => {
                    (&HEAP_COLUMNS, heap::load(&mut input, Wanted::LEAST, Some(self))?.tally)
                }
                Kind::Counter => return self.drift_of_counters(input),
                Kind::Sample => {
                    let (_, tally) =
                        sample::load(&mut input, &SampleOptions::default(), Some(self))?;
                    (&SAMPLE_COLUMNS, tally)
                }
            };
            let db = input.db;
            let name = |function: &Guid| naming::readable(db, *function, &tally.names);
            let renamed = tally.renamed.iter().map(|(old, new)| Ok((name(old)?, name(new)?)));
            Ok(Drift {
                shares: Table::new(columns, shares(&tally)),
                unpaired: Table::new(columns, unpaired(input.db, &tally)?),
                renamed: renamed.collect::<Result<_>>()?,
                selected: input.selected,
                kept: input.kept,
            })
        })
    }

    fn drift_of_counters(&self, mut input: Input<'_>) -> Result<Drift> {
        let (_, tally) = counter::load_undrifted(&mut input, self)?;
        let [shares, unpaired] = answers::counter_drift(&tally);
        let Input { selected, kept, .. } = input;
        Ok(Drift { selected, shares, unpaired, renamed: Vec::new(), kept })
    }
}

/// A row for each fate. It is about no one frame, so a frame's columns are NULL.
fn shares(tally: &MatchTally) -> Vec<Vec<Value>> {
    let row = |fate: Fate| {
        let amount = tally.amounts[fate as usize];
        vec![
            Value::Text(fate.name().to_owned()),
            Value::Null,
            Value::Null,
            Value::Null,
            amount_cell(tally, amount),
            share_cell(tally, amount),
        ]
    };
    Fate::ALL.map(row).into()
}

fn unpaired(db: &Connection, tally: &MatchTally) -> Result<Vec<Vec<Value>>> {
    let mut heaviest_first = Vec::from_iter(&tally.unsure);
    heaviest_first.sort_by_key(|(_, amount)| Reverse(**amount));
    let mut rows = Vec::new();
    for ((frame, fate), &amount) in heaviest_first {
        rows.push(vec![
            Value::Text(fate.name().to_owned()),
            Value::Text(naming::readable(db, frame.function, &tally.names)?),
            Value::Integer(frame.line_offset.into()),
            Value::Integer(frame.column.into()),
            amount_cell(tally, amount),
            share_cell(tally, amount),
        ]);
    }
    Ok(rows)
}

fn amount_cell(tally: &MatchTally, amount: u64) -> Value {
    if tally.lacks_amounts() { Value::Null } else { Value::count(amount) }
}

/// In percent, to two decimals.
fn share_cell(tally: &MatchTally, amount: u64) -> Value {
    match tally.share(amount) {
        Some(share) => Value::Real((share * 100.0).round() / 100.0),
        None => Value::Null,
    }
}
