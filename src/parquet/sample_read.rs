//! Reads a sample run from its tables.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::heap_read;
use super::summary::Summary;
use crate::error::Result;
use crate::format::parquet::{ColumnIndex, ParquetRow, ParquetTable, RunTables};
use crate::format::sample::read_extensible;
use crate::model::ids::Guid;
use crate::model::sample::amounts::{Amounts, RowKey};
use crate::model::sample::run::{FirstLines, SampleRun};
use crate::model::sample::{
    Context, Flags, Location, MAX_DEPTH, Names, Record, SampleFrame, SampleProfile, add_to,
    context_id,
};

/// Each record and its context, by the context's id, in the order of the file.
type RecordsById = IndexMap<u64, (Context, Record), FxBuildHasher>;

pub fn read(stored: &dyn RunTables) -> Result<SampleRun> {
    let record_table = stored.read("sample_records")?;
    let mut records = read_records(stored, &record_table)?;
    let amounts = read_amounts(stored, &record_table)?;
    add_lines(stored, &mut records)?;
    add_targets(stored, &mut records)?;

    let run = stored.read("run")?;
    let flag = |name| run.iter().any(|row| row.flag(run.column(name)));
    let flags = Flags {
        is_context_sensitive: flag("is_context_sensitive"),
        is_probe_based: flag("is_probe_based"),
        is_preinlined: flag("is_preinlined"),
        is_flow_sensitive: flag("is_flow_sensitive"),
        is_partial: flag("is_partial"),
    };
    if !amounts.measures().is_empty() && !flags.is_context_sensitive {
        return Err(stored.damaged("run", "it has measures, but its records are no call stacks"));
    }
    let functions = heap_read::functions(stored)?;
    // If the profile had only MD5 names, the names in `functions` came from other runs, and are not
    // part of this profile.
    let own_names = functions.iter().filter(|_| flag("has_names"));
    let names = own_names.filter_map(|(guid, info)| Some((*guid, info.linkage_name.clone()?)));
    let symbols = stored.read("sample_symbols")?;
    let symbol = symbols.column("symbol");
    let mut profile = SampleProfile {
        flags,
        records: Default::default(),
        names: Names(names.collect()),
        symbols: symbols.iter().filter_map(|row| row.text(symbol)).collect(),
    };
    for (context, record) in records.into_values() {
        profile.place(context, record);
    }
    let estimate = run.iter().find_map(|row| row.text(run.column("estimate")));
    let hosts = run.iter().flat_map(|row| row.list(run.column("hosts")));
    let mut first_lines = BTreeMap::<_, FirstLines>::new();
    for ((build_id, start), line) in heap_read::source_lines(stored)? {
        first_lines.entry(build_id).or_default().insert(start.function, line);
    }
    Ok(SampleRun {
        amounts,
        first_lines,
        profile,
        functions,
        modules: heap_read::modules(stored)?,
        hosts: hosts.map(|guid| Guid(guid.cast_unsigned())).collect(),
        estimate: estimate.map(|digits| read_estimate(stored, &digits)).transpose()?,
    })
}

fn read_estimate(stored: &dyn RunTables, digits: &str) -> Result<SampleProfile> {
    let damaged = |error: &dyn Display| stored.damaged("run", format!("in its estimate, {error}"));
    let bytes = hex::decode(digits).map_err(|error| damaged(&error))?;
    read_extensible(&bytes).map_err(|error| damaged(&error))
}

/// The columns of `sample_records` that make up a context.
struct ContextColumns {
    guid: ColumnIndex,
    caller_guids: ColumnIndex,
    caller_offsets: ColumnIndex,
    caller_discriminators: ColumnIndex,
}

impl ContextColumns {
    fn of(table: &ParquetTable) -> Self {
        Self {
            guid: table.column("guid"),
            caller_guids: table.column("caller_guids"),
            caller_offsets: table.column("caller_offsets"),
            caller_discriminators: table.column("caller_discriminators"),
        }
    }

    fn read(&self, row: ParquetRow<'_>) -> Context {
        let locations = row.list(self.caller_offsets).iter();
        let locations = locations.zip(row.list(self.caller_discriminators));
        let callers = row.list(self.caller_guids).iter().zip(locations);
        let callers = callers.map(|(&guid, (&offset, &discriminator))| SampleFrame {
            function: Guid(guid as u64),
            location: Location { offset: offset as u32, discriminator: discriminator as u32 },
        });
        callers.chain([SampleFrame::leaf(Guid(row.bits(self.guid)))]).collect()
    }
}

