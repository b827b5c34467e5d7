//! From runs to files that other tools read.

mod heap;
mod heap_target;
mod output;

use std::path::PathBuf;

pub use output::Output;

use crate::error::{Error, ErrorKind, Result, Warning};
use crate::warehouse::selection::{Selected, Selection};
use crate::warehouse::{Warehouse, heap_load, runs};
use heap_target::HeapTarget;

/// What an export writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// An indexed heap profile, for clang's `-fmemory-profile-use`.
    #[default]
    Indexed,
    /// A heap profile as the YAML that `llvm-profdata merge` takes.
    Yaml,
    /// The text form of the selected runs' kind.
    Text,
}

/// How to export. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// What to write.
    pub format: ExportFormat,
    /// The release of LLVM, from 16 to 22, that must be able to read the file.
    pub for_llvm: Option<u32>,
    /// The version of an indexed profile's MemProf section, from 0 to 4. By default the newest
    /// that `for_llvm` reads, or else 3, which LLVM 19 to 22 read.
    pub memprof_version: Option<u32>,
    /// Put every statistic in an indexed profile, not just the four that the compiler uses.
    pub full_schema: bool,
    /// An indexed instrumentation profile, whose counters the output is to hold as well.
    pub with_instr: Option<PathBuf>,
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

/// Options that have been checked, ready to be applied to runs.
pub struct Export {
    heap: HeapTarget,
}

impl Export {
    /// Checks the options, and reads the files that they name.
    pub fn new(options: &ExportOptions) -> Result<Self> {
        Ok(Self { heap: HeapTarget::new(options)? })
    }

    /// Writes the sum of the selected runs.
    ///
    /// The same runs give the same bytes, whatever else the warehouse holds.
    pub fn run(
        &self,
        warehouse: &Warehouse,
        selection: &Selection,
        output: Output<'_>,
    ) -> Result<Exported> {
        output.check_is_not(warehouse.path())?;
        let snapshot = warehouse.read()?;
        let mut selected = selection.resolve(&snapshot, Some(runs::HEAP))?;
        check_one_program(selection, &mut selected)?;
        let mut records =
            heap::load(&snapshot, &selected.runs, self.heap.wanted(), &mut selected.warnings)?;
        self.heap.fit(&mut records, &mut selected.warnings);
        for run in selected.runs.iter().filter(|_| self.heap.wants_everything()) {
            if heap_load::has_histograms(&snapshot, run.id)? {
                selected.warnings.push(Warning::new(
                    "LLVM's files have no room for access histograms, so those are dropped",
                    "the access_histograms view has them",
                ));
                break;
            }
        }
        drop(snapshot);
        output.write(|out| self.heap.write(out, &records))?;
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
