//! The migrations, as they are compiled in from `schema/`. A released one never changes.

use rusqlite::Connection;

use crate::error::Result;
use crate::warehouse::dictionary::statics;
use crate::warehouse::runs::{jobs, upgrade};

/// One step from a version of the schema to the next.
#[derive(Clone, Copy)]
pub struct Migration {
    /// May do anything that works in a transaction, such as rewrite a table. It runs while our views
    /// are dropped.
    pub sql: &'static str,
    /// Runs right after `sql`, so it sees none of the later migrations.
    pub data: Option<DataMigration>,
}

/// A change to stored rows that takes more than SQL.
pub type DataMigration = fn(&Connection) -> Result<()>;

/// The schema version of a file is the number of these that it has had.
pub const MIGRATIONS: &[Migration] = &[
    Migration { sql: include_str!("../../../schema/001_heap.sql"), data: None },
    Migration { sql: include_str!("../../../schema/002_sample.sql"), data: None },
    Migration {
        sql: include_str!("../../../schema/003_names.sql"),
        data: Some(jobs::remove_credentials),
    },
    Migration { sql: include_str!("../../../schema/004_footprint.sql"), data: None },
    Migration { sql: include_str!("../../../schema/005_perf.sql"), data: None },
    Migration { sql: include_str!("../../../schema/006_sources.sql"), data: None },
    Migration { sql: include_str!("../../../schema/007_trunks.sql"), data: None },
    Migration {
        sql: include_str!("../../../schema/008_recordings.sql"),
        data: Some(upgrade::infer_recordings),
    },
    Migration {
        sql: include_str!("../../../schema/009_identity.sql"),
        data: Some(statics::rename_all),
    },
    Migration { sql: include_str!("../../../schema/010_timeline.sql"), data: None },
    Migration { sql: include_str!("../../../schema/011_site_details.sql"), data: None },
    Migration { sql: include_str!("../../../schema/012_sample_owners.sql"), data: None },
    Migration { sql: include_str!("../../../schema/013_paths.sql"), data: None },
    Migration { sql: include_str!("../../../schema/014_measures.sql"), data: None },
    Migration { sql: include_str!("../../../schema/015_counters.sql"), data: None },
    Migration { sql: include_str!("../../../schema/016_shared.sql"), data: None },
];
