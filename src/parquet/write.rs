//! Writes runs from a warehouse into a folder.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use parquet::errors::ParquetError;
use rusqlite::functions::FunctionFlags;
use rusqlite::{Connection, Row};
use rustc_hash::FxHashMap;

use super::tables::{self, Definition, TABLES};
use super::{LAYOUT, MARKER, RunFolder, check_layout, checksum, is_folder, views};
use crate::base::guard::Guard;
use crate::base::halt;
use crate::base::output::Output;
use crate::error::{Cause, Error, Result};
use crate::format::parquet::{Column, Type, Writer};
use crate::model::code::calls::Anchor;
use crate::warehouse::Warehouse;
use crate::warehouse::dictionary::key_lists;
use crate::warehouse::heap::call_lists;
use crate::warehouse::runs::selection::{Selected, Selection};

/// What [`Warehouse::copy_to_parquet`] did.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Copied {
    /// The runs that the folder now has, and any warnings.
    pub selected: Selected,
    /// How many of them it did not have before.
    pub new_runs: u64,
}

impl Warehouse {
    /// Adds the selected runs to a Parquet folder, which other warehouses may be writing too.
    pub fn copy_to_parquet(&self, selection: &Selection, folder: &Path) -> Result<Copied> {
        self.with_snapshot(|db| self.copy_snapshot(db, selection, folder))
    }

    fn copy_snapshot(
        &self,
        db: &Connection,
        selection: &Selection,
        folder: &Path,
    ) -> Result<Copied> {
        let selected = selection.resolve(db, None)?;
        if selected.runs.iter().any(|run| run.weight != 1) {
            return Err(Error::argument(
                "a Parquet folder holds runs as they are, without weights",
                "select them with --runs",
            ));
        }
        let copier = Copier::new(self, db, folder)?;
        let mut new_runs = 0;
        for run in &selected.runs {
            let sql = "SELECT substr(digest, 1, 32) || '-' || repeat FROM run WHERE run_id = ?";
            let name: String = db.query_row(sql, [run.id], |row| row.get(0))?;
            let target = RunFolder(folder.join(format!("runs/run={name}")));
            if copier.copy(run.id, &target)? {
                new_runs += 1;
            } else {
                add_labels(&target, &run.run.labels)?;
            }
        }
        Ok(Copied { selected, new_runs })
    }
}

/// Gives a run that the folder already has the labels that it has gained since.
fn add_labels(target: &RunFolder, wanted: &BTreeMap<String, String>) -> Result<()> {
    let (stored, _) = target.describe()?;
    let mut labels = stored.labels;
    if wanted.iter().all(|(key, value)| labels.get(key) == Some(value)) {
        return Ok(());
    }
    labels.extend(wanted.clone());
    Output::File(&target.file("labels")).write(|out| out.write_all(&label_table(&labels)?))
}

fn label_table(labels: &BTreeMap<String, String>) -> parquet::errors::Result<Vec<u8>> {
    let columns = &tables::named("labels").columns;
    let mut writer = Writer::new(Vec::new(), columns)?;
    for (key, value) in labels {
        for (index, column) in columns.iter().enumerate() {
            let text = match column.name {
                "key" => Some(key.as_str()),
                "value" => Some(value.as_str()),
                _ => None,
            };
            writer.text(index, text);
        }
        writer.end_row()?;
    }
    finish(writer)
}

fn finish(writer: Writer<'_, Vec<u8>>) -> parquet::errors::Result<Vec<u8>> {
    checksum::added_to(&writer.finish()?)
        .ok_or_else(|| ParquetError::General("the table got no footer".to_owned()))
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Cause::Write { path: path.to_owned(), error }.into()
}

/// Makes the folder, or brings the views of an existing one up to date.
fn prepare_folder(folder: &Path) -> Result<()> {
    Guard::check(folder).map_err(unwritable(folder))?;
    if is_folder(folder) {
        check_layout(folder)?;
    }
    for part in ["runs", "unfinished"] {
        std::fs::create_dir_all(folder.join(part)).map_err(unwritable(folder))?;
    }
    views::update(folder)?;
    if !is_folder(folder) {
        let marker = folder.join(MARKER);
        Output::File(&marker).write(|out| writeln!(out, "{{\"layout\": {LAYOUT}}}"))?;
    }
    Ok(())
}

/// Adds the SQL functions that `parquet_tables.sql` calls, and describes.
fn add_functions(db: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_DETERMINISTIC;
    db.create_scalar_function("id_bits", 1, flags, |call| {
        let hex = call.get_raw(0).as_str()?;
        Ok(u64::from_str_radix(hex, 16).ok().map(u64::cast_signed))
    })?;
    db.create_scalar_function("reversed", 1, flags, |call| {
        Ok(Vec::from_iter(call.get_raw(0).as_bytes()?.iter().rev().copied()))
    })?;
    let add_anchor_part = |name: &str, part: fn(Anchor) -> u64| {
        db.create_scalar_function(name, 1, flags, move |call| {
            let anchors = call_lists::decode(call.get_raw(0).as_blob()?);
            Ok(serde_json::Value::from_iter(anchors.into_iter().map(part)).to_string())
        })
    };
    add_anchor_part("anchor_offsets", |((offset, _), _)| offset.into())?;
    add_anchor_part("anchor_columns", |((_, column), _)| column.into())?;
    add_anchor_part("anchor_callees", |(_, callee)| callee.0)
}

