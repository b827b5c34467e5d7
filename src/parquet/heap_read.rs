//! Reads a heap run from its tables. Every id is computed again and compared with the stored
//! one, to detect damage.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::format::parquet::{ColumnIndex, ParquetRow, ParquetTable, RunTables};
use crate::model::code::calls::CallList;
use crate::model::debug_info::{
    FunctionInfo, LINE_OFFSET_MASK, RunModule, SourceLine, UnresolvedAddress,
};
use crate::model::heap::allocations::Allocations;
use crate::model::heap::data_access::Datum;
use crate::model::heap::frame::Frame;
use crate::model::heap::mib::Field;
use crate::model::heap::run::{HeapRun, HeapRunBuilder};
use crate::model::heap::timeline::{Moment, OwnerTimeline};
use crate::model::ids::{BuildId, Guid, StackId};
use crate::warehouse::heap::prepared::PreparedRun;
use crate::warehouse::heap::stack_keys::content_ids;

pub fn read(stored: &dyn RunTables) -> Result<PreparedRun> {
    let mut builder = HeapRunBuilder::default();
    builder.facts.functions = functions(stored)?;
    builder.facts.modules = modules(stored)?;
    builder.facts.source_lines = source_lines(stored)?;
    let callsites = add_callsites(stored, &mut builder)?;
    let timeline = timeline(stored, &builder)?;
    let moment = |&milliseconds: &u64| Moment { milliseconds, changes: Vec::new() };
    builder.timeline.moments = timeline.milliseconds.iter().map(moment).collect();
    let claimed_ids = add_sites(stored, &mut builder, &callsites)?;
    add_declared_sites(stored, &mut builder)?;
    add_declared_calls(stored, &mut builder, &callsites)?;
    add_data_accesses(stored, &mut builder)?;
    let has_histories = builder.timeline.moments.iter().any(|moment| !moment.changes.is_empty());

    let mut run = PreparedRun::new(builder.finish());
    run.owner_timeline = (!has_histories).then_some(timeline);
    if !has_stack_ids(&run.run, claimed_ids) {
        let problem = "a stack occurs twice, or its frames do not give its id";
        return Err(stored.damaged("alloc_sites", problem));
    }
    let lists = call_lists(stored)?;
    run.call_lists.get_or_init(|| lists.into_iter().collect());
    Ok(run)
}

/// Whether the run's stacks are distinct, and have these ids in this order.
fn has_stack_ids(run: &HeapRun, mut claimed: Vec<StackId>) -> bool {
    let chains = run.callsites.iter().map(|callsite| (&callsite.frames[..], callsite.is_own));
    let ids = content_ids(chains, &Vec::from_iter(run.entries.stacks.iter()));
    let are_right = ids.iter().map(|(stack_id, _)| stack_id).eq(&claimed);
    claimed.sort_unstable();
    are_right && claimed.is_sorted_by(|a, b| a < b)
}

fn timeline(stored: &dyn RunTables, builder: &HeapRunBuilder) -> Result<OwnerTimeline> {
    let table = stored.read("run")?;
    let list = |name| {
        let column = table.column(name);
        table.iter().flat_map(move |row| row.list(column)).map(|bits| bits.cast_unsigned())
    };
    let timeline = OwnerTimeline {
        owners: list("timeline_owners").map(Guid).collect(),
        milliseconds: list("timeline_ms").collect(),
        bytes: list("timeline_bytes").collect(),
    };
    let is_known = |owner| builder.facts.functions.contains_key(owner);
    if !timeline.is_whole() || !timeline.owners.iter().all(is_known) {
        return Err(stored.damaged("run", "its timeline lacks values, or has an unknown owner"));
    }
    Ok(timeline)
}

fn read_build_id(row: ParquetRow<'_>, column: ColumnIndex) -> Option<BuildId> {
    BuildId::new(&hex::decode(row.text(column)?).ok()?)
}

/// The columns that make up a frame, in any table that has frames.
struct FrameColumns {
    guid: ColumnIndex,
    line_offset: ColumnIndex,
    column_number: ColumnIndex,
    is_inline: ColumnIndex,
}

impl FrameColumns {
    fn of(table: &ParquetTable) -> Self {
        Self {
            guid: table.column("guid"),
            line_offset: table.column("line_offset"),
            column_number: table.column("column_number"),
            is_inline: table.column("is_inline"),
        }
    }

    fn read(&self, row: ParquetRow<'_>) -> Frame {
        Frame {
            function: Guid(row.bits(self.guid)),
            line_offset: row.bits(self.line_offset) as u32,
            column: row.bits(self.column_number) as u32,
            is_inline: row.flag(self.is_inline),
        }
    }
}

