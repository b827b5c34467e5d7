//! Carries heap runs over to a new build. Stored data never changes.

use std::cmp::Reverse;
use std::path::PathBuf;

use rusqlite::Connection;

use super::heap::{self, Loaded, Wanted};
use super::undrift_maps::Maps;
use super::undrift_target::{Target, refusal};
use super::{check_one_program, warn_of_builds};
use crate::analysis::undrift::Fate;
use crate::error::Result;
use crate::model::kind::Kind;
use crate::query::rows::{Table, Value};
use crate::warehouse::selection::{Selected, Selection};
use crate::warehouse::{Warehouse, naming};

/// The build to move a heap profile to. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Undrift {
    /// Binaries with debug info, files of LLVM IR text, or folders of either.
    pub targets: Vec<PathBuf>,
    /// Where to look for their separate debug files.
    pub debug_dirs: Vec<PathBuf>,
    /// Move frames exactly as LLVM's `-memprof-salvage-stale-profile` would. Needs IR.
    pub like_llvm: bool,
    /// Fail if a smaller percentage of the bytes has every frame unmoved or paired.
    pub min_matched: Option<f64>,
}

/// How well some runs carry over. Each table has the columns `status`, `function`,
/// `line_offset`, `column_number`, `bytes` and `share`.
#[derive(Clone, Debug)]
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
        let Loaded { tally, .. } = load(db, &mut selected, Wanted::LEAST, Some(self))?;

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

/// The sum of the selected runs, moved if `undrift` is given.
pub(super) fn load(
    db: &Connection,
    selected: &mut Selected,
    wanted: Wanted,
    undrift: Option<&Undrift>,
) -> Result<Loaded> {
    let Some(undrift) = undrift else {
        warn_of_builds(selected);
        return heap::load(db, &selected.runs, wanted, None, &mut selected.warnings);
    };
    let mut target = Target::load(&undrift.targets, &undrift.debug_dirs)?;
    let maps = match undrift.like_llvm {
        true => Maps::like_llvm(db, &selected.runs, &target)?,
        false => Maps::by_build(db, &selected.runs, &mut target, &mut selected.warnings)?,
    };
    drop(target);
    let loaded = heap::load(db, &selected.runs, wanted, Some(&maps), &mut selected.warnings)?;
    match (loaded.tally.matched_share(), undrift.min_matched) {
        (None, Some(_)) => Err(refusal(
            "the runs did not record bytes, so the share that matches the target is unknown",
            "choose other runs, or leave out --min-matched",
        )),
        (Some(matched), Some(least)) if matched < least => Err(refusal(
            format!(
                "only {matched:.2}% of the bytes match the target, less than the {least}% required"
            ),
            "`memprof-db undrift` shows the frames that do not; a fresh profile may be due",
        )),
        _ => Ok(loaded),
    }
}