/// Copies runs from one snapshot of a warehouse into a folder.
pub struct Copier<'a> {
    warehouse: &'a Warehouse,
    db: &'a Connection,
    folder: &'a Path,
    /// The id of each callsite, by its key.
    callsite_ids: FxHashMap<u32, i64>,
}

impl<'a> Copier<'a> {
    /// Makes the folder if need be.
    pub fn new(warehouse: &'a Warehouse, db: &'a Connection, folder: &'a Path) -> Result<Self> {
        prepare_folder(folder)?;
        add_functions(db)?;
        let mut select = db.prepare("SELECT callsite_key, id_bits(callsite_id) FROM callsite")?;
        let callsite_ids =
            select.query_map([], |row| row.try_into())?.collect::<rusqlite::Result<_>>()?;
        Ok(Self { warehouse, db, folder, callsite_ids })
    }

    /// Says whether the run was new there. A run that does not exist gives empty tables.
    pub fn copy(&self, run_id: i64, target: &RunFolder) -> Result<bool> {
        if target.0.exists() {
            return Ok(false);
        }
        // The umask decides who may read the run, as for any other folder.
        let draft = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o777))
            .tempdir_in(self.folder.join("unfinished"));
        let draft = draft.map_err(unwritable(self.folder))?;
        let _registered = halt::Draft::at(draft.path());
        for table in TABLES.iter() {
            let path = RunFolder(draft.path().to_owned()).file(table.name);
            self.write_table(table, Some(run_id), &path)?.sync_all().map_err(unwritable(&path))?;
        }
        // A snapshot checks this when it ends, but the run is published before that.
        self.warehouse.unless_changed(Ok(()))?;
        let _step = halt::step();
        match std::fs::rename(&draft, &target.0) {
            // Another writer was quicker.
            Err(_) if target.0.exists() => Ok(false),
            renamed => renamed.map(|()| true).map_err(unwritable(&target.0)),
        }
    }

    /// Without a run, the table holds what the whole warehouse knows.
    pub fn write_table(
        &self,
        table: &Definition,
        run_id: Option<i64>,
        path: &Path,
    ) -> Result<File> {
        let failed = |error| unwritable(path)(io::Error::from(error));
        let mut writer = Writer::new(Vec::new(), &table.columns).map_err(failed)?;
        let mut select = self.db.prepare_cached(&table.sql)?;
        let mut sources = Vec::new();
        for column in &table.columns {
            let position = select.column_index(column.name)?;
            sources.push(Source { position, encoding: Encoding::of(column) });
        }
        let mut scratch = Scratch::default();
        let mut rows = select.query([run_id])?;
        while let Some(row) = rows.next()? {
            self.copy_row(row, &sources, &mut scratch, &mut writer)?;
            writer.end_row().map_err(failed)?;
        }
        let bytes = finish(writer).map_err(failed)?;
        let mut file = Guard::create(path).map_err(unwritable(path))?;
        file.write_all(&bytes).map_err(unwritable(path))?;
        Ok(file)
    }

    fn copy_row(
        &self,
        row: &Row<'_>,
        sources: &[Source],
        Scratch { keys, list }: &mut Scratch,
        writer: &mut Writer<'_, Vec<u8>>,
    ) -> rusqlite::Result<()> {
        for (column, &Source { position, encoding }) in sources.iter().enumerate() {
            let text = || row.get_ref(position)?.as_str_or_null().map_err(rusqlite::Error::from);
            list.clear();
            match encoding {
                Encoding::Integer => writer.integer(column, row.get(position)?),
                Encoding::Text => writer.text(column, text()?),
                Encoding::CallsiteKeys => {
                    key_lists::parse(text()?.unwrap_or_default().as_bytes(), keys);
                    let ids = keys.iter().map(|key| self.callsite_ids.get(key));
                    list.extend(ids.map(|id| id.copied().unwrap_or(0)));
                    writer.list(column, list);
                }
                Encoding::Numbers => {
                    // Some of these arrays hold signed numbers, and others unsigned ones.
                    let words = text()?.unwrap_or_default().split(['[', ',', ']']);
                    list.extend(words.flat_map(str::parse::<i128>).map(|number| number as i64));
                    writer.list(column, list);
                }
            }
        }
        Ok(())
    }
}

/// Where a table's query has one of the file's columns, and in what form.
struct Source {
    position: usize,
    encoding: Encoding,
}

#[derive(Clone, Copy)]
enum Encoding {
    Integer,
    Text,
    /// A JSON array of the warehouse's keys, which the file has as ids.
    CallsiteKeys,
    /// Any other JSON array.
    Numbers,
}

impl Encoding {
    fn of(column: &Column<'_>) -> Self {
        match column.kind {
            Type::Integer => Self::Integer,
            Type::Text => Self::Text,
            Type::List if column.name == "callsites" => Self::CallsiteKeys,
            Type::List => Self::Numbers,
        }
    }
}

/// Buffers that all rows share, so that a row allocates nothing.
#[derive(Default)]
struct Scratch {
    keys: Vec<u32>,
    list: Vec<i64>,
}
