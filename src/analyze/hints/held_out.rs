//! Holds the hints of a profile against runs that it does not include.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::calls::HintGroup;
use super::tables::FrameNames;
use super::{HintInput, Hints, Prediction};
use crate::error::{Result, Warning};
use crate::model::heap::mib::Field;
use crate::model::runs::selection::{Selected, Selection};
use crate::pgo::hints::classes::{Class, HintRules};
use crate::query::rows::{Table, Value};
use crate::warehouse::Warehouse;

const COLUMNS: [&str; 6] =
    ["function", "line_offset", "column_number", "bytes", "wrong_bytes", "callers"];

/// How the cold hints of a profile fare in other runs. All bytes are those of the other runs.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct HeldOut {
    /// The runs of the profile, and any warnings.
    pub selected: Selected,
    /// The rules for both sides, with any thresholds that were fitted to the profile.
    pub rules: HintRules,
    /// The other runs.
    pub others: Selected,
    /// The cold hints that they met, those with the most wrong bytes first.
    pub table: Table,
    /// How many rows there are without the limit.
    pub rows: u64,
    /// Bytes that get a cold hint.
    pub hinted_bytes: u64,
    /// The part of those that was not cold.
    pub wrong_bytes: u64,
    /// Cold bytes that get no cold hint.
    pub missed_bytes: u64,
}

/// A cold hint, and the bytes that it gets in the other runs.
struct MetHint<'a> {
    group: &'a HintGroup,
    bytes: u64,
    wrong_bytes: u64,
}

impl Hints {
    /// Predicts hints from `selection`, less the runs of `others`, and applies them to those.
    pub fn check_with(
        &self,
        warehouse: &Warehouse,
        selection: &Selection,
        others: &Selection,
    ) -> Result<HeldOut> {
        // A recipe shapes the profile, and not what the program did.
        let as_recorded = Self { recipe: None, ..self.clone() };
        let (loaded, others) = as_recorded
            .with_sum(warehouse, others, &[], |summed| Ok((summed.loaded, summed.selected)))?;
        let other = &loaded.records;

        self.with_sum(warehouse, selection, &others.run_ids(), |mut summed| {
            self.warn_of_other_build(&mut summed, &others);
            let prediction = Prediction::new(&summed.loaded, &summed.rules);
            let mut hints = cold_hints(&prediction);
            let mut missed_bytes: u64 = 0;
            for context in 0..other.contexts.len() {
                let mib = other.mibs.get(context);
                let bytes = mib.or_zero(Field::TotalSize);
                let is_cold = summed.rules.class(&mib) == Class::Cold;
                let stack = other.frames_of_context(context).map(|frame| frame.location_words());
                match hint_for(&mut hints, Vec::from_iter(stack)) {
                    Some(met) => met.add(bytes, is_cold),
                    None if is_cold => missed_bytes = missed_bytes.saturating_add(bytes),
                    None => {}
                }
            }

            let mut met = Vec::from_iter(hints.into_values().filter(|met| met.bytes > 0));
            met.sort_by_key(|met| Reverse((met.wrong_bytes, met.bytes)));
            let mut functions = FrameNames::new(&summed);
            let rows = met.iter().take(self.row_limit()).map(|met| met.row(&mut functions));
            Ok(HeldOut {
                table: Table::new(&COLUMNS, rows.collect::<Result<_>>()?),
                rows: met.len() as u64,
                hinted_bytes: met.iter().map(|met| met.bytes).fold(0, u64::saturating_add),
                wrong_bytes: met.iter().map(|met| met.wrong_bytes).fold(0, u64::saturating_add),
                missed_bytes,
                selected: summed.selected,
                rules: summed.rules,
                others: others.clone(),
            })
        })
    }

    fn warn_of_other_build(&self, summed: &mut HintInput<'_>, others: &Selected) {
        let own = summed.selected.distinct(|run| &run.build_id);
        let is_other = !own.is_empty() && !others.distinct(|run| &run.build_id).is_subset(&own);
        if is_other && self.undrift.is_none() {
            summed.selected.warnings.push(Warning::new(
                "the runs to check with are of another build, so hints whose lines have moved are not met",
                "name the new binary with `Undrift::targets`",
            ));
        }
    }
}

/// The locations of frames, leaf first.
type Locations = Vec<[u64; 2]>;

fn cold_hints(prediction: &Prediction) -> BTreeMap<Locations, MetHint<'_>> {
    let mut hints = BTreeMap::new();
    for group in prediction.groups.iter().filter(|group| group.is_hinted_cold()) {
        let stack = group.frames.iter().map(|frame| frame.location_words()).collect();
        hints.insert(stack, MetHint { group, bytes: 0, wrong_bytes: 0 });
    }
    hints
}

/// The hint with whose frames the stack begins. No hint begins with another, so only the last one
/// that sorts before the stack can be that.
fn hint_for<'a, 'b>(
    hints: &'b mut BTreeMap<Locations, MetHint<'a>>,
    stack: Locations,
) -> Option<&'b mut MetHint<'a>> {
    let (frames, met) = hints.range_mut::<Locations, _>(..=&stack).next_back()?;
    stack.starts_with(frames).then_some(met)
}

impl MetHint<'_> {
    fn add(&mut self, bytes: u64, is_cold: bool) {
        self.bytes = self.bytes.saturating_add(bytes);
        if !is_cold {
            self.wrong_bytes = self.wrong_bytes.saturating_add(bytes);
        }
    }

    fn row(&self, functions: &mut FrameNames<'_>) -> Result<Vec<Value>> {
        let leaf = &self.group.frames[0];
        Ok(vec![
            Value::Text(functions.name(leaf)?),
            Value::Integer(leaf.line_offset.into()),
            Value::Integer(leaf.column.into()),
            Value::count(self.bytes),
            Value::count(self.wrong_bytes),
            functions.callers(&self.group.frames)?,
        ])
    }
}
