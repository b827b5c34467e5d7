//! A counter run in a Parquet folder. Each of its functions is a row of `function_costs`.

use std::sync::Arc;

use super::tables::TableDefinition;
use crate::error::Result;
use crate::format::parquet::{ParquetRow, ParquetTable, RunTables};
use crate::model::counter::layout::{CountedFunction, Layout, ValueKind};
use crate::model::counter::profile::{CounterProfile, ProfiledValue, TemporalTrace};
use crate::model::counter::style::Style;
use crate::model::ids::Guid;
use crate::model::stacks::clamped;

pub const TABLE: &str = "function_costs";

/// `guids` has the GUID that each function has in the table `functions`.
pub fn table(
    definition: &TableDefinition,
    profile: &CounterProfile,
    guids: &[i64],
) -> ParquetTable {
    let mut table = ParquetTable::new(&definition.columns);
    let (functions, layout) = (profile.layout.functions(), &profile.layout);
    let names = Vec::from_iter((0..functions.len()).map(|at| str::from_utf8(layout.name(at)).ok()));
    for name in definition.columns.iter().map(|column| column.name) {
        let column = table.column(name);
        for (place, (function, guid)) in functions.iter().zip(guids).enumerate() {
            let mut push = |numbers: &[u64]| {
                table.push_integers(column, numbers.iter().map(|number| number.cast_signed()));
            };
            match name {
                "guid" => push(&[guid.cast_unsigned()]),
                "place" => push(&[place as u64]),
                "counter_guid" => push(&[function.guid.0]),
                "hash" => push(&[function.hash]),
                "counters" => push(&[function.counters.into()]),
                "value_sites" => push(&function.value_sites.map(u64::from)),
                "counts" => push(without_last_zeros(profile.counts_of(place))),
                "bitmap" => push(&widened(profile.bitmap_of(place))),
                "targets" => {
                    let cells =
                        |it: &ProfiledValue| [it.kind as u64, it.site.into(), it.value, it.count];
                    push(&Vec::from_iter(profile.values_of(place).iter().flat_map(cells)));
                }
                "counter_name" => table.push_text(column, names[place]),
                "counter_name_bytes" if names[place].is_none() => {
                    push(&widened(layout.name(place)))
                }
                _ => push(&[]),
            }
        }
    }
    table
}

fn without_last_zeros(counts: &[u64]) -> &[u64] {
    &counts[..counts.iter().rposition(|count| *count != 0).map_or(0, |last| last + 1)]
}

fn widened(bytes: &[u8]) -> Vec<u64> {
    bytes.iter().map(|byte| u64::from(*byte)).collect()
}

pub fn read(stored: &dyn RunTables) -> Result<CounterProfile> {
    let run = stored.read("run")?;
    let table = stored.read(TABLE)?;
    let place = table.column("place");
    let mut rows = Vec::from_iter(table.iter());
    rows.sort_by_key(|row| row.bits(place));
    let layout = read_layout(&run, &table, &rows)
        .ok_or_else(|| stored.damaged(TABLE, "its functions are not those of the run's build"))?;
    let mut profile = read_counts(layout, &table, &rows)
        .ok_or_else(|| stored.damaged(TABLE, "its counts do not fit their functions"))?;

    let summary = run.row(0);
    let total = (0..rows.len()).map(|at| profile.total_of(at)).fold(0, u64::saturating_add);
    if summary.integer(run.column("counts")) != Some(clamped(total)) {
        return Err(stored.damaged(TABLE, "its counts do not add up to the run's"));
    }
    profile.traces_seen = summary.bits(run.column("traces_seen"));
    profile.traces = read_traces(summary.list(run.column("traces")))
        .ok_or_else(|| stored.damaged("run", "a trace of it is cut short"))?;
    Ok(profile)
}

