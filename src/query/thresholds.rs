//! Fits the thresholds that the library's queries take, so that they agree with `hints` and `flags use`.

use super::named::Query;
use super::rows::Value;
use super::{Bindings, Engine};
use crate::error::Result;
use crate::model::heap::mib::{FieldSet, Mib, NOT_COLD_DENSITY};
use crate::model::heap::mib_list::MibList;
use crate::pgo::hints::classes::HintRules;
use crate::pgo::hints::fit::fit;
use crate::warehouse::lookup::CLASS_FIELDS;

const LIFETIME: &str = "cold_lifetime";
const DENSITY: &str = "cold_density";

/// Whether this parameter of the query is fitted unless it is given.
pub(super) fn is_fitted(query: &Query, parameter: &str) -> bool {
    let has = |name: &str| query.parameters.iter().any(|it| it.name == name);
    [LIFETIME, DENSITY].contains(&parameter)
        && query.is_in_library()
        && has(parameter)
        && has("runs")
}

/// Binds the thresholds that were not given to their fit for the table `selected_runs`.
pub(super) fn bind_fitted(
    query: &Query,
    is_given: impl Fn(&str) -> bool,
    engine: &dyn Engine,
    bindings: &mut Bindings,
) -> Result<()> {
    if !is_fitted(query, LIFETIME) {
        return Ok(());
    }
    let mut given = HintRules::default();
    if let Some(Value::Real(seconds)) = bindings.get(LIFETIME).filter(|_| is_given(LIFETIME)) {
        (given.cold_lifetime, given.keeps_cold_lifetime) = (*seconds as u32, true);
    }
    given.keeps_cold_density = is_given(DENSITY);
    let fitted = fit(&given, &summed_contexts(engine)?);
    if !is_given(LIFETIME) {
        bindings.insert(LIFETIME.to_owned(), Value::Real(fitted.cold_lifetime.into()));
    }
    if !is_given(DENSITY) {
        bindings.insert(DENSITY.to_owned(), Value::Real(fitted.cold_density.into()));
    }
    Ok(())
}

fn summed_contexts(engine: &dyn Engine) -> Result<MibList> {
    // The columns are those of `CLASS_FIELDS`.
    let sums = engine.table(&format!(
        "SELECT clamped_sum(total_size), clamped_sum(alloc_count), clamped_sum(total_lifetime),
           clamped_sum(coalesce(total_lifetime_access_density, {NOT_COLD_DENSITY} * alloc_count))
         FROM alloc_sites
         WHERE context_id IS NOT NULL AND run_id IN (SELECT run_id FROM selected_runs)
         GROUP BY context_id"
    ))?;
    let mut mibs = MibList::new(FieldSet::of(&CLASS_FIELDS));
    for row in &sums.rows {
        let mut mib = Mib::default();
        for (field, sum) in CLASS_FIELDS.into_iter().zip(row) {
            mib.set(field, sum.as_i64().unwrap_or(0) as u64);
        }
        mibs.push(&mib);
    }
    Ok(mibs)
}
