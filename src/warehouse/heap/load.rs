//! Reads heap runs back through the export views, with the exact bits of every value.

use rusqlite::Connection;

use crate::error::Result;
use crate::model::heap::frame::Frame;
use crate::model::heap::mib::{Field, FieldSet, Mib};
use crate::model::ids::Guid;
use crate::warehouse::{collect_rows, damaged};

/// The keys of a run's callsites in ascending order, and whether each is the program's own.
pub fn callsites(db: &Connection, run_id: i64) -> Result<Vec<(u32, bool)>> {
    let sql = "SELECT callsite_key, is_own FROM run_callsite
               WHERE run_id = ? ORDER BY callsite_key";
    collect_rows(db, sql, [run_id], |row| row.try_into())
}

/// The frames of a callsite, leaf first.
pub fn chain(db: &Connection, callsite_key: u32) -> Result<Vec<Frame>> {
    let sql = "SELECT guid, line_offset, column_number, is_inline FROM _export_chains
               WHERE callsite_key = ? ORDER BY position";
    let frames: Vec<Frame> = collect_rows(db, sql, [callsite_key], |row| {
        let (guid, line_offset, column, is_inline): (i64, _, _, _) = row.try_into()?;
        Ok(Frame { function: Guid(guid as u64), line_offset, column, is_inline })
    })?;
    if frames.is_empty() {
        return Err(damaged(format!("callsite {callsite_key} has no frames")));
    }
    Ok(frames)
}

/// Calls `visit` with the stack key and the `fields` of each site, in ascending order of key.
pub fn for_each_site(
    db: &Connection,
    run_id: i64,
    fields: FieldSet,
    mut visit: impl FnMut(i64, &mut Mib),
) -> Result<()> {
    let columns: Vec<&str> = fields.iter().map(Field::column).collect();
    let sql = format!(
        "SELECT stack_key, {} FROM _export_sites WHERE run_id = ? ORDER BY stack_key",
        columns.join(", ")
    );
    let mut select = db.prepare_cached(&sql)?;
    let key_column = select.column_index("stack_key")?;
    let mut field_columns = Vec::new();
    for field in fields.iter() {
        field_columns.push((field, select.column_index(field.column())?));
    }
    let mut rows = select.query([run_id])?;
    let mut mib = Mib::default();
    while let Some(row) = rows.next()? {
        for &(field, column) in &field_columns {
            mib.put(field, row.get_ref(column)?.as_i64().ok().map(i64::cast_unsigned));
        }
        visit(row.get(key_column)?, &mut mib);
    }
    Ok(())
}

pub fn has_histograms(db: &Connection, run_id: i64) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM access_histogram WHERE run_id = ?")?.exists([run_id])?)
}

pub fn site_count(db: &Connection, run_id: i64) -> Result<usize> {
    let sql = "SELECT contexts FROM heap_total WHERE run_id = ?";
    let count: u32 = db.query_row(sql, [run_id], |row| row.get("contexts"))?;
    Ok(count as usize)
}

/// The keys of the run's stacks that are known to end in something other than `operator new`.
pub fn stacks_without_new(db: &Connection, run_id: i64) -> Result<Vec<i64>> {
    // Where a run names allocators at all, one without a name is not `operator new`.
    let sql = "SELECT stack_key FROM _export_sites LEFT JOIN allocator USING (allocator_key)
               WHERE run_id = ?1
                 AND NOT coalesce(name GLOB 'operator new*' OR name GLOB '__size_returning_new*', 0)
                 AND EXISTS (SELECT 1 FROM _export_sites
                             WHERE run_id = ?1 AND allocator_key NOT NULL)";
    collect_rows(db, sql, [run_id], |row| row.get(0))
}

/// Whether the optimizer merged the callsite's innermost call with another, so that no call in
/// the source has its position.
pub fn is_on_line_zero(db: &Connection, callsite_key: u32) -> Result<bool> {
    let sql = "SELECT 1 FROM callsite_frame
               CROSS JOIN build CROSS JOIN source_line USING (build_key, frame_key)
               WHERE callsite_key = ? AND position = 0 AND line = 0";
    Ok(db.prepare_cached(sql)?.exists([callsite_key])?)
}

/// Whether the callsite's innermost frame is a member of libstdc++'s `std::string`. None calls
/// `operator new` itself: it calls `_M_create` in the library, which jumps there and leaves no frame.
pub fn is_in_library_string(db: &Connection, callsite_key: u32) -> Result<bool> {
    let sql = "SELECT 1 FROM callsite_frame
               CROSS JOIN frame USING (frame_key) CROSS JOIN function USING (function_key)
               WHERE callsite_key = ? AND position = 0
                 AND replace(name, '__cxx11::', '') GLOB 'std::basic_string<*'";
    Ok(db.prepare_cached(sql)?.exists([callsite_key])?)
}

/// Whether the run's first site has a statistic.
pub fn has_field(db: &Connection, run_id: i64, field: Field) -> Result<bool> {
    let sql = format!(
        "SELECT 1 FROM (SELECT * FROM _export_sites WHERE run_id = ? LIMIT 1) WHERE {} NOT NULL",
        field.column()
    );
    Ok(db.prepare_cached(&sql)?.exists([run_id])?)
}
