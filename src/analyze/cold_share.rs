//! How much of the sum of some heap runs is cold.

use super::answer::Answer;
use crate::error::{ErrorKind, Result};
use crate::query::rows::Table;
use crate::query::{Arguments, Session};
use crate::warehouse::runs::selection::{Selected, Selection};

/// The cold bytes at clang's default thresholds, in percent. `None` if that was not measured.
pub fn cold_share(session: &Session, runs: &Selection) -> Result<Option<f64>> {
    let asked = Answer::ask(session, "classes", Arguments::default().select("runs", runs.clone()));
    let classes = match asked {
        // None of the runs has lifetimes.
        Err(error) if error.kind() == ErrorKind::Selection => return Ok(None),
        asked => asked?,
    };
    if !could_be_cold(session, &classes.about.selections)? {
        return Ok(None);
    }
    for row in classes.rows() {
        if row.get::<Option<String>>("class")?.as_deref() == Some("cold") {
            return row.get("share");
        }
    }
    Ok(Some(0.0))
}

/// Whether some site has both its bytes, and the density by which it could be cold.
fn could_be_cold(session: &Session, runs: &[Selected]) -> Result<bool> {
    let ids = Vec::from_iter(runs.iter().flat_map(Selected::run_ids).map(|id| id.to_string()));
    let sql = format!(
        "SELECT 1 FROM alloc_sites WHERE run_id IN ({})
         AND total_size IS NOT NULL AND total_lifetime_access_density IS NOT NULL LIMIT 1",
        ids.join(", ")
    );
    let mut found = Table::default();
    session.sql(&sql, &mut found)?;
    Ok(!found.rows.is_empty())
}
