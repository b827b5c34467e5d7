//! Reads a heap run back from its folder. Every id is computed anew, and must come out the same.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::RunFolder;
use crate::error::Result;
use crate::format::parquet::Row;
use crate::model::code::calls::CallList;
use crate::model::heap::allocations::Allocations;
use crate::model::heap::data_access::Datum;
use crate::model::heap::frame::Frame;
use crate::model::heap::mib::Field;
use crate::model::heap::run::{
    FunctionInfo, HeapRunBuilder, RunModule, SourceLine, UnresolvedAddress,
};
use crate::model::ids::{BuildId, Guid, StackId};
use crate::warehouse::heap::prepared::PreparedRun;

/// The index of each callsite, by its id.
type Callsites = FxHashMap<u64, u32>;

fn build_id(row: Row<'_>, column: usize) -> Option<BuildId> {
    BuildId::new(&hex::decode(row.text(column)?).ok()?)
}

/// From four columns.
fn frame(row: Row<'_>, first: usize) -> Frame {
    let [function, line_offset, column, is_inline] =
        [0, 1, 2, 3].map(|offset| row.bits(first + offset));
    Frame {
        function: Guid(function),
        line_offset: line_offset as u32,
        column: column as u32,
        is_inline: is_inline != 0,
    }
}

pub fn functions(folder: &RunFolder) -> Result<BTreeMap<Guid, FunctionInfo>> {
    let describe = |row: Row<'_>| {
        let unresolved = row.text(9).map(|reason| UnresolvedAddress {
            build_id: build_id(row, 7),
            address: row.bits(8),
            reason,
        });
        (
            Guid(row.bits(0)),
            FunctionInfo {
                linkage_name: row.text(3),
                library: row.text(4),
                is_own: row.bits(5) != 0,
                unresolved,
            },
        )
    };
    Ok(folder.read("functions")?.iter().map(describe).collect())
}

pub fn read(folder: &RunFolder) -> Result<PreparedRun> {
    let mut builder = HeapRunBuilder::default();
    builder.facts.functions = functions(folder)?;
    let modules = folder.read("modules")?;
    let modules: BTreeMap<_, _> =
        modules.iter().filter_map(|row| Some((build_id(row, 0)?, row))).collect();
    builder.facts.modules = modules
        .into_iter()
        .map(|(build_id, row)| RunModule { build_id, name: row.text(1), is_own: row.bits(2) != 0 })
        .collect();
    let line = |row: Row<'_>| {
        Some((
            (build_id(row, 0)?, frame(row, 1)),
            SourceLine { file: row.text(5)?, line: row.bits(6) as u32 },
        ))
    };
    builder.facts.source_lines = folder.read("source_lines")?.iter().filter_map(line).collect();
    let callsites = add_callsites(folder, &mut builder)?;
    let mut expected = add_sites(folder, &mut builder, &callsites)?;
    add_declared(folder, &mut builder, &callsites)?;

    let run = PreparedRun::start(builder.finish());
    expected.sort_unstable();
    if !run.sites().by_id.iter().map(|site| site.stack_id).eq(expected) {
        return Err(
            folder.damaged("alloc_sites", "a stack occurs twice, or its frames do not give its id")
        );
    }
    let mut lists = BTreeMap::<BuildId, BTreeMap<Guid, CallList>>::new();
    for (build, row) in
        folder.read("call_lists")?.iter().filter_map(|row| Some((build_id(row, 0)?, row)))
    {
        let places = row
            .list(3)
            .iter()
            .zip(row.list(4))
            .map(|(offset, column)| (*offset as u32 & 0xFFFF, *column as u32));
        let list = lists.entry(build).or_default().entry(Guid(row.bits(1))).or_default();
        list.line = Some(row.bits(2) as u32);
        list.anchors.extend(places.zip(row.list(5).iter().map(|callee| Guid(*callee as u64))));
    }
    run.call_lists.get_or_init(|| lists.into_iter().collect());
    Ok(run)
}

