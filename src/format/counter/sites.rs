//! The values of a function's sites, as LLVM's files list them.

use std::cmp::Reverse;

use crate::format::error::FormatError;
use crate::model::counter::layout::ValueKind;
use crate::model::counter::profile::{CounterProfile, ProfiledValue};

/// An indexed file has one byte for the number of a site's values.
const MAX_VALUES: usize = 255;

/// The kinds of value that a function has sites for, each with the values of every site. The most
/// frequent come first, and those that do not fit are left out.
pub fn of(profile: &CounterProfile, function: usize) -> Vec<(ValueKind, Vec<Vec<ProfiledValue>>)> {
    let mut kinds = Vec::new();
    let site_counts = profile.layout.functions()[function].value_sites;
    for (kind, count) in ValueKind::ALL.into_iter().zip(site_counts) {
        if count == 0 {
            continue;
        }
        let mut sites = vec![Vec::new(); count.into()];
        for value in profile.values_of(function).iter().filter(|value| value.kind == kind) {
            sites[usize::from(value.site)].push(*value);
        }
        for values in &mut sites {
            values.sort_by_key(|value| Reverse(value.count));
            values.truncate(MAX_VALUES);
        }
        kinds.push((kind, sites));
    }
    kinds
}

/// The kind that a file gives by its number.
pub fn kind(number: u64) -> Result<ValueKind, FormatError> {
    let kind = ValueKind::ALL.into_iter().find(|kind| *kind as u64 == number);
    kind.ok_or_else(|| FormatError::newer(format!("value kind {number}")))
}
