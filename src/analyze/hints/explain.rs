//! Why the contexts that pass through one function have their classes.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::calls::{HintGroup, HintOutcome};
use super::tables::FrameNames;
use super::{HintInput, Hinted, Hints, Prediction};
use crate::error::{Result, Warning};
use crate::model::heap::mib::Field;
use crate::model::ids::{ContextId, Guid};
use crate::model::runs::selection::Selection;
use crate::pgo::hints::classes::Class;
use crate::query::Session;
use crate::query::rows::{Table, Value};
use crate::warehouse::{Warehouse, lookup};

const COLUMNS: [&str; 8] =
    ["context_id", "class", "hint", "bytes", "allocs", "reason", "function", "callers"];

impl Hints {
    /// Lists the contexts that have `function` in their stack, each with the reason for its class
    /// and its hint. The sums of bytes are those of the whole profile.
    pub fn explain(
        &self,
        warehouse: &Warehouse,
        selection: &Selection,
        function: &str,
    ) -> Result<Hinted> {
        self.with_sum(warehouse, selection, &[], |mut summed| {
            let name = Session::new(warehouse)?.function(function)?;
            let guids = lookup::guids_named(summed.db, &name)?;
            let prediction = Prediction::new(&summed.loaded, &summed.rules);
            let mut found = contexts_through(&guids, &summed, &prediction);
            if found.is_empty() {
                summed.selected.warnings.push(Warning::new(
                    format!("no exported stack of these runs has {name}"),
                    "only the program's own code is exported, and only what leads to an allocation",
                ));
            }
            let count = found.len();
            found.truncate(self.row_limit());
            let mut functions = FrameNames::new(&summed);
            let rows = found.iter().map(|found| Self::row(found, &summed, &mut functions));
            let table = Table::new(&COLUMNS, rows.collect::<Result<_>>()?);
            Hinted::new(summed, table, count, &prediction.groups)
        })
    }

    fn row(
        found: &FoundContext<'_>,
        summed: &HintInput<'_>,
        functions: &mut FrameNames<'_>,
    ) -> Result<Vec<Value>> {
        let profile = &summed.loaded.records;
        let frames = Vec::from_iter(profile.frames_of_context(found.context));
        let mib = profile.mibs.get(found.context);
        let mut reason = summed.rules.reason(&mib);
        if let Some(mismatch) = found.mismatch() {
            reason = format!("{reason}, but {mismatch}");
        }
        Ok(vec![
            Value::Text(ContextId::of_frames(&frames).to_string()),
            Value::Text(found.class.to_string()),
            Value::Text(found.group.outcome.to_string()),
            mib.get(Field::TotalSize).map_or(Value::Null, Value::count),
            mib.get(Field::AllocCount).map_or(Value::Null, Value::count),
            Value::Text(reason),
            Value::Text(functions.name(&frames[0])?),
            functions.callers(&frames[..found.shown_depth.min(frames.len())])?,
        ])
    }
}

struct FoundContext<'a> {
    context: usize,
    class: Class,
    group: &'a HintGroup,
    /// Enough frames to show the function, its caller, and what decides the hint.
    shown_depth: usize,
}

impl FoundContext<'_> {
    /// Why the hint is not the class, where that matters.
    fn mismatch(&self) -> Option<&'static str> {
        match (self.class, self.group.outcome) {
            (Class::Cold, HintOutcome::Hinted(Class::Cold)) => None,
            (Class::Cold, HintOutcome::Unhintable) => {
                Some("it is no call of operator new in the program's own code")
            }
            (Class::Cold, _) => Some("no stack tells it from a context that is not cold"),
            (_, HintOutcome::Hinted(Class::Cold)) => Some("enough of its call's bytes are cold"),
            _ => None,
        }
    }
}

/// Those with the most bytes first.
fn contexts_through<'a>(
    guids: &FxHashSet<Guid>,
    summed: &HintInput<'_>,
    prediction: &'a Prediction,
) -> Vec<FoundContext<'a>> {
    let profile = &summed.loaded.records;
    let mut found = Vec::new();
    for group in &prediction.groups {
        for &context in &group.contexts {
            let mut frames = profile.frames_of_context(context);
            if let Some(depth) = frames.position(|frame| guids.contains(&frame.function)) {
                let shown_depth = group.frames.len().max(depth + 2);
                found.push(FoundContext {
                    context,
                    class: prediction.classes[context],
                    group,
                    shown_depth,
                });
            }
        }
    }
    found.sort_by_cached_key(|found| {
        (Reverse(profile.mibs.get(found.context).or_zero(Field::TotalSize)), found.context)
    });
    found
}
