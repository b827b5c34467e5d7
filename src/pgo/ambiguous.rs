//! Drops the records of static initializers from a trace's profile. Every source file has functions
//! of these names, so their counts would be mixed up.

use crate::model::ids::Guid;
use crate::model::sample::{Names, Record, SampleProfile, leaf_of};

const PREFIXES: [&str; 2] = ["__tls_init", "__cxx_global_var_init"];

pub fn drop_records(profile: &mut SampleProfile) {
    let SampleProfile { records, names, .. } = profile;
    records.retain(|context, record| clean(leaf_of(context), record, names));
}

/// Drops such inlinees, and says whether to keep the record itself.
fn clean(function: Guid, record: &mut Record, names: &Names) -> bool {
    record.inlinees.retain(|(_, function), inlinee| clean(*function, inlinee, names));
    let name = names.get(function).unwrap_or_default();
    !PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
