//! Reads a sample run back from its folder.

use rustc_hash::FxHashMap;

use super::{RunFolder, heap_read};
use crate::error::Result;
use crate::format::parquet::Row;
use crate::model::ids::Guid;
use crate::model::sample::{
    Context, Flags, Location, MAX_DEPTH, Names, Record, SampleFrame, SampleProfile, add_to,
    context_id,
};

fn location(row: Row<'_>) -> Location {
    Location { offset: row.bits(1) as u32, discriminator: row.bits(2) as u32 }
}

/// Also returns the names that were revealed for a profile that had none.
pub fn read(folder: &RunFolder) -> Result<(SampleProfile, Names)> {
    let mut records = FxHashMap::<u64, (Context, Record)>::default();
    for row in folder.read("sample_records")?.iter() {
        let places = row.list(3).iter().zip(row.list(4)).map(|(offset, discriminator)| Location {
            offset: *offset as u32,
            discriminator: *discriminator as u32,
        });
        let callers = row
            .list(2)
            .iter()
            .zip(places)
            .map(|(function, location)| SampleFrame { function: Guid(*function as u64), location });
        let path: Context = callers.chain([SampleFrame::leaf(Guid(row.bits(1)))]).collect();
        let record = Record {
            total: row.bits(5),
            head: row.bits(6),
            checksum: row.bits(7),
            attributes: row.bits(8) as u32,
            ..Record::default()
        };
        if path.len() > MAX_DEPTH
            || context_id(&path) != row.bits(0)
            || records.insert(row.bits(0), (path, record)).is_some()
        {
            return Err(folder.damaged(
                "sample_records",
                format!(
                    "context {:016x} occurs twice, or its frames do not give its id",
                    row.bits(0)
                ),
            ));
        }
    }
    for table in ["sample_lines", "sample_targets"] {
        for row in folder.read(table)?.iter() {
            let missing = || {
                folder.damaged(
                    table,
                    format!(
                        "it names context {:016x}, which sample_records.parquet lacks",
                        row.bits(0)
                    ),
                )
            };
            let (_, record) = records.get_mut(&row.bits(0)).ok_or_else(missing)?;
            match table {
                "sample_lines" => add_to(&mut record.lines, location(row), row.bits(3)),
                _ => add_to(
                    if row.bits(5) == 0 { &mut record.targets } else { &mut record.vtables },
                    (location(row), Guid(row.bits(4))),
                    row.bits(3),
                ),
            }
        }
    }

    let run = folder.read("run")?;
    let [
        is_context_sensitive,
        is_probe_based,
        is_preinlined,
        is_flow_sensitive,
        is_partial,
        has_names,
    ] = [15, 16, 17, 18, 19, 20].map(|column| run.iter().any(|row| row.bits(column) != 0));
    let functions = heap_read::functions(folder)?.into_iter();
    let mut names =
        Names(functions.filter_map(|(guid, info)| Some((guid, info.linkage_name?))).collect());
    let mut profile = SampleProfile {
        flags: Flags {
            is_context_sensitive,
            is_probe_based,
            is_preinlined,
            is_flow_sensitive,
            is_partial,
        },
        records: Default::default(),
        names: if has_names { std::mem::take(&mut names) } else { Names::default() },
        symbols: folder.read("sample_symbols")?.iter().filter_map(|row| row.text(0)).collect(),
    };
    records.into_values().for_each(|(path, record)| profile.place(path, record));
    Ok((profile, names))
}
