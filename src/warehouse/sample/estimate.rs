//! The profile that the compiler gets of a coarse run.

use rusqlite::{Connection, OptionalExtension};

use crate::error::Result;
use crate::format::sample::{self, ExtensibleStyle};
use crate::model::sample::SampleProfile;
use crate::warehouse::damaged;

pub fn store(db: &Connection, run_id: i64, estimate: &SampleProfile) -> Result<()> {
    let style = ExtensibleStyle { compresses: true, hashes_names: false, splits: false };
    let mut bytes = Vec::new();
    sample::write_extensible(&mut bytes, estimate, style)
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
    db.execute("INSERT INTO sample_estimate (run_id, profile) VALUES (?, ?)", (run_id, bytes))?;
    Ok(())
}

pub fn exists(db: &Connection, run_id: i64) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM sample_estimate WHERE run_id = ?")?.exists([run_id])?)
}

pub fn load(db: &Connection, run_id: i64) -> Result<Option<SampleProfile>> {
    let sql = "SELECT profile FROM sample_estimate WHERE run_id = ?";
    let bytes: Option<Vec<u8>> = db.query_row(sql, [run_id], |row| row.get(0)).optional()?;
    let estimate = bytes.map(|bytes| sample::read_extensible(&bytes)).transpose();
    estimate.map_err(|error| damaged(format!("in the estimate of run {run_id}, {error}")))
}
