//! Warns of static functions that share a name, and so their samples.

use crate::error::Warning;
use crate::model::sample::{SampleProfile, leaf_of};
use crate::names::demangle::demangle;
use crate::symbolize::Binary;

pub fn warning(binary: &Binary<'_>, profile: &SampleProfile) -> Option<Warning> {
    let twins = binary.twins();
    let sampled = profile.records.iter().filter(|(_, record)| record.total > 0);
    let (_, symbol) = sampled
        .filter_map(|(context, record)| Some((record.total, *twins.get(&leaf_of(context))?)))
        .max()?;
    Some(Warning::new(
        format!(
            "{} has several static functions called {}, which get each other's samples",
            binary.file.path.display(),
            demangle(symbol).0
        ),
        "rename one, or give clang -funique-internal-linkage-names in each build that you record",
    ))
}
