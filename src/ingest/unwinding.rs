//! Reads a recording whose stacks may have to be unwound, with the tables of the right builds.

use std::io::Read;
use std::path::Path;

use super::content::Content;
use crate::error::Result;
use crate::format::definition::{Parsed, Shape, UnwindingRead};
use crate::format::text::StreamError;
use crate::format::unwind_tables::UnwindTables;
use crate::model::sample::trace::{MappedFile, Trace};
use crate::symbolize::TableFinder;

/// Returns the content's digest too.
///
/// Stacks are unwound as they come, and the build ids come last. If those lead to other binaries
/// than the paths did, the file is read once more. A pipe cannot be, so its stacks are cut when
/// they are symbolized.
pub fn read(
    path: &Path,
    content: Content,
    reader: UnwindingRead,
    finder: &mut TableFinder,
) -> Result<(String, Parsed)> {
    let is_repeatable = content.is_repeatable();
    let (digest, parsed) = content.stream(|stream| read_with(stream, reader, finder, &[]))?;
    let trace = match parsed.shape {
        Shape::Trace(trace) if is_repeatable && has_better_tables(&trace, finder) => trace,
        shape => return Ok((digest, Parsed { shape, ..parsed })),
    };
    // Files that no stack reached the first time may be reached now.
    let identified = Vec::from_iter(trace.files.iter().filter(|it| it.build_id.is_some()).cloned());
    drop(trace);
    Content::open(path)?.stream(|stream| read_with(stream, reader, finder, &identified))
}

fn read_with(
    stream: &mut dyn Read,
    reader: UnwindingRead,
    finder: &mut TableFinder,
    identified: &[MappedFile],
) -> std::result::Result<Parsed, StreamError> {
    reader(stream, &mut |file| {
        let known = identified.iter().find(|it| file.build_id.is_none() && it.path == file.path);
        let tables = finder.tables(known.unwrap_or(file))?;
        Some(Box::new(tables) as Box<dyn UnwindTables>)
    })
}

/// Whether a build id leads to another binary than the one that was used, or rules that out.
fn has_better_tables(trace: &Trace, finder: &mut TableFinder) -> bool {
    trace.unwound_with.iter().any(|(index, used)| {
        let file = &trace.files[*index as usize];
        file.build_id.is_some()
            && file.build_id != *used
            && finder.binary(file).map(|found| found.identity().clone()) != *used
    })
}
