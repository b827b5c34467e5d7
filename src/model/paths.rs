//! Runs of either kind as named call paths with amounts: what flame graphs and pprof show.

use super::costs::Amounts;
use super::measure::Measure;
use crate::base::ragged::Ragged;

/// Stands for the frames of a stack that has none.
pub const UNKNOWN: &str = "[unknown]";

/// A source file's path without `.` and without the folders that a `..` leaves again.
pub fn normalized(path: &str) -> String {
    path_clean::clean(path).to_string_lossy().into_owned()
}

/// A source file as one build saw it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile {
    /// As the debug info has it.
    pub recorded: String,
    pub build_id: String,
    pub md5: Option<String>,
}

impl SourceFile {
    pub fn path(&self) -> String {
        normalized(&self.recorded)
    }
}

/// A frame as people read it: with a name, and a place in a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub function: String,
    pub symbol: String,
    /// Empty if unknown.
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl Line {
    /// A frame whose file and line are unknown.
    pub fn of_function(function: String, symbol: String) -> Self {
        Self { function, symbol, file: String::new(), line: 0, column: 0 }
    }
}

#[derive(Debug, Default)]
pub struct Paths {
    /// What each slot of a path's amounts counts; `None` for a measure that no run recorded.
    /// Sample runs use only the first slot.
    pub measures: Vec<Option<Measure>>,
    /// The chain of each callsite, leaf first.
    pub locations: Vec<Vec<Line>>,
    /// Indexes of locations, leaf first, and never empty.
    pub paths: Ragged<u32>,
    pub amounts: Vec<Amounts>,
}

/// Paths by function alone.
#[derive(Debug, Default)]
pub struct FunctionPaths {
    /// In ascending order.
    pub names: Vec<String>,
    /// Indexes of names, root first.
    pub paths: Ragged<u32>,
}

impl Paths {
    /// Each path's amount of a measure, if that was recorded.
    pub fn amounts_of(&self, measure: Measure) -> Option<Vec<u64>> {
        let slot = self.measures.iter().position(|known| *known == Some(measure))?;
        Some(self.amounts.iter().map(|amounts| amounts[slot]).collect())
    }
}

impl FunctionPaths {
    pub fn of(Paths { locations, paths, .. }: &Paths) -> Self {
        let mut names: Vec<&String> =
            locations.iter().flatten().map(|line| &line.function).collect();
        names.sort_unstable();
        names.dedup();
        let name_index = |line: &Line| names.partition_point(|name| **name < line.function) as u32;

        let mut functions = Ragged::default();
        for chain in locations {
            functions.push(chain.iter().rev().map(name_index));
        }
        let mut by_function = Ragged::default();
        for path in paths.iter() {
            by_function.push_with(|out| {
                for &location in path.iter().rev() {
                    functions.append_to(out, location as usize);
                }
            });
        }
        Self { names: names.into_iter().cloned().collect(), paths: by_function }
    }
}
