//! From runs to files that other tools read.

mod heap;
mod output;

pub use output::Output;

use crate::error::{Error, ErrorKind, Result, Warning};
use crate::format::indexed::{self, Versions};
use crate::model::mib::FieldSet;
use crate::warehouse::selection::{Selected, Selection};
use crate::warehouse::{Warehouse, runs};
use heap::Wanted;

/// The newest container that LLVM 19 to 22 all read.
const CONTAINER: u32 = 12;

/// How to write an indexed heap profile. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct IndexedOptions {
    /// The version of the MemProf section: 2, 3 or 4. By default 3, which LLVM 19 to 22 read.
    pub memprof_version: Option<u32>,
    /// Write every statistic, not just the four that the compiler uses.
    pub full_schema: bool,
}

/// What an export wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exported {
    /// The runs that went into it, and any warnings.
    pub selected: Selected,
    /// The number of distinct contexts.
    pub contexts: u64,
}

impl Warehouse {
    /// Writes the sum of the selected heap runs as a profile for `-fmemory-profile-use`.
    ///
    /// The same runs give the same bytes, whatever else the warehouse holds.
    pub fn export_indexed(
        &self,
        selection: &Selection,
        options: &IndexedOptions,
        output: Output<'_>,
    ) -> Result<Exported> {
        let section = options.memprof_version.unwrap_or(3);
        if !(2..=4).contains(&section) {
            return Err(Error::argument(
                format!("there is no MemProf version {section} to write"),
                "choose 2, 3 or 4",
            ));
        }
        output.check_is_not(self.path())?;
        let fields = if options.full_schema { FieldSet::ALL } else { FieldSet::ESSENTIAL };
        let snapshot = self.read()?;
        let mut selected = selection.resolve(&snapshot, Some(runs::HEAP))?;
        check_one_program(selection, &mut selected)?;
        let records = heap::load(
            &snapshot,
            &selected.runs,
            Wanted { fields, callees: section == 4 },
            &mut selected.warnings,
        )?;
        drop(snapshot);
        output.write(|out| {
            indexed::write(out, &records, Versions { container: CONTAINER, section })
        })?;
        Ok(Exported { selected, contexts: records.contexts.len() as u64 })
    }
}

/// A profile serves one build of one program; anything else should be on purpose.
fn check_one_program(selection: &Selection, selected: &mut Selected) -> Result<()> {
    let programs = Vec::from_iter(selected.distinct(|run| &run.program));
    if let ([first, _, ..], true) = (&programs[..], selection.is_implicit()) {
        return Err(Error::refused(
            ErrorKind::Selection,
            format!("the warehouse has runs of several programs: {}", programs.join(", ")),
            format!("choose with --runs program={first}, or mix them with --runs all"),
        ));
    }
    let builds = selected.distinct(|run| &run.build_id).len();
    if builds > 1 {
        selected.warnings.push(Warning::new(
            format!("the runs come from {builds} builds; a stack whose lines have moved since gives no hint until it is undrifted"),
            "choose one build with --runs build=HEXPREFIX; this version has no undrift",
        ));
    }
    Ok(())
}
