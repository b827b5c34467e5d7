//! Tells from the words of some slow SQL what would make it quick.

use std::collections::BTreeSet;

use super::{Session, statements};
use crate::model::measure::heap_measures;

/// The views with a row for each site, frame or line, which grow fastest with the history.
const LARGE_VIEWS: [&str; 11] = [
    "alloc_sites",
    "context_classes",
    "measured_frames",
    "measured_stacks",
    "sample_contexts",
    "sample_frames",
    "sample_lines",
    "sample_targets",
    "site_frames",
    "stack_frames",
    "stacks",
];
/// What `function_costs` has a row for.
const FUNCTION_COLUMNS: [&str; 3] = ["function", "owner", "short_owner"];
const RUN_VIEWS: [&str; 2] = ["runs", "run_labels"];
/// These need single sites, where `function_costs` has only sums.
const SITE_FUNCTIONS: [&str; 7] = ["avg", "count", "max", "median", "min", "percentile", "stddev"];

#[derive(Debug, PartialEq, Eq)]
pub enum Remedy {
    /// It adds up `alloc_sites` by function, which is stored already.
    FunctionCosts,
    /// It scans a large view.
    DuckDb,
}

pub fn remedy(script: &str) -> Option<Remedy> {
    let words = statements::split(script).into_iter().flat_map(|(_, words)| words);
    let words = Vec::from_iter(words.map(|word| word.to_lowercase()));
    let words = BTreeSet::from_iter(words.iter().map(String::as_str));
    if sums_sites_by_function(&words) {
        return Some(Remedy::FunctionCosts);
    }
    // Recursion goes step by step on any engine.
    let scans = LARGE_VIEWS.iter().any(|view| words.contains(view)) && !words.contains("recursive");
    scans.then_some(Remedy::DuckDb)
}

fn sums_sites_by_function(words: &BTreeSet<&str>) -> bool {
    let has_any = |names: &[&str]| names.iter().any(|name| words.contains(name));
    let amounts = Vec::from_iter(heap_measures().filter_map(|it| Some(it.field?.column())));
    let is_stored = |column: &str| {
        column == "run_id" || FUNCTION_COLUMNS.contains(&column) || amounts.contains(&column)
    };
    let needs_sites = Session::reference().named_rows().any(|row| {
        let view = row.string("view").unwrap_or_default();
        match row.string("column") {
            Some(column) if view == "alloc_sites" => {
                words.contains(&*column) && !is_stored(&column)
            }
            _ => view != "alloc_sites" && words.contains(&*view) && !RUN_VIEWS.contains(&&*view),
        }
    });
    words.contains("alloc_sites")
        && words.contains("group")
        && has_any(&FUNCTION_COLUMNS)
        && has_any(&amounts)
        && !has_any(&SITE_FUNCTIONS)
        && !needs_sites
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_sums_are_advised_only_where_they_answer() {
        let by_owner = |amount: &str, rest: &str| {
            remedy(&format!("SELECT owner, {amount} FROM alloc_sites {rest} GROUP BY 1"))
        };
        assert_eq!(by_owner("sum(total_size)", ""), Some(Remedy::FunctionCosts));
        assert_eq!(
            by_owner("sum(live_bytes)", "JOIN runs USING (run_id)"),
            Some(Remedy::FunctionCosts)
        );
        assert_eq!(by_owner("median(total_size)", ""), Some(Remedy::DuckDb));
        assert_eq!(by_owner("sum(total_size)", "WHERE max_size > 9"), Some(Remedy::DuckDb));
        assert_eq!(remedy("SELECT 'alloc_sites' FROM runs a, runs b"), None);
    }
}