pub fn functions(stored: &dyn RunTables) -> Result<BTreeMap<Guid, FunctionInfo>> {
    let table = stored.read("functions")?;
    let guid = table.column("guid");
    let linkage_name = table.column("linkage_name");
    let library = table.column("library");
    let is_own = table.column("is_own");
    let build_id = table.column("unresolved_build_id");
    let address = table.column("unresolved_address");
    let reason = table.column("unresolved_reason");
    let function = |row: ParquetRow<'_>| {
        let unresolved = row.text(reason).map(|reason| UnresolvedAddress {
            build_id: read_build_id(row, build_id),
            address: row.bits(address),
            reason,
        });
        let info = FunctionInfo {
            linkage_name: row.text(linkage_name),
            library: row.text(library),
            is_own: row.flag(is_own),
            unresolved,
        };
        (Guid(row.bits(guid)), info)
    };
    Ok(table.iter().map(function).collect())
}

/// In the order of their build ids.
pub fn modules(stored: &dyn RunTables) -> Result<Vec<RunModule>> {
    let table = stored.read("modules")?;
    let build_id = table.column("build_id");
    let name = table.column("name");
    let is_own = table.column("is_own");
    let by_build: BTreeMap<BuildId, ParquetRow<'_>> =
        table.iter().filter_map(|row| Some((read_build_id(row, build_id)?, row))).collect();
    let modules = by_build.into_iter().map(|(build_id, row)| RunModule {
        build_id,
        name: row.text(name),
        is_own: row.flag(is_own),
    });
    Ok(modules.collect())
}

pub fn source_lines(stored: &dyn RunTables) -> Result<BTreeMap<(BuildId, Frame), SourceLine>> {
    let table = stored.read("source_lines")?;
    let build_id = table.column("build_id");
    let frame = FrameColumns::of(&table);
    let file = table.column("file");
    let line = table.column("line");
    let md5 = table.column("file_md5");
    let entry = |row: ParquetRow<'_>| {
        let file_md5 = row.text(md5).and_then(|digits| hex::FromHex::from_hex(digits).ok());
        let key = (read_build_id(row, build_id)?, frame.read(row));
        Some((key, SourceLine { file: row.text(file)?, line: row.bits(line) as u32, file_md5 }))
    };
    Ok(table.iter().filter_map(entry).collect())
}

/// The index of each callsite in the run, by its id.
struct CallsiteIndexes<'a> {
    stored: &'a dyn RunTables,
    indexes: FxHashMap<u64, u32>,
}

impl CallsiteIndexes<'_> {
    /// `table` is the table that refers to the callsite. The error names it if the id is unknown.
    fn find(&self, id: u64, table: &str) -> Result<u32> {
        self.indexes.get(&id).copied().ok_or_else(|| {
            let problem =
                format!("it names the frames of callsite {id:016x}, which callsites.parquet lacks");
            self.stored.damaged(table, problem)
        })
    }
}

fn add_callsites<'a>(
    stored: &'a dyn RunTables,
    builder: &mut HeapRunBuilder,
) -> Result<CallsiteIndexes<'a>> {
    let table = stored.read("callsites")?;
    let callsite_id = table.column("callsite_id");
    let position = table.column("position");
    let frame = FrameColumns::of(&table);
    let is_own = table.column("is_own");
    let mut rows: Vec<ParquetRow<'_>> = table.iter().collect();
    rows.sort_by_key(|row| (row.bits(callsite_id), row.bits(position)));

    let mut indexes = FxHashMap::default();
    for chain in rows.chunk_by(|a, b| a.bits(callsite_id) == b.bits(callsite_id)) {
        let id = StackId(chain[0].bits(callsite_id));
        let frames: Vec<Frame> = chain.iter().map(|row| frame.read(*row)).collect();
        if StackId::of_frames(frames.iter().copied()) != id {
            let problem = format!("callsite {id} lacks a frame, or has a wrong one");
            return Err(stored.damaged("callsites", problem));
        }
        indexes.insert(id.0, builder.add_callsite(&frames, chain[0].flag(is_own)));
    }
    Ok(CallsiteIndexes { stored, indexes })
}

fn histograms_by_stack(table: &ParquetTable) -> FxHashMap<u64, &[i64]> {
    let stack_id = table.column("stack_id");
    let counts = table.column("counts");
    table.iter().map(|row| (row.bits(stack_id), row.list(counts))).collect()
}

