//! How well heap runs carry over to a new build.

use std::cmp::Reverse;

use rusqlite::Connection;

use crate::error::Result;
use crate::model::kind::Kind;
use crate::pgo::undrift::Undrift;
use crate::pgo::undrift::moves::Fate;
use crate::pgo::undrift::tally::Tally;
use crate::query::recipe::Recipe;
use crate::query::rows::{Table, Value};
use crate::sum::heap::{self, Loaded, Wanted};
use crate::sum::input::Request;
use crate::sum::rows::Kept;
use crate::warehouse::Warehouse;
use crate::warehouse::dictionary::naming;
use crate::warehouse::runs::selection::{Selected, Selection};

const COLUMNS: [&str; 6] = ["status", "function", "line_offset", "column_number", "bytes", "share"];

/// How well some runs carry over. Each table has the columns `status`, `function`,
/// `line_offset`, `column_number`, `bytes` and `share`.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Drift {
    /// The runs, and any warnings.
    pub selected: Selected,
    /// The bytes whose worst frame is `unmoved`, `paired`, `guessed` or `vanished`.
    pub shares: Table,
    /// The frames that are not paired, the heaviest first.
    pub unpaired: Table,
    /// What the recipe kept, if there was one.
    pub kept: Option<Kept>,
}

impl Undrift {
    /// Works out the move, and writes nothing.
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
        let request = Request {
            selection,
            recipe,
            kind: Some(Kind::Heap),
            fields: Wanted::LEAST.fields,
            is_for_compiler: true,
        };
        request.with_input(warehouse, |mut input| {
            let Loaded { tally, .. } = heap::load(&mut input, Wanted::LEAST, Some(self))?;
            Ok(Drift {
                shares: shares(&tally),
                unpaired: unpaired(input.db, &tally)?,
                selected: input.selected,
                kept: input.kept,
            })
        })
    }
}

/// A row for each fate. It is about no one frame, so a frame's columns are NULL.
fn shares(tally: &Tally) -> Table {
    let row = |fate: Fate| {
        let bytes = tally.bytes[fate as usize];
        vec![
            Value::Text(fate.name().to_owned()),
            Value::Null,
            Value::Null,
            Value::Null,
            bytes_cell(tally, bytes),
            share_cell(tally, bytes),
        ]
    };
    Table::new(&COLUMNS, Fate::ALL.map(row).into())
}

fn unpaired(db: &Connection, tally: &Tally) -> Result<Table> {
    let mut heaviest_first = Vec::from_iter(&tally.unsure);
    heaviest_first.sort_by_key(|(_, bytes)| Reverse(**bytes));
    let mut rows = Vec::new();
    for ((frame, fate), &bytes) in heaviest_first {
        let (function, _) = naming::describe(db, frame.function)?;
        rows.push(vec![
            Value::Text(fate.name().to_owned()),
            Value::Text(function),
            Value::Integer(frame.line_offset.into()),
            Value::Integer(frame.column.into()),
            bytes_cell(tally, bytes),
            share_cell(tally, bytes),
        ]);
    }
    Ok(Table::new(&COLUMNS, rows))
}

fn bytes_cell(tally: &Tally, bytes: u64) -> Value {
    if tally.lacks_bytes() { Value::Null } else { Value::count(bytes) }
}

/// In percent, to two decimals.
fn share_cell(tally: &Tally, bytes: u64) -> Value {
    match tally.share(bytes) {
        Some(share) => Value::Real((share * 100.0).round() / 100.0),
        None => Value::Null,
    }
}
