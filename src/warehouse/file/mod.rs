//! The SQLite file itself: connections, the schema and its upgrades.

pub mod bulk;
pub mod connection;
pub mod disk_full;
pub mod loading;
pub mod migrate;
pub mod progress;
pub mod schema;
#[cfg(test)]
mod trial_migration;
pub mod upgraded_copy;
pub mod write_lock;
