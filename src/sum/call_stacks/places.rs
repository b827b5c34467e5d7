//! Where frames are in the source, going by the latest build that has their function.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use rusqlite::Connection;
use rustc_hash::FxHashMap;

use super::{CallStacks, Frame};
use crate::error::Result;
use crate::model::paths::{SourceFile, UNKNOWN};
use crate::model::time::Time;
use crate::symbolize::find::sources::ProfiledFile;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// An index into [`Places::files`].
    pub file: usize,
    pub line: Option<u32>,
}

#[derive(Debug, Default)]
struct FunctionLines {
    /// The line is `None` for code that the compiler made.
    by_offset: BTreeMap<u32, Place>,
    module: Option<String>,
}

#[derive(Debug, Default)]
pub struct Places {
    pub files: IndexSet<SourceFile>,
    /// The lines and columns of the frames in each file.
    positions: FxHashMap<usize, BTreeSet<(u32, u32)>>,
    functions: FxHashMap<u32, FunctionLines>,
}

impl Places {
    pub fn of_all(db: &Connection, stacks: &CallStacks) -> Result<Self> {
        Self::of(db, stacks, 0..stacks.functions.len() as u32)
    }

    /// Knows only these functions, which is much quicker than knowing all.
    pub fn of(
        db: &Connection,
        stacks: &CallStacks,
        functions: impl IntoIterator<Item = u32>,
    ) -> Result<Self> {
        let mut select =
            db.prepare_cached(include_str!("../../../queries/internal/function_lines.sql"))?;
        let mut places = Self::default();
        for index in functions {
            let function = &stacks.functions[index as usize];
            let mut lines = FunctionLines { module: function.module.clone(), ..Default::default() };
            for key in &function.keys {
                let mut rows = select.query([*key, function.run_id])?;
                while let Some(row) = rows.next()? {
                    let (file, _) = places.files.insert_full(SourceFile {
                        recorded: row.get("path")?,
                        build_id: row.get("build_id")?,
                        md5: row.get("file_md5")?,
                    });
                    let line: u32 = row.get("line")?;
                    let place = Place { file, line: (line > 0).then_some(line) };
                    lines.by_offset.insert(row.get("line_offset")?, place);
                    places
                        .positions
                        .entry(file)
                        .or_default()
                        .insert((line, row.get("column_number")?));
                    lines.module = row.get::<_, Option<String>>("name")?.or(lines.module);
                }
            }
            places.functions.insert(index, lines);
        }
        Ok(places)
    }

    /// A line that the build has no frame on is counted from one that it has.
    pub fn of_frame(&self, frame: Frame) -> Option<Place> {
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
        Some(Place { file: anchor.file, line: line.filter(|line| *line > 0) })
    }

    /// Each file by its normalized path, as the latest build that has it saw it.
    pub fn profiled_files(&self, time: Time) -> BTreeMap<String, ProfiledFile> {
        let profiled = |(index, file): (usize, &SourceFile)| {
            let positions = self.positions.get(&index).cloned().unwrap_or_default();
            (file.path(), ProfiledFile { file: file.clone(), positions, time })
        };
        self.files.iter().enumerate().rev().map(profiled).collect()
    }

    /// The place of a function's first line.
    pub fn of_function(&self, function: u32) -> Option<Place> {
        self.of_frame(Frame { function, line_offset: Some(0) })
    }

    /// The file name of the program or library that holds a function.
    pub fn module(&self, function: u32) -> &str {
        let module = self.functions.get(&function).and_then(|lines| lines.module.as_deref());
        module.unwrap_or(UNKNOWN)
    }
}
