//! The functions of an instrumented binary that has not run yet.

use super::fields::RecordFormat;
use crate::format::bytes::{Cursor, Result};
use crate::format::counter::names::Names;
use crate::format::error::FormatError;
use crate::model::counter::layout::Layout;

/// A version for each size of record. Those of one size agree in a function's hash and counters.
const VERSIONS: [u32; 3] = [10, 11, 8];

/// A stripped binary does not say its version. In the right one, each record begins with the GUID
/// of one of the names.
pub fn layout_of_sections(records: &[u8], names: &[u8]) -> Result<Layout> {
    let names = Names::read(Cursor::new(names))?;
    let read_as = |version| {
        let format = RecordFormat { version, pointer_size: 8 };
        let mut layout = Layout::default();
        for record in records.chunks_exact(format.size()) {
            layout.add_function(names.get(format.guid(record))?, format.function(record));
        }
        records.len().is_multiple_of(format.size()).then_some(layout)
    };
    VERSIONS.into_iter().find_map(read_as).ok_or_else(|| {
        FormatError::damaged(0, "its names fit the records of no known LLVM".to_owned())
    })
}