/// Returns the stack ids as the file has them, for the caller to check.
fn add_sites(
    stored: &dyn RunTables,
    builder: &mut HeapRunBuilder,
    callsites: &CallsiteIndexes<'_>,
) -> Result<Vec<StackId>> {
    let histograms = stored.read("histograms")?;
    let histograms = histograms_by_stack(&histograms);
    let table = stored.read("alloc_sites")?;
    let stack_id = table.column("stack_id");
    let allocator = table.column("allocator");
    let callsite_ids = table.column("callsites");
    let statistics = Field::ALL.map(|field| (field, table.column(field.column())));
    let timeline = table.column("timeline");
    for (entry, row) in (0..).zip(table.iter()) {
        for change in row.list(timeline).chunks(2) {
            let moment = builder.timeline.moments.get_mut(change[0] as usize);
            let Some((moment, bytes)) = moment.zip(change.get(1)) else {
                return Err(
                    stored.damaged("alloc_sites", "a timeline does not fit that of its run")
                );
            };
            moment.changes.push((entry, bytes.cast_unsigned()));
        }
        let mut allocations = Allocations::default();
        if let Some(name) = row.text(allocator) {
            let (index, _) = builder.facts.allocators.insert_full(name);
            allocations.allocator = Some(index as u32);
        }
        if let Some(counts) = histograms.get(&row.bits(stack_id)) {
            allocations.histogram = counts.iter().map(|count| *count as u64).collect();
        }
        for &(field, column) in &statistics {
            if let Some(value) = row.integer(column) {
                allocations.mib.set(field, value as u64);
            }
        }
        let stack = row.list(callsite_ids).iter();
        let stack = stack.map(|id| callsites.find(*id as u64, "alloc_sites"));
        builder.entries.push(stack.collect::<Result<Vec<_>>>()?, &allocations);
    }
    Ok(table.iter().map(|row| StackId(row.bits(stack_id))).collect())
}

fn add_declared_sites(stored: &dyn RunTables, builder: &mut HeapRunBuilder) -> Result<()> {
    let table = stored.read("declared_sites")?;
    let stack_id = table.column("stack_id");
    let guid = table.column("guid");
    builder.declared.alloc_sites =
        table.iter().map(|row| (StackId(row.bits(stack_id)), Guid(row.bits(guid)))).collect();
    Ok(())
}

fn add_declared_calls(
    stored: &dyn RunTables,
    builder: &mut HeapRunBuilder,
    callsites: &CallsiteIndexes<'_>,
) -> Result<()> {
    let table = stored.read("calls")?;
    let guid = table.column("guid");
    let callsite_id = table.column("callsite_id");
    let is_declared = table.column("is_declared");
    let callees = table.column("callees");
    for row in table.iter().filter(|row| row.flag(is_declared)) {
        let caller = Guid(row.bits(guid));
        let callsite = callsites.find(row.bits(callsite_id), "calls")?;
        let known = builder.declared.call_sites.entry((caller, callsite)).or_default();
        known.extend(row.list(callees).iter().map(|callee| Guid(*callee as u64)));
    }
    Ok(())
}

fn add_data_accesses(stored: &dyn RunTables, builder: &mut HeapRunBuilder) -> Result<()> {
    let table = stored.read("data_accesses")?;
    let symbol = table.column("symbol");
    let literal_hash = table.column("literal_hash");
    let access_count = table.column("access_count");
    let locations = table.column("locations");
    let profile = &mut builder.declared.data_accesses;
    for row in table.iter() {
        let datum = row.text(symbol).map_or(Datum::Literal(row.bits(literal_hash)), Datum::Symbol);
        let json = row.text(locations).unwrap_or_default();
        let files_and_lines: Vec<(String, u32)> =
            serde_json::from_str(&json).map_err(|error| stored.damaged("data_accesses", error))?;
        if let Some(count) = row.integer(access_count) {
            profile.add(datum, count as u64, files_and_lines);
        } else {
            profile.known_cold.insert(datum);
        }
    }
    Ok(())
}

fn call_lists(stored: &dyn RunTables) -> Result<BTreeMap<BuildId, BTreeMap<Guid, CallList>>> {
    let table = stored.read("call_lists")?;
    let build_id = table.column("build_id");
    let guid = table.column("guid");
    let line = table.column("line");
    let line_offsets = table.column("line_offsets");
    let columns = table.column("columns");
    let callees = table.column("callees");
    let mut lists = BTreeMap::<BuildId, BTreeMap<Guid, CallList>>::new();
    for row in table.iter() {
        let Some(build) = read_build_id(row, build_id) else { continue };
        let list = lists.entry(build).or_default().entry(Guid(row.bits(guid))).or_default();
        list.line = Some(row.bits(line) as u32);
        let offsets = row.list(line_offsets).iter().map(|offset| *offset as u32 & LINE_OFFSET_MASK);
        let places = offsets.zip(row.list(columns).iter().map(|column| *column as u32));
        let called = row.list(callees).iter().map(|callee| Guid(*callee as u64));
        list.anchors.extend(places.zip(called));
    }
    Ok(lists)
}
