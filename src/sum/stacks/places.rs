//! Where frames are in the source, going by the latest build that has their function.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use rusqlite::Connection;
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::model::debug_info::SourceFile;
use crate::model::printed_name::UNKNOWN;
use crate::model::runs::selection::Selected;
use crate::model::stacks::{FramePosition, StackFrame, StackTable};
use crate::names::short_name;
use crate::symbolize::find::sources::ProfiledFile;
use crate::warehouse::lookup;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourcePlace {
    /// An index into [`SourcePlaces::files`].
    pub file: usize,
    pub line: Option<u32>,
}

#[derive(Debug, Default)]
struct FunctionPlaces {
    /// The line is `None` for code that the compiler made.
    by_offset: BTreeMap<u32, SourcePlace>,
    module: Option<String>,
}

#[derive(Debug, Default)]
pub struct SourcePlaces {
    /// A path is there once for each build whose lines of it are used.
    pub files: IndexSet<SourceFile>,
    /// The runs whose lines of each file are used.
    run_ids: FxHashMap<usize, BTreeSet<i64>>,
    /// The lines and columns of the frames in each file.
    positions: FxHashMap<usize, BTreeSet<(u32, u32)>>,
    functions: FxHashMap<u32, FunctionPlaces>,
}

impl SourcePlaces {
    pub fn of_all(db: &Connection, stacks: &StackTable) -> Result<Self> {
        Self::of(db, stacks, 0..stacks.functions.len() as u32)
    }

    /// Looks up only these functions, which is much quicker than looking up all.
    pub fn of(
        db: &Connection,
        stacks: &StackTable,
        functions: impl IntoIterator<Item = u32>,
    ) -> Result<Self> {
        let mut places = Self::default();
        for index in functions {
            let function = &stacks.functions[index as usize];
            let mut lines =
                FunctionPlaces { module: function.module.clone(), ..Default::default() };
            for &key in &function.keys {
                for found in lookup::function_lines(db, key, function.run_id)? {
                    let (file, _) = places.files.insert_full(found.file);
                    places.run_ids.entry(file).or_default().insert(function.run_id);
                    places.positions.entry(file).or_default().insert((found.line, found.column));
                    let line = (found.line > 0).then_some(found.line);
                    lines.by_offset.insert(found.line_offset, SourcePlace { file, line });
                    lines.module = found.module.or(lines.module);
                }
            }
            places.functions.insert(index, lines);
        }
        Ok(places)
    }

    /// A line that the build has no frame on is counted from one that it has.
    pub fn of_frame(&self, frame: StackFrame) -> Option<SourcePlace> {
        let known = &self.functions.get(&frame.function)?.by_offset;
        if let Some(exact) = frame.line_offset.and_then(|offset| known.get(&offset)) {
            return Some(*exact);
        }
        let (anchor_offset, anchor) =
            known.iter().find(|(_, place)| place.line.is_some()).or(known.first_key_value())?;
        let line = anchor.line.zip(frame.line_offset).and_then(|(line, offset)| {
            // Sample profiles keep 16 bits of an offset, which may be negative.
            line.checked_add_signed((offset.wrapping_sub(*anchor_offset) as i16).into())
        });
        Some(SourcePlace { file: anchor.file, line: line.filter(|line| *line > 0) })
    }

    /// What an export says of a sample run's frame.
    pub fn position(&self, frame: StackFrame) -> Option<FramePosition> {
        let place = self.of_frame(frame).filter(|_| frame.line_offset.is_some())?;
        // Line 1 also stands for an unknown start, which Go's compiler must not take for the true one.
        let start = self.of_function(frame.function)?.line.filter(|line| *line > 1);
        Some(FramePosition {
            file: self.files[place.file].recorded.clone(),
            line: place.line.unwrap_or(0),
            column: 0,
            function_line: start.unwrap_or(0),
        })
    }

    /// For each of [`Self::files`], what its text must agree with for `functions` to be shown on it.
    pub fn profiled_files(
        &self,
        stacks: &StackTable,
        sides: &[Selected],
        functions: impl IntoIterator<Item = u32>,
    ) -> Vec<ProfiledFile> {
        let runs = Vec::from_iter(sides.iter().flat_map(|side| &side.runs));
        let order = FxHashMap::from_iter(runs.iter().enumerate().map(|(at, run)| (run.id, at)));
        let latest_run = |file| self.run_ids[&file].iter().map(|id| order[id]).max().unwrap_or(0);
        let mut latest_of_path = BTreeMap::new();
        for (index, file) in self.files.iter().enumerate() {
            let at = latest_run(index);
            let latest = latest_of_path.entry((file.path(), &runs[at].run.program)).or_insert(at);
            *latest = at.max(*latest);
        }
        let profiled = |(index, file): (usize, &SourceFile)| {
            let at = latest_run(index);
            let run = &runs[at].run;
            ProfiledFile {
                file: file.clone(),
                positions: self.positions[&index].clone(),
                functions: Vec::new(),
                run_id: runs[at].id,
                time: run.time,
                commit: run.labels.get("commit").cloned(),
                is_dirty: run.labels.get("dirty").is_some_and(|value| value == "yes"),
                is_superseded: at < latest_of_path[&(file.path(), &run.program)],
            }
        };
        let mut files = Vec::from_iter(self.files.iter().enumerate().map(profiled));
        for function in functions {
            if let Some(SourcePlace { file, line: Some(line) }) = self.of_function(function) {
                let name = short_name::forms(&stacks.functions[function as usize].name).next();
                files[file].functions.extend(name.map(|name| (line, name)));
            }
        }
        files
    }

    /// The place of a function's first line.
    pub fn of_function(&self, function: u32) -> Option<SourcePlace> {
        self.of_frame(StackFrame { function, line_offset: Some(0) })
    }

    /// The file name of the program or library that holds a function.
    pub fn module(&self, function: u32) -> &str {
        let module = self.functions.get(&function).and_then(|lines| lines.module.as_deref());
        module.unwrap_or(UNKNOWN)
    }
}
