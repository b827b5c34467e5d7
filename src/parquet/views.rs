//! The views for DuckDB, and the copy of them in each folder.

use std::io::Write;
use std::path::Path;

use crate::base::guard::Guard;
use crate::error::Result;
use crate::export::Output;
use crate::warehouse::file::schema::PUBLIC_VIEWS;

pub fn current() -> String {
    let mut all = include_str!("../../schema/duckdb_views.sql").to_owned();
    for view in PUBLIC_VIEWS.iter().filter(|view| view.name.starts_with("measured_")) {
        all.push('\n');
        all.push_str(&view.sql);
    }
    all
}

/// The oldest copies name none.
fn revision(views: &str) -> Option<u64> {
    views.lines().find_map(|line| line.strip_prefix("-- @revision "))?.trim().parse().ok()
}

/// Writes `views.sql`, unless the folder has these views or later ones.
pub fn update(folder: &Path) -> Result<()> {
    let path = folder.join("views.sql");
    let current = current();
    let write = || Output::File(&path).write(|out| out.write_all(current.as_bytes()));
    if !path.exists() {
        return write();
    }
    let Ok(found) = Guard::read(&path) else { return Ok(()) };
    let found = String::from_utf8_lossy(&found);
    if found != current && revision(&found) <= revision(&current) {
        // Whoever may add runs need not have the right to replace this file.
        let _ = write();
    }
    Ok(())
}