/// `None` unless it has the digest that the run states.
fn read_layout(
    run: &ParquetTable,
    table: &ParquetTable,
    rows: &[ParquetRow<'_>],
) -> Option<Layout> {
    let summary = run.iter().next()?;
    let mut layout = Layout::new(Style::from_bits(summary.bits(run.column("style"))));
    for id in summary.texts(run.column("binary_ids")) {
        layout.add_binary_id(&hex::decode(id).ok()?);
    }
    for name in summary.texts(run.column("vtable_symbols")) {
        layout.add_vtable_name(&hex::decode(name).ok()?);
    }
    let [guid, hash, counters, bitmap, value_sites, name, name_bytes] = [
        "counter_guid",
        "hash",
        "counters",
        "bitmap",
        "value_sites",
        "counter_name",
        "counter_name_bytes",
    ]
    .map(|name| table.column(name));
    for row in rows {
        let function = CountedFunction {
            guid: Guid(row.bits(guid)),
            hash: row.bits(hash),
            counters: row.bits(counters) as u32,
            bitmap_bytes: row.list(bitmap).len() as u32,
            value_sites: <[i64; 3]>::try_from(row.list(value_sites)).ok()?.map(|it| it as u16),
        };
        let bytes = Vec::from_iter(row.list(name_bytes).iter().map(|byte| *byte as u8));
        layout.add_function(row.bytes(name).unwrap_or(&bytes), function);
    }
    (summary.text(run.column("layout"))? == hex::encode(layout.digest())).then_some(layout)
}

fn read_counts(
    layout: Layout,
    table: &ParquetTable,
    rows: &[ParquetRow<'_>],
) -> Option<CounterProfile> {
    let layout = Arc::new(layout);
    let mut profile = CounterProfile::empty(Arc::clone(&layout));
    let [counts, bitmap, targets] = ["counts", "bitmap", "targets"].map(|name| table.column(name));
    profile.bitmaps = rows.iter().flat_map(|row| row.list(bitmap)).map(|it| *it as u8).collect();
    for (function, row) in rows.iter().enumerate() {
        let counters = &mut profile.counts[layout.counter_range(function)];
        for (position, count) in row.list(counts).iter().enumerate() {
            *counters.get_mut(position)? = count.cast_unsigned();
        }
        let (targets, []) = row.list(targets).as_chunks::<4>() else { return None };
        for [kind, site, value, count] in targets.iter().map(|it| it.map(i64::cast_unsigned)) {
            if site >= u64::from(*layout.functions()[function].value_sites.get(kind as usize)?) {
                return None;
            }
            let (function, kind, site) =
                (function as u32, ValueKind::ALL[kind as usize], site as u16);
            profile.values.push(ProfiledValue { function, kind, site, value, count });
        }
    }
    profile.add_up_values();
    Some(profile)
}

fn read_traces(mut cells: &[i64]) -> Option<Vec<TemporalTrace>> {
    let mut traces = Vec::new();
    while !cells.is_empty() {
        let ([weight, length], rest) = cells.split_first_chunk()?;
        let (guids, rest) = rest.split_at_checked(*length as usize)?;
        let functions = guids.iter().map(|guid| Guid(guid.cast_unsigned())).collect();
        traces.push(TemporalTrace { weight: weight.cast_unsigned(), functions });
        cells = rest;
    }
    Some(traces)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::runs::selection::Selection;
    use crate::parquet::folder::ParquetFolder;
    use crate::warehouse::counter::tests::{random_profile, warehouse_with};

    #[test]
    fn counter_runs_come_back_whole() {
        let profiles = [1, 2].map(random_profile);
        let folder = tempfile::tempdir().unwrap();
        let mut all = Selection::default();
        all.add("all".parse().unwrap());
        warehouse_with(&profiles).copy_to_parquet(&all, folder.path()).unwrap();
        let folder = ParquetFolder::at(folder.path()).unwrap();
        let runs = folder.present_runs(&folder.state().unwrap());
        assert_eq!(Vec::from_iter(runs.iter().map(|run| read(run).unwrap())), profiles);
    }
}