fn read_records(stored: &dyn RunTables, table: &ParquetTable) -> Result<RecordsById> {
    let claimed_id = table.column("context_id");
    let context_columns = ContextColumns::of(table);
    let total = table.column("total");
    let head = table.column("head");
    let checksum = table.column("checksum");
    let attributes = table.column("attributes");
    let mut records = RecordsById::default();
    for row in table.iter() {
        let id = row.bits(claimed_id);
        let context = context_columns.read(row);
        let record = Record {
            total: row.bits(total),
            head: row.bits(head),
            checksum: row.bits(checksum),
            attributes: row.bits(attributes) as u32,
            ..Record::default()
        };
        let has_right_id = context.len() <= MAX_DEPTH && context_id(&context) == id;
        let is_repeated = records.insert(id, (context, record)).is_some();
        if is_repeated || !has_right_id {
            let problem =
                format!("context {id:016x} occurs twice, or its frames do not give its id");
            return Err(stored.damaged("sample_records", problem));
        }
    }
    Ok(records)
}

/// They refer to the records by their places in `table`.
fn read_amounts(stored: &dyn RunTables, table: &ParquetTable) -> Result<Amounts> {
    let summary = Summary::new(&Arc::new(stored.read("run")?), 0);
    let summary = summary.ok_or_else(|| stored.damaged("run", Summary::FAULT))?;
    let (measures, totals): (Vec<_>, Vec<_>) = summary.measures().into_iter().unzip();
    let width = measures.len();
    let mut amounts = Amounts::new(measures);
    let [part_offsets, all_values, tag_counts, tag_keys, tag_values] =
        ["part_offsets", "amounts", "tag_counts", "tag_keys", "tag_values"]
            .map(|name| table.column(name));
    for (record, row) in (0..).zip(table.iter()) {
        let offsets = row.list(part_offsets);
        let values = Vec::from_iter(row.list(all_values).iter().map(|it| it.cast_unsigned()));
        let counts = row.list(tag_counts).iter().map(|count| *count as usize);
        let tags_in_all = counts.clone().fold(0, usize::saturating_add);
        let lengths_agree = values.len() == width * offsets.len()
            && counts.len() == offsets.len()
            && [tag_keys, tag_values].iter().all(|it| row.texts(*it).len() == tags_in_all);
        if !lengths_agree {
            let problem = "a record's lists of lines, amounts and tags do not fit each other";
            return Err(stored.damaged("sample_records", problem));
        }
        let mut pairs = row.texts(tag_keys).zip(row.texts(tag_values));
        for ((offset, count), values) in offsets.iter().zip(counts).zip(values.chunks(width.max(1)))
        {
            let tags = amounts.add_tags(pairs.by_ref().take(count).collect());
            amounts.add(RowKey { record, line_offset: *offset as u32, tags }, values);
        }
    }
    if amounts.totals() != totals {
        return Err(stored.damaged("sample_records", "its amounts do not add up to the run's"));
    }
    Ok(amounts)
}

/// Visits each row of a table of counts, with the record and the location that the row belongs to.
fn for_each_count(
    stored: &dyn RunTables,
    name: &str,
    table: &ParquetTable,
    records: &mut RecordsById,
    visit: impl Fn(ParquetRow<'_>, &mut Record, Location),
) -> Result<()> {
    let context_id = table.column("context_id");
    let line_offset = table.column("line_offset");
    let discriminator = table.column("discriminator");
    for row in table.iter() {
        let id = row.bits(context_id);
        let Some((_, record)) = records.get_mut(&id) else {
            let problem = format!("it names context {id:016x}, which sample_records.parquet lacks");
            return Err(stored.damaged(name, problem));
        };
        let location = Location {
            offset: row.bits(line_offset) as u32,
            discriminator: row.bits(discriminator) as u32,
        };
        visit(row, record, location);
    }
    Ok(())
}

fn add_lines(stored: &dyn RunTables, records: &mut RecordsById) -> Result<()> {
    let table = stored.read("sample_lines")?;
    let samples = table.column("samples");
    for_each_count(stored, "sample_lines", &table, records, |row, record, location| {
        add_to(&mut record.lines, location, row.bits(samples));
    })
}

fn add_targets(stored: &dyn RunTables, records: &mut RecordsById) -> Result<()> {
    let table = stored.read("sample_targets")?;
    let samples = table.column("samples");
    let guid = table.column("guid");
    let is_vtable = table.column("is_vtable");
    for_each_count(stored, "sample_targets", &table, records, |row, record, location| {
        let counts = if row.flag(is_vtable) { &mut record.vtables } else { &mut record.targets };
        add_to(counts, (location, Guid(row.bits(guid))), row.bits(samples));
    })
}
