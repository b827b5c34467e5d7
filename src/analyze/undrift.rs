//! How well heap runs carry over to a new build.

use std::cmp::Reverse;

use rusqlite::Connection;

use crate::error::Result;
use crate::model::kind::Kind;
use crate::pgo::undrift::Undrift;
use crate::pgo::undrift::moves::Fate;
use crate::query::rows::{Table, Value};
use crate::sum::check_one_program;
use crate::sum::heap::{self, Loaded, Wanted};
use crate::warehouse::Warehouse;
use crate::warehouse::dictionary::naming;
use crate::warehouse::runs::selection::{Selected, Selection};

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
}

impl Undrift {
    /// Works out the move, and writes nothing.
    pub fn assess(&self, warehouse: &Warehouse, selection: &Selection) -> Result<Drift> {
        warehouse.with_snapshot(|db| self.assess_in(db, selection))
    }

    fn assess_in(&self, db: &Connection, selection: &Selection) -> Result<Drift> {
        let mut selected = selection.resolve(db, Some(Kind::Heap))?;
        check_one_program(selection, &selected)?;
        let Loaded { tally, .. } = heap::load(db, &mut selected, Wanted::LEAST, Some(self))?;

        let columns = ["status", "function", "line_offset", "column_number", "bytes", "share"];
        let row = |fate: Fate, [function, line, column]: [Value; 3], bytes| {
            vec![
                Value::Text(fate.name().to_owned()),
                function,
                line,
                column,
                if tally.lacks_bytes() { Value::Null } else { Value::count(bytes) },
                tally
                    .share(bytes)
                    .map_or(Value::Null, |share| Value::Real((share * 100.0).round() / 100.0)),
            ]
        };
        let shares =
            Fate::ALL.map(|fate| row(fate, [const { Value::Null }; 3], tally.bytes[fate as usize]));
        let mut unsure = Vec::from_iter(&tally.unsure);
        unsure.sort_by_key(|(_, bytes)| Reverse(**bytes));
        let unpaired = unsure.into_iter().map(|((frame, fate), bytes)| {
            let name = Value::Text(naming::describe(db, frame.function)?.0);
            Ok(row(
                *fate,
                [
                    name,
                    Value::Integer(frame.line_offset.into()),
                    Value::Integer(frame.column.into()),
                ],
                *bytes,
            ))
        });
        Ok(Drift {
            shares: Table::new(&columns, shares.into()),
            unpaired: Table::new(&columns, unpaired.collect::<Result<_>>()?),
            selected,
        })
    }
}
