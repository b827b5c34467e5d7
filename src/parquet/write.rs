//! Writes runs from a warehouse into a folder.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use parquet::errors::ParquetError;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rustc_hash::FxHashMap;

use super::{
    Definition, LAYOUT, MARKER, RunFolder, TABLES, check_layout, checksum, is_folder, views,
};
use crate::base::guard::Guard;
use crate::base::halt;
use crate::error::{Cause, Error, Result};
use crate::export::Output;
use crate::format::parquet::{Type, Writer};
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
        let (copier, mut new_runs) = (Copier::new(self, db, folder)?, 0);
        for run in &selected.runs {
            let sql = "SELECT substr(digest, 1, 32) || '-' || repeat FROM run WHERE run_id = ?";
            let name: String = db.query_row(sql, [run.id], |row| row.get(0))?;
            let target = RunFolder(folder.join(format!("runs/run={name}")));
            if copier.copy(run.id, &target)? {
                new_runs += 1;
                continue;
            }
            let mut labels = target.describe()?.0.labels;
            if run.run.labels.iter().any(|(key, value)| labels.get(key) != Some(value)) {
                labels.extend(run.run.labels.clone());
                Output::File(&target.file("labels"))
                    .write(|out| out.write_all(&label_table(labels)?))?;
            }
        }
        Ok(Copied { selected, new_runs })
    }
}

fn label_table(
    labels: impl IntoIterator<Item = (String, String)>,
) -> parquet::errors::Result<Vec<u8>> {
    let mut writer = Writer::new(Vec::new(), &[("key", Type::Text), ("value", Type::Text)])?;
    for (key, value) in labels {
        writer.text(0, Some(&key));
        writer.text(1, Some(&value));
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

fn id_bits(hex: &str) -> Option<i64> {
    u64::from_str_radix(hex, 16).ok().map(u64::cast_signed)
}

pub struct Copier<'a> {
    warehouse: &'a Warehouse,
    db: &'a Connection,
    folder: &'a Path,
    callsite_ids: FxHashMap<u32, i64>,
}

impl<'a> Copier<'a> {
    /// Makes the folder if need be.
    pub fn new(warehouse: &'a Warehouse, db: &'a Connection, folder: &'a Path) -> Result<Self> {
        if is_folder(folder) {
            check_layout(folder)?;
        }
        ["runs", "unfinished"]
            .into_iter()
            .try_for_each(|part| std::fs::create_dir_all(folder.join(part)))
            .map_err(unwritable(folder))?;
        views::update(folder)?;
        if !is_folder(folder) {
            Output::File(&folder.join(MARKER))
                .write(|out| writeln!(out, "{{\"layout\": {LAYOUT}}}"))?;
        }

        let flags = FunctionFlags::SQLITE_DETERMINISTIC;
        db.create_scalar_function("id_bits", 1, flags, |call| {
            Ok(id_bits(call.get_raw(0).as_str()?))
        })?;
        db.create_scalar_function("reversed", 1, flags, |call| {
            Ok(Vec::from_iter(call.get_raw(0).as_bytes()?.iter().rev().copied()))
        })?;
        db.create_scalar_function("anchor_parts", 2, flags, |call| {
            let (anchors, part) =
                (call_lists::decode(call.get_raw(0).as_blob()?), call.get::<u8>(1)?);
            let parts = anchors.into_iter().filter_map(|((offset, column), callee)| {
                [offset.into(), column.into(), callee.0].get(usize::from(part)).copied()
            });
            Ok(serde_json::Value::from_iter(parts).to_string())
        })?;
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
        let draft = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o777))
            .tempdir_in(self.folder.join("unfinished"));
        let draft = draft.map_err(unwritable(self.folder))?;
        let _registered = halt::Draft::at(draft.path());
        for table in TABLES.iter() {
            let path = RunFolder(draft.path().to_owned()).file(table.name);
            self.write_table(table, Some(run_id), &path)?.sync_all().map_err(unwritable(&path))?;
        }
        // The run is published before the snapshot ends, so that cannot wait until then.
        self.warehouse.unless_changed(Ok(()))?;
        let _step = halt::step();
        match std::fs::rename(&draft, &target.0) {
            // Another writer was quicker.
            Err(_) if target.0.exists() => Ok(false),
            renamed => renamed.map(|()| true).map_err(unwritable(&target.0)),
        }
    }

    pub fn write_table(
        &self,
        table: &Definition,
        run_id: Option<i64>,
        path: &Path,
    ) -> Result<File> {
        let failed = |error| unwritable(path)(io::Error::from(error));
        let mut writer = Writer::new(Vec::new(), &table.columns).map_err(failed)?;
        let mut select = self.db.prepare_cached(&table.sql)?;
        let (mut rows, mut keys, mut list) = (select.query([run_id])?, Vec::new(), Vec::new());
        while let Some(row) = rows.next()? {
            for (column, (name, kind)) in table.columns.iter().enumerate() {
                let text = || {
                    Result::Ok(
                        row.get_ref(column)?.as_str_or_null().map_err(rusqlite::Error::from)?,
                    )
                };
                list.clear();
                match (kind, *name) {
                    (Type::Integer, _) => writer.integer(column, row.get(column)?),
                    (Type::Text, _) => writer.text(column, text()?),
                    (Type::List, "callsites") => {
                        key_lists::parse(text()?.unwrap_or_default().as_bytes(), &mut keys);
                        list.extend(
                            keys.iter().map(|key| self.callsite_ids.get(key).copied().unwrap_or(0)),
                        );
                        writer.list(column, &list);
                    }
                    (Type::List, _) => {
                        let numbers = text()?
                            .unwrap_or_default()
                            .split(['[', ',', ']'])
                            .flat_map(str::parse::<i128>);
                        list.extend(numbers.map(|number| number as i64));
                        writer.list(column, &list);
                    }
                }
            }
            writer.end_row().map_err(failed)?;
        }
        let bytes = finish(writer).map_err(failed)?;
        let mut file = Guard::create(path).map_err(unwritable(path))?;
        file.write_all(&bytes).map_err(unwritable(path))?;
        Ok(file)
    }
}
