//! The values of a function's sites, as LLVM's files list them.

use std::cmp::Reverse;

use crate::format::bytes::{Cursor, Result};
use crate::format::error::FormatError;
use crate::model::counter::layout::ValueKind;
use crate::model::counter::profile::{CounterProfile, ProfiledValue};

const WHAT: &str = "the list of a function's values";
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
pub fn kind(number: u64) -> Result<ValueKind> {
    let kind = ValueKind::ALL.into_iter().find(|kind| *kind as u64 == number);
    kind.ok_or_else(|| FormatError::newer(format!("value kind {number}")))
}

/// The values of one function, after the size that they begin with.
pub fn next_block<'a>(cursor: &mut Cursor<'a>) -> Result<Cursor<'a>> {
    let offset = cursor.offset();
    let size = cursor.u32(WHAT)?;
    if size == 0 || !size.is_multiple_of(8) {
        return Err(FormatError::damaged(offset, format!("{WHAT} claims {size} bytes")));
    }
    cursor.section(u64::from(size) - 4, WHAT)
}

/// Adds the next block to `values`, and returns the number of sites of each kind.
pub fn read(
    cursor: &mut Cursor<'_>,
    function: u32,
    values: &mut Vec<ProfiledValue>,
) -> Result<[u16; 3]> {
    let mut data = next_block(cursor)?;
    let mut site_counts = [0; 3];
    for _ in 0..data.u32(WHAT)? {
        let offset = data.offset();
        let kind = kind(data.u32(WHAT)?.into())?;
        let count = data.u32(WHAT)?;
        FormatError::check_limit("the number of value sites", count.into(), u16::MAX.into())?;
        if std::mem::replace(&mut site_counts[kind as usize], count as u16) != 0 {
            return Err(FormatError::damaged(offset, "a function has one kind of value twice"));
        }
        let lengths = data.padded(count.into(), WHAT)?.rest();
        for (site, length) in (0..count as u16).zip(lengths) {
            for _ in 0..*length {
                let (value, count) = (data.u64(WHAT)?, data.u64(WHAT)?);
                values.push(ProfiledValue { function, kind, site, value, count });
            }
        }
    }
    Ok(site_counts)
}
