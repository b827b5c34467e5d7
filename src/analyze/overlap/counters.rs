//! How alike two selections of counter runs are, and which of the old counts the new build has lost.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{NamedSides, Overlap, Overlapped};
use crate::error::Result;
use crate::model::counter::profile::CounterProfile;
use crate::model::heap::mib::FieldSet;
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::runs::selection::Selection;
use crate::model::weight::Weight;
use crate::names::counted_name;
use crate::pgo::counter_overlap::{self, CounterComparison, SharedFunction};
use crate::pgo::overlap::{AmountsByPlace, FunctionOverlap};
use crate::pgo::undrift::counters::{CounterMover, CountsFate, CountsTally};
use crate::query::Answered;
use crate::sum::counter;
use crate::sum::input::Request;
use crate::warehouse::Warehouse;

/// What the command prints of counter runs, beside the table.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub struct CounterDetails {
    /// It has only the functions that were asked for.
    pub comparison: CounterComparison,
    /// The old counts, held against the new build.
    pub tally: CountsTally,
}

impl Overlap {
    pub(super) fn counters(
        &self,
        warehouse: &Warehouse,
        old: &Selection,
        new: &Selection,
    ) -> Result<Overlapped> {
        let sum = |selection| {
            let request = Request {
                selection,
                recipe: None,
                kind: Some(Kind::Counter),
                measure: None,
                fields: FieldSet::default(),
                is_for_compiler: false,
            };
            request
                .with_input(warehouse, |mut input| Ok((counter::load(&mut input)?, input.selected)))
        };
        let ((mut old, old_runs), (new, new_runs)) = (sum(old)?, sum(new)?);
        old.layout.style().joined(new.layout.style())?;
        let mut comparison = counter_overlap::compare([&old, &new], self.context_sensitive);
        comparison.functions.retain(|it: &SharedFunction| {
            let name = String::from_utf8_lossy(&it.name);
            self.is_filtered() && self.lists(&name, it.max_count, it.figures.overlap[0])
        });
        let functions = by_function([&old, &new], self.context_sensitive);

        let mut mover = CounterMover::new(&[Arc::clone(&new.layout)]);
        mover.carry_over(&mut old, |_| Some(Weight::ONE));
        let tally = mover.tally;
        let about =
            Answered { selections: vec![old_runs, new_runs], measure: Some(Measure::Counts) };
        let answer = self.answer(about, functions, Some(comparison.similarity))?;
        Ok(Overlapped {
            changed_share: tally.share_of(CountsFate::Changed),
            vanished_share: tally.share_of(CountsFate::Vanished),
            counters: Some(CounterDetails { comparison, tally }),
            ..answer
        })
    }
}

/// A counter is known by its function's hash, and by its position there.
fn by_function(profiles: [&CounterProfile; 2], is_late: bool) -> NamedSides {
    let mut functions = BTreeMap::<&[u8], AmountsByPlace<(u64, usize)>>::new();
    for (side, profile) in profiles.into_iter().enumerate() {
        for index in
            counter_overlap::of_pass(profile, is_late).filter(|it| profile.total_of(*it) > 0)
        {
            let hash = profile.layout.functions()[index].hash;
            let places = functions.entry(profile.layout.name(index)).or_default();
            for (position, count) in profile.counts_of(index).iter().enumerate() {
                places.entry((hash, position)).or_default()[side] = *count;
            }
        }
    }
    let compared = functions.into_iter().map(|(name, places)| {
        let is_in = |side: usize| places.values().any(|counts| counts[side] > 0);
        (counted_name(name), FunctionOverlap::of(&places, is_in(0) && is_in(1)))
    });
    compared.unzip()
}
