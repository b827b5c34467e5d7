//! The thresholds of coldness for an exported heap profile.

use std::path::Path;

use crate::base::guard::Guard;
use crate::error::{Error, ErrorKind, Result};
use crate::format::container::Header;
use crate::format::memprof::indexed;
use crate::model::heap::mib::FieldSet;
use crate::model::heap::mib_list::MibList;
use crate::pgo::hints::classes::HintRules;
use crate::pgo::hints::fit::fit;

/// `given`, fitted to the indexed profile at `path` if that is too short for clang's thresholds.
pub fn fit_to_file(given: &HintRules, path: &Path) -> Result<HintRules> {
    let unreadable = |error: &dyn std::fmt::Display| {
        let problem = format!("cannot read {}: {error}", path.display());
        Error::refused(ErrorKind::Io, problem, "write it again, with `memprof-db export --indexed`")
    };
    let file = Guard::read(path).map_err(|error| unreadable(&error))?;
    let header = Header::read(&file).map_err(|error| unreadable(&error))?;
    let (run, _) = indexed::read(&file, header.memprof).map_err(|error| unreadable(&error))?;
    let mut mibs = MibList::new(FieldSet::ESSENTIAL);
    for entry in 0..run.entries.stacks.len() {
        mibs.push(&run.entries.allocations.get(entry).mib);
    }
    Ok(fit(given, &mibs))
}