fn add_callsites(folder: &RunFolder, builder: &mut HeapRunBuilder) -> Result<Callsites> {
    let table = folder.read("callsites")?;
    let mut rows: Vec<Row<'_>> = table.iter().collect();
    rows.sort_by_key(|row| (row.bits(0), row.bits(1)));
    let add = |chain: &[Row<'_>]| {
        let (id, frames) =
            (StackId(chain[0].bits(0)), Vec::from_iter(chain.iter().map(|row| frame(*row, 2))));
        match StackId::of_frames(frames.iter().copied()) == id {
            true => Ok((id.0, builder.add_callsite(&frames, chain[0].bits(6) != 0))),
            false => Err(folder
                .damaged("callsites", format!("callsite {id} lacks a frame, or has a wrong one"))),
        }
    };
    rows.chunk_by(|a, b| a.bits(0) == b.bits(0)).map(add).collect()
}

fn find(folder: &RunFolder, callsites: &Callsites, id: u64, table: &str) -> Result<u32> {
    callsites.get(&id).copied().ok_or_else(|| {
        folder.damaged(
            table,
            format!("it names the frames of callsite {id:016x}, which callsites.parquet lacks"),
        )
    })
}

/// Returns the ids that the stacks claim.
fn add_sites(
    folder: &RunFolder,
    builder: &mut HeapRunBuilder,
    callsites: &Callsites,
) -> Result<Vec<StackId>> {
    const FIRST_FIELD: usize = 6;
    let (histograms, sites) = (folder.read("histograms")?, folder.read("alloc_sites")?);
    let histograms: FxHashMap<u64, &[i64]> =
        histograms.iter().map(|row| (row.bits(0), row.list(1))).collect();
    for row in sites.iter() {
        let mut allocations = Allocations {
            allocator: row.text(4).map(|name| builder.facts.allocators.insert_full(name).0 as u32),
            histogram: histograms
                .get(&row.bits(0))
                .into_iter()
                .copied()
                .flatten()
                .map(|count| *count as u64)
                .collect(),
            ..Allocations::default()
        };
        for (column, field) in (FIRST_FIELD..).zip(Field::ALL) {
            row.integer(column)
                .into_iter()
                .for_each(|value| allocations.mib.set(field, value as u64));
        }
        let stack = row.list(5).iter().map(|id| find(folder, callsites, *id as u64, "alloc_sites"));
        builder.entries.push(stack.collect::<Result<Vec<_>>>()?, &allocations);
    }
    Ok(sites.iter().map(|row| StackId(row.bits(0))).collect())
}

fn add_declared(
    folder: &RunFolder,
    builder: &mut HeapRunBuilder,
    callsites: &Callsites,
) -> Result<()> {
    let declared = &mut builder.declared;
    declared.alloc_sites = folder
        .read("declared_sites")?
        .iter()
        .map(|row| (StackId(row.bits(0)), Guid(row.bits(1))))
        .collect();
    for row in folder.read("calls")?.iter().filter(|row| row.bits(2) != 0) {
        let callees = declared
            .call_sites
            .entry((Guid(row.bits(0)), find(folder, callsites, row.bits(1), "calls")?))
            .or_default();
        callees.extend(row.list(3).iter().map(|callee| Guid(*callee as u64)));
    }
    for row in folder.read("data_accesses")?.iter() {
        let datum = row.text(0).map_or(Datum::Literal(row.bits(1)), Datum::Symbol);
        let locations: Vec<(String, u32)> = serde_json::from_str(&row.text(3).unwrap_or_default())
            .map_err(|error| folder.damaged("data_accesses", error))?;
        match row.integer(2) {
            Some(count) => declared.data_accesses.add(datum, count as u64, locations),
            None => drop(declared.data_accesses.known_cold.insert(datum)),
        }
    }
    Ok(())
}
