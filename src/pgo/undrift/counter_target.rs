//! The functions of a new instrumented build, from its binaries or from a profile of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::target::{ELF_MAGIC, magic, refusal};
use crate::base::guard::Guard;
use crate::error::{Error, Result};
use crate::format::counter::raw::layout_of_sections;
use crate::format::definition::Shape;
use crate::format::{self, DETECTION_WINDOW};
use crate::model::counter::layout::Layout;
use crate::symbolize::ElfFile;

/// Where a binary has its functions and their names. `-profile-correlate=binary` gives the second pair.
const SECTIONS: [[&str; 2]; 2] =
    [["__llvm_prf_data", "__llvm_prf_names"], ["__llvm_covdata", "__llvm_covnames"]];

const HINT: &str = "for counter runs, name the new build's instrumented binary, or a profile of \
                    it; select kind=heap to leave the counters out";

/// A folder stands for its instrumented binaries. Fails if no target has counters.
pub fn load(paths: &[PathBuf]) -> Result<Vec<Arc<Layout>>> {
    let mut layouts = Vec::new();
    for path in paths {
        if path.is_dir() {
            for binary in ElfFile::all_in(path, usize::MAX) {
                layouts.extend(of_binary(&binary)?);
            }
        } else if magic(path)? == ELF_MAGIC {
            layouts.extend(of_binary(&ElfFile::open(path)?)?);
        } else {
            layouts.extend(of_profile(path)?);
        }
    }
    if layouts.is_empty() {
        let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
        return Err(refusal(format!("there are no counters in {}", names.join(" or ")), HINT));
    }
    Ok(layouts)
}

/// `None` if it is not instrumented, or keeps its functions only in its debug info.
fn of_binary(binary: &ElfFile) -> Result<Option<Arc<Layout>>> {
    let parsed = binary.parse()?;
    for [records, names] in SECTIONS {
        let records = binary.section(&parsed, records)?;
        if !records.is_empty() {
            let layout = layout_of_sections(&records, &binary.section(&parsed, names)?)
                .map_err(|error| binary.damaged(format!("section {names}: {error}")))?;
            return Ok(Some(Arc::new(layout)));
        }
    }
    Ok(None)
}

/// `None` if the file is no counter profile. It may be the target of heap runs.
fn of_profile(path: &Path) -> Result<Option<Arc<Layout>>> {
    let bytes = Guard::read(path).map_err(|error| Error::read(path, error))?;
    let Ok(format) = format::detect(&bytes[..bytes.len().min(DETECTION_WINDOW)]) else {
        return Ok(None);
    };
    let Some(parsed) = format.parse(bytes) else { return Ok(None) };
    let unreadable = |problem| refusal(format!("cannot read {}: {problem}", path.display()), HINT);
    Ok(match parsed.map_err(unreadable)?.shape {
        Shape::Counters(profile) => Some(profile.layout),
        Shape::RawCounters(run) => Some(run.profile.layout),
        _ => None,
    })
}
